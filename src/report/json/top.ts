import type { Partition } from "../../model/cluster/snapshot.ts";
import { sum } from "../../model/collections.ts";
import { amountOf, type Measure, type Ranking, totalOf } from "../../model/ranking.ts";
import type { Json } from "./findings.ts";

const KEYS = { size: "size_bytes", "bytes-in": "bytes_in_per_sec", "bytes-out": "bytes_out_per_sec" } as const;

export function rankingJson(ranking: Ranking): Json {
  const { of, by, rows, limit, peakOfMs, meanOfMs } = ranking;
  const total = totalOf(rows);
  return {
    cluster_id: ranking.clusterId ?? null,
    by,
    broker: ranking.broker ?? null,
    peak_of_seconds: peakOfMs ? peakOfMs / 1000 : null,
    mean_of_seconds: meanOfMs ? meanOfMs / 1000 : null,
    total,
    not_shown: Math.max(0, rows.length - limit),
    [of]: rowsJson(ranking).map((row, at) => ({ ...row, share: total > 0 ? (rows[at]?.amount ?? 0) / total : 0 })),
  };
}

function rowsJson(ranking: Ranking): Json[] {
  const { limit, by } = ranking;
  if (ranking.of === "topics") {
    return ranking.rows.slice(0, limit).map(({ topic, partitions, amount, skew, heaviest }) => ({
      topic,
      partitions: partitions.length,
      ...amountsJson(partitions),
      [KEYS[by]]: amount,
      skew: skew ?? null,
      heaviest_partition: heaviest ?? null,
    }));
  }
  if (ranking.of === "partitions") {
    return ranking.rows.slice(0, limit).map(({ partition, skew }) => ({
      topic: partition.topic,
      partition: partition.partition,
      leader: partition.leader,
      replicas: partition.replicas,
      ...amountsJson([partition]),
      skew: skew ?? null,
    }));
  }
  const key = ranking.of === "clients" ? "client_id" : "user";
  return ranking.rows.slice(0, limit).map(({ name, amount }) => ({ [key]: name, [KEYS[by]]: amount }));
}

/** Null for what was not measured. */
function amountsJson(partitions: readonly Partition[]): Json {
  const sumOf = (by: Measure): number | null =>
    partitions.some((one) => amountOf(one, by) === undefined) ? null : sum(partitions, (one) => amountOf(one, by) ?? 0);
  return Object.fromEntries(Object.entries(KEYS).map(([by, key]) => [key, sumOf(by as Measure)]));
}
