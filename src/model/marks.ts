import type { BrokerId } from "./partition.ts";

/** What came of excluding brokers from new replicas, or of including them again. */
export interface ExclusionChange {
  readonly action: "exclude" | "include";
  readonly brokerIds: readonly BrokerId[];
  /** Those that were not so already. */
  readonly changed: readonly BrokerId[];
  readonly canCordon: boolean;
  /** Their cordon cannot be set or lifted until they are back. */
  readonly down: readonly BrokerId[];
  /** Cordoned only once the running operation has ended, since Kafka would refuse its moves. */
  readonly deferred: readonly BrokerId[];
  /** False in a dry run, and when told to stop first. */
  readonly finished: boolean;
}
