import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The licence of every package among a bundle's input files, each under a line "== name version (licence)". */
export function licencesOf(inputs) {
  const dirs = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const sections = [...dirs].map((dir) => {
    const { name, version, license } = JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
    const files = readdirSync(dir).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    if (files.length === 0) throw new Error(`${name} is bundled, and has no licence file to ship with it.`);
    const texts = files.sort().map((file) => readFileSync(join(dir, file), "utf8").trim());
    return `== ${name} ${version} (${license})\n\n${texts.join("\n\n")}\n`;
  });
  return ["The files in dist/ contain code from these packages.\n", ...new Set(sections.sort())].join("\n\n");
}
