import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The licence of every package among a bundle's input files, each under a line "== name version (licence)". */
export function licencesOf(inputs, heading = "The files in dist/ contain code from these packages.") {
  const dirs = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const sections = [...dirs].map((dir) => {
    const { name, version, license } = JSON.parse(readFileSync(join(dir, "package.json"), "utf8"));
    const files = readdirSync(dir).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
    const texts = files.sort().map((file) => readFileSync(join(dir, file), "utf8").trim());
    if (texts.length === 0) texts.push(licenceWithoutFile(dir, name, license));
    return `== ${name} ${version} (${license})\n\n${texts.join("\n\n")}\n`;
  });
  return [`${heading}\n`, ...new Set(sections.sort())].join("\n\n");
}

function licenceWithoutFile(dir, name, license) {
  // Its text names no holder, and others among the AWS packages bring it.
  if (license === "Apache-2.0") return "See the Apache License 2.0 elsewhere in this file.";
  const [section] = /^#+ Licen[cs]e\b[\s\S]*/m.exec(readFileSync(join(dir, "README.md"), "utf8")) ?? [];
  if (!section) throw new Error(`${name} is bundled, and has no licence to ship with it.`);
  return section.trim();
}
