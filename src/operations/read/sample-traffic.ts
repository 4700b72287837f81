import { type Cluster, type Commit, liveIds } from "../../model/cluster/cluster.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { groupBy } from "../../model/collections.ts";
import { type Finding, unlessUnavailable } from "../../model/errors.ts";
import { formatDuration } from "../../model/units.ts";
import { counted } from "../../model/words.ts";
import { estimateTraffic, type TrafficReading } from "../../plan/traffic.ts";
import { type Environment, retryBriefly } from "../environment.ts";

/** Commits come in steps, every 5 s by default, so the slope through several readings is far steadier than two. */
const INTERVALS = 10;
const SHORTEST_SOUND_SAMPLE_MS = 20_000;

type Partitioned = Pick<Snapshot, "partitions">;

/** Watches offsets, sizes and group commits for a while, and gives the means to add the rates to a snapshot. */
export async function sampleTraffic(
  env: Environment,
  sampleMs: number,
): Promise<{
  withTraffic<T extends Partitioned>(snapshot: T): T;
  /** By partition name. */
  series: ReadonlyMap<string, readonly TrafficReading[]>;
  warnings: Finding[];
}> {
  const { clock } = env;
  env.reporter.note(`Watching the traffic for ${formatDuration(sampleMs)}.`);
  const series = new Map<string, TrafficReading[]>();
  const deniedGroups = new Set<string>();
  const startMs = clock.monotonicMs();
  for (let interval = 0; interval <= INTERVALS; interval++) {
    await clock.sleep(Math.max(0, startMs + (interval * sampleMs) / INTERVALS - clock.monotonicMs()), env.signal);
    for (const [name, reading] of await retryBriefly(env, () => readTraffic(env, deniedGroups))) {
      series.set(name, [...(series.get(name) ?? []), reading]);
    }
    // On a cluster too large to read so often, fewer readings keep the sample to its length.
    if (interval > 0 && (clock.monotonicMs() - startMs >= sampleMs || env.signal.aborted)) break;
  }

  const warnings: Finding[] = [];
  if (sampleMs < SHORTEST_SOUND_SAMPLE_MS) {
    warnings.push({
      code: "SHORT_SAMPLE",
      message: "Consumers commit every 5 s by default, so read rates from a sample this short are rough.",
      next: "Use --sample 30s or more.",
    });
  }
  if (deniedGroups.size > 0) warnings.push(hiddenGroupsFinding(deniedGroups));
  const withTraffic = <T extends Partitioned>(snapshot: T): T => ({
    ...snapshot,
    partitions: snapshot.partitions.map((partition) => ({
      ...partition,
      ...estimateTraffic(series.get(partitionName(partition)) ?? []),
    })),
  });
  return { withTraffic, series, warnings };
}

export function hiddenGroupsFinding(deniedGroups: ReadonlySet<string>): Finding {
  return {
    code: "HIDDEN_GROUPS",
    message: `The reads of ${counted(deniedGroups.size, "group")} are not counted.`,
    next: "Grant this user Describe on every group.",
  };
}

/** By partition name. A broker that does not answer leaves a gap in its partitions' series. */
async function readTraffic(
  { cluster, clock }: Environment,
  deniedGroups: Set<string>,
): Promise<Map<string, TrafficReading>> {
  const { partitions } = await cluster.describeTopics();
  const commits = groupBy(await readCommits(cluster, deniedGroups), partitionName);
  const readings = new Map<string, TrafficReading>();
  const answers = [...groupBy(partitions, ({ leader }) => leader)].map(async ([leader, led]) => {
    if (leader === null) return;
    const offsets = await unlessUnavailable(cluster.describeOffsets(leader, led));
    const atMs = clock.monotonicMs();
    const dirs = await unlessUnavailable(cluster.describeLogDirs(leader, led));
    const stored = groupBy(dirs?.flatMap(({ replicas }) => replicas) ?? [], partitionName);
    for (const { startOffset, endOffset, ...partition } of offsets ?? []) {
      const name = partitionName(partition);
      const sizes = stored.get(name)?.map(({ sizeBytes }) => sizeBytes);
      const committed = new Map(commits.get(name)?.map(({ group, offset }) => [group, offset]));
      if (sizes) readings.set(name, { atMs, leader, startOffset, endOffset, sizeBytes: Math.max(...sizes), committed });
    }
  });
  await Promise.all(answers);
  return readings;
}

export async function readCommits(cluster: Cluster, deniedGroups: Set<string>): Promise<Commit[]> {
  const answers = await Promise.all(
    liveIds(await cluster.describeBrokers()).map((id) => unlessUnavailable(cluster.describeCommits(id))),
  );
  for (const group of answers.flatMap((answer) => answer?.deniedGroups ?? [])) deniedGroups.add(group);
  return answers.flatMap((answer) => answer?.commits ?? []);
}
