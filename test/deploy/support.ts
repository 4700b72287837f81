import { execFileSync, spawn, spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { parseAllDocuments } from "yaml";
import { outcomeOf } from "../support/command.ts";
import { scratchFile } from "../support/scratch.ts";

export const EXECUTABLE = resolve("build/kafka-ballast");
export const CHART = "deploy/helm/kafka-balancer";

/** For `runIf`. Without the program such tests are skipped, and in CI they fail. */
export function has(program: string) {
  if (!spawnSync(program, ["--help"]).error) return true;
  if (process.env.CI === "true") throw new Error(`These tests need ${program} on PATH.`);
  console.error(`Skipped, since ${program} is not on PATH.`);
  return false;
}

/** With an empty PATH, and nothing else of this machine's environment. It ends with the test. */
export function startBare(program: string, args: string[], { env = {}, cwd = "/" } = {}) {
  const child = spawn(program, args, { cwd, env: { PATH: "", ...env }, stdio: ["ignore", "pipe", "pipe"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return outcomeOf(child);
}

/** A directory with our commands, and shell scripts that stand in for other programs. */
export function binWith(scripts: Record<string, string>) {
  const dir = scratchFile("bin");
  mkdirSync(dir);
  execFileSync(EXECUTABLE, ["link", dir]);
  for (const [name, text] of Object.entries(scripts)) {
    writeFileSync(join(dir, name), `#!/bin/sh\n${text}\n`);
    chmodSync(join(dir, name), 0o755);
  }
  return dir;
}

/** The first block of code in a page of the manual that has these words. */
export function blockOf(page: string, words: string) {
  const blocks = [...readFileSync(`docs/${page}`, "utf8").matchAll(/^```\w+\n([\s\S]*?)^```/gm)];
  return blocks.find(([, text]) => text.includes(words))[1];
}

/** What the chart makes of these values, by kind. */
export function rendered(values: object | string) {
  const args = ["template", "prod", CHART, "--namespace", "kafka", "--values", scratchFile("values.yaml", values)];
  const documents = parseAllDocuments(execFileSync("helm", args, { encoding: "utf8", stdio: "pipe" }));
  return Object.fromEntries(documents.map((one) => [one.get("kind"), one.toJS()]));
}
