import { takesDir } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, comparePartitions, partitionName } from "../../model/cluster/partition.ts";
import { ANY_DIR } from "../../model/cluster/reassignment.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { addTo, sum, Tally } from "../../model/collections.ts";
import {
  addedBy,
  arrivalsOf,
  bytesCopiedBy,
  departuresOf,
  diskBytesOf,
  droppedBy,
  type Move,
} from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import { type Blocked, type ExtraLimits, inWaves } from "../rules/waves.ts";
import { movesOf } from "../targets.ts";
import { type Arrangement, arrange, type LogDirRequest } from "./arrange.ts";
import type { MoveBudget } from "./dir-balancer.ts";
import type { GivenDirs } from "./given-dirs.ts";
import type { BrokerVolumes, Volume } from "./volumes.ts";

export interface DirContext {
  readonly context: PlanningContext;
  readonly disks: ReadonlyMap<BrokerId, BrokerVolumes>;
  readonly given: GivenDirs;
  /** Whether the plan may move replicas between directories of its own accord. */
  readonly mayChangeDirs: boolean;
}

export interface Assignment {
  /** Those between brokers with their directories, and those within brokers; sorted, and in waves. */
  readonly moves: readonly Move[];
  readonly arrangements: ReadonlyMap<BrokerId, Arrangement>;
  readonly blocked: readonly Blocked[];
  readonly cutShort?: "budget" | "room";
}

/**
 * Gives a plan between brokers its directories. `movedWithin` must leave theirs for another of the same broker. A
 * broker whose moves would each wait for another to make room is arranged again, for the room that it has now.
 */
export function assignDirs(
  dirContext: DirContext,
  moves: readonly Move[],
  movedWithin: readonly Partition[] = [],
): Assignment {
  const currentRoomOnly = new Set<BrokerId>();
  for (;;) {
    const assignment = assignOnce(dirContext, moves, movedWithin, currentRoomOnly);
    const stuck = assignment.blocked.filter(
      ({ broker }) => dirContext.disks.has(broker) && !currentRoomOnly.has(broker),
    );
    if (stuck.length === 0) return assignment;
    for (const { broker } of stuck) currentRoomOnly.add(broker);
  }
}

function assignOnce(
  dirContext: DirContext,
  between: readonly Move[],
  movedWithin: readonly Partition[],
  currentRoomOnly: ReadonlySet<BrokerId>,
): Assignment {
  const { context, disks, given } = dirContext;
  const partitions = byPartitionName(context.snapshot.partitions);
  const moveOf = new Map(between.map((move) => [partitions.get(partitionName(move)) as Partition, move]));
  const [incoming, departing] = [new Map<BrokerId, Partition[]>(), new Map<BrokerId, Partition[]>()];
  for (const partition of movedWithin) addTo(incoming, context.options.emptying?.brokerId ?? -1, partition);
  for (const [partition, move] of moveOf) {
    for (const id of addedBy(move)) addTo(incoming, id, partition);
    for (const id of droppedBy(move)) addTo(departing, id, partition);
  }
  const { maxBytes = Infinity, maxMoves = Infinity } = context.options.rebalance ?? {};
  const budget: MoveBudget = {
    bytes: maxBytes - sum(between, bytesCopiedBy),
    moves: maxMoves - sum(between, (move) => addedBy(move).length),
  };

  const arrangements = new Map<BrokerId, Arrangement>();
  const isFull = ({ volumes }: BrokerVolumes): number => Number(volumes.some((v) => v.bytes > v.limitBytes));
  // A budget goes to full disks first.
  for (const volumes of [...disks.values()].sort((a, b) => isFull(b) - isFull(a))) {
    const { id } = volumes.broker;
    const named = given.get(id) ?? new Map<Partition, string>();
    const request = {
      incoming: (incoming.get(id) ?? []).filter((partition) => !named.has(partition)),
      departing: new Set(departing.get(id)),
      given: named,
      dirMoves: dirMovesOn(dirContext, id),
      currentRoomOnly: currentRoomOnly.has(id),
      budget,
    };
    const arrangement = arrange(context, volumes, request);
    arrangements.set(id, arrangement);
    for (const partition of arrangement.chosen.keys())
      for (const move of moveOf.has(partition) ? [] : movesOf(new Map([[partition, partition.replicas]])))
        moveOf.set(partition, move);
  }
  const placed = [...moveOf].map(([partition, move]) => withDirs(move, partition, arrangements));
  const waves = inWaves(context, placed.sort(comparePartitions), new DirRoom(disks));
  const room = dirContext.mayChangeDirs && currentRoomOnly.size > 0 ? "room" : undefined;
  return { ...waves, arrangements, cutShort: budget.ranOut ? "budget" : room };
}

/** Kafka starts no move between the directories of a broker that has an offline one. */
function dirMovesOn({ context, mayChangeDirs }: DirContext, id: BrokerId): LogDirRequest["dirMoves"] {
  if (!mayChangeDirs || !context.mayRearrange(id) || context.broker(id).offlineLogDirs?.length) return "none";
  if (context.options.goals.includes("log-dirs")) return "balance";
  return context.options.goals.includes("disk") || context.options.relieves?.includes(id) ? "relieve" : "none";
}

function withDirs(move: Move, partition: Partition, arrangements: ReadonlyMap<BrokerId, Arrangement>): Move {
  const chosenOn = (id: BrokerId): string | undefined =>
    takesDir(move) ? arrangements.get(id)?.chosen.get(partition) : undefined;
  const logDirs = move.replicas.map((id) => chosenOn(id) ?? ANY_DIR);
  const fromDirs = move.from.map((id) =>
    chosenOn(id) !== undefined || !move.replicas.includes(id) ? (partition.dirs?.get(id) ?? ANY_DIR) : ANY_DIR,
  );
  const names = (dirs: readonly string[]): boolean => dirs.some((dir) => dir !== ANY_DIR);
  return { ...move, ...(names(logDirs) && { logDirs }), ...(names(fromDirs) && { fromDirs }) };
}

/** What each volume can still take. A replica that is on its way out counts until it is released. */
class DirRoom implements ExtraLimits {
  private readonly addedBytes = new Tally<Volume | undefined>();

  constructor(private readonly disks: ReadonlyMap<BrokerId, BrokerVolumes>) {}

  blocker(move: Move): BrokerId | undefined {
    return arrivalsOf(move).find(({ broker, dir }) => {
      const volume = this.disks.get(broker)?.volumeOf(dir);
      return volume && diskBytesOf(move) > Math.max(0, volume.limitBytes - volume.bytes - this.addedBytes.of(volume));
    })?.broker;
  }

  take(move: Move): void {
    for (const { broker, dir } of arrivalsOf(move))
      this.addedBytes.add(this.disks.get(broker)?.volumeOf(dir), diskBytesOf(move));
  }

  release(move: Move): void {
    for (const { broker, dir } of departuresOf(move))
      this.addedBytes.add(this.disks.get(broker)?.volumeOf(dir), -diskBytesOf(move));
  }
}
