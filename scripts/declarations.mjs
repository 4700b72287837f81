import { execSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const EMITTED = "dist/all-types";
const RELATIVE_IMPORT = /"(\.\.?\/[^"]+)\.ts"/g;

/** Writes the declarations that the library's entry reaches, and no others. `npm run typecheck` does the checking. */
export function writeDeclarations(dir) {
  execSync(`tsc --noEmit false --noCheck --declaration --emitDeclarationOnly --rootDir . --outDir ${EMITTED}`, {
    stdio: "inherit",
  });
  const modules = new Set(["index"]);
  for (const module of modules) {
    const text = readFileSync(join(EMITTED, "src", `${module}.d.ts`), "utf8");
    if (/(?:from |import\()"[^.]/.test(text))
      throw new Error(`The library's types reach src/${module}.ts, whose exports need a package that users lack.`);
    for (const [, path] of text.matchAll(RELATIVE_IMPORT)) modules.add(join(dirname(module), path));
    mkdirSync(join(dir, dirname(module)), { recursive: true });
    writeFileSync(join(dir, `${module}.d.ts`), text.replace(RELATIVE_IMPORT, '"$1.js"'));
  }
  rmSync(EMITTED, { recursive: true });
}
