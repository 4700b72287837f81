import { spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { runCommand } from "../support/command.ts";
import { scratchFile } from "../support/scratch.ts";

const link = (...args: string[]) => runCommand(["link", ...args], { name: "kafka-ballast" });
const NAMES = [...COMMANDS.keys()].flatMap((command) => [`kafka-${command}`, `kafka-${command}.sh`]).sort();

test("every command runs from a new directory, with and without .sh, and linking again is no fault", async () => {
  const dir = scratchFile("my bin");
  expect((await link(dir)).code).toBe(0);
  expect(readdirSync(dir).sort()).toEqual(NAMES);
  for (const name of NAMES) {
    const { stdout, stderr } = spawnSync(join(dir, name), ["--help"], { encoding: "utf8" });
    expect(stdout + stderr).toContain(`Usage: ${name.replace(".sh", "")} `);
  }
  expect(await link(dir)).toMatchObject({ code: 0, stdout: expect.stringContaining("already") });
});

test("files in the way are named and nothing changes, until --replace, which never loses one", async () => {
  const dir = scratchFile("bin");
  const [script, dangling] = ["kafka-reassign-partitions.sh", "kafka-remove-brokers"].map((name) => join(dir, name));
  mkdirSync(dir);
  writeFileSync(script, "first");
  symlinkSync(join(dir, "gone"), dangling);
  const refused = await link(dir);
  expect(refused.code).toBe(1);
  for (const path of [script, dangling]) expect(refused.stderr).toContain(`${path}\n`);
  expect(readdirSync(dir)).toHaveLength(2);

  expect((await link(dir, "--replace")).code).toBe(0);
  rmSync(script);
  writeFileSync(script, "second");
  expect((await link(dir, "--replace")).stdout).toContain(`Kept ${script} as ${script}.backup.2`);
  expect([".backup", ".backup.2"].map((suffix) => readFileSync(script + suffix, "utf8"))).toEqual(["first", "second"]);
  expect(spawnSync(script, ["--version"]).status).toBe(0);
});

test("an empty name and a file in the directory's place are refused", async () => {
  expect(await link("")).toMatchObject({ code: 1, stderr: expect.stringContaining("shell variable") });
  expect(await link(scratchFile("file", "text"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not a directory"),
  });
});
