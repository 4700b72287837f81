import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { outcomeOf } from "./command.ts";
import { cacheOf, kafkaClassPath } from "./kafka-jars.ts";

const MAIN_CLASSES = {
  topics: "org.apache.kafka.tools.TopicCommand",
  "reassign-partitions": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
  configs: "org.apache.kafka.tools.ConfigCommand",
  "consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
  cluster: "org.apache.kafka.tools.ClusterTool",
};
export type ApacheTool = keyof typeof MAIN_CLASSES;

/** What kafka-run-class.sh gives a tool. */
const WRAPPER_JVM = [
  "-Xmx256M",
  "-server",
  "-XX:+UseG1GC",
  "-XX:MaxGCPauseMillis=20",
  "-XX:InitiatingHeapOccupancyPercent=35",
  "-XX:+ExplicitGCInvokesConcurrent",
  "-XX:MaxInlineLevel=15",
  "-Djava.awt.headless=true",
];
/** The JVM's own warnings, such as those about an archive that it cannot use, would go to stdout. */
const QUICK_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xlog:disable"];

function java(version: string, tool: ApacheTool, jvm: string[], args: string[]) {
  const main = tool === "configs" && version.startsWith("3.") ? "kafka.admin.ConfigCommand" : MAIN_CLASSES[tool];
  const logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=off";
  const command = [...jvm, logging, "-cp", kafkaClassPath(version), main, ...args];
  return outcomeOf(spawn("java", command, { stdio: ["ignore", "pipe", "pipe"] })).finished;
}

/** One of Apache's tools as its script runs it, for timing. */
export function runApacheAsShipped(version: string, tool: ApacheTool, args: string[]) {
  return java(version, tool, WRAPPER_JVM, args);
}

/** One of Apache's tools, started quickly: its first good run on a cluster leaves an archive of the classes loaded. */
export async function runApache(version: string, tool: ApacheTool, args: string[]) {
  const archive = join(`${cacheOf(version)}-classes`, `${tool}.jsa`);
  if (existsSync(archive)) return java(version, tool, [...QUICK_JVM, `-XX:SharedArchiveFile=${archive}`], args);
  mkdirSync(dirname(archive), { recursive: true });
  const partial = `${archive}-${randomUUID()}`;
  const outcome = await java(version, tool, [...QUICK_JVM, `-XX:ArchiveClassesAtExit=${partial}`], args);
  if (outcome.code === 0 && args.includes("--bootstrap-server") && existsSync(partial)) renameSync(partial, archive);
  rmSync(partial, { force: true });
  return outcome;
}
