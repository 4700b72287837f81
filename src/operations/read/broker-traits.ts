import type { BrokerTraits, Snapshot } from "../../model/cluster/snapshot.ts";
import type { ConfigEntry } from "../../model/config/keys.ts";
import { ENABLE_KEY } from "../../model/config/other-balancer.ts";
import type { Finding } from "../../model/errors.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import { addedBy } from "../../model/operation/plan.ts";

const SKIP_TIERED_KEY = "follower.fetch.last.tiered.offset.enable";
export const TRAIT_KEYS = [ENABLE_KEY, SKIP_TIERED_KEY];

/** A broker hides the value of a key that it does not define, so a stray one counts for nothing. */
export function traitsOf(entries: readonly ConfigEntry[]): BrokerTraits {
  const inForce = (wanted: string): string => entries.find(({ key }) => key === wanted)?.value ?? "";
  return {
    selfBalancing: inForce(ENABLE_KEY) === "true",
    skipsTieredData: inForce(SKIP_TIERED_KEY) === "true",
  };
}

/** Where a plan's figures rest on what these brokers do not do. */
export function traitWarnings({ brokerTraits }: Snapshot, { moves }: PlanSummary): Finding[] {
  if (!brokerTraits?.skipsTieredData || !moves.some((move) => addedBy(move).length > 0)) return [];
  const message = `The brokers set ${SKIP_TIERED_KEY}, so a new replica of a tiered topic copies less than its leader holds. The bytes and the time shown are upper limits.`;
  return [{ code: "TIERED_DATA_SKIPPED", message }];
}
