import { Chalk } from "chalk";
import { advisor } from "../../src/cli/advisor/command.ts";

/** The real command in this process, where it needs no cluster. */
export async function advise(args: string, ...verbatim: string[]) {
  const output = { stdout: "", stderr: "" };
  const stream = (name: "stdout" | "stderr") => ({
    paint: new Chalk({ level: 0 }),
    write(text: string) {
      output[name] += text;
    },
  });
  const context = { stdout: stream("stdout"), stderr: stream("stderr") };
  const code = await advisor.run("kafka-advisor", [...args.split(" ").filter(Boolean), ...verbatim], context);
  return { code, ...output };
}

/** The JSON document, with its findings by id too. */
export function resultOf({ code, stdout }: { code: number; stdout: string }) {
  const document = JSON.parse(stdout);
  const findings = document.findings ?? [];
  return {
    ...document,
    ...Object.fromEntries(findings.map((finding) => [finding.id, finding])),
    code,
    ids: findings.map(({ id }) => id),
  };
}
