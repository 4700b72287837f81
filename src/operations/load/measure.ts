import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import type { Finding } from "../../model/errors.ts";
import type { Monitoring } from "../../model/monitoring.ts";
import { formatDuration } from "../../model/units.ts";
import type { State } from "../../state/records.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import type { RunOptions } from "../lifecycle/request.ts";
import { sampleTraffic } from "../read/sample-traffic.ts";
import { merged } from "./match-brokers.ts";
import { readCpuMetrics } from "./read-cpu.ts";
import { byTopic, type MeasuredCluster, readTrafficMetrics } from "./read-traffic.ts";
import { type LoadMetrics, shareLoad } from "./share-load.ts";

/** What was measured of a cluster at one time. */
export interface MeasuredLoad {
  onto(snapshot: Snapshot, states: readonly State[]): { snapshot: Snapshot; warnings: Finding[] };
}

export async function measuredCluster(env: Environment, partitions: readonly Partition[]): Promise<MeasuredCluster> {
  const { clusterId, brokers: members } = await retryBriefly(env, () => env.cluster.describeBrokers());
  const hiddenAmong = async (topics: readonly string[]): Promise<readonly string[]> =>
    (await env.cluster.describeTopics(topics.filter((topic) => /^[\w.-]{3,249}$/.test(topic)))).deniedTopics;
  return { clusterId, members, partitions, hiddenAmong };
}

export function readingNote({ server, windowMs }: Monitoring): string {
  return `Reading the last ${formatDuration(windowMs)} from Prometheus at ${server.origin}.`;
}

/** Offsets only share out what Prometheus gives, so a short look will do. */
const SHARING_SAMPLE_MS = 10_000;

/** Measures as the request says, and gives the means to add the result to a later snapshot. */
export async function measureTraffic(
  env: Environment,
  { sampleMs = SHARING_SAMPLE_MS, monitoring }: Pick<RunOptions, "sampleMs" | "monitoring">,
  { partitions }: Snapshot,
): Promise<MeasuredLoad> {
  if (monitoring) env.reporter.note(readingNote(monitoring));
  const load = monitoring && (await measureLoad(env, monitoring, partitions));
  const { withTraffic, warnings } = await sampleTraffic(env, sampleMs);
  return {
    onto: (snapshot, states) =>
      load?.onto(withTraffic(snapshot), states) ?? { snapshot: withTraffic(snapshot), warnings },
  };
}

/**
 * Throws unless the traffic can be planned on. Without CPU it goes on, and warns. The result is for a snapshot
 * that has the rates which its offsets show.
 */
export async function measureLoad(
  env: Environment,
  monitoring: Monitoring,
  partitions: readonly Partition[],
): Promise<MeasuredLoad> {
  const readAtMs = env.clock.wallMs();
  const cluster = await measuredCluster(env, partitions);
  const traffic = await readTrafficMetrics(monitoring, cluster, env.signal);
  const cpu = monitoring.skipsCpu ? undefined : await readCpuMetrics(monitoring, cluster, traffic);
  const metrics: LoadMetrics = {
    timeline: traffic.timeline,
    rates: { bytesInPerSec: byTopic(traffic.bytesIn), bytesOutPerSec: byTopic(traffic.bytesOut) },
    scraped: new Map([...traffic.bytesIn].map(([id, lines]) => [id, merged(lines)])),
    ...(cpu && "code" in cpu ? { warnings: [...traffic.warnings, cpu] } : { cpu, warnings: traffic.warnings }),
  };
  return { onto: (sampled, states) => shareLoad(sampled, metrics, readAtMs - lastMovedAtMs(states)) };
}

/** Another machine's clock may have given it. Being a little off only shifts which minutes are believed. */
function lastMovedAtMs(states: readonly State[]): number {
  return Math.max(...states.flatMap(({ operation }) => (operation ? Date.parse(operation.updatedAt) : [])));
}
