import type { Clock } from "../../model/clock.ts";
import type { Cluster } from "../../model/cluster/cluster.ts";
import { dirName } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { guessVolumes } from "../../model/cluster/volumes.ts";
import { groupBy, sum, Tally } from "../../model/collections.ts";
import { unlessUnavailable } from "../../model/errors.ts";
import { arrivalsOf, type Move } from "../../model/operation/plan.ts";
import type { ClusterView } from "../observe.ts";
import type { Growth, Run } from "../run.ts";

/** The first sweeps come quickly, since no copy starts before its write rate is known. */
const FIRST_SWEEPS = { count: 3, everyMs: 1000 };
const SWEEP_EVERY_MS = { least: 10_000, perQueuedMove: 10 };

/** Measures how fast the plan's partitions are written to, and how fast other writes fill its destinations. */
export class GrowthMonitor {
  private readonly partitions = new GrowthMeter();
  private readonly volumes = new GrowthMeter();
  /** These two by directory name: the size of each copy of ours at the last reading, and all that has been copied. */
  private readonly copies = new Map<string, ReadonlyMap<string, number>>();
  private readonly copiedBytes = new Tally<string>();
  private readonly missed = new Tally<BrokerId>();
  private sweeps = 0;
  private sweptAtMs = -Infinity;

  constructor(private readonly tools: { readonly cluster: Cluster; readonly clock: Clock }) {}

  async measure(run: Run, view: ClusterView): Promise<Growth> {
    const nowMs = this.tools.clock.monotonicMs();
    for (const [name, bytes] of view.leaderBytes)
      this.partitions.read(name, { bytes, source: view.partitions.get(name)?.leader ?? -1 }, nowMs);
    this.readVolumes(run, view, nowMs);
    if (nowMs >= this.nextSweepAtMs(run)) await this.sweep(run.queue.filter(isThrottledCopy), view.liveBrokers);
    // A source that does not answer must not hold its moves back for ever.
    const unknown = this.sweeps >= FIRST_SWEEPS.count ? 0 : undefined;
    return {
      writeBytesPerSec: (move) =>
        isThrottledCopy(move) ? (this.partitions.bytesPerSec(partitionName(move)) ?? unknown) : 0,
      otherBytesPerSec: (dir) => this.volumes.bytesPerSec(dirName(dir)) ?? 0,
    };
  }

  private nextSweepAtMs({ queue }: Run): number {
    if (this.sweeps < FIRST_SWEEPS.count) return this.sweptAtMs + FIRST_SWEEPS.everyMs;
    return this.sweptAtMs + Math.max(SWEEP_EVERY_MS.least, SWEEP_EVERY_MS.perQueuedMove * queue.length);
  }

  /** Any replica that follows grows as the leader does. */
  private async sweep(moves: readonly Move[], live: ReadonlySet<BrokerId>): Promise<void> {
    const { cluster, clock } = this.tools;
    const bySource = groupBy(moves, ({ source, from }) =>
      live.has(source) ? source : from.find((id) => live.has(id)),
    );
    const answers = [...bySource].map(async ([source, held]) => {
      if (source === undefined) return;
      const dirs = (await unlessUnavailable(cluster.describeLogDirs(source, held))) ?? [];
      for (const replica of dirs.flatMap(({ replicas }) => replicas).filter(({ future }) => !future))
        this.partitions.read(partitionName(replica), { bytes: replica.sizeBytes, source }, clock.monotonicMs());
    });
    await Promise.all(answers);
    this.sweeps++;
    this.sweptAtMs = clock.monotonicMs();
  }

  /** What is in use, less all that our copies have brought. */
  private readVolumes({ window, destinations }: Run, { logDirs }: ClusterView, nowMs: number): void {
    const moves = byPartitionName(window.map(({ move }) => move));
    // The end of a copy may fall in a missed reading, and must not pass for somebody else's writes.
    for (const id of destinations) if (!logDirs.has(id)) this.missed.add(id);
    for (const [brokerId, dirs] of logDirs) {
      for (const { path, replicas } of dirs) {
        const name = dirName({ brokerId, path });
        const earlier = this.copies.get(name);
        const sizes = new Map<string, number>();
        for (const replica of replicas) {
          const move = moves.get(partitionName(replica));
          if (move && copiesInto(move, brokerId, path)) sizes.set(partitionName(replica), replica.sizeBytes);
        }
        this.copiedBytes.add(
          name,
          sum(sizes, ([copy, bytes]) => Math.max(0, bytes - (earlier?.get(copy) ?? 0))),
        );
        this.copies.set(name, sizes);
      }
      for (const group of guessVolumes(dirs)) {
        const copiedBytes = sum(group, ({ path }) => this.copiedBytes.of(dirName({ brokerId, path })));
        for (const { path, volume } of group) {
          if (!volume) continue;
          const bytes = volume.totalBytes - volume.usableBytes - copiedBytes;
          this.volumes.read(
            dirName({ brokerId, path }),
            { bytes, source: `${group.length} ${this.missed.of(brokerId)}` },
            nowMs,
          );
        }
      }
    }
  }
}

function copiesInto(move: Move, brokerId: BrokerId, path: string): boolean {
  return (
    !move.from.includes(brokerId) || arrivalsOf(move).some(({ broker, dir }) => broker === brokerId && dir === path)
  );
}

function isThrottledCopy({ topic, from, replicas }: Move): boolean {
  return !isOwnTopic(topic) && replicas.some((id) => !from.includes(id));
}

/** Producers send in batches, so a shorter interval says little. */
const LEAST_INTERVAL_MS = 900;
/** Growth this long ago counts for a third. */
const MEMORY_MS = 15_000;

interface SizeReading {
  readonly bytes: number;
  /** Two readings are compared only if this is the same: two replicas of one partition differ in size. */
  readonly source: string | number;
}

interface Series extends SizeReading {
  readonly atMs: number;
  readonly grownBytes: number;
  readonly watchedMs: number;
}

/** How fast some things grow, from readings of their size. */
class GrowthMeter {
  private readonly series = new Map<string, Series>();

  read(key: string, reading: SizeReading, atMs: number): void {
    const last = this.series.get(key) ?? { ...reading, atMs: -Infinity, grownBytes: 0, watchedMs: 0 };
    const elapsedMs = atMs - last.atMs;
    if (elapsedMs < LEAST_INTERVAL_MS) return;
    // Retention shrinks a log in steps, which hides what was written meanwhile.
    if (elapsedMs === Infinity || reading.source !== last.source || reading.bytes < last.bytes) {
      this.series.set(key, { ...last, ...reading, atMs });
      return;
    }
    const weight = Math.exp(-elapsedMs / MEMORY_MS);
    const grownBytes = weight * last.grownBytes + reading.bytes - last.bytes;
    this.series.set(key, { ...reading, atMs, grownBytes, watchedMs: weight * last.watchedMs + elapsedMs });
  }

  /** Undefined until two readings could be compared. */
  bytesPerSec(key: string): number | undefined {
    const { grownBytes = 0, watchedMs = 0 } = this.series.get(key) ?? {};
    return watchedMs > 0 ? (1000 * grownBytes) / watchedMs : undefined;
  }
}
