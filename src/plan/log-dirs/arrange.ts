import { isOpenDir, settledDirOf, takesDir } from "../../model/cluster/log-dirs.ts";
import { comparePartitions, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { isMoving, type Partition } from "../../model/cluster/snapshot.ts";
import { sum, Tally } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { type Budget, type Item, type Shelf, Shelves, trimToLeast } from "./shelves.ts";
import { type BrokerVolumes, bandAround, sharesOf, type Volume } from "./volumes.ts";

/** What a plan asks of one broker's directories. */
export interface Errand {
  /** Replicas that need a directory: new ones, and those whose own is being emptied. */
  readonly homeless: readonly Partition[];
  readonly departing: ReadonlySet<Partition>;
  /** Directories that a saved plan names. */
  readonly given: ReadonlyMap<Partition, string>;
  /** Whether the replicas that stay may move too: to end an excess over `disk.max.load`, or to level as well. */
  readonly shifts: "none" | "relieve" | "level";
  /** Whether to use only the room that there is now, and none that other moves free. */
  readonly cautious: boolean;
  readonly budget: Budget;
}

export interface Arrangement {
  /** The directory of each replica that is copied into one. */
  readonly chosen: ReadonlyMap<Partition, string>;
  readonly unplaced: readonly Partition[];
  /** For each volume that stays past its limit: by how much, and the replicas there that may move. */
  readonly overfull: readonly { readonly excessBytes: number; readonly movable: readonly Partition[] }[];
  /** No arrangement that is as level copies less within the broker. */
  readonly leastBytes: number;
}

interface Replica extends Item {
  readonly partition: Partition;
}

/** Chooses a directory for each homeless replica of one broker, and the fewest bytes of the others that must shift. */
export function arrange(context: PlanningContext, disks: BrokerVolumes, errand: Errand): Arrangement {
  const { id } = disks.broker;
  const shelfOf = new Map(disks.volumes.map((volume) => [volume, emptyShelf(context, volume, errand)]));
  const shelfAt = (path: string | undefined): Shelf | undefined => shelfOf.get(disks.volumeOf(path) as Volume);
  const homeless = new Set(errand.homeless);
  const staying = disks.held.filter(
    (partition) =>
      partition.replicas.includes(id) &&
      !errand.departing.has(partition) &&
      !homeless.has(partition) &&
      !errand.given.has(partition),
  );
  const replicas: Replica[] = errand.homeless.map((partition) => ({ partition, sizeBytes: weightOf(partition) }));
  for (const partition of staying) {
    const [home, sizeBytes] = [shelfAt(settledDirOf(partition, id)), weightOf(partition)];
    if (!home) continue;
    home.bytes += sizeBytes;
    if (errand.shifts !== "none" && sizeBytes > 0 && mayShift(context, partition))
      replicas.push({ partition, sizeBytes, home, at: home });
  }
  for (const [partition, path] of errand.given) {
    const shelf = shelfAt(path);
    if (!shelf) continue;
    shelf.bytes += weightOf(partition);
    shelf.intakeBytes -= weightOf(partition);
  }
  replicas.sort((a, b) => b.sizeBytes - a.sizeBytes || comparePartitions(a.partition, b.partition));

  const board = new Shelves([...shelfOf.values()], replicas, errand.budget);
  const setBands = (levels: boolean): void => {
    const open = disks.volumes.filter((volume) => volume.open);
    const waitingBytes = sum(replicas, ({ at, sizeBytes }) => (at ? 0 : sizeBytes));
    const shares = sharesOf(open, waitingBytes + sum(open, (volume) => shelfOf.get(volume)?.bytes ?? 0));
    for (const [volume, shelf] of shelfOf) {
      shelf.share = shares.get(volume) ?? 0;
      [shelf.low, shelf.high] =
        levels && volume.open ? bandAround(shelf.share, volume, context.options) : [0, volume.limitBytes];
    }
  };
  setBands(false);
  const unplaced = board.placeHomeless() as Replica[];
  let leastBytes = 0;
  if (unplaced.length === 0 && errand.shifts !== "none") {
    // What a closed volume sheds changes the shares of the open ones, so it comes first.
    if (board.shelves.some(({ open, bytes, limitBytes }) => !open && bytes > limitBytes)) board.level();
    setBands(errand.shifts === "level");
    board.level();
    leastBytes = trimToLeast(board);
  }

  const copied = replicas.filter(({ home, at }) => at && at !== home);
  return {
    chosen: new Map([...errand.given, ...chooseDirs(disks, shelfOf, staying, copied)]),
    unplaced: unplaced.map(({ partition }) => partition),
    overfull: board.shelves
      .filter(({ bytes, limitBytes }) => bytes > limitBytes)
      .map((shelf) => ({
        excessBytes: shelf.bytes - shelf.limitBytes,
        movable: replicas.filter(({ home, at }) => at === shelf && home === shelf).map(({ partition }) => partition),
      })),
    leastBytes,
  };
}

/** Our own topics are tiny, and must neither cause a refusal nor upset a level broker. */
export function weightOf({ topic, sizeBytes = 0 }: Pick<Partition, "topic" | "sizeBytes">): number {
  return isOwnTopic(topic) ? 0 : sizeBytes;
}

/** No replica list changes, so a dead or cordoned broker among the others is no obstacle. */
function mayShift(context: PlanningContext, partition: Partition): boolean {
  if (context.isExcludedTopic(partition.topic) || context.options.pinned?.has(partitionName(partition))) return false;
  return partition.leader !== null && !isMoving(partition) && !partition.futureDirs && takesDir(partition);
}

function emptyShelf({ options }: PlanningContext, { limitBytes, bytes, open }: Volume, { cautious }: Errand): Shelf {
  return {
    bytes: 0,
    intakeBytes: cautious ? limitBytes - bytes : Infinity,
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
 * Directories of one volume are filled evenly too, in case they are twin disks. An empty replica goes where there are
 * fewest, since it will grow.
 */
function chooseDirs(
  { broker, volumes }: BrokerVolumes,
  shelfOf: ReadonlyMap<Volume, Shelf>,
  staying: readonly Partition[],
  copied: readonly Replica[],
): Map<Partition, string> {
  const [bytes, counts] = [new Tally<string | undefined>(), new Tally<string | undefined>()];
  const count = (path: string | undefined, { sizeBytes = 0 }: Partition): void => {
    bytes.add(path, sizeBytes);
    counts.add(path);
  };
  for (const partition of staying) count(settledDirOf(partition, broker.id), partition);
  const hasRoom = (shelf: Shelf | undefined): boolean => shelf !== undefined && shelf.bytes < shelf.limitBytes;
  const chosen = new Map<Partition, string>();
  for (const { partition, sizeBytes, at } of copied) {
    const tally = sizeBytes > 0 ? bytes : counts;
    const [dir] = volumes
      .filter((volume) => shelfOf.get(volume) === at || (sizeBytes === 0 && hasRoom(shelfOf.get(volume))))
      .flatMap(({ dirs }) => dirs.filter(isOpenDir))
      .sort((a, b) => tally.of(a.path) - tally.of(b.path));
    if (!dir) continue;
    count(dir.path, partition);
    chosen.set(partition, dir.path);
  }
  return chosen;
}
