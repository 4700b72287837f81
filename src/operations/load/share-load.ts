import { withPartitionCpu } from "../../model/cluster/cpu.ts";
import { type BrokerId, isOwnTopic } from "../../model/cluster/partition.ts";
import type { Broker, Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { groupBy, sum } from "../../model/collections.ts";
import { type Finding, withDetails } from "../../model/errors.ts";
import { formatDuration, formatRate } from "../../model/units.ts";
import { type CpuMetrics, WITHOUT_CPU } from "./read-cpu.ts";
import { hasValue, peakOf, type Timeline, total, type Values } from "./timeline.ts";

/** From rates of topics and brokers to those of partitions. Pure. */

type Direction = "bytesInPerSec" | "bytesOutPerSec";

/** All that Prometheus gave, checked. */
export interface LoadMetrics {
  readonly timeline: Timeline;
  /** By topic and broker. */
  readonly rates: Readonly<Record<Direction, ReadonlyMap<string, ReadonlyMap<BrokerId, Values>>>>;
  /** Has a value wherever the broker was being scraped. */
  readonly scraped: ReadonlyMap<BrokerId, Values>;
  readonly cpu?: CpuMetrics;
  readonly warnings: readonly Finding[];
}

/** A topic that is at this much of its peak now is taken to be spread as it was then. */
const STEADY_FRACTION = 0.5;
/** More of a topic's writes than this on a broker that does not lead it shows that leaders have moved. */
const STRAY_FRACTION = 0.02;
/** Offsets that show less of a peak than this say nothing of its spread: one stray record would draw all of it. */
const TELLING_FRACTION = 0.01;
/** Offsets are watched only briefly, so no less a difference says anything about the metrics. */
const DISAGREEMENT = { factor: 10, bytesPerSec: 64 * 1024 };

/**
 * `sampled` has the rates that offsets show, which only share out what Prometheus gives. `settledMs` is how long before
 * the end of the window the last operation ended: what was measured earlier says how much, but no longer where.
 */
export function shareLoad(
  sampled: Snapshot,
  metrics: LoadMetrics,
  settledMs: number,
): { snapshot: Snapshot; warnings: Finding[] } {
  const { timeline } = metrics;
  const isSettled = (moment: number): boolean => timeline.agoMs(moment) + 1000 * timeline.intervalSec <= settledMs;
  const shared = new Map<Partition, Partition>();
  const unmeasured = new Set<string>();
  for (const [topic, partitions] of groupBy(sampled.partitions, (partition) => partition.topic)) {
    const [bytesIn, bytesOut] = (["bytesInPerSec", "bytesOutPerSec"] as const).map((direction) => {
      const seen = partitions.map((partition) => partition[direction] ?? 0);
      const brokers = metrics.rates[direction].get(topic);
      const rates = brokers && shareTopic(partitions, direction, brokers, metrics, isSettled);
      if (rates?.some((rate) => rate > 0) || !seen.some((rate) => rate > 0)) return rates;
      if (!isOwnTopic(topic)) unmeasured.add(topic);
      return seen;
    });
    for (const [at, partition] of partitions.entries()) {
      const [bytesInPerSec, bytesOutPerSec] = [Math.round(bytesIn?.[at] ?? 0), Math.round(bytesOut?.[at] ?? 0)];
      shared.set(partition, { ...partition, bytesInPerSec, bytesOutPerSec });
    }
  }
  const partitions = sampled.partitions.map((partition) => shared.get(partition) ?? partition);
  const brokers = withCpu(sampled.brokers, metrics, isSettled);
  const warnings = [
    ...metrics.warnings,
    ...withDetails({
      code: "METRICS_PARTIAL",
      message: "Prometheus lacks traffic that these topics' offsets show, so theirs is taken from the offsets:",
      details: [...unmeasured].sort(),
    }),
    ...disagreement(sampled, partitions, metrics),
  ];
  if (!brokers) {
    const message = `${WITHOUT_CPU} CPU counts again ${formatDuration(1000 * timeline.intervalSec)} after the last operation.`;
    warnings.push({ code: "METRICS_UNSETTLED", message });
  }
  const peakOfMs = 1000 * timeline.lengthSec;
  return {
    snapshot: withPartitionCpu({ ...sampled, brokers: brokers ?? sampled.brokers, partitions, peakOfMs }),
    warnings,
  };
}

/**
 * The topic's peak is that of its sum over the brokers, which no change of leader can count twice. It is divided among
 * the brokers as at a moment that had today's leaders, if there is one, and on each broker by the offsets.
 */
function shareTopic(
  partitions: readonly Partition[],
  direction: Direction,
  brokers: ReadonlyMap<BrokerId, Values>,
  { timeline: { latest }, scraped }: LoadMetrics,
  isSettled: (moment: number) => boolean,
): number[] {
  const totals = total([...brokers.values()]);
  const peak = peakOf(totals);
  const byLeader = groupBy(partitions, ({ leader }) => leader ?? -1);
  const ledAt = (moment: number): number => sum(byLeader.keys(), (id) => brokers.get(id)?.[moment] || 0);
  const hadTheseLeaders = (moment: number): boolean =>
    isSettled(moment) &&
    ledAt(moment) > (1 - STRAY_FRACTION) * (totals[moment] ?? 0) &&
    [...byLeader].every(
      ([id, led]) =>
        hasValue(scraped.get(id), moment) &&
        (brokers.has(id) || !led.some((partition) => (partition[direction] ?? 0) > 0)),
    );
  const isSteady = (totals[latest] ?? 0) >= STEADY_FRACTION * peak;
  const moment = (isSteady ? [latest] : [totals.indexOf(peak), latest]).find(hadTheseLeaders);
  const groups: [amount: number, readonly Partition[]][] =
    moment === undefined
      ? [[peak, partitions]]
      : [...byLeader].map(([id, led]) => [(peak * (brokers.get(id)?.[moment] || 0)) / ledAt(moment), led]);
  const rates = new Map(
    groups.flatMap(([amount, group]) => {
      const weightOf =
        RATES.find((rate) => sum(group, rate) > TELLING_FRACTION * amount) ??
        (sum(group, sizeOf) > 0 ? sizeOf : () => 1);
      const whole = sum(group, weightOf);
      return group.map((partition) => [partition, (amount * weightOf(partition)) / whole] as const);
    }),
  );
  return partitions.map((partition) => rates.get(partition) ?? 0);
}

/** Consumers read what is written, whether or not they commit. Of a quiet topic, the sizes tell what was written. */
const RATES: readonly ((partition: Partition) => number)[] = [
  ({ bytesInPerSec = 0 }) => bytesInPerSec,
  ({ bytesOutPerSec = 0 }) => bytesOutPerSec,
];
const sizeOf = ({ sizeBytes = 0 }: Partition): number => sizeBytes;

/**
 * Each broker's peak since the last operation, leaving out the moments in which it stood in for another. All are
 * raised alike if the cluster as a whole was busier before that. Undefined if no moment is late enough.
 */
function withCpu(
  brokers: readonly Broker[],
  { cpu, timeline }: LoadMetrics,
  isSettled: (moment: number) => boolean,
): readonly Broker[] | undefined {
  if (!cpu) return brokers;
  if (!isSettled(timeline.latest)) return undefined;
  const lines = [...cpu.usedCores.values()].filter((values) => hasValue(values, timeline.latest));
  const isWhole = (moment: number): boolean => lines.every((values) => hasValue(values, moment));
  const peakSince = (values: Values): number => peakOf(values.filter((_, at) => isSettled(at) && isWhole(at)));
  const [since, ever] = [sum(lines, peakSince), lines.length > 0 ? peakOf(total(lines)) : 0];
  const factor = since > 0 ? Math.max(1, ever / since) : 1;
  return brokers.map((broker) => {
    const values = cpu.usedCores.get(broker.id);
    if (!values || !lines.includes(values)) return broker;
    return { ...broker, cpuUsedCores: factor * peakSince(values), cpuCores: cpu.cores.get(broker.id) };
  });
}

/** A cluster with the same topics and broker ids passes every other check. */
function disagreement(sampled: Snapshot, shared: readonly Partition[], { rates }: LoadMetrics): Finding[] {
  const written = (partitions: readonly Partition[]): number => sum(partitions, (one) => one.bytesInPerSec ?? 0);
  const topics = new Set(shared.map(({ topic }) => topic));
  const lines = [...rates.bytesInPerSec].flatMap(([topic, brokers]) =>
    topics.has(topic) ? [...brokers.values()] : [],
  );
  if (lines.length === 0) return [];
  const [seen, peak, least] = [
    written(sampled.partitions),
    written(shared),
    Math.min(...total(lines).map((rate) => rate || 0)),
  ];
  const isFarAbove = (a: number, b: number): boolean => a > DISAGREEMENT.factor * b + DISAGREEMENT.bytesPerSec;
  if (!isFarAbove(seen, peak) && !isFarAbove(least, seen)) return [];
  return [
    {
      code: "METRICS_DISAGREE",
      message: "The writes in Prometheus are far from those that this cluster's offsets show now.",
      details: [`Prometheus: ${formatRate(least)} to ${formatRate(peak)}`, `offsets: ${formatRate(seen)}`],
      next: "Unless the producers write in bursts, check that the metrics are this cluster's.",
    },
  ];
}
