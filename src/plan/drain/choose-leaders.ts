import type { BrokerId } from "../../model/cluster/partition.ts";
import { type Partition, willBeInSync } from "../../model/cluster/snapshot.ts";
import { ascending, sum } from "../../model/collections.ts";
import type { PlanningContext } from "../context.ts";
import { BAND_WEIGHT, Gauge, TopicSpread } from "../goals/gauge.ts";
import { activeGoals, LEADERS_GOAL } from "../goals/goals.ts";
import { ledByHeir } from "../rules/demoted.ts";
import type { Targets } from "../targets.ts";
import { type Board, level, type Piece } from "./levelling.ts";

interface LeaseLoop extends Piece {
  readonly options: readonly BrokerId[];
  /** The preferred leader before, if it stays. */
  readonly incumbent: BrokerId | undefined;
}

/**
 * Puts first, in each list that changes anyway, the replica that makes leadership most even. Partitions that lose
 * their preferred leader are spread first; one that keeps it changes only to bring a broker nearer its band.
 */
export function chooseLeaders(context: PlanningContext, lists: Targets): Targets {
  const targets = new Map([...lists].map(([partition, list]) => [partition, ledByHeir(context, partition, list)]));
  const gauges = activeGoals(context)
    .filter(({ carrier }) => carrier === "leader")
    .map((goal) => new Gauge(context, goal));
  if (gauges.length === 0) return targets;
  const spread = new TopicSpread(context, LEADERS_GOAL, [...targets.keys()]);
  // Half of the least that a step towards the band of leader counts can gain.
  const changeCost = BAND_WEIGHT / (context.weighed.length / context.destinations.length) ** 2;

  const board: Board<LeaseLoop> = {
    count: gauges.find(({ goal }) => goal === LEADERS_GOAL),
    amounts: gauges.filter(({ goal }) => !goal.counted),
    optionsOf: ({ options }) => options,
    fits: () => true,
    costOf: ({ partition, incumbent }, broker) =>
      sum(gauges, (gauge) => gauge.costOf(broker, gauge.goal.loadOf(partition))) +
      spread.costOfOneMore(broker, partition) +
      (incumbent === undefined || incumbent === broker ? 0 : changeCost),
    weigh({ partition, broker }, sign) {
      for (const gauge of gauges) gauge.add(broker, partition, sign);
      spread.add(broker, partition, sign);
    },
  };
  for (const partition of context.weighed) {
    const [broker = -1] = targets.get(partition) ?? partition.replicas;
    board.weigh({ partition, broker, options: [], incumbent: undefined }, 1);
  }

  const leaderships = [...targets].flatMap(([partition, replicas]) => leadershipOf(context, partition, replicas));
  level(
    board,
    leaderships.filter(({ incumbent }) => incumbent === undefined),
  );
  level(board, leaderships);

  const chosen = new Map(targets);
  for (const { partition, broker } of leaderships) {
    chosen.set(partition, [broker, ...(targets.get(partition) ?? []).filter((id) => id !== broker)]);
  }
  return chosen;
}

/** None where the preferred leader stays but is down or excluded: its place is kept for it. */
function leadershipOf(context: PlanningContext, partition: Partition, replicas: readonly BrokerId[]): LeaseLoop[] {
  const [broker] = replicas;
  if (broker === undefined || !context.isDestination(broker) || context.isDemoted(broker)) return [];
  const options = ascending(
    replicas.filter(
      (id) => id === broker || (context.isDestination(id) && !context.isDemoted(id) && willBeInSync(partition, id)),
    ),
  );
  return [{ partition, broker, options, incumbent: broker === partition.replicas[0] ? broker : undefined }];
}
