import type { Member } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, sum, unique } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import type { Monitoring } from "../../model/monitoring.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersPhrase, listed } from "../../model/words.ts";
import { TRAFFIC_NAMES, type TrafficNames } from "./known-metrics.ts";
import {
  type ByBroker,
  byBroker,
  coverageFault,
  hostMatcher,
  matchersFor,
  merged,
  staleFinding,
  TARGETS,
} from "./match-brokers.ts";
import { hasValue, type Line, Timeline, type Values } from "./timeline.ts";

/** What the metrics are held against. */
export interface MeasuredCluster {
  readonly clusterId: string;
  readonly members: readonly Member[];
  readonly partitions: readonly Partition[];
  /** Of the topics that are named, those that ACLs hide. */
  hiddenAmong(topics: readonly string[]): Promise<readonly string[]>;
}

export interface TrafficMetrics {
  readonly timeline: Timeline;
  readonly bytesIn: ByBroker;
  readonly bytesOut: ByBroker;
  readonly warnings: readonly Finding[];
}

const KAFKA_CLUSTER_ID = /^[\w-]{22}$/;
const ANOTHER_CLUSTER = "Check --prometheus, or pick this cluster's series with a selector in --prometheus-config.";

/** Bytes in and out of each topic on each broker. Throws unless they are this cluster's, whole and fresh. */
export async function readTrafficMetrics(
  monitoring: Monitoring,
  cluster: MeasuredCluster,
  signal: AbortSignal,
): Promise<TrafficMetrics> {
  const { bytesIn, bytesOut } = monitoring.queries;
  const byHost = hostMatcher(cluster.members, monitoring.brokerLabel);
  const isOwn = ({ labels }: Line): boolean =>
    byHost(labels) !== undefined || [labels.kafka_cluster_id, labels.cluster_id].includes(cluster.clusterId);
  const faults: { own?: OperatorError; other?: OperatorError } = {};
  const byIdOnly: TrafficMetrics[] = [];
  // One Prometheus may know other clusters under other names, so series that name this cluster outrank all others.
  for (const names of bytesIn && bytesOut ? [{ bytesIn, bytesOut }] : TRAFFIC_NAMES) {
    let whose: keyof typeof faults = "other";
    try {
      const timeline = await Timeline.of(monitoring, names.bytesIn, signal);
      if (!timeline) continue;
      const lines = await timeline.read(names.bytesIn);
      if (lines.some(isOwn)) whose = "own";
      const metrics = await readUnder(lines, names, timeline, monitoring, cluster);
      if (whose === "own") return metrics;
      byIdOnly.push(metrics);
    } catch (error) {
      if (!isMetricsFault(error)) throw error;
      faults[whose] ??= error;
    }
  }
  if (faults.own) throw faults.own;
  refuseSeveral(byIdOnly);
  if (byIdOnly[0]) return byIdOnly[0];
  const under = bytesIn ? "for the query bytes_in" : "under any name that is known";
  const selected = monitoring.selector ? ` with ${monitoring.selector}` : "";
  throw (
    faults.other ??
    new OperatorError({
      code: "METRICS_MISSING",
      message: `Prometheus at ${monitoring.server.origin} has no bytes in of any broker${selected} from the last ${formatDuration(monitoring.windowMs)}, ${under}.`,
      next: "Check that it scrapes the brokers. Give your own queries with --prometheus-config, or use --sample 30s.",
    })
  );
}

/** As against a server that cannot be read at all. */
export function isMetricsFault(error: unknown): error is OperatorError {
  return error instanceof OperatorError && Boolean(error.findings[0]?.code.startsWith("METRICS_"));
}

/** Two exporters on the same brokers are no fault. */
function refuseSeveral(found: readonly TrafficMetrics[]): void {
  const places = found.map(({ bytesIn }) =>
    unique([...bytesIn.values()].flat().flatMap(({ labels }) => TARGETS.pod(labels) ?? TARGETS.host(labels) ?? [])),
  );
  if (places.every((own) => own === places[0] || own.some((place) => places[0]?.includes(place)))) return;
  throw new OperatorError({
    code: "METRICS_AMBIGUOUS",
    message: "Prometheus has brokers with these ids in several places, as it would of several clusters:",
    details: places.map((own) => listed(own, 3)),
    next: ANOTHER_CLUSTER,
  });
}

/** By topic and broker. A series without a topic is its broker's total. */
export function byTopic(found: ByBroker): Map<string, Map<BrokerId, Values>> {
  const topics = new Map<string, Map<BrokerId, Values>>();
  for (const [id, lines] of found)
    for (const [topic, ofTopic] of groupBy(lines, ({ labels }) => labels.topic))
      if (topic) topics.set(topic, (topics.get(topic) ?? new Map<BrokerId, Values>()).set(id, merged(ofTopic)));
  return topics;
}

async function readUnder(
  linesIn: readonly Line[],
  names: TrafficNames,
  timeline: Timeline,
  { brokerLabel, windowMs }: Monitoring,
  cluster: MeasuredCluster,
): Promise<TrafficMetrics> {
  const ids = cluster.members.map(({ id }) => id);
  // A broker that leads nothing has no traffic of this kind to miss.
  const leaders = unique(cluster.partitions.flatMap(({ leader }) => leader ?? []));
  // Some reporters write a dot as an underscore. Kafka allows no two topics that differ only in that.
  const dotted = new Map(
    cluster.partitions.flatMap(({ topic, partition }) =>
      partition === 0 && topic.includes(".") ? [[topic.replaceAll(".", "_"), topic]] : [],
    ),
  );
  const withTopicName = (line: Line): Line => {
    const topic = dotted.get(line.labels.topic ?? "");
    return topic ? { ...line, labels: { ...line.labels, topic } } : line;
  };
  const checked = (what: string, all: readonly Line[]): ByBroker => {
    const lines = ofThisCluster(all, cluster).map(withTopicName);
    const found = byBroker(lines, matchersFor(cluster.members, brokerLabel), ids);
    const fault =
      found.size === 0
        ? unmatched(what, lines, cluster)
        : (coverageFault(what, found, leaders, timeline, ["topic"]) ?? withoutTopics(what, found, timeline));
    if (fault) throw new OperatorError(fault);
    return found;
  };
  const bytesIn = checked("bytes in", linesIn);
  await refuseOtherTopics(bytesIn, timeline, cluster);
  await refuseStale(bytesIn, leaders, timeline.recent, names.bytesIn);
  const bytesOut = checked("bytes out", await timeline.read(names.bytesOut));

  const warnings: Finding[] = [];
  const lengthMs = 1000 * timeline.lengthSec;
  if (lengthMs < 0.9 * windowMs) {
    const message = `Prometheus has only part of the window of ${formatDuration(windowMs)}, so an earlier peak is not seen.`;
    warnings.push({ code: "METRICS_SHORT", message, details: [`it has the last ${formatDuration(lengthMs)}`] });
  }
  const gappy = leaders.filter(
    (id) => merged(bytesIn.get(id) ?? []).filter(Number.isNaN).length > timeline.moments / 2,
  );
  if (gappy.length > 0) {
    const message = `Prometheus lacks most of the window for ${brokersPhrase(gappy)}, so a peak may be missed.`;
    warnings.push({ code: "METRICS_GAPS", message });
  }
  return { timeline, bytesIn, bytesOut, warnings };
}

/** Where series carry a Kafka cluster's id, that settles whose they are. */
function ofThisCluster(lines: readonly Line[], { clusterId }: MeasuredCluster): readonly Line[] {
  const idOf = ({ labels }: Line): string | undefined =>
    [labels.kafka_cluster_id, labels.cluster_id].find((id) => id === clusterId || KAFKA_CLUSTER_ID.test(id ?? ""));
  const own = lines.filter((line) => idOf(line) === clusterId);
  if (own.length > 0) return own;
  // A plain cluster_id may as well be Kubernetes's.
  const unnamed = lines.filter(({ labels }) => !KAFKA_CLUSTER_ID.test(labels.kafka_cluster_id ?? ""));
  if (unnamed.length > 0 || lines.length === 0) return unnamed;
  const message = `The metrics are of cluster ${listed(unique(lines.flatMap((line) => idOf(line) ?? [])), 3)}, and this is ${clusterId}.`;
  throw new OperatorError({ code: "METRICS_FOREIGN", message, next: ANOTHER_CLUSTER });
}

function unmatched(what: string, lines: readonly Line[], { members }: MeasuredCluster): Finding {
  if (!lines[0]) {
    const next = "Check the exporter's rules, or give the query in --prometheus-config.";
    return { code: "METRICS_MISSING", message: `Prometheus has no ${what} of any broker.`, next };
  }
  return {
    code: "METRICS_FOREIGN",
    message: `No label ties the ${what} in Prometheus to this cluster's ${brokersPhrase(members.map(({ id }) => id))}. One series has:`,
    details: Object.entries(lines[0].labels).map(([label, value]) => `${label}: ${value}`),
    next: "If they are this cluster's, name the label with the broker's id as broker_label in --prometheus-config.",
  };
}

/** Kafka has no series for a topic until it is used, so having none is a fault only where a broker is busy. */
function withoutTopics(what: string, found: ByBroker, { latest }: Timeline): Finding | undefined {
  const lacking = [...found].filter(
    ([, lines]) => lines.every(({ labels }) => !labels.topic) && lines.some(({ values }) => (values[latest] ?? 0) > 0),
  );
  if (lacking.length === 0) return undefined;
  return {
    code: "METRICS_MISSING",
    message: `Prometheus has the total ${what} of ${brokersPhrase(lacking.map(([id]) => id))}, but none with the label topic.`,
    next: "Let the exporter keep BrokerTopicMetrics for each topic, or use --sample 30s.",
  };
}

async function refuseStale(
  found: ByBroker,
  needed: readonly BrokerId[],
  recent: Timeline | undefined,
  query: string,
): Promise<void> {
  if (!recent) return;
  const keyOf = ({ labels }: Line): string => JSON.stringify({ ...labels, topic: undefined });
  const fresh = new Set((await recent.read(query)).map(keyOf));
  const stale = needed.filter((id) => !found.get(id)?.some((line) => fresh.has(keyOf(line))));
  if (stale.length > 0)
    throw new OperatorError(staleFinding("bytes in", stale, () => `over ${formatDuration(1000 * recent.lengthSec)}`));
}

/** Writes go to leaders, so most of them must be where this cluster has a replica, whatever has moved lately. */
async function refuseOtherTopics(bytesIn: ByBroker, { latest }: Timeline, cluster: MeasuredCluster): Promise<void> {
  const partitionsOf = groupBy(cluster.partitions, ({ topic }) => topic);
  const current = [...byTopic(bytesIn)].flatMap(([topic, brokers]) => {
    const holders = new Set(partitionsOf.get(topic)?.flatMap(({ replicas, removing }) => [...replicas, ...removing]));
    return [...brokers].flatMap(([id, values]) =>
      hasValue(values, latest) ? { topic, id, rate: values[latest] ?? 0, isHeld: holders.has(id) } : [],
    );
  });
  const unknown = unique(current.map(({ topic }) => topic).filter((topic) => !partitionsOf.has(topic)));
  const isMostlyStray = (hidden: readonly string[]): boolean => {
    const seen = current.filter(({ topic }) => !hidden.includes(topic));
    const strays = seen.filter(({ isHeld }) => !isHeld);
    return (
      2 * sum(strays, ({ rate }) => rate) > sum(seen, ({ rate }) => rate) ||
      (seen.length > 0 && strays.length === seen.length)
    );
  };
  if (!isMostlyStray([]) || !isMostlyStray(unknown.length > 0 ? await cluster.hiddenAmong(unknown) : [])) return;
  const strays = current.filter(({ isHeld }) => !isHeld).sort((a, b) => b.rate - a.rate);
  throw new OperatorError({
    code: "METRICS_FOREIGN",
    message: "The metrics seem to be another cluster's: most of their writes go where this one has no such topic.",
    details: strays.slice(0, 5).map(({ topic, id }) => `${topic} on broker ${id}`),
    next: `${ANOTHER_CLUSTER} If those topics were just moved or deleted, try again in a few minutes.`,
  });
}
