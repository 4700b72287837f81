import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { Tally } from "../../model/collections.ts";
import type { BrokerChange, GoalName, NetworkLoad } from "../../model/operation/plan.ts";
import type { PlanningContext } from "../context.ts";
import { GOALS, type Goal } from "../goals/goals.ts";
import type { Targets } from "../targets.ts";

/** A goal's load on a partition's first replica, or on any other. */
export function loadOn(goal: Goal, partition: Partition, leads: boolean): number {
  return (
    (leads || goal.carrier === "replica" ? goal.loadOf(partition) : 0) + (goal.replicaPart?.loadOf(partition) ?? 0)
  );
}

export function goalsNamed(names: readonly GoalName[]): Goal[] {
  return GOALS.filter(({ name }) => names.includes(name));
}

/** The partition with only the replicas that are up, its leader first. Without a leader it has no traffic. */
export function asServed(partition: Partition, isLive: (id: BrokerId) => boolean): Partition {
  const { leader } = partition;
  const followers = partition.replicas.filter((id) => id !== leader && isLive(id));
  if (leader !== null) return { ...partition, replicas: [leader, ...followers] };
  const { bytesInPerSec, bytesOutPerSec, leaderCpuCores, followerCpuCores, ...stored } = partition;
  return { ...stored, replicas: followers };
}

/** What each broker carries of some goals, with every partition led by its first replica. */
export class Loads {
  private constructor(private readonly tallies: ReadonlyMap<Goal, Tally<BrokerId>>) {}

  static of(goals: readonly Goal[], partitions: readonly Partition[]): Loads {
    const loads = new Loads(new Map(goals.map((goal) => [goal, new Tally()])));
    for (const partition of partitions) loads.add(partition, 1);
    return loads;
  }

  on(id: BrokerId, goal: Goal): number {
    return this.tallies.get(goal)?.of(id) ?? 0;
  }

  copy(): Loads {
    return new Loads(new Map([...this.tallies].map(([goal, tally]) => [goal, tally.copy()])));
  }

  add(partition: Partition, sign: 1 | -1): void {
    for (const [goal, tally] of this.tallies) {
      const [asLeader, asFollower] = [loadOn(goal, partition, true), loadOn(goal, partition, false)];
      partition.replicas.forEach((id, at) => void tally.add(id, sign * (at === 0 ? asLeader : asFollower)));
    }
  }
}

export function hasTraffic(partitions: readonly Partition[]): boolean {
  return partitions.some(({ bytesInPerSec, bytesOutPerSec }) => (bytesInPerSec ?? bytesOutPerSec) !== undefined);
}

/** For a removal where the traffic is known: each broker's, as it is served now and once `targets` are reached. */
export function networkChanges(context: PlanningContext, targets: Targets): (id: BrokerId) => BrokerChange["network"] {
  const { partitions } = context.snapshot;
  if (context.options.leaving.length === 0 || !hasTraffic(partitions)) return () => undefined;
  const goals = goalsNamed(["network-in", "network-out"]);
  const isLive = (id: BrokerId): boolean => context.broker(id).live;
  const before = Loads.of(
    goals,
    partitions.map((partition) => asServed(partition, isLive)),
  );
  const after = before.copy();
  for (const [partition, replicas] of targets) {
    after.add(asServed(partition, isLive), -1);
    after.add(asServed({ ...partition, replicas, leader: replicas.find(isLive) ?? null }, isLive), 1);
  }
  return (id) => {
    const ratesOf = (loads: Loads): NetworkLoad => {
      const [inBytesPerSec = 0, outBytesPerSec = 0] = goals.map((goal) => Math.abs(Math.round(loads.on(id, goal))));
      return { inBytesPerSec, outBytesPerSec };
    };
    return { before: ratesOf(before), after: ratesOf(after) };
  };
}
