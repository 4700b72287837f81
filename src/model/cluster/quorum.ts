import type { BrokerId } from "./partition.ts";
import type { Snapshot } from "./snapshot.ts";

/** The controllers that vote, where some of them are brokers too. */
export interface Quorum {
  readonly voters: readonly BrokerId[];
  readonly running: readonly BrokerId[];
}

/** Seeing which voters run takes time, so a scan leaves it out and only a file has it. */
export interface SavedSnapshot extends Snapshot {
  /** Left out, no broker votes. */
  readonly quorum?: Quorum | "unknown";
}
