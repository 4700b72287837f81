import type { Partition } from "../model/cluster/snapshot.ts";
import { counted, linesByTopic } from "../model/words.ts";
import type { ClusterFacts } from "./cluster-facts.ts";
import { rebalanceCommand } from "./commands.ts";
import { type Fault, faultIf, type Rule } from "./rule.ts";

function repairable(
  { planner, repeated }: ClusterFacts,
  partitions: readonly Partition[],
  what: string,
): Fault | undefined {
  const someStay = partitions.some(({ topic }) => planner.isExcluded(topic));
  return faultIf(linesByTopic(partitions), {
    message: `Against the placement policy, ${what}: ${counted(partitions.length, "partition")}.`,
    fix: `A rebalance repairs this${someStay ? ", but only for topics that are not excluded" : ""}.`,
    commands: [rebalanceCommand(repeated)],
  });
}

export const PLACEMENT_RULES: readonly Rule<ClusterFacts>[] = [
  {
    id: "OUTSIDE_POOL",
    severity: "warning",
    check: (facts) =>
      repairable(facts, facts.planner.violations().outsidePool, "replicas are outside their topic's pool"),
  },
  {
    id: "OUTSIDE_LEADER_RACKS",
    severity: "warning",
    check: (facts) =>
      repairable(
        facts,
        facts.planner.violations().ledByOtherRack,
        "leaders are not in the rack that their topic prefers",
      ),
  },
];
