import { hasSeveralDirs } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { sum } from "../../model/collections.ts";
import { SETTING_PREFIX } from "../../model/config/settings.ts";
import { OperatorError } from "../../model/errors.ts";
import { addedBy, bytesCopiedBy, diskBytesOf, type Move, type SavedPlan } from "../../model/operation/plan.ts";
import { formatBytes } from "../../model/units.ts";
import { counted } from "../../model/words.ts";
import { type DiskLimits, PlanningContext, type SearchOptions, sortedSnapshot } from "../context.ts";
import type { PlanResult } from "../targets.ts";
import { weightOf } from "./arrange.ts";
import { type Assignment, assignDirs, type DirContext } from "./assign.ts";
import { planEmptying, withEmptying } from "./emptying.ts";
import { type Evictions, evict, withMoreEvictions } from "./evictions.ts";
import { givenDirs } from "./given-dirs.ts";
import { type BrokerVolumes, surplusOf, volumesByBroker, withoutClosedRoom } from "./volumes.ts";

type BrokerPlanner = (snapshot: Snapshot, options: SearchOptions, saved?: SavedPlan) => PlanResult;

const MOST_EVICTION_TRIES = 3;
/** From then on a broker that is given too much takes only much smaller replicas, and at last only empty ones. */
const TRIES_BEFORE_HALVING = 3;
const TRIES_BEFORE_EMPTY_ONLY = 6;
const MOST_TRIES = 30;

function involvesDirs({ brokers }: Snapshot, { emptying, maintenance }: SearchOptions, saved?: SavedPlan): boolean {
  const placed = saved?.moves.find(({ logDirs }) => logDirs);
  if (maintenance && placed) {
    throw new OperatorError({
      code: "LOG_DIR_REFUSED",
      message: `The plan names a log directory for ${partitionName(placed)}, and a ${maintenance.variant} moves no data.`,
      next: 'Write "any" in log_dirs, or leave it out.',
    });
  }
  if (maintenance) return false;
  return emptying !== undefined || brokers.some(hasSeveralDirs) || placed !== undefined;
}

/**
 * Plans between brokers, and then within each. Room that is spread over several disks may not hold what the first
 * stage counted on, and a full disk may have none beside it; then that stage is told so, and runs again.
 */
export function planWithDirs(
  cluster: Snapshot,
  options: SearchOptions,
  saved: SavedPlan | undefined,
  planBrokers: BrokerPlanner,
): PlanResult {
  if (!involvesDirs(cluster, options, saved)) return planBrokers(cluster, options, saved);
  const { emptying } = options;
  const sorted = sortedSnapshot(cluster);
  const marked = emptying ? withEmptying(sorted, emptying) : sorted;
  const snapshot = withoutClosedRoom(marked, options);
  const context = new PlanningContext(snapshot, options);
  const { given, warnings } = givenDirs(context, saved);
  const mayChangeDirs = options.rebalance !== undefined && !saved && !options.keepsDirs;
  const dirContext = { context, disks: volumesByBroker(snapshot, options), given, mayChangeDirs };
  const levelsDirs = mayChangeDirs && options.goals.includes("log-dirs");
  const surplus = levelsDirs
    ? new Map([...dirContext.disks].map(([id, disks]) => [id, surplusOf(disks, options)]))
    : undefined;

  const diskLimits = new Map<BrokerId, DiskLimits>();
  let evictions: Evictions = new Map();
  let unplaced = new Map<BrokerVolumes, UnplacedReplica[]>();
  for (let tries = 0, evictionTries = 0; ; ) {
    const limited = { ...options, diskLimits, surplus };
    const evicted = evict(snapshot, limited, evictions);
    let between: PlanResult & { movedWithin?: readonly Partition[] };
    try {
      between = emptying
        ? planEmptying(dirContext, { ...limited, emptying }, saved)
        : planBrokers(evicted.snapshot, lessBudget(limited, evicted.moves), saved);
    } catch (error) {
      // That error would quote the tightened `diskLimits`, which the operator never set.
      throw error instanceof OperatorError && unplaced.size > 0 ? noRoom(dirContext, unplaced, false) : error;
    }
    const assignment = assignDirs(dirContext, [...evicted.moves, ...between.moves], between.movedWithin);

    unplaced = unplacedOf(dirContext, assignment);
    if (unplaced.size > 0) {
      if (saved || ++tries > MOST_TRIES) throw noRoom(dirContext, unplaced, saved !== undefined);
      for (const [disks, left] of unplaced)
        diskLimits.set(
          disks.broker.id,
          tightened(disks, left, assignment.moves, diskLimits.get(disks.broker.id), tries),
        );
      continue;
    }
    const more = evictionTries++ < MOST_EVICTION_TRIES ? withMoreEvictions(context, assignment, evictions) : evictions;
    if (more.size > evictions.size) {
      evictions = more;
      continue;
    }
    const partitions = byPartitionName(snapshot.partitions);
    const { moves } = assignment;
    return {
      // Only fair shares need the sizes without the closed disks.
      context: options.rebalance ? context : new PlanningContext(marked, options),
      leftBehind: between.leftBehind,
      moves,
      targets: new Map(moves.map((move) => [partitions.get(partitionName(move)) as Partition, move.replicas])),
      leastBytes: emptying
        ? sum(moves, bytesCopiedBy)
        : leastBytesOf(dirContext, assignment, evictions.size > 0 ? 0 : between.leastBytes),
      leastBytesByPool: evictions.size > 0 ? undefined : between.leastBytesByPool,
      cutShort: between.cutShort ?? assignment.cutShort,
      warnings: [...between.warnings, ...warnings],
    };
  }
}

function lessBudget(options: SearchOptions, spent: readonly Move[]): SearchOptions {
  const { rebalance } = options;
  if (!rebalance || spent.length === 0) return options;
  const { maxBytes = Infinity, maxMoves = Infinity } = rebalance;
  const left = { maxBytes: maxBytes - sum(spent, bytesCopiedBy), maxMoves: maxMoves - spent.length };
  return { ...options, rebalance: { ...rebalance, ...left } };
}

/** Moves between brokers could be chosen to spare some within them, so the two stages' bounds do not add up. */
function leastBytesOf({ disks, mayChangeDirs }: DirContext, { moves, arrangements }: Assignment, between = 0): number {
  // The bounds within brokers are in disk used, which a tiered topic need not copy.
  if (!mayChangeDirs || moves.some(({ diskBytes }) => diskBytes !== undefined)) return between;
  if (moves.every((move) => addedBy(move).length === 0))
    return sum(arrangements.values(), ({ leastBytes }) => leastBytes);
  const excessBytes = sum(disks, ([id, { volumes, held }]) =>
    held.some(({ removing, futureDirs }) => removing.includes(id) || futureDirs)
      ? 0
      : sum(volumes, ({ bytes, limitBytes }) => Math.max(0, bytes - limitBytes)) -
        sum(arrangements.get(id)?.overfull ?? [], (volume) => volume.excessBytes),
  );
  return Math.max(between, Math.floor(excessBytes));
}

type UnplacedReplica = Pick<Partition, "topic" | "partition" | "sizeBytes">;

/** By broker, the replicas that none of its directories has room for, at the end or on the way. */
function unplacedOf(
  { disks, context }: DirContext,
  { arrangements, blocked }: Assignment,
): Map<BrokerVolumes, UnplacedReplica[]> {
  const unplaced = new Map<BrokerVolumes, UnplacedReplica[]>();
  for (const { id } of context.brokers) {
    const left = [
      ...(arrangements.get(id)?.unplaced ?? []),
      ...blocked.flatMap(({ move, broker }) => (broker === id ? move : [])),
    ];
    const single = { broker: context.broker(id), volumes: [], held: [], volumeOf: () => undefined };
    if (left.length > 0) unplaced.set(disks.get(id) ?? single, left);
  }
  return unplaced;
}

function mostRoomBytes({ volumes }: BrokerVolumes): number {
  return Math.max(0, ...volumes.map(({ open, limitBytes, bytes }) => (open ? Math.floor(limitBytes - bytes) : 0)));
}

function tightened(
  disks: BrokerVolumes,
  left: readonly UnplacedReplica[],
  moves: readonly Move[],
  earlier: DiskLimits = { limitBytes: Infinity, largestBytes: Infinity },
  tries: number,
): DiskLimits {
  const { id } = disks.broker;
  const [roomBytes, smallestBytes] = [mostRoomBytes(disks), Math.min(...left.map(weightOf))];
  if (tries > TRIES_BEFORE_EMPTY_ONLY) return { ...earlier, largestBytes: 0 };
  if (roomBytes < earlier.largestBytes && left.some((replica) => weightOf(replica) > roomBytes))
    return { ...earlier, largestBytes: roomBytes };
  if (tries > TRIES_BEFORE_HALVING)
    return { ...earlier, largestBytes: Math.min(earlier.largestBytes, smallestBytes) / 2 };
  const gainedBytes = sum(
    moves,
    (move) => diskBytesOf(move) * (Number(move.replicas.includes(id)) - Number(move.from.includes(id))),
  );
  const limitBytes = sum(disks.held, ({ sizeBytes = 0 }) => sizeBytes) + Math.max(0, gainedBytes - smallestBytes);
  return { ...earlier, limitBytes: Math.min(earlier.limitBytes, limitBytes) };
}

function noRoom(
  { context }: DirContext,
  unplaced: ReadonlyMap<BrokerVolumes, readonly UnplacedReplica[]>,
  isSaved: boolean,
): OperatorError {
  const details = [...unplaced].flatMap(([disks, left]) =>
    left.map(
      (replica) =>
        `${partitionName(replica)} needs ${formatBytes(weightOf(replica))} on broker ${disks.broker.id}, whose emptiest disk has room for ${formatBytes(mostRoomBytes(disks))}`,
    ),
  );
  return new OperatorError({
    code: "NO_LOG_DIR_ROOM",
    message: `${counted(details.length, "replica")} would fill a log directory past disk.max.load (${context.options.settings.maxDiskLoad}).`,
    details,
    next: `${isSaved ? "Plan again, against the cluster as it is now" : "Add a broker or disk, or shorten retention"}. To allow fuller disks: --override ${SETTING_PREFIX}disk.max.load=FRACTION.`,
  });
}
