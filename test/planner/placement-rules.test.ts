import { expect, test } from "vitest";
import { Tally } from "../../src/model/collections.ts";
import { ReplicaState } from "../../src/plan/balance/replica-state.ts";
import { PlanningContext } from "../../src/plan/context.ts";
import { placeReplicas } from "../../src/plan/drain/place-replicas.ts";
import { PlacementRules } from "../../src/plan/rules/placement.ts";
import { range } from "../support/random.ts";
import { randomCluster } from "../support/random-clusters.ts";
import { removing } from "../support/snapshots.ts";

/** A new rule needs its input here, so that the search is held to it too. */
function randomCase(seed: number) {
  const { random, snapshot, leaving } = randomCluster(seed, { mostBrokers: 14, mostPartitions: 20 });
  // Only a removal moves a partition that has a dead replica, so some cases have much of both.
  const outage = seed % 3 === 0;
  const brokers = snapshot.brokers.map((broker) => ({
    ...broker,
    live: broker.live && !(outage && random.chance(0.25)),
    demoted: random.chance(0.25),
    cordoned: random.chance(0.04),
  }));
  const context = new PlanningContext(
    { ...snapshot, brokers, rackBoundTopics: ["topic-1"] },
    removing(outage || random.chance(0.4) ? leaving : [], {
      rackAware: random.chance(0.9),
      fill: random.chance(0.3) ? random.shuffled(brokers.map(({ id }) => id)).slice(0, 3) : undefined,
    }),
  );
  return { random, context };
}

test("the rebalance search allows a replica exactly the brokers that the placement rules do", () => {
  const seen = new Tally<string>();
  for (const seed of range(300)) {
    const { random, context } = randomCase(seed);
    const { partitions } = context.snapshot;
    const stranded = partitions.filter(({ replicas }) => replicas.some((id) => context.isLeaving(id)));
    const { targets: drained, unplaced } = placeReplicas(context, stranded, { evenOut: false });
    if (unplaced.length > 0) continue;
    const state = new ReplicaState({ context, partitions, drained, dimensions: [], creditsDepartures: true });
    const rules = new PlacementRules(context);
    const idOf = (broker: number) => context.brokers[broker].id;
    const optionsOf = (slot: number, sample: boolean) => [...state.options.subarray(0, state.optionsOf(slot, sample))];

    // Each slot moves on after its check, so that later ones see layouts from the middle of a search.
    for (const slot of random.shuffled([...state.movable, ...state.movable])) {
      const { topic, replicas: original } = partitions[state.partitionOf[slot]];
      const from = idOf(state.at[slot]);
      const others = (state.brokersOf(state.partitionOf[slot]) ?? original).filter((id) => id !== from);
      const replica = { topic, others, from };
      const [legal, receivers] = [rules.legalBrokers(replica), rules.receivers(replica)];
      // Going back to an original broker copies nothing, so neither --fill nor a demotion forbids it.
      const expected = legal.filter(
        (id) =>
          id !== from && (original.includes(id) || (receivers.includes(id) && !rules.leavesOnlyDemoted(replica, id))),
      );
      const options = optionsOf(slot, false);
      expect(
        {
          options: options.map(idOf).sort((a, b) => a - b),
          allowed: [...context.brokers.keys()].filter((broker) => state.allows(slot, broker)).map(idOf),
          sampledBesides: optionsOf(slot, true).filter((broker) => !options.includes(broker)),
          misplaced: state.isMisplaced(slot),
        },
        `seed ${seed}, slot ${slot}`,
      ).toEqual({ options: expected, allowed: expected, sampledBesides: [], misplaced: !legal.includes(from) });

      if (!legal.includes(from)) seen.add("misplaced");
      if (receivers.length < legal.length) seen.add("fill");
      if (receivers.some((id) => rules.leavesOnlyDemoted(replica, id))) seen.add("demotion");
      if (others.some((id) => !context.isDestination(id))) seen.add("closed broker");
      if (others.some((id) => !context.broker(id).live)) seen.add("dead broker");
      if (options.length > 0) state.move(slot, random.pick(options));
    }
  }
  for (const kind of ["misplaced", "fill", "demotion", "closed broker", "dead broker"])
    expect(seen.of(kind), kind).toBeGreaterThan(50);
});
