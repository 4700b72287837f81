import type { BrokerId } from "./partition.ts";
import type { Snapshot } from "./snapshot.ts";

/** The controllers that vote, where some of them are brokers too. */
export interface Quorum {
  readonly voters: readonly BrokerId[];
  readonly running: readonly BrokerId[];
}

/** A node that follows the metadata log, as the quorum's leader sees it. */
export interface QuorumReplica {
  readonly id: number;
  /** Of its controller listener. Kafka tells it from 3.9. */
  readonly address?: { readonly host: string; readonly port: number };
  /** A voter has one only in a dynamic quorum (KIP-853). */
  readonly directoryId?: string;
  /** These two are by the leader's clock, and -1 if never. For the leader itself they are now. */
  readonly lastHeardMs: number;
  readonly lastCaughtUpMs: number;
}

export interface QuorumState {
  /** Undefined in ZooKeeper mode, where both lists are empty. */
  readonly leaderId?: number;
  readonly leaderEpoch?: number;
  readonly voters: readonly QuorumReplica[];
  readonly observers: readonly QuorumReplica[];
}

export function majorityOf(voterCount: number): number {
  return Math.floor(voterCount / 2) + 1;
}

/** Seeing which voters run takes time, so a scan leaves it out and only a file has it. */
export interface SavedSnapshot extends Snapshot {
  /** Left out, no broker votes. */
  readonly quorum?: Quorum | "unknown";
}
