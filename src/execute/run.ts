import type { LogDir, PartitionState, Reassignment, ReassignmentTarget, Rejection } from "../model/cluster/cluster.ts";
import type { Copies } from "../model/cluster/copies.ts";
import type { DirRef } from "../model/cluster/log-dirs.ts";
import type { BrokerId, PartitionRef } from "../model/cluster/partition.ts";
import type { Placement } from "../model/cluster/reassignment.ts";
import type { Tally } from "../model/collections.ts";
import type { ConfigChange } from "../model/config/keys.ts";
import type { ClusterError, Finding } from "../model/errors.ts";
import type { AutoThrottle, Move } from "../model/operation/plan.ts";
import type { Undo } from "../state/records.ts";

/** What the step function takes and gives: all of it plain data. */

/** All but the first start nothing more. Then they stay, leave once the moves in flight end, leave now, or revert those. */
export type Aim = "finish" | "pause" | "finish-in-flight" | "stop" | "cancel";

/** A move in the window, with the little that cannot be observed. A new driver does without it. */
export interface Tracked {
  readonly move: Move;
  /** Where `move` is the first of several steps: all that is left, that one included. */
  readonly whole?: Move;
  readonly submittedAtMs?: number;
  /** Set from when a sender that leaves is first asked to lead, until the move itself is submitted. */
  readonly handOverSinceMs?: number;
  readonly seenMoving?: boolean;
  /** Whether a broker's metadata has shown its new replicas. */
  readonly seenListed?: boolean;
  readonly seenChangingDir?: boolean;
  readonly stage?: Stage;
  readonly stageSinceMs?: number;
  readonly leaderlessSinceMs?: number;
  /** Given up for a dead destination, and reverted even if that comes back meanwhile. */
  readonly abandoned?: boolean;
  /** Reverted for the sake of other moves or of a disk, and then queued again. */
  readonly preempted?: boolean;
  readonly copyRate?: CopyRate;
  /** As last seen on the leader, which hours after the plan was made can be far from its figure. */
  readonly sizeBytes?: number;
}

/** The last reading of a moving partition, and how much of a throttle each of its copies used up to then. */
export interface CopyRate {
  readonly atMs: number;
  readonly copiedBytes: number;
  readonly leaderBytes: number;
  readonly bytesPerSec?: number;
}

export type Stage =
  /** Where the plan found it. */
  | "unstarted"
  | "moving"
  /** On its target replicas, with the sender that it was handed to still first. */
  | "copied"
  /** On its target replicas, but one of them has yet to start for its log directory, or to get there. */
  | "misplaced"
  | "changing-dir"
  /** On its target replicas, in their order and their directories. */
  | "arrived"
  /** Being moved somewhere else, by someone else. */
  | "busy"
  /** Neither where the plan found it nor on its target. */
  | "elsewhere"
  | "gone";

export interface Skip {
  readonly move: Move;
  readonly reason: "deleted" | "changed" | "cancelled" | "refused" | "offline" | "dead" | "full" | "roomless";
  readonly detail?: string;
}

/** What has been seen of each config that we changed, by config name. */
export type ConfigMemory = ReadonlyMap<
  string,
  "unproven" | "confirmed" | "theirs" | "restored" | { readonly refusedAtMs: number }
>;

/** The bytes that the queue holds, kept up as it changes: a poll must not cost time for each of 50,000 moves. */
export interface Backlog {
  readonly bytes: number;
  readonly bytesByQuota: Tally<number>;
}

export interface Run {
  /** Whether every partition of the plan has been observed once. */
  readonly initialized: boolean;
  readonly queue: readonly Move[];
  readonly backlog: Backlog;
  readonly window: readonly Tracked[];
  /** Every broker that the plan copies to; and for those that are down, since when. */
  readonly destinations: readonly BrokerId[];
  readonly downSinceMs: ReadonlyMap<BrokerId, number>;
  /** By quota, those that writes leave too little of for copying. */
  readonly starved: ReadonlyMap<number, { readonly sinceMs: number; readonly keepUpBytesPerSec: number }>;
  /** Since when nothing has been in flight, and a disk has had no room for a queued move. */
  readonly fullSinceMs?: number;
  readonly doneCount: number;
  readonly doneBytes: number;
  readonly skipped: readonly Skip[];
  readonly configs: ConfigMemory;
  /** Until then a broker may still show a throttle that has been taken away, so seeing one proves nothing. */
  readonly configsStaleUntilMs: number;
  /** Once there is one, moves in flight finish and no more start. */
  readonly failures: readonly Finding[];
  /** By config name, Kafka's refusals to put one back. They stop no move. */
  readonly unrestored: ReadonlyMap<string, ClusterError>;
}

export type Effect =
  | {
      readonly kind: "journal";
      readonly started: readonly string[];
      readonly saved: readonly Undo[];
      readonly settled: readonly string[];
    }
  | { readonly kind: "unthrottle" | "throttle"; readonly changes: readonly ConfigChange[] }
  | {
      readonly kind: "reassign";
      /** These come first, and a partition whose placement is refused is not reassigned. */
      readonly placements: readonly Placement[];
      readonly targets: readonly ReassignmentTarget[];
    }
  | { readonly kind: "elect"; readonly partitions: readonly PartitionRef[] };

export interface EffectResults {
  readonly unthrottled: readonly ConfigChange[];
  readonly rejectedThrottles: readonly Rejection<ConfigChange>[];
  readonly rejectedRestores: readonly Rejection<ConfigChange>[];
  readonly rejectedTargets: readonly Rejection<ReassignmentTarget>[];
}

export const NO_RESULTS: EffectResults = {
  unthrottled: [],
  rejectedThrottles: [],
  rejectedRestores: [],
  rejectedTargets: [],
};

export interface Steering {
  readonly aim: Aim;
  readonly throttleBytesPerSec: number;
  /** No throttle is set, and the rate only sizes the window. */
  readonly unthrottled?: boolean;
  /** Between log directories, if that differs. */
  readonly logDirBytesPerSec?: number;
  /** What each leader may send, if that differs. */
  readonly leaderBytesPerSec?: number;
  /** Whether to give up on a partition that stays without a leader, and not wait for it. */
  readonly skipOffline?: boolean;
  /** In place of the limits by size and count. */
  readonly maxMovesPerBroker?: number;
  /** How long a destination may be down before its moves are reverted. Left out, it is waited for. */
  readonly deadAfterMs?: number;
  /** Whether the caller then wants the run back at once, to plan again. Otherwise the moves in flight finish first. */
  readonly replans?: boolean;
  /** How full each broker's volumes may get, as a fraction. Left out, they may fill up. */
  readonly maxDiskLoads?: ReadonlyMap<BrokerId, number>;
  /** Brokers that are never elected. */
  readonly demoted?: readonly BrokerId[];
  /** Brokers that take no new replicas. A move to one is given up like that to a dead broker, and at once. */
  readonly excluded?: readonly BrokerId[];
  /** Brokers that are down for maintenance, and not given up on. */
  readonly awaited?: readonly BrokerId[];
  /** Set where the rate is ours to tune. */
  readonly autoThrottle?: AutoThrottle;
}

export interface Growth {
  /** Undefined while it is being measured. */
  writeBytesPerSec(move: Move): number | undefined;
  /** How fast all but our own copies fill a log directory's volume. */
  otherBytesPerSec(dir: DirRef): number;
}

export interface Observation extends Steering {
  readonly growth: Growth;
  /** From the journal: the partitions that we may have submitted, and the configs that we may have changed. */
  readonly started: ReadonlySet<string>;
  readonly undo: readonly Undo[];
  readonly liveBrokers: ReadonlySet<BrokerId>;
  /** These two by partition name. The reassignments are everybody's. */
  readonly partitions: ReadonlyMap<string, PartitionState>;
  readonly reassignments: ReadonlyMap<string, Reassignment>;
  /** By config name: its own value as each broker that answered sees it, since brokers apply changes in their own time. */
  readonly configs: ReadonlyMap<string, ReadonlyMap<BrokerId, string | null>>;
  readonly deletedTopics: ReadonlySet<string>;
  /** By partition name: the bytes in its new copies so far. */
  readonly copiedBytes: ReadonlyMap<string, number>;
  /** By partition name: how large a partition of the window is now, on its leader. */
  readonly leaderBytes: ReadonlyMap<string, number>;
  /** Of the brokers that were asked, and answered. */
  readonly logDirs: ReadonlyMap<BrokerId, readonly LogDir[]>;
  /** Those of them that have listed all their replicas, and not only the ones that are moving. */
  readonly whollyListed: readonly BrokerId[];
  readonly copies: Copies;
  /** Of the throttled topics. */
  readonly minIsr: ReadonlyMap<string, number>;
  readonly results: EffectResults;
}

export const NO_GROWTH: Growth = { writeBytesPerSec: () => 0, otherBytesPerSec: () => 0 };
