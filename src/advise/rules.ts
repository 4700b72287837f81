import { CAPACITY_RULES } from "./capacity.ts";
import { CONSUMER_RULES } from "./client/consumer-settings.ts";
import type { ClientFacts } from "./client/facts.ts";
import { INVALID_VALUE } from "./client/invalid-values.ts";
import { PRODUCER_RULES } from "./client/producer-settings.ts";
import type { ClusterFacts } from "./cluster-facts.ts";
import { DURABILITY_RULES } from "./durability.ts";
import { GROUP_RULES } from "./groups.ts";
import { LEFTOVER_RULES } from "./leftovers.ts";
import { MULTI_TENANCY_RULES } from "./multi-tenancy.ts";
import { PLACEMENT_RULES } from "./placement.ts";
import type { Rule } from "./rule.ts";
import { type SizingFacts, TOO_FEW_PARTITIONS } from "./sizing.ts";
import type { CapacityFacts, OutageFacts } from "./what-if.ts";
import { BROKER_COUNT_RULES, OUTAGE_RULES } from "./what-if.ts";

interface RuleTable {
  readonly cluster: readonly Rule<ClusterFacts>[];
  readonly sizing: readonly Rule<SizingFacts>[];
  readonly client: readonly Rule<ClientFacts>[];
  readonly capacity: readonly Rule<CapacityFacts>[];
  readonly outage: readonly Rule<OutageFacts>[];
}

/** Every rule, in the order of docs/advisor.md and docs/capacity.md. */
export const RULES: RuleTable = {
  cluster: [
    ...DURABILITY_RULES,
    ...CAPACITY_RULES,
    ...PLACEMENT_RULES,
    ...LEFTOVER_RULES,
    ...MULTI_TENANCY_RULES,
    ...GROUP_RULES,
  ],
  sizing: [TOO_FEW_PARTITIONS],
  client: [
    INVALID_VALUE,
    ...PRODUCER_RULES.map((rule) => onlyFor("isProducer", rule)),
    ...CONSUMER_RULES.map((rule) => onlyFor("isConsumer", rule)),
  ],
  capacity: BROKER_COUNT_RULES,
  outage: OUTAGE_RULES,
};

export const RULE_IDS: readonly string[] = Object.values(RULES).flatMap((rules: readonly { id: string }[]) =>
  rules.map(({ id }) => id),
);

function onlyFor(role: "isProducer" | "isConsumer", rule: Rule<ClientFacts>): Rule<ClientFacts> {
  return {
    ...rule,
    check: (facts) => (facts[role] ? rule.check(facts) : undefined),
    gap: (facts) => (facts[role] ? rule.gap?.(facts) : undefined),
  };
}
