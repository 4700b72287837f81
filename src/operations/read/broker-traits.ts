import type { BrokerTraits, Snapshot } from "../../model/cluster/snapshot.ts";
import type { ConfigEntry } from "../../model/config/keys.ts";
import { ENABLE_KEY } from "../../model/config/other-balancer.ts";
import type { Finding } from "../../model/errors.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import { addedBy } from "../../model/operation/plan.ts";
import type { PlanningOptions } from "../../plan/context.ts";

const SELECTOR_KEY = "replica.selector.class";
const SKIP_TIERED_KEY = "follower.fetch.last.tiered.offset.enable";
export const TRAIT_KEYS = [ENABLE_KEY, SELECTOR_KEY, SKIP_TIERED_KEY];

/** A broker hides the value of a key that it does not define, so a stray one counts for nothing. */
export function traitsOf(entries: readonly ConfigEntry[]): BrokerTraits {
  const inForce = (wanted: string): string => entries.find(({ key }) => key === wanted)?.value ?? "";
  return {
    selfBalancing: inForce(ENABLE_KEY) === "true",
    followersServeReads: inForce(SELECTOR_KEY) !== "",
    skipsTieredData: inForce(SKIP_TIERED_KEY) === "true",
  };
}

/** Where a plan's figures rest on what these brokers do not do. */
export function traitWarnings(
  { brokerTraits, partitions }: Snapshot,
  { goals }: PlanningOptions,
  { moves }: PlanSummary,
): Finding[] {
  const warnings: Finding[] = [];
  if (
    brokerTraits?.followersServeReads &&
    goals.includes("network-out") &&
    partitions.some(({ bytesOutPerSec }) => bytesOutPerSec)
  )
    warnings.push({
      code: "FOLLOWERS_SERVE_READS",
      message: `The brokers set ${SELECTOR_KEY}, so followers may serve reads, but the goal network-out charges every read to the leader.`,
      next: "If your consumers set client.rack, leave network-out out of --goals.",
    });
  if (brokerTraits?.skipsTieredData && moves.some((move) => addedBy(move).length > 0))
    warnings.push({
      code: "TIERED_DATA_SKIPPED",
      message: `The brokers set ${SKIP_TIERED_KEY}, so a new replica of a tiered topic copies less than its leader holds. The bytes and the time shown are upper limits.`,
    });
  return warnings;
}
