import { RateWindow } from "../../execute/rate-window.ts";
import { pollUntil } from "../../model/clock.ts";
import { liveIds, type PartitionState, type Reassignment } from "../../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName, comparePartitions, partitionName } from "../../model/cluster/partition.ts";
import type { SavedMove } from "../../model/cluster/reassignment.ts";
import {
  type PartitionCheck,
  type Placement,
  type PlacementCheck,
  placementsOf,
  replicaName,
  type Verification,
  verdictOf,
} from "../../model/cluster/reassignment.ts";
import { sameOrder, sum, unique } from "../../model/collections.ts";
import type { Progress } from "../../model/operation/progress.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersPhrase } from "../../model/words.ts";
import { openOperations } from "../../state/fold.ts";
import { retryUntilStopped } from "../environment.ts";
import { Disks } from "../read/log-dirs.ts";
import { describeVisible, type Session } from "./session.ts";

const POLL_MS = 500;
/** The controller ends a move, and a broker's metadata shows that a moment later. */
const STALE_FOR_MS = 3000;
const STALL_AFTER_MS = 45_000;

export interface MoveStatus extends Verification {
  /** Every reassignment in the cluster. */
  readonly running: readonly Reassignment[];
  readonly disks: Disks;
}

export async function readStatus(
  { env, live, log }: Session,
  wanted: readonly SavedMove[],
  withSizes = false,
): Promise<MoveStatus> {
  const moves = [...byPartitionName(wanted).values()].sort(comparePartitions);
  const running = await env.cluster.listReassignments();
  const moving = byPartitionName(running);
  const planned = byPartitionName((log ? openOperations(log.state) : []).flatMap(({ rounds }) => rounds.at(-1) ?? []));
  // Our executor starts a batch at a time, so Kafka knows nothing yet of the moves that are waiting their turn.
  const isQueued = (move: SavedMove): boolean =>
    sameOrder(planned.get(partitionName(move))?.replicas ?? [-1], move.replicas);
  const states = byPartitionName(await describeVisible(env.cluster, unique(moves.map(({ topic }) => topic))));
  const placements = placementsOf(moves);
  const copies = withSizes ? moves.flatMap((move) => moving.get(partitionName(move)) ?? []) : [];
  const asked = new Set([...placements.map(({ broker }) => broker), ...copies.flatMap(({ replicas }) => replicas)]);
  const disks = await Disks.read(
    env.cluster,
    live.filter((id) => asked.has(id)),
    [...byPartitionName([...placements, ...copies]).values()],
  );
  return {
    partitions: moves.map((move) =>
      checkPartition(move, states.get(partitionName(move)), moving.has(partitionName(move)), isQueued(move)),
    ),
    placements: placements.map((placement) => checkPlacement(placement, disks)),
    running,
    disks,
  };
}

function checkPartition(
  move: SavedMove,
  { replicas: current = [], leader = null }: Partial<PartitionState> = {},
  isMoving: boolean,
  isQueued: boolean,
): PartitionCheck {
  const isThere = !isMoving && sameOrder(current, move.replicas);
  return { ...move, current, leader, state: isThere ? "completed" : isMoving || isQueued ? "moving" : "mismatch" };
}

function checkPlacement(placement: Placement, disks: Disks): PlacementCheck {
  const [currentDir, futureDir] = [disks.copyOf(placement)?.dir, disks.futureOf(placement)?.dir];
  const found = { ...placement, currentDir, futureDir };
  if (currentDir === undefined) return { ...found, state: "missing" };
  if (futureDir !== undefined) return { ...found, state: futureDir === placement.dir ? "moving" : "moving-elsewhere" };
  return { ...found, state: currentDir === placement.dir ? "completed" : "mismatch" };
}

/**
 * Polls until a verdict holds: a mismatch only once it has lasted. With `wait` that includes waiting for the moves to
 * end, or for the signal to stop.
 */
export async function watch(first: Session, moves: readonly SavedMove[], wait: boolean): Promise<MoveStatus> {
  const { clock, signal, reporter } = first.env;
  const meter = new CopyMeter();
  let [session, status, polls] = [first, await readStatus(first, moves, wait), 0];
  let movedAtMs = clock.monotonicMs();
  const readAgain = async (): Promise<void> => {
    await session.log?.refresh();
    session = { ...session, live: liveIds(await first.env.cluster.describeBrokers()) };
    status = await readStatus(session, moves, wait);
  };
  await pollUntil(clock, { everyMs: POLL_MS, signal }, async () => {
    if (polls++ > 0) await retryUntilStopped(first.env, readAgain);
    const [verdict, nowMs] = [verdictOf(status), clock.monotonicMs()];
    if (wait && (verdict === "moving" || meter.started)) reporter.progress(meter.measure(status, session.live, nowMs));
    if (verdict === "moving") movedAtMs = nowMs;
    return verdict === "completed" || (verdict === "moving" ? !wait : nowMs - movedAtMs >= STALE_FOR_MS);
  });
  return status;
}

/** Progress in bytes, of the copies that were running at some poll. */
class CopyMeter {
  private readonly sizes = new Map<string, number>();
  private readonly rate = new RateWindow();
  private bytesCopied: number | undefined;
  private advancedAtMs = 0;

  get started(): boolean {
    return this.bytesCopied !== undefined;
  }

  measure(status: MoveStatus, live: readonly BrokerId[], nowMs: number): Progress {
    const copies = copiesOf(status);
    for (const { name, sizeBytes } of copies) this.sizes.set(name, sizeBytes);
    const bytesTotal = sum(this.sizes.values(), (bytes) => bytes);
    const bytesLeft = sum(copies, ({ sizeBytes, copiedBytes }) => Math.max(0, sizeBytes - copiedBytes));
    const bytesCopied = bytesTotal - bytesLeft;
    if (bytesCopied > (this.bytesCopied ?? -Infinity)) this.advancedAtMs = nowMs;
    this.bytesCopied = bytesCopied;
    const rate = this.rate.add(bytesCopied, nowMs);
    const bytesPerSec = rate && Math.max(0, Math.round(rate));
    const moving = byPartitionName(
      [...status.partitions, ...status.placements].filter(({ state }) => state.startsWith("moving")),
    );
    const stalled = `no progress for over ${formatDuration(STALL_AFTER_MS)}; a throttle may be too low`;
    return {
      partitionsDone: status.partitions.filter(
        (check) => check.state === "completed" && !moving.has(partitionName(check)),
      ).length,
      partitionsMoving: moving.size,
      partitionsTotal: status.partitions.length,
      bytesCopied,
      bytesTotal,
      bytesPerSec,
      remainingMs: bytesPerSec && bytesLeft > 0 ? Math.round((1000 * bytesLeft) / bytesPerSec) : undefined,
      waitingFor: blockerOf(status, live) ?? (nowMs - this.advancedAtMs > STALL_AFTER_MS ? stalled : undefined),
    };
  }
}

function copiesOf(status: MoveStatus): { name: string; sizeBytes: number; copiedBytes: number }[] {
  const { partitions, placements, running, disks } = status;
  const moving = byPartitionName(running);
  const betweenBrokers = partitions.flatMap((check) =>
    (moving.get(partitionName(check))?.adding ?? []).map((broker) => ({
      name: replicaName({ ...check, broker }),
      sizeBytes: disks.copyOf({ ...check, broker: check.leader ?? -1 })?.sizeBytes ?? 0,
      copiedBytes: disks.copyOf({ ...check, broker })?.sizeBytes ?? 0,
    })),
  );
  const betweenDirs = placements
    .filter(({ futureDir }) => futureDir !== undefined)
    .map((placement) => ({
      name: `${replicaName(placement)} ${placement.dir}`,
      sizeBytes: disks.copyOf(placement)?.sizeBytes ?? 0,
      copiedBytes: disks.futureOf(placement)?.sizeBytes ?? 0,
    }));
  return [...betweenBrokers, ...betweenDirs];
}

function blockerOf({ partitions, running }: MoveStatus, live: readonly BrokerId[]): string | undefined {
  const moving = byPartitionName(running);
  for (const check of partitions.filter(({ state }) => state === "moving")) {
    const down = moving.get(partitionName(check))?.adding.filter((id) => !live.includes(id)) ?? [];
    if (check.leader === null) return `${partitionName(check)} has no leader`;
    if (down.length > 0) return `${partitionName(check)} needs ${brokersPhrase(down)} back`;
  }
  return undefined;
}
