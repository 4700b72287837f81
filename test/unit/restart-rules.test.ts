import { expect, test } from "vitest";
import { stopRisks } from "../../src/plan/findings/stop-risks.ts";
import { restartSteps } from "../../src/plan/restart-order.ts";
import { range, seededRandom } from "../support/random.ts";

const IDS = range(6, 1);

test("a set is safe to stop exactly if every partition that it holds can still be written to without it", () => {
  const verdicts = { safe: 0, unsafe: 0 };
  for (const seed of range(1000)) {
    const random = seededRandom(seed);
    const brokers = IDS.map((id) => ({ id, live: random.chance(0.9) }));
    const isLive = (id: number) => brokers[id - 1].live;
    const partitions = range(3).map((partition) => {
      const replicas = random.shuffled(IDS).slice(0, random.int(1, 4));
      const isr = replicas.filter(() => random.chance(0.9));
      return { topic: "t", partition, replicas, isr, leader: isr.find(isLive) ?? null, adding: [], removing: [] };
    });
    const [ids, minIsr] = [random.shuffled(IDS).slice(0, random.int(1, 2)), random.int(1, 2)];
    const harmed = partitions.filter(
      ({ replicas, isr }) =>
        replicas.some((id) => ids.includes(id) && isLive(id)) &&
        isr.filter((id) => isLive(id) && !ids.includes(id)).length < Math.min(minIsr, replicas.length),
    );
    const risks = stopRisks({ brokers, partitions, minIsrs: new Map([["t", minIsr]]) }, ids);
    expect(new Set(risks.flatMap((risk) => risk.partitions)), `seed ${seed}`).toEqual(new Set(harmed));
    verdicts[harmed.length > 0 ? "unsafe" : "safe"]++;
  }
  expect(Math.min(verdicts.safe, verdicts.unsafe)).toBeGreaterThan(300);
});

test.each(["broker", "rack"] as const)("by %s, every node has one step, with one rack and at most one voter", (by) => {
  for (const seed of range(300)) {
    const random = seededRandom(seed);
    const voters = random.shuffled(IDS).slice(0, random.pick([0, 1, 3]));
    const nodes = IDS.map((id) => ({
      ...{ id, host: "h", port: 1, live: true, isBroker: true, rack: random.pick(["a", "b", undefined]) },
      controller: id === voters[0] ? ("active" as const) : voters.includes(id) ? ("standby" as const) : undefined,
    }));
    const steps = restartSteps(nodes, by);
    expect(steps.flat().toSorted((a, b) => a.id - b.id)).toEqual(nodes);
    const roles = steps.map((step) => step.flatMap(({ controller }) => controller ?? []).join());
    expect(roles.slice(0, voters.length)).toEqual(
      voters.map((_, at) => (at === voters.length - 1 ? "active" : "standby")),
    );
    for (const step of steps.filter(({ length }) => length > 1))
      expect([by, new Set(step.map(({ rack = Symbol() }) => rack)).size]).toEqual(["rack", 1]);
  }
});
