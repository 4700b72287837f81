import type { BrokerId } from "../cluster/partition.ts";
import type { PlacementPolicy } from "../cluster/placement-policy.ts";

/** The operations that move leadership and no replica, each with the word for its result. */
export const MAINTENANCE_RESULTS = { demotion: "demoted", restoration: "restored", recovery: "recovered" } as const;

export interface Maintenance {
  readonly variant: keyof typeof MAINTENANCE_RESULTS;
  readonly brokerIds: readonly BrokerId[];
}

export interface Exclusion {
  readonly brokerId: BrokerId;
  readonly reason: string;
}

/** What lasts on brokers until someone lifts it. */
export interface Marks {
  readonly demoted: readonly BrokerId[];
  /** By demoted broker, the wall time by which it is said to be back. */
  readonly backByMs?: Readonly<Record<string, number>>;
  readonly exclusions: readonly Exclusion[];
  readonly placement?: PlacementPolicy;
}

/** What came of excluding brokers from new replicas, or of including them again. */
export interface ExclusionChange {
  readonly action: "exclude" | "include";
  readonly brokerIds: readonly BrokerId[];
  /** Those that were not so already. */
  readonly changed: readonly BrokerId[];
  /** Unknown for a snapshot. */
  readonly canCordon?: boolean;
  /** Their cordon cannot be set or lifted until they are back. */
  readonly down: readonly BrokerId[];
  /** Cordoned only once the running operation has ended, since Kafka would refuse its moves. */
  readonly deferred: readonly BrokerId[];
  /** False in a dry run, and when told to stop first. */
  readonly finished: boolean;
}
