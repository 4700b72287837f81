import type { BrokerId } from "../../model/cluster/partition.ts";
import type { KafkaNode, RestartProgress, RestartStep, RestartUnit } from "../../model/operation/restart.ts";
import { nodeLabel } from "../../model/operation/restart.ts";
import { counted, listed, nodesPhrase, nodesThat } from "../../model/words.ts";
import type { Style } from "./style.ts";
import { clusterLabel, paragraph, printable } from "./style.ts";
import { renderTable } from "./table.ts";

export function renderRestartPlan(steps: readonly (readonly KafkaNode[])[], by: RestartUnit, style: Style): string {
  const rows = steps.flatMap((nodes, at) =>
    nodes.map((node, index) => [
      index === 0 ? String(at + 1) : "",
      nodeLabel(node),
      printable(node.rack ?? ""),
      printable(node.host),
    ]),
  );
  const pace = steps.length > 1 ? ` in ${steps.length} steps, one ${by} at a time` : "";
  const cluster = clusterLabel(undefined, style);
  const heading = `Restart ${counted(rows.length, "node")}${cluster ? ` of cluster ${cluster}` : ""}${pace}.`;
  const method =
    "Each step waits until it is safe, moves the leaders off, runs the command, waits until the brokers are in sync, and gives the leadership back.";
  return `${paragraph(heading, style)}\n${renderTable([">Step", "Node", "Rack", "Host"], rows, style)}\n${paragraph(method, style)}`;
}

export function stopVerdict(ids: readonly BrokerId[], verdict: "safe" | "unsafe" | "unknown"): string {
  if (verdict === "unknown") return `Do not stop ${nodesPhrase(ids)}: it is unknown whether that is safe.`;
  return `${nodesThat(ids, "is", "are")} ${verdict === "safe" ? "" : "not "}safe to stop${ids.length > 1 ? " together" : ""}.`;
}

const STAGE_WORDS: Readonly<Record<RestartStep["stage"], string>> = {
  demoting: "about to be restarted",
  restarting: "restarting",
  restoring: "catching up",
};

export function restartLines(ids: readonly BrokerId[], { doneIds, step }: RestartProgress = { doneIds: [] }): string[] {
  return [
    `Restarted: ${doneIds.length} of ${counted(ids.length, "node")}${doneIds.length > 0 ? ` (${listed(doneIds, 20)})` : ""}`,
    ...(step ? [`Now: ${nodesPhrase(step.nodeIds)}, ${STAGE_WORDS[step.stage]}`] : []),
  ];
}
