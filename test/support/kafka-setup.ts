import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CURRENT_KAFKA, kafkaClassPath, missingForKafka, OLDER_KAFKA } from "./kafka-jars.ts";

/** Vitest's global set-up for the real-broker suites: fetches Kafka, or says loudly why they cannot run. */
export default function setUp({ provide }, versions = [CURRENT_KAFKA, OLDER_KAFKA]) {
  const missing = new Map(versions.map((version) => [version, missingForKafka(version) ?? missingCompiler()]));
  const reasons = [...missing]
    .filter(([, reason]) => reason)
    .map(([version, reason]) => `Kafka ${version}: ${reason}.`);
  if (reasons.length > 0 && process.env.CI === "true")
    throw new Error(`The real-broker tests must run in CI. ${reasons.join(" ")}`);

  const runnable = versions.filter((version) => !missing.get(version));
  for (const version of runnable) kafkaClassPath(version);
  const dataDir = mkdtempSync(join(tmpdir(), "ballast-kafka-"));
  provide("kafka", { runnable, dataDir });

  const rule = "!".repeat(78);
  const notice = () =>
    reasons.length > 0 && console.error(["", rule, "REAL-BROKER TESTS ARE SKIPPED", ...reasons, rule, ""].join("\n"));
  notice();
  process.once("exit", () => rmSync(dataDir, { recursive: true, force: true, maxRetries: 10 }));
  return notice;
}

/** ToolHost.java is run from its source. */
function missingCompiler() {
  return spawnSync("java", ["--describe-module", "jdk.compiler"]).status === 0 ? undefined : "this Java is not a JDK";
}
