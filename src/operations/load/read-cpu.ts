import type { BrokerId } from "../../model/cluster/partition.ts";
import { unique } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import type { Monitoring } from "../../model/monitoring.ts";
import { CPU_NAMES } from "./known-metrics.ts";
import { byBroker, coverageFault, hostOf, type Matcher, matchersFor, merged, sameTarget } from "./match-brokers.ts";
import { isMetricsFault, type MeasuredCluster, type TrafficMetrics } from "./read-traffic.ts";
import type { Values } from "./timeline.ts";

export interface CpuMetrics {
  readonly usedCores: ReadonlyMap<BrokerId, Values>;
  /** Of the brokers whose size is known. */
  readonly cores: ReadonlyMap<BrokerId, number>;
}

export const WITHOUT_CPU = "The goal cpu is left out.";

/** From the first source that covers every broker with a replica, or else why there is none. */
export async function readCpuMetrics(
  { queries, brokerLabel }: Monitoring,
  { members, partitions }: MeasuredCluster,
  { timeline, bytesIn }: TrafficMetrics,
): Promise<CpuMetrics | Finding> {
  const live = members.filter((member) => member.live).map(({ id }) => id);
  const holders = new Set(partitions.flatMap(({ replicas }) => replicas));
  const needed = live.filter((id) => holders.has(id));
  const hosts = unique([...bytesIn.values()].flat().map(({ labels }) => hostOf(labels.instance)));
  const pattern = `\\[?(?i:${hosts.map((host) => host.replace(/\W/g, "\\$&")).join("|")})\\]?\\.?(:\\d+)?`;
  const anyWay = ownMatchers(bytesIn, matchersFor(members, brokerLabel));
  const read = async (query: string, matchers: readonly Matcher[]) =>
    byBroker(await timeline.read(query.replaceAll('"$hosts"', () => JSON.stringify(pattern))), matchers, live);

  // MSK's exporter is a process of its own.
  const isMsk = members.some(({ host }) => /\.amazonaws\.com(\.cn)?$/.test(host) && /^b-\d+\./.test(host));
  const sources = queries.cpuUsedCores
    ? [{ cpuUsedCores: queries.cpuUsedCores, cpuCores: undefined, matchers: anyWay }]
    : CPU_NAMES.filter(({ shares }) => shares !== "instance" || !isMsk).map((known) => ({
        ...known,
        matchers: [sameTarget(bytesIn, known.shares)],
      }));
  let firstFault: Finding | undefined;
  for (const { cpuUsedCores, cpuCores, matchers } of sources) {
    try {
      const found = await read(cpuUsedCores, matchers);
      if (found.size === 0) continue;
      const fault = coverageFault("CPU", found, needed, timeline);
      if (fault) throw new OperatorError(fault);
      const sizes = queries.cpuCores
        ? await read(queries.cpuCores, anyWay)
        : cpuCores && (await read(cpuCores, matchers));
      const cores = [...(sizes || [])].flatMap(([id, lines]): [BrokerId, number][] => {
        const count = merged(lines)[timeline.latest] ?? 0;
        return count > 0 ? [[id, count]] : [];
      });
      return { usedCores: new Map([...found].map(([id, lines]) => [id, merged(lines)])), cores: new Map(cores) };
    } catch (error) {
      if (!isMetricsFault(error)) throw error;
      firstFault ??= error.findings[0];
    }
  }
  const { message, ...rest } = firstFault ?? {
    code: "METRICS_MISSING",
    message: "Prometheus has no CPU of these brokers.",
    next: "Give the query cpu_used_cores in --prometheus-config.",
  };
  return { ...rest, message: `${WITHOUT_CPU} ${message}` };
}

/** For a query that somebody has written, which may keep any of the labels. */
export function ownMatchers(traffic: TrafficMetrics["bytesIn"], general: readonly Matcher[]): Matcher[] {
  return [...(["instance", "pod", "host"] as const).map((target) => sameTarget(traffic, target)), ...general];
}
