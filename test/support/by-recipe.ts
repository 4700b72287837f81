import { readFileSync } from "node:fs";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** Runs real-broker files that name the same recipe one after another, so that each cluster starts once. */
export class ByRecipe extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const keyOf = ({ moduleId }: TestSpecification) =>
      `${/describeOnKafka\(\s*"[^"]*",\s*(\w+)/.exec(readFileSync(moduleId, "utf8"))?.[1]} ${moduleId}`;
    const onKafka = files.filter(({ project }) => project.name === "kafka");
    return [
      ...(await super.sort(files.filter((file) => !onKafka.includes(file)))),
      ...onKafka.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)),
    ];
  }
}
