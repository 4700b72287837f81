import type { DirRef } from "./cluster/log-dirs.ts";
import type { BrokerId, PartitionRef } from "./cluster/partition.ts";
import { ascending, groupBy } from "./collections.ts";
import { shellWord } from "./shell.ts";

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

/** "node 100", "nodes 1 and 100", for brokers and controllers alike. */
export function nodesPhrase(ids: readonly BrokerId[]): string {
  return brokersPhrase(ids).replace("broker", "node");
}

export function nodesThat(ids: readonly BrokerId[], singularVerb: string, pluralVerb: string): string {
  return brokersThat(ids, singularVerb, pluralVerb).replace("Broker", "Node");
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
  return `${brokerFlag([brokerId])} --log-dir ${shellWord(path)}`;
}

/** A line for each topic: "orders: partitions 0, 3 and 7". */
export function linesByTopic(partitions: readonly PartitionRef[]): string[] {
  return [...groupBy(partitions, ({ topic }) => topic)].map(([topic, members]) => {
    const numbers = ascending(new Set(members.map(({ partition }) => partition)));
    return `${topic}: ${numbers.length === 1 ? "partition" : "partitions"} ${listed(numbers)}`;
  });
}
