import { type Reassignment, targetOf } from "../cluster/cluster.ts";
import type { DirChange, DirRef } from "../cluster/log-dirs.ts";
import type { BrokerId } from "../cluster/partition.ts";
import type { SavedMove } from "../cluster/reassignment.ts";
import { ANY_DIR, type Placement, placementsOf } from "../cluster/reassignment.ts";
import type { Broker, Partition } from "../cluster/snapshot.ts";
import { sameOrder, unique, without } from "../collections.ts";
import type { Maintenance } from "./marks.ts";

export interface SavedPlan {
  readonly clusterId?: string;
  /** The brokers of `--add-brokers`. It is refused until all of them are up. */
  readonly addedBrokers?: readonly BrokerId[];
  readonly moves: readonly SavedMove[];
}

export interface Move extends SavedMove {
  readonly from: readonly BrokerId[];
  /** Added when the move goes on record. */
  readonly topicId?: string;
  /** Like `logDirs`, for `from`: the directory of each replica that leaves its own. */
  readonly fromDirs?: readonly string[];
  /** The broker that sends the copies: the leader when the plan was made, unless `handsOver`. */
  readonly source: BrokerId;
  /** The source is made leader for as long as the copy takes. */
  readonly handsOver?: boolean;
  /** The lists that it passes through, so that each rack's copy has a sender there, each with the next step's sender. */
  readonly via?: readonly Pick<Move, "replicas" | "source" | "handsOver">[];
  /** What one copy takes. */
  readonly sizeBytes: number;
  /** Of a tiered topic: the disk that a new replica will come to need. Only planning uses it. */
  readonly diskBytes?: number;
  /** It has room only once the moves of all lower waves are done. Left out, it is 0. */
  readonly wave?: number;
}

/** As much of a move as Kafka's listing tells: the order that it began in, its source and its size are lost. */
export function moveUnderWay(reassignment: Reassignment): Move {
  const { topic, partition, replicas, adding } = reassignment;
  const from = without(replicas, adding);
  return { topic, partition, from, replicas: targetOf(reassignment), source: from[0] ?? -1, sizeBytes: 0 };
}

/** It changes no list and no directory, and only has the preferred replica elected. */
export function isElection({ from, replicas, logDirs }: SavedMove): boolean {
  return from !== undefined && logDirs === undefined && sameOrder(from, replicas);
}

export function addedBy(move: Move): BrokerId[] {
  return without(move.replicas, move.from);
}

export function droppedBy(move: Move): BrokerId[] {
  return without(move.from, move.replicas);
}

export function brokersOf(move: Move): BrokerId[] {
  return unique([...move.from, ...move.replicas]);
}

/** The directories that a move copies into. */
export function arrivalsOf(move: SavedMove): Placement[] {
  return move.logDirs ? placementsOf([move]) : [];
}

/** The directories that a move takes a replica out of. */
export function departuresOf(move: Move): Placement[] {
  return arrivalsOf({ ...move, replicas: move.from, logDirs: move.fromDirs });
}

/** The brokers that move their replica to another of their directories. */
export function changingDirOn({ logDirs, replicas, from }: Move): BrokerId[] {
  return logDirs ? replicas.filter((id, at) => from.includes(id) && logDirs[at] !== ANY_DIR) : [];
}

/** The brokers that write a copy, whether it comes from another broker or from a disk of their own. */
export function copiedTo(move: Move): BrokerId[] {
  return move.logDirs ? [...addedBy(move), ...changingDirOn(move)] : addedBy(move);
}

export function diskBytesOf({ sizeBytes, diskBytes = sizeBytes }: Move): number {
  return diskBytes;
}

export function bytesCopiedBy(move: Move): number {
  return move.sizeBytes * copiedTo(move).length;
}

/** The partition as it is once its move, if it has one, is under way. */
export function asIfMoving(partition: Partition, move: Move | undefined): Partition {
  if (!move) return partition;
  const moving = { ...partition, replicas: move.replicas, adding: addedBy(move), removing: droppedBy(move) };
  for (const { broker, dir } of arrivalsOf(move)) {
    if (!move.from.includes(broker)) moving.dirs = new Map(moving.dirs).set(broker, dir);
    else if (moving.dirs?.get(broker) !== dir) moving.futureDirs = new Map(moving.futureDirs).set(broker, dir);
  }
  return moving;
}

export const GOAL_NAMES = [
  "replicas",
  "leaders",
  "disk",
  "network-in",
  "network-out",
  "cpu",
  "log-dirs",
  "topics",
] as const;
export type GoalName = (typeof GOAL_NAMES)[number];
export const DEFAULT_GOALS: readonly GoalName[] = GOAL_NAMES.filter((goal) => goal !== "topics");
export const DEFAULT_TOLERANCE_PERCENT = 10;

export interface BrokerLoad {
  readonly replicas: number;
  readonly leaders: number;
  readonly bytes: number;
}

export interface NetworkLoad {
  readonly inBytesPerSec: number;
  readonly outBytesPerSec: number;
}

export interface BrokerChange {
  readonly id: BrokerId;
  readonly rack?: string;
  readonly live: boolean;
  readonly leaving: boolean;
  readonly added?: boolean;
  readonly replacedBy?: BrokerId;
  readonly excluded: boolean;
  /** Once the plan has run. */
  readonly demoted?: boolean;
  readonly diskBytes?: number;
  readonly otherBytes: number;
  readonly before: BrokerLoad;
  readonly after: BrokerLoad;
  /** The partitions that it leads, where a load's `leaders` are those that prefer it. */
  readonly actualLeaders: { readonly before: number; readonly after: number };
  /** Set in a removal where the traffic is known. */
  readonly network?: Readonly<Record<"before" | "after", NetworkLoad>>;
}

export interface Level {
  readonly load: number;
  readonly inBand: boolean;
  /** In the band or in its margin, and so no reason for a plan, a finding or a failed check. */
  readonly nearBand: boolean;
  /** A plan changes it only where it moves a partition that is set aside. */
  readonly band: { readonly share: number; readonly low: number; readonly high: number };
}

/** A plan stops at the edge of a band, so the noise of the next measurement must not call for another. */
export function marginOf(share: number, tolerancePercent: number): number {
  return (share * tolerancePercent) / 300;
}

/** For the goals that count preferred leaders: the load of what a broker leads now. */
type ActualLoad = number;

/** One goal's load on each broker that can take replicas, against its fair share and the band around that. */
export interface GoalLevels {
  readonly goal: GoalName;
  readonly brokers: readonly {
    readonly id: BrokerId;
    /** Under a placement policy. Its loads are then those of the pool's topics. */
    readonly pool?: string;
    readonly share: number;
    readonly low: number;
    readonly high: number;
    readonly before: Level;
    readonly after: Level;
    readonly actual?: ActualLoad;
  }[];
  /** The partitions that are too heavy for any band, heaviest first. The other brokers share what they leave. */
  readonly setAside?: readonly { readonly name: string; readonly load: number }[];
  /** Set where brokers are outside their bands, and with those partitions no rebalance would bring them nearer. */
  readonly isSettled?: boolean;
  /** The brokers that have no share: down, excluded, cordoned or leaving. */
  readonly unlevelled?: readonly { readonly id: BrokerId; readonly load: number; readonly actual?: ActualLoad }[];
}

/** Whether a goal gives no reason for a plan, as things are. */
export function isLevel({ brokers, isSettled = false }: GoalLevels): boolean {
  return isSettled || brokers.every(({ before }) => before.nearBand);
}

/** How many partitions prefer a broker, how many it leads, and how many a rebalance would give back to it. */
export interface Leaders {
  readonly id: BrokerId;
  readonly preferred: number;
  readonly actual: number;
  readonly displaced: number;
}

export interface Balance {
  readonly levels: readonly GoalLevels[];
  /** Of the brokers that have several. Left out if none has. */
  readonly dirs?: readonly DirChange[];
  readonly leaders?: readonly Leaders[];
  readonly offlinePartitions?: number;
  /** Of our own topics, which no goal counts. */
  readonly ownReplicas?: number;
  readonly goalsWithoutData: readonly GoalName[];
  readonly tolerancePercent: number;
}

export interface BalanceReport extends Balance {
  readonly clusterId?: string;
  readonly brokers: readonly Broker[];
}

export interface MaintenanceSummary extends Maintenance {
  /** Partitions that get another leader, whether or not their list changes. */
  readonly elections: number;
  /** Replicas of these brokers that are waited for. */
  readonly replicasBehind: number;
}

/** The range within which `--throttle auto` moves the rate. */
export interface AutoThrottle {
  readonly leastBytesPerSec: number;
  readonly mostBytesPerSec: number;
}

/** The bytes that go from one rack to another, which clouds charge for. */
export interface CrossRack {
  readonly bytes: number;
  /** With `--copy-within-rack`: the same plan without it, and the changes of leader that it adds. */
  readonly otherwise?: { readonly bytes: number; readonly expectedMs: number };
  readonly extraElections?: number;
}

/** What levelling one pool costs. */
export interface PoolCost {
  readonly name: string;
  readonly brokerIds: readonly BrokerId[];
  readonly bytesToCopy: number;
  readonly leastBytes: number;
}

export interface PlanSummary {
  readonly variant?: "reassignment" | "rollback";
  readonly maintenance?: MaintenanceSummary;
  readonly emptying?: DirRef;
  /** Set where the plan levels the cluster. */
  readonly balance?: Balance;
  readonly clusterId?: string;
  readonly addedBrokers?: readonly BrokerId[];
  readonly moves: readonly Move[];
  readonly replicasMoved: number;
  readonly leadersChanged: number;
  /** Moves that only have the preferred replica elected. */
  readonly elections: number;
  readonly bytesToCopy: number;
  /** No plan that does as much can copy less. */
  readonly leastBytes: number;
  /** Of a rebalance under a placement policy with pools. */
  readonly pools?: readonly PoolCost[];
  readonly crossRack?: CrossRack;
  /** The copies of tiered topics: what they copy, and the disk that they will come to need. */
  readonly tiered?: { readonly replicas: number; readonly localBytes: number; readonly diskBytes: number };
  /** Moves whose size is unknown, and which count as empty. */
  readonly unsizedMoves: number;
  readonly throttleBytesPerSec: number;
  readonly autoThrottle?: AutoThrottle;
  readonly expectedMs: number;
  readonly brokers: readonly BrokerChange[];
  readonly dirs?: Balance["dirs"];
}

/**
 * Only the first replica of a list can be elected, and only the leader sends. A sender that leaves cannot be first, so
 * a new replica is: while that is out of sync, Kafka's own rebalancing leaves the leader alone.
 */
export function listWhileCopying(move: Move): readonly BrokerId[] {
  if (!move.handsOver) return move.replicas;
  const first = handsOverFirst(move) ? addedBy(move).slice(0, 1) : [move.source];
  return [...first, ...without(move.replicas, first)];
}

/** Whether its sender leaves, and so has to be made leader before the move begins. */
export function handsOverFirst({ handsOver = false, source, replicas }: Move): boolean {
  return handsOver && !replicas.includes(source);
}
