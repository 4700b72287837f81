import type { BrokerId } from "../../model/cluster/partition.ts";
import { holdersOf, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import type { Change, Outage, TrafficLimits } from "../../model/what-if.ts";
import { PlanningContext, type PlanningOptions } from "../context.ts";
import { type Goal, LEADERS_GOAL } from "../goals/goals.ts";
import { planMoves } from "../planner.ts";
import type { PlanResult } from "../targets.ts";
import { loadLimitsOf, usageOf } from "./limits.ts";
import { asServed, goalsNamed, hasTraffic, Loads } from "./loads.ts";

export interface OutageQuestion extends Pick<Outage, "name" | "lostIds" | "racks" | "quorumLoss">, TrafficLimits {
  minIsrOf(topic: string): number | undefined;
}

/** As Kafka's controller does it: a leader that survives stays, or else the first replica in sync takes over. */
export function failedOver(partition: Partition, isLost: (id: BrokerId) => boolean, elects = true): Partition {
  const { leader } = partition;
  if (leader === null || !partition.isr.some(isLost)) return partition;
  if (!elects) return isLost(leader) ? { ...partition, leader: null } : partition;
  const isr = partition.isr.filter((id) => !isLost(id));
  const next = isLost(leader) ? (holdersOf(partition).find((id) => isr.includes(id)) ?? null) : leader;
  return { ...partition, leader: next, isr };
}

/** What losing some brokers at once would do, and what it would take to copy their replicas to the others. */
export function outageOf(
  snapshot: Snapshot,
  planning: PlanningOptions,
  question: OutageQuestion,
  summarize: (plan: PlanResult) => PlanSummary,
): Outage {
  const { name, lostIds, racks, quorumLoss, minIsrOf } = question;
  const lost = new Set(lostIds);
  const now = new PlanningContext(snapshot, planning);
  const brokers = snapshot.brokers.map((broker) => (lost.has(broker.id) ? { ...broker, live: false } : broker));
  const partitions = snapshot.partitions.map((partition) => failedOver(partition, (id) => lost.has(id), !quorumLoss));
  const then = new PlanningContext({ ...snapshot, brokers, partitions }, planning);

  const isOffline = ({ leader }: Partition): boolean => leader === null;
  const isBelowMinIsr = ({ topic, leader, replicas, isr }: Partition): boolean =>
    leader !== null && isr.length < Math.min(minIsrOf(topic) ?? 1, replicas.length);
  const goals = hasTraffic(partitions) ? goalsNamed(["network-in", "network-out"]) : [];
  if (partitions.some(({ leaderCpuCores }) => leaderCpuCores !== undefined)) goals.push(...goalsNamed(["cpu"]));
  const loadsIn = (context: PlanningContext): Loads => {
    const led = context.snapshot.partitions.filter((partition) => !isOffline(partition));
    const served = led.map((partition) => asServed(partition, (id) => context.broker(id).live));
    return Loads.of([LEADERS_GOAL, ...goals], served);
  };
  const [before, after] = [loadsIn(now), loadsIn(then)];
  const changeOf = (id: BrokerId, goal: Goal): Change => ({ before: before.on(id, goal), after: after.on(id, goal) });
  const limits = loadLimitsOf(now, question).filter(({ goal }) => goals.includes(goal));
  return {
    ...{ name, lostIds, racks, quorumLoss, partitions },
    offline: partitions.filter(isOffline),
    belowMinIsr: partitions.filter(isBelowMinIsr),
    unknownMinIsrs: unique(partitions.map(({ topic }) => topic)).filter((topic) => !minIsrOf(topic)).length,
    already: {
      offline: snapshot.partitions.filter(isOffline).length,
      belowMinIsr: snapshot.partitions.filter((one, at) => isBelowMinIsr(one) && partitions[at]?.leader !== null)
        .length,
    },
    newLeaders: partitions.filter(({ leader }, at) => leader !== null && leader !== snapshot.partitions[at]?.leader)
      .length,
    survivors: then.staying.map((broker) => ({
      broker,
      leaders: changeOf(broker.id, LEADERS_GOAL),
      traffic: goals.map((goal) => ({ goal: goal.name, ...changeOf(broker.id, goal) })),
    })),
    usage: usageOf(after, then.staying, limits),
    healing: quorumLoss ? { refusals: [NO_CONTROLLER] } : healingOf(then.snapshot, planning, summarize),
  };
}

const NO_CONTROLLER: Finding = {
  code: "NO_CONTROLLER",
  message: "Kafka moves no replica without a majority of its controllers.",
  next: "Spread the controllers so that a majority survives.",
};

function healingOf(
  snapshot: Snapshot,
  planning: PlanningOptions,
  summarize: (plan: PlanResult) => PlanSummary,
): Outage["healing"] {
  const leaving = snapshot.brokers.filter(({ live }) => !live).map(({ id }) => id);
  try {
    const plan = planMoves(snapshot, { ...planning, leaving, rebalance: undefined, skipOffline: true });
    return { plan: summarize(plan), refusals: [] };
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    return { refusals: error.findings };
  }
}
