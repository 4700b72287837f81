import { type BrokerId, comparePartitions } from "./cluster/partition.ts";
import { holdersOf, type Partition } from "./cluster/snapshot.ts";
import { groupBy, sum } from "./collections.ts";

/** What `kafka-ballast top` shows. */

export const MEASURES = ["size", "bytes-in", "bytes-out"] as const;
export type Measure = (typeof MEASURES)[number];
export type Traffic = Exclude<Measure, "size">;

export interface ClientRate {
  readonly name: string | null;
  readonly bytesPerSec: number;
}

export interface TopicRow {
  readonly topic: string;
  readonly amount: number;
  /** Those that are counted. */
  readonly partitions: readonly Partition[];
  /** Its heaviest partition over its mean one, on whichever broker. Undefined where all are empty. */
  readonly skew?: number;
  readonly heaviest?: number;
}

export interface PartitionRow {
  readonly partition: Partition;
  readonly amount: number;
  /** Over the mean partition of its topic. */
  readonly skew?: number;
}

export type Rows =
  | { readonly of: "topics"; readonly rows: readonly TopicRow[] }
  | { readonly of: "partitions"; readonly rows: readonly PartitionRow[] }
  | { readonly of: "clients" | "users"; readonly rows: readonly { name: string | null; amount: number }[] };

/** Every row, heaviest first. The first `limit` are shown. */
export type Ranking = Rows & {
  readonly clusterId?: string;
  readonly by: Measure;
  readonly broker?: BrokerId;
  readonly limit: number;
  /** Set where rates are the peak of a window, or the mean of a sample. */
  readonly peakOfMs?: number;
  readonly meanOfMs?: number;
};

const FIELDS = { size: "sizeBytes", "bytes-in": "bytesInPerSec", "bytes-out": "bytesOutPerSec" } as const;

export function amountOf(partition: Partition, by: Measure): number | undefined {
  return partition[FIELDS[by]];
}

/** Every replica stores and takes in a partition's data, and the leader serves it. */
export function isCountedOn(partition: Partition, by: Measure, broker: BrokerId | undefined): boolean {
  return (
    broker === undefined || (by === "bytes-out" ? partition.leader === broker : holdersOf(partition).includes(broker))
  );
}

/** A partition whose amount is unknown is left out, of its topic's mean too. */
export function rank(all: readonly Partition[], of: "topics" | "partitions", by: Measure, broker?: BrokerId): Rows {
  const amount = (partition: Partition): number => amountOf(partition, by) ?? 0;
  const known = all.filter((partition) => amountOf(partition, by) !== undefined).sort(comparePartitions);
  const topics = [...groupBy(known, ({ topic }) => topic)].flatMap(([topic, whole]) => {
    const partitions = whole.filter((partition) => isCountedOn(partition, by, broker));
    const mean = sum(whole, amount) / whole.length;
    const skewOf = (partition: Partition): number | undefined => (mean > 0 ? amount(partition) / mean : undefined);
    return partitions.length > 0 ? { topic, whole, partitions, skewOf } : [];
  });
  if (of === "partitions") {
    const rows = topics.flatMap(({ partitions, skewOf }) =>
      partitions.map((partition) => ({ partition, amount: amount(partition), skew: skewOf(partition) })),
    );
    return { of, rows: heaviestFirst(rows) };
  }
  const rows = topics.map(({ topic, whole, partitions, skewOf }) => {
    const top = whole.reduce((most, partition) => (amount(partition) > amount(most) ? partition : most));
    const skew = skewOf(top);
    return { topic, amount: sum(partitions, amount), partitions, skew, heaviest: skew && top.partition };
  });
  return { of, rows: heaviestFirst(rows) };
}

export function heaviestFirst<T extends { readonly amount: number }>(rows: readonly T[]): T[] {
  return rows.toSorted((a, b) => b.amount - a.amount);
}

export function totalOf(rows: readonly { readonly amount: number }[]): number {
  return sum(rows, ({ amount }) => amount);
}
