import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { outcomeOf } from "./command.ts";
import { kafkaClassPath, quickJvm } from "./kafka-jars.ts";

const MAIN_CLASSES = {
  topics: "org.apache.kafka.tools.TopicCommand",
  "leader-election": "org.apache.kafka.tools.LeaderElectionCommand",
  "log-dirs": "org.apache.kafka.tools.LogDirsCommand",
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
/** The JVM's own warnings would go to stdout. */
const HOST_JVM = ["-Xmx256M", "-Xlog:disable"];
const HOST_SOURCE = fileURLToPath(new URL("ToolHost.java", import.meta.url));

const mainClassOf = (version: string, tool: ApacheTool) =>
  tool === "configs" && version.startsWith("3.") ? "kafka.admin.ConfigCommand" : MAIN_CLASSES[tool];

function java(version: string, jvm: string[], ...program: string[]) {
  const logging = "-Dorg.slf4j.simpleLogger.defaultLogLevel=off";
  return outcomeOf(spawn("java", [...jvm, logging, "-cp", kafkaClassPath(version), ...program]));
}

/** One of Apache's tools as its script runs it, for timing. */
export function runApacheAsShipped(version: string, tool: ApacheTool, args: string[]) {
  return java(version, WRAPPER_JVM, mainClassOf(version, tool), ...args).finished;
}

/** By version. Each ends when this process does, since its stdin then closes. */
const idleHosts: Record<string, ReturnType<typeof java>[]> = {};

/** One of Apache's tools, in a JVM that is kept for the next run. */
export async function runApache(version: string, tool: ApacheTool, args: string[]) {
  idleHosts[version] ??= [];
  const host = idleHosts[version].pop() ?? java(version, [...quickJvm(version), ...HOST_JVM], HOST_SOURCE);
  const { child, output } = host;
  const handles = [child, ...child.stdio];
  Object.assign(output, { stdout: "", stderr: "" });
  const answered = (stream: "stdout" | "stderr") =>
    new Promise<string[]>((resolve) => {
      child[stream].on("data", function look() {
        const parts = output[stream].split("\0");
        if (!parts[1]?.endsWith("\n")) return;
        child[stream].off("data", look);
        resolve(parts);
      });
    });

  for (const handle of handles) handle.ref();
  child.stdin.write(`${[mainClassOf(version, tool), ...args].map(encodeURIComponent).join(" ")}\n`);
  const answers = await Promise.race([Promise.all([answered("stdout"), answered("stderr")]), host.finished]);
  if (!Array.isArray(answers)) throw new Error(`The JVM of Apache's tools ended:\n${answers.stderr}`);
  for (const handle of handles) handle.unref();
  idleHosts[version].push(host);
  const [[stdout, code], [stderr]] = answers;
  return { code: Number(code), stdout, stderr };
}
