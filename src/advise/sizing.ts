import { counted, formatCount } from "../model/words.ts";
import { addPartitionsCommand, type Repeated } from "./commands.ts";
import type { Rule } from "./rule.ts";

/** AutoMQ's published limit for writes to one partition. */
export const DEFAULT_PARTITION_BYTES_PER_SEC = 4_000_000;
export const KEYS_MOVE = "That cannot be undone, and changes which partition a key goes to.";

export interface Rates {
  readonly writeBytesPerSec: number;
  readonly partitionBytesPerSec: number;
  /** What one consumer can process. */
  readonly consumerBytesPerSec?: number;
}

export interface Sizing extends Rates {
  readonly forProducers: number;
  readonly forConsumers?: number;
  readonly partitions: number;
  readonly setBy: "producers" | "consumers" | "both";
}

export interface MeasuredTopic {
  readonly name: string;
  readonly partitions: number;
  readonly writeBytesPerSec?: number;
}

export interface SizingFacts {
  readonly sizing: Sizing;
  readonly topic?: MeasuredTopic;
  readonly repeated: Repeated;
}

/** In a group, each partition has one consumer. */
export function sizeTopic(rates: Rates): Sizing {
  const needed = (eachBytesPerSec: number): number => Math.max(1, Math.ceil(rates.writeBytesPerSec / eachBytesPerSec));
  const forProducers = needed(rates.partitionBytesPerSec);
  const forConsumers = rates.consumerBytesPerSec === undefined ? undefined : needed(rates.consumerBytesPerSec);
  const partitions = Math.max(forProducers, forConsumers ?? 0);
  const setBy = forProducers < partitions ? "consumers" : forConsumers === partitions ? "both" : "producers";
  return { ...rates, forProducers, forConsumers, partitions, setBy };
}

export function sizingLines({ sizing, topic }: SizingFacts): string[] {
  const { writeBytesPerSec, partitionBytesPerSec, consumerBytesPerSec, forProducers, forConsumers } = sizing;
  const side = (who: string, count: number, eachBytesPerSec: number, each: string): string =>
    `${who} need ${counted(count, "partition")}: ${formatDecimalRate(writeBytesPerSec)} at ${formatDecimalRate(eachBytesPerSec)} a ${each}.`;
  const measured =
    topic?.writeBytesPerSec === undefined ? "an unknown rate" : formatDecimalRate(topic.writeBytesPerSec);
  return [
    ...(topic
      ? [`Topic ${topic.name} has ${counted(topic.partitions, "partition")}, and is written at ${measured}.`]
      : []),
    side("Producers", forProducers, partitionBytesPerSec, "partition"),
    consumerBytesPerSec && forConsumers
      ? side("Consumers", forConsumers, consumerBytesPerSec, "consumer")
      : "Consumers may need more: add --consumer-rate.",
    `Partitions needed: ${formatCount(sizing.partitions)}, set by ${sizing.setBy === "both" ? "both sides" : `the ${sizing.setBy}`}.`,
  ];
}

/** Decimal, as these limits are published and typed, so that the division can be followed. */
export function formatDecimalRate(bytesPerSec: number): string {
  const units = ["B", "kB", "MB", "GB"];
  const power = Math.max(
    0,
    units.findLastIndex((_, at) => bytesPerSec >= 1000 ** at),
  );
  return `${formatCount(Number((bytesPerSec / 1000 ** power).toFixed(2)))} ${units[power]}/s`;
}

export const TOO_FEW_PARTITIONS: Rule<SizingFacts> = {
  id: "TOO_FEW_PARTITIONS",
  severity: "warning",
  check({ sizing, topic, repeated }) {
    if (!topic || topic.partitions >= sizing.partitions) return undefined;
    const isInternal = topic.name.startsWith("__");
    return {
      message: `Topic ${topic.name} has too few partitions for ${formatDecimalRate(sizing.writeBytesPerSec)}.`,
      evidence: [`it has ${formatCount(topic.partitions)}, and needs ${formatCount(sizing.partitions)}`],
      fix: isInternal
        ? "Write less to it: the partition count of Kafka's own topics must not change."
        : `Add partitions. ${KEYS_MOVE}`,
      commands: isInternal ? [] : [addPartitionsCommand(repeated, topic.name, sizing.partitions)],
    };
  },
};
