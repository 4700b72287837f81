import type { PartitionState } from "../../../src/model/cluster/cluster.ts";
import type { BrokerId, PartitionRef } from "../../../src/model/cluster/partition.ts";

export interface SimulatedPartition extends PartitionRef {
  replicas: readonly BrokerId[];
  leader: BrokerId | null;
  isr: readonly BrokerId[];
  adding: readonly BrokerId[];
  removing: readonly BrokerId[];
  /** Old replicas that have fallen behind, and must fetch the rest before they are in sync again. */
  resyncing: readonly BrokerId[];
  /** Those of them that have lost their whole copy. */
  wiped: readonly BrokerId[];
  readonly topicId: string;
  sizeBytes: number;
  writeBytesPerSec: number;
  /** A fetcher takes a moment to start, and to find a new leader. */
  fetchingFromMs: number;
  readonly copiedBytes: Map<BrokerId, number>;
  /** What Metadata has said of it over time. */
  readonly history: { atMs: number; state: PartitionState }[];
}
