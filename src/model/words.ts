import { type DirRef, dirName } from "./cluster/log-dirs.ts";
import type { BrokerId, PartitionRef } from "./cluster/partition.ts";
import { ascending, groupBy } from "./collections.ts";
import { MAINTENANCE, maintenanceOf } from "./operation/marks.ts";
import type { OperationName, OwnTask } from "./operation/operation.ts";

/** Not by `toLocaleString`, whose first call costs more than the rest of a summary. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?<!\.\d*)(?=(\d{3})+(?!\d))/g, ",");
}

/** "1 replica", "2 replicas". */
export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** "a", "a and b", "a, b and 7 more". */
export function listed(items: readonly (string | number)[], most = 8): string {
  const shown = items.length > most ? [...items.slice(0, most), `${formatCount(items.length - most)} more`] : items;
  return shown.length > 1 ? `${shown.slice(0, -1).join(", ")} and ${shown.at(-1)}` : shown.join("");
}

/** "broker 4", "brokers 4 and 5". */
export function brokersPhrase(ids: readonly BrokerId[]): string {
  return `${ids.length === 1 ? "broker" : "brokers"} ${listed(ascending(ids), 20)}`;
}

/** Opens a sentence: "Broker 4 is", "Brokers 4 and 5 are". */
export function brokersThat(ids: readonly BrokerId[], singularVerb: string, pluralVerb: string): string {
  return `B${brokersPhrase(ids).slice(1)} ${ids.length === 1 ? singularVerb : pluralVerb}`;
}

/** The flag that names these brokers. */
export function brokerFlag(ids: readonly BrokerId[]): string {
  return `${ids.length === 1 ? "--broker-id" : "--broker-ids"} ${ascending(ids).join(",")}`;
}

/** The flags that name this log directory, with the path as a shell takes it. */
export function dirFlags({ brokerId, path }: DirRef): string {
  const word = /^[\w./:@%+=-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  return `${brokerFlag([brokerId])} --log-dir ${word}`;
}

const TASK_NOUNS = { heal: "healing", fill: "filling", relieve: "disk relief", balance: "self-balancing" };

export function taskPhrase({ kind, brokerIds }: OwnTask): string {
  return brokerIds.length > 0 ? `${TASK_NOUNS[kind]} of ${brokersPhrase(brokerIds)}` : TASK_NOUNS[kind];
}

export function operationPhrase({ brokerIds, variant, subjectIds, task, logDir }: OperationName): string {
  if (logDir) return `emptying of ${dirName(logDir)}`;
  if (subjectIds) return `${variant} of ${brokersPhrase(subjectIds)}`;
  if (task) return taskPhrase(task);
  return brokerIds.length > 0 ? `removal of ${brokersPhrase(brokerIds)}` : (variant ?? "rebalance");
}

const RUN_COMMANDS = {
  rebalance: "kafka-rebalance-cluster --rebalance",
  rollback: "kafka-rebalance-cluster --rollback",
  reassignment: "kafka-reassign-partitions --execute --wait and its plan file",
};

export function operationCommand(
  { brokerIds, variant, subjectIds, task, logDir }: OperationName,
  action: "run" | "cancel" | "resume",
): string {
  if (task && action === "run") return "kafka-balancer";
  if (brokerIds.length > 0 || logDir)
    return `kafka-remove-brokers ${logDir ? dirFlags(logDir) : brokerFlag(brokerIds)} --${action === "run" ? "delete" : action}`;
  if (action !== "run") return `kafka-rebalance-cluster --${action}`;
  const maintenance = maintenanceOf({ variant, subjectIds });
  if (maintenance)
    return `kafka-rebalance-cluster ${MAINTENANCE[maintenance.variant].flag} ${ascending(maintenance.brokerIds).join(",")}`;
  return RUN_COMMANDS[variant === "rollback" || variant === "reassignment" ? variant : "rebalance"];
}

/** A line for each topic: "orders: partitions 0, 3 and 7". */
export function linesByTopic(partitions: readonly PartitionRef[]): string[] {
  return [...groupBy(partitions, ({ topic }) => topic)].map(([topic, members]) => {
    const numbers = ascending(new Set(members.map(({ partition }) => partition)));
    return `${topic}: ${numbers.length === 1 ? "partition" : "partitions"} ${listed(numbers)}`;
  });
}
