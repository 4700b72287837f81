import { isOpenDir, settledDirOf, takesDir } from "../../model/cluster/log-dirs.ts";
import { comparePartitions, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { isMoving, type Partition } from "../../model/cluster/snapshot.ts";
import { sum, Tally } from "../../model/collections.ts";
import { marginOf } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import { type DirReplica, LogDirBalancer, type MoveBudget, trimToLeast, type VolumeLoad } from "./dir-balancer.ts";
import { type BrokerVolumes, bandAround, sharesOf, type Volume } from "./volumes.ts";

/** What a plan asks of one broker's directories. */
export interface LogDirRequest {
  /** Replicas that need a directory: new ones, and those whose own is being emptied. */
  readonly incoming: readonly Partition[];
  readonly departing: ReadonlySet<Partition>;
  /** Directories that a saved plan names. */
  readonly given: ReadonlyMap<Partition, string>;
  /** Whether the replicas that stay may change directory: to end an excess over `disk.max.load`, or to balance too. */
  readonly dirMoves: "none" | "relieve" | "balance";
  /** Whether to use only the room that there is now, and none that other moves free. */
  readonly currentRoomOnly: boolean;
  readonly budget: MoveBudget;
}

export interface Arrangement {
  /** The directory of each replica that is copied into one. */
  readonly chosen: ReadonlyMap<Partition, string>;
  readonly unplaced: readonly Partition[];
  /** For each volume that stays past its limit: by how much, and the replicas there that may move. */
  readonly overfull: readonly { readonly excessBytes: number; readonly movable: readonly Partition[] }[];
  /** No arrangement that is as balanced copies less within the broker. */
  readonly leastBytes: number;
}

interface Replica extends DirReplica {
  readonly partition: Partition;
}

/** Chooses a directory for each incoming replica of one broker, and moves as few bytes of the others as it can. */
export function arrange(context: PlanningContext, disks: BrokerVolumes, request: LogDirRequest): Arrangement {
  const { id } = disks.broker;
  const loadOf = new Map(disks.volumes.map((volume) => [volume, emptyLoad(context, volume, request)]));
  const loadAt = (path: string | undefined): VolumeLoad | undefined => loadOf.get(disks.volumeOf(path) as Volume);
  const incoming = new Set(request.incoming);
  const staying = disks.held.filter(
    (partition) =>
      partition.replicas.includes(id) &&
      !request.departing.has(partition) &&
      !incoming.has(partition) &&
      !request.given.has(partition),
  );
  const replicas: Replica[] = request.incoming.map((partition) => ({ partition, sizeBytes: weightOf(partition) }));
  for (const partition of staying) {
    const [origin, sizeBytes] = [loadAt(settledDirOf(partition, id)), weightOf(partition)];
    if (!origin) continue;
    origin.bytes += sizeBytes;
    if (request.dirMoves !== "none" && sizeBytes > 0 && mayChangeDirs(context, partition))
      replicas.push({ partition, sizeBytes, origin, at: origin });
  }
  for (const [partition, path] of request.given) {
    const load = loadAt(path);
    if (!load) continue;
    load.bytes += weightOf(partition);
    load.receivableBytes -= weightOf(partition);
  }
  replicas.sort((a, b) => b.sizeBytes - a.sizeBytes || comparePartitions(a.partition, b.partition));

  const balancer = new LogDirBalancer([...loadOf.values()], replicas, request.budget);
  const setBands = (balances: boolean): void => {
    const open = disks.volumes.filter((volume) => volume.open);
    const waitingBytes = sum(replicas, ({ at, sizeBytes }) => (at ? 0 : sizeBytes));
    const shares = sharesOf(open, waitingBytes + sum(open, (volume) => loadOf.get(volume)?.bytes ?? 0));
    for (const [volume, load] of loadOf) {
      load.share = shares.get(volume) ?? 0;
      [load.low, load.high] =
        balances && volume.open ? bandAround(load.share, volume, context.options) : [0, volume.limitBytes];
    }
  };
  setBands(false);
  const unplaced = balancer.placeIncoming() as Replica[];
  let leastBytes = 0;
  if (unplaced.length === 0 && request.dirMoves !== "none") {
    // What a closed volume sheds changes the shares of the open ones, so it comes first.
    if (balancer.volumes.some(({ open, bytes, limitBytes }) => !open && bytes > limitBytes)) balancer.balance();
    setBands(request.dirMoves === "balance");
    const isUntouched = request.incoming.length + request.departing.size === 0;
    const before = standingOf(balancer, context);
    balancer.balance();
    leastBytes = trimToLeast(balancer);
    if (isUntouched && !before.isPastLimit && !isGain(before, standingOf(balancer, context))) {
      for (const replica of replicas) balancer.move(replica, replica.origin);
      leastBytes = 0;
    }
  }

  const copied = replicas.filter(({ origin, at }) => at && at !== origin);
  return {
    chosen: new Map([...request.given, ...chooseDirs(disks, loadOf, staying, copied)]),
    unplaced: unplaced.map(({ partition }) => partition),
    overfull: balancer.volumes
      .filter(({ bytes, limitBytes }) => bytes > limitBytes)
      .map((load) => ({
        excessBytes: load.bytes - load.limitBytes,
        movable: replicas.filter(({ origin, at }) => at === load && origin === load).map(({ partition }) => partition),
      })),
    leastBytes,
  };
}

/** The volumes that are past the margin around their band, and by how many margins in all. */
interface DirStanding {
  readonly uneven: number;
  readonly marginsPast: number;
  readonly isPastLimit: boolean;
}

function standingOf({ volumes, replicas }: LogDirBalancer, { options }: PlanningContext): DirStanding {
  const past = volumes
    .map(
      ({ bytes, low, high, share }) =>
        Math.max(bytes - high, low - bytes) / (marginOf(share, options.tolerancePercent) || 1) - 1,
    )
    .filter((margins) => margins > 0);
  // A closed volume may have been relieved already.
  const isPastLimit =
    volumes.some(({ bytes, limitBytes }) => bytes > limitBytes) || replicas.some(({ at, origin }) => at !== origin);
  return { uneven: past.length, marginsPast: sum(past, (margins) => margins), isPastLimit };
}

/** More than noise could undo. */
function isGain(before: DirStanding, after: DirStanding): boolean {
  return after.uneven < before.uneven || before.marginsPast - after.marginsPast >= 1;
}

/** Our own topics are tiny, and must neither cause a refusal nor upset a balanced broker. */
export function weightOf({ topic, sizeBytes = 0 }: Pick<Partition, "topic" | "sizeBytes">): number {
  return isOwnTopic(topic) ? 0 : sizeBytes;
}

/** No replica list changes, so a dead or cordoned broker among the others is no obstacle. */
function mayChangeDirs(context: PlanningContext, partition: Partition): boolean {
  if (context.isExcludedTopic(partition.topic) || context.options.pinned?.has(partitionName(partition))) return false;
  return partition.leader !== null && !isMoving(partition) && !partition.futureDirs && takesDir(partition);
}

function emptyLoad(
  { options }: PlanningContext,
  { limitBytes, bytes, open }: Volume,
  { currentRoomOnly }: LogDirRequest,
): VolumeLoad {
  return {
    bytes: 0,
    receivableBytes: currentRoomOnly ? limitBytes - bytes : Infinity,
    // Within a volume a replica needs room twice over, and emptying a directory frees none for good.
    largestBytes: options.emptying ? limitBytes - bytes : Infinity,
    limitBytes,
    open,
    share: 0,
    low: 0,
    high: limitBytes,
  };
}

/**
 * Directories of one volume are filled evenly too, in case they are separate disks of one size. An empty replica goes
 * where there are fewest, since it will grow.
 */
function chooseDirs(
  { broker, volumes }: BrokerVolumes,
  loadOf: ReadonlyMap<Volume, VolumeLoad>,
  staying: readonly Partition[],
  copied: readonly Replica[],
): Map<Partition, string> {
  const [bytes, counts] = [new Tally<string | undefined>(), new Tally<string | undefined>()];
  const count = (path: string | undefined, { sizeBytes = 0 }: Partition): void => {
    bytes.add(path, sizeBytes);
    counts.add(path);
  };
  for (const partition of staying) count(settledDirOf(partition, broker.id), partition);
  const hasRoom = (load: VolumeLoad | undefined): boolean => load !== undefined && load.bytes < load.limitBytes;
  const chosen = new Map<Partition, string>();
  for (const { partition, sizeBytes, at } of copied) {
    const tally = sizeBytes > 0 ? bytes : counts;
    const [dir] = volumes
      .filter((volume) => loadOf.get(volume) === at || (sizeBytes === 0 && hasRoom(loadOf.get(volume))))
      .flatMap(({ dirs }) => dirs.filter(isOpenDir))
      .sort((a, b) => tally.of(a.path) - tally.of(b.path));
    if (!dir) continue;
    count(dir.path, partition);
    chosen.set(partition, dir.path);
  }
  return chosen;
}
