import type { BrokerId, PartitionRef } from "../../model/cluster/partition.ts";
import { type PlacementPolicy, patternOf } from "../../model/cluster/placement-policy.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { groupBy, sum, unique, without } from "../../model/collections.ts";
import { type Finding, withDetails } from "../../model/errors.ts";
import { addedBy, type Move } from "../../model/operation/plan.ts";
import { formatBytes } from "../../model/units.ts";
import { brokersPhrase, counted, linesByTopic, listed } from "../../model/words.ts";
import { PlanningContext, type PlanningOptions } from "../context.ts";
import { isLedByOtherRack } from "../rules/leader-racks.ts";
import type { Pools } from "../rules/pools.ts";
import { liveRackCount } from "../rules/racks.ts";
import { Room } from "../rules/room.ts";
import type { Targets } from "../targets.ts";
import { refuse } from "./obstacles.ts";

/** Whether a placement policy can be met, and where a cluster or a plan goes against it. */

const CHANGE_POOL = "Add brokers to the pool, or give the topic another, with kafka-rebalance-cluster --set-placement.";

/** Why no plan could ever meet the policy. A broker that is down counts, since it may return. */
export function policyObstacles(snapshot: Snapshot, options: PlanningOptions, placement: PlacementPolicy): Finding[] {
  const context = new PlanningContext(snapshot, { ...options, placement });
  const { pools } = context;
  if (!pools) return [];
  const known = snapshot.brokers.map(({ id }) => id);
  const unknown = Object.entries(placement.pools).flatMap(([name, ids]) => {
    const missing = without(ids, known);
    return missing.length > 0
      ? `pool ${name} names ${brokersPhrase(missing)}, and the cluster has only ${listed(known, 20)}`
      : [];
  });
  const membersOf = (pool: string | undefined): BrokerId[] =>
    known.filter((id) => pool === undefined || pools.ofBroker(id) === pool);
  const tooSmall = [...pools.topics].flatMap(([topic, { pool, factor }]) =>
    factor > membersOf(pool).length && pool !== undefined ? tooSmallLine(pools, topic, factor, membersOf(pool)) : [],
  );
  const rackless = placement.topics.flatMap(({ match, pool, leaderRacks = [] }) => {
    const racks = unique(membersOf(pool).flatMap((id) => context.broker(id).rack ?? []));
    const missing = without(leaderRacks, racks);
    const where = pool === undefined ? "the cluster" : `pool ${pool}`;
    const has = racks.length > 0 ? `is only in ${listed(racks)}` : "has no known racks";
    return missing.length > 0 ? `the rule for ${match} prefers leaders in ${listed(missing)}, and ${where} ${has}` : [];
  });
  const overfull = [...groupBy(context.balancedPartitions, ({ topic }) => pools.ofTopic(topic))].flatMap(
    ([pool, held]) => {
      const bytes = sum(held, ({ sizeBytes = 0, replicas }) => sizeBytes * replicas.length);
      const roomBytes = sum(membersOf(pool), (id) => Math.max(0, Room.limitBytes(context, id)));
      const isHome = held.every(({ topic, replicas }) => !replicas.some((id) => pools.isOutside(topic, id)));
      if (isHome || bytes <= roomBytes || tooSmall.length > 0) return [];
      return `pool ${pool} has room for ${formatBytes(roomBytes)} within disk.max.load, and ${formatBytes(bytes)} is in ${listed(unique(held.map(({ topic }) => topic)), 5)}`;
    },
  );
  return withDetails({
    code: "PLACEMENT_UNMEETABLE",
    message: "The cluster cannot meet this placement policy.",
    details: [...unknown, ...tooSmall, ...rackless, ...overfull],
    next: "Correct the policy, or first add the brokers that it needs.",
  });
}

/** A typo would otherwise bind nothing, in silence. */
export function idleRuleWarnings({ partitions }: Snapshot, { topics }: PlacementPolicy): Finding[] {
  const names = unique(partitions.map(({ topic }) => topic));
  const patterns = topics.map(patternOf);
  const used = new Set(names.map((name) => patterns.findIndex((pattern) => pattern.test(name))));
  return withDetails({
    code: "IDLE_PLACEMENT_RULES",
    message:
      "Some rules of the placement policy apply to no topic, since none matches them or an earlier rule comes first:",
    details: topics.filter((_, at) => !used.has(at)).map(({ match }) => match),
  });
}

/** A rebalance levels pool by pool, so it never sees a topic that may live anywhere. This says so of those among `partitions`. */
export function unpooledCause(
  { pools }: PlanningContext,
  partitions: readonly PartitionRef[],
): { details: string[]; next: string } | undefined {
  const topics = unique(partitions.map(({ topic }) => topic)).filter(
    (topic) => pools?.topics.has(topic) && pools.ofTopic(topic) === undefined,
  );
  if (topics.length === 0) return undefined;
  return {
    details: [
      `no rebalance moves ${listed(topics, 5)}: no rule gives a pool, and the pool default has too few brokers`,
    ],
    next: "Give such topics a pool, or leave more brokers in none, with kafka-rebalance-cluster --set-placement. Then rebalance.",
  };
}

export function unpooledWarnings(context: PlanningContext): Finding[] {
  const cause = unpooledCause(context, context.balancedPartitions);
  const message =
    "Some topics have no pool, so nothing will balance them, repair their racks or move them off a full disk:";
  return cause ? [{ code: "TOPICS_WITHOUT_POOL", message, ...cause }] : [];
}

/** For a plan that is to put so many replicas of these topics on `usable` brokers. */
export function poolObstacles(
  { pools }: PlanningContext,
  factors: ReadonlyMap<string, number>,
  usable: readonly BrokerId[],
): Finding[] {
  const details = [...factors].flatMap(([topic, factor]) => {
    const members = usable.filter((id) => !pools?.isOutside(topic, id));
    return pools?.ofTopic(topic) !== undefined && factor > members.length
      ? tooSmallLine(pools, topic, factor, members)
      : [];
  });
  const message = "The placement policy leaves too few of these brokers for some topics.";
  return withDetails({ code: "POOL_TOO_SMALL", message, details, next: CHANGE_POOL });
}

function tooSmallLine(pools: Pools, topic: string, factor: number, members: readonly BrokerId[]): string {
  const { rule, pool } = pools.topics.get(topic) ?? {};
  const why = rule?.pool === undefined ? "no rule gives it a pool, so it lives" : `the rule for ${rule.match} puts it`;
  const has = members.length > 0 ? `only ${brokersPhrase(members)}` : "no broker";
  return `${topic} has ${counted(factor, "replica")} of each partition; ${why} in pool ${pool}, which has ${has}`;
}

/** Where the policy is not met once `targets` are reached. */
export function violationsOf(
  context: PlanningContext,
  targets: Targets = new Map(),
): { outsidePool: Partition[]; ledByOtherRack: Partition[] } {
  const { pools } = context;
  const partitions = pools ? context.balancedPartitions : [];
  const listOf = (partition: Partition): readonly BrokerId[] => targets.get(partition) ?? partition.replicas;
  return {
    outsidePool: partitions.filter((one) => listOf(one).some((id) => pools?.isOutside(one.topic, id))),
    ledByOtherRack: partitions.filter((one) => isLedByOtherRack(context, one, listOf(one))),
  };
}

export function placementFaults(context: PlanningContext, targets: Targets): Finding[] {
  const { outsidePool, ledByOtherRack } = violationsOf(context, targets);
  return withDetails(
    {
      code: "OUTSIDE_POOL",
      message: `Replicas are outside their topic's pool in ${counted(outsidePool.length, "partition")}.`,
      details: linesWithPool(context, outsidePool),
      next: "A rebalance moves them back if the pool has room and the topic is not excluded. Run it without --fill, and with a goal that copies data, such as replicas.",
    },
    {
      code: "OUTSIDE_LEADER_RACKS",
      message: `The leader is outside the rack that its topic prefers in ${counted(ledByOtherRack.length, "partition")}.`,
      details: linesByTopic(ledByOtherRack),
      next: "A rebalance repairs that for the topics that may move, and copies nothing for it.",
    },
  );
}

export function linesWithPool({ pools }: PlanningContext, partitions: readonly PartitionRef[]): string[] {
  return [...groupBy(partitions, ({ topic }) => topic)].flatMap(([topic, members]) =>
    linesByTopic(members).map((line) => `${line} (pool ${pools?.ofTopic(topic)})`),
  );
}

/** What these moves do because of the policy, or in spite of it, that their author should know. */
export function poolWarnings(context: PlanningContext, moves: readonly Move[]): Finding[] {
  const { pools, options } = context;
  if (!pools || context.replacements) return [];
  const leaving = moves.filter((move) => addedBy(move).some((id) => pools.isOutside(move.topic, id)));
  const losing = moves.filter(
    ({ topic, from, replicas }) =>
      from.some((id) => pools.isOutside(topic, id)) && liveRackCount(context, replicas) < liveRackCount(context, from),
  );
  return withDetails(
    {
      code: "LEAVES_POOL",
      message: `The plan puts replicas of ${counted(leaving.length, "partition")} outside their topic's pool${options.leaving.length > 0 ? ", which has no place for them" : ""}:`,
      details: linesWithPool(context, leaving),
      next: "Once the pool has brokers and room enough, kafka-rebalance-cluster --rebalance brings them back.",
    },
    {
      code: "FEWER_RACKS",
      message: `${counted(losing.length, "partition")} will be on fewer racks, since their pool has no more:`,
      details: linesWithPool(context, losing),
    },
  );
}

/** With the policy of `--placement`, if it can be met. A removal may be a repair, which no policy holds up. */
export function withGivenPlacement(snapshot: Snapshot, planning: PlanningOptions): Snapshot {
  const { placement, leaving } = planning;
  if (!placement) return snapshot;
  if (leaving.length === 0) refuse(policyObstacles(snapshot, planning, placement));
  return { ...snapshot, placement };
}
