import type { BrokerId } from "../cluster/partition.ts";

/** The operations that move leadership and no replica, with the flag that starts each and the word for its result. */
export const MAINTENANCE = {
  demotion: { flag: "--demote", done: "demoted" },
  restoration: { flag: "--restore", done: "restored" },
  recovery: { flag: "--recover", done: "recovered" },
} as const;

export interface Maintenance {
  readonly variant: keyof typeof MAINTENANCE;
  readonly brokerIds: readonly BrokerId[];
}

export function maintenanceOf({
  variant,
  subjectIds = [],
}: {
  readonly variant?: string;
  readonly subjectIds?: readonly BrokerId[];
}): Maintenance | undefined {
  const isMaintenance = variant === "demotion" || variant === "restoration" || variant === "recovery";
  return isMaintenance ? { variant, brokerIds: subjectIds } : undefined;
}

export interface Exclusion {
  readonly brokerId: BrokerId;
  readonly reason: string;
}

/** What lasts on brokers until someone lifts it. */
export interface Marks {
  readonly demoted: readonly BrokerId[];
  readonly exclusions: readonly Exclusion[];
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
