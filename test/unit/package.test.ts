import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, resolve } from "node:path";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { COMMANDS } from "../../src/cli/commands.ts";
import { consumerFile, LIBRARY_EXAMPLE } from "../support/consumer.ts";

const read = (path: string) => readFileSync(path, "utf8");
const BUNDLES = read("dist/cli/bundle.js") + read("dist/index.js");
const namesIn = (text: string, pattern: RegExp) =>
  [...new Set([...text.matchAll(pattern)].map(([, name]) => name))].sort();

test("every command is an executable of the package", () => {
  const names = ["ballast", ...COMMANDS.keys()].map((name) => `kafka-${name}`).sort();
  expect(manifest.bin).toEqual(Object.fromEntries(names.map((name) => [name, `bin/${name}`])));
  expect(readdirSync("bin")).toEqual(names);
});

test("a library is either bundled with its licence, or a dependency that is loaded on demand", () => {
  const bundled = namesIn(BUNDLES, /^\/\/ .*node_modules\/((?:@[^/]+\/)?[^/]+)/gm);
  const loaded = namesIn(BUNDLES, /(?:require|import|createRequire\d*\)?\([\w.]+\))\("([^".][^"]*)"\)/g);
  const dependencies = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }).sort();
  const licences = read("dist/THIRD-PARTY-LICENSES.txt");
  expect(bundled).toContain("kafkajs");
  expect(namesIn(licences, /^== (\S+)/gm)).toEqual(bundled);
  expect(licences).toContain(read("node_modules/kafkajs/LICENSE").trim());
  expect(loaded.filter((name) => !isBuiltin(name))).toEqual(dependencies);
  expect(bundled.filter((name) => dependencies.includes(name))).toEqual([]);
});

test("the library prints nothing, and leaves the process as it found it", () => {
  const source = `
    const state = () => [Object.getOwnPropertyNames(globalThis), process.eventNames(), process.env, process.exitCode];
    const before = JSON.stringify(state());
    const { plan, readCluster, readSnapshot } = await import("kafka-ballast");
    const { moves } = await plan(await readSnapshot(process.argv[2]), { removeBrokers: [4] });
    const { findings } = await plan({}, {}).catch((error) => error);
    const after = JSON.stringify(state());
    console.log(JSON.stringify([moves.length, findings[0].code, JSON.parse(before), JSON.parse(after)]));`;
  const args = [consumerFile("main.mjs", source), "docs/examples/cluster.yaml"];
  const { stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  expect(stderr).toBe("");
  const [moves, code, before, after] = JSON.parse(stdout);
  expect([moves, code, after]).toEqual([6, "USAGE", before]);
});

test("a consumer's strict TypeScript takes the manual's example, and refuses a mistake", () => {
  const mistakes = `
    // @ts-expect-error
    await plan(await readCluster(cluster), { removeBrokers: ["4"] });
    // @ts-expect-error
    removal.moves[0]?.replicas[0]?.toUpperCase();
    // @ts-expect-error
    outcome.kind === "finished";`;
  const path = consumerFile("drain.mts", LIBRARY_EXAMPLE + mistakes);
  const flags =
    "--noEmit --strict --noUncheckedIndexedAccess --exactOptionalPropertyTypes --module nodenext --lib es2023";
  const types = ["--types", "node", "--typeRoots", resolve("node_modules/@types")];
  const { status, stdout } = spawnSync(resolve("node_modules/.bin/tsc"), [...flags.split(" "), ...types, path], {
    cwd: dirname(path),
    encoding: "utf8",
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});
