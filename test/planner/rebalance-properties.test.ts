import { expect, test } from "vitest";
import { DEFAULT_GOALS } from "../../src/model/operation/plan.ts";
import { planMoves } from "../../src/plan/planner.ts";
import { range } from "../support/random.ts";
import { afterMoves, obeysRackRule, randomCluster } from "../support/random-clusters.ts";
import { refusalsOf, removing } from "../support/snapshots.ts";

const seeds = process.env.SEED ? [Number(process.env.SEED)] : range(Number(process.env.SEEDS ?? 150));

function randomCase(seed: number) {
  const { random, snapshot: still, leaving } = randomCluster(seed, { mostBrokers: 10, mostPartitions: 50 });
  const open = still.brokers.filter(({ live, excluded }) => live && !excluded).map(({ id }) => id);
  const tight = random.chance(0.3);
  const snapshot = {
    ...still,
    brokers: still.brokers.map((broker) => (tight ? { ...broker, diskBytes: random.int(300, 1200) } : broker)),
    partitions: still.partitions.map((partition) => {
      const outsider = open.find((id) => !partition.replicas.includes(id));
      const underWay =
        partition.replicas.every((id) => open.includes(id)) && outsider !== undefined && random.chance(0.04);
      return underWay ? { ...partition, adding: partition.replicas.slice(-1), removing: [outsider] } : partition;
    }),
  };
  const excluded = random.chance(0.3) ? "topic-1" : "";
  const removes = random.chance(0.25);
  const options = removing(removes ? leaving : [], {
    rebalance: {},
    allowFewerRacks: true,
    skipOffline: true,
    isExcluded: (topic) => topic === excluded,
    fill: !removes && random.chance(0.15) ? random.shuffled(open).slice(0, 2) : undefined,
    goals: random.pick([
      DEFAULT_GOALS,
      DEFAULT_GOALS,
      ["replicas"],
      ["replicas", "leaders"],
      ["disk"],
      [...DEFAULT_GOALS, "topics"],
    ]),
  });
  return { random, snapshot, options, excluded, leaving: options.leaving, open };
}

function* plannedCases() {
  let planned = 0;
  for (const seed of seeds) {
    const problem = randomCase(seed);
    let plan: ReturnType<typeof planMoves>;
    const [refusal] = refusalsOf(() => {
      plan = planMoves(problem.snapshot, problem.options);
    });
    if (refusal) {
      expect(
        ["REPLICATION_FACTOR", "NO_DISK_ROOM", "NO_BROKERS_LEFT"],
        `SEED=${seed} ${JSON.stringify(refusal)}`,
      ).toContain(refusal.code);
      expect(refusal.code === "NO_BROKERS_LEFT" || problem.leaving.length > 0, `SEED=${seed}`).toBe(true);
      continue;
    }
    planned++;
    yield { ...problem, plan, replay: `replay with SEED=${seed}` };
  }
  expect(planned).toBeGreaterThanOrEqual(Math.floor(0.7 * seeds.length));
}

const cases = [...plannedCases()];
const minus = (a: number[], b: number[]) => a.filter((id) => !b.includes(id));

test("every move keeps every placement rule", () => {
  for (const problem of cases) {
    const { snapshot, plan, leaving, open, options, excluded, replay } = problem;
    for (const { partition: index, topic, from, replicas } of plan.moves) {
      const partition = snapshot.partitions[index];
      const [added, dropped] = [minus(replicas, from), minus(from, replicas)];
      const mustLeave = from.filter((id) => leaving.includes(id));
      const isFrozen = topic === excluded || partition.adding.length > 0;
      expect(
        {
          distinct: new Set(replicas).size,
          onLeavers: replicas.filter((id) => leaving.includes(id)),
          closed: minus(added, options.fill ?? open),
          racks: obeysRackRule(problem, from, replicas),
          frozenDrops: isFrozen ? dropped : mustLeave,
          frozenMoves: isFrozen && mustLeave.length === 0,
          leadsOutOfSync: replicas[0] !== from[0] && from.includes(replicas[0]) && !partition.isr.includes(replicas[0]),
        },
        `${replay}, partition ${index}`,
      ).toEqual({
        distinct: from.length,
        onLeavers: [],
        closed: [],
        racks: true,
        frozenDrops: mustLeave,
        frozenMoves: false,
        leadsOutOfSync: false,
      });
    }
    const stranded = afterMoves(snapshot, plan.moves).partitions.filter(
      ({ leader, replicas }) => leader !== null && minus(replicas, leaving).length < replicas.length,
    );
    expect(stranded, replay).toEqual([]);
  }
});

test("no disk is filled past its limit, with every move of a wave in flight at once", () => {
  let waved = 0;
  for (const { snapshot, plan, replay } of cases) {
    const bytesOn = (id, partitions) =>
      partitions.filter((p) => [...p.replicas, ...p.removing].includes(id)).reduce((sum, p) => sum + p.sizeBytes, 0);
    const lastWave = Math.max(0, ...plan.moves.map(({ wave = 0 }) => wave));
    waved += Number(lastWave > 0);
    for (const wave of range(lastWave + 1)) {
      const { partitions } = afterMoves(
        snapshot,
        plan.moves.filter((move) => (move.wave ?? 0) < wave),
      );
      for (const { id, diskBytes } of snapshot.brokers) {
        const arriving = plan.moves.filter(
          (move) => (move.wave ?? 0) === wave && minus(move.replicas, move.from).includes(id),
        );
        if (arriving.length === 0) continue;
        expect(
          arriving.reduce((sum, { sizeBytes }) => sum + sizeBytes, bytesOn(id, partitions)),
          replay,
        ).toBeLessThanOrEqual(0.85 * diskBytes);
      }
    }
  }
  if (seeds.length > 1) expect(waved).toBeGreaterThan(0);
});

test("the order of the input changes nothing", () => {
  for (const { snapshot, plan, options, random, replay } of cases) {
    const shuffled = {
      ...snapshot,
      brokers: random.shuffled(snapshot.brokers),
      partitions: random.shuffled(snapshot.partitions),
    };
    expect(planMoves(shuffled, options).moves, replay).toEqual(plan.moves);
  }
});

test("a second plan is empty, whether or not the bands were reached", () => {
  const unsettled = cases
    .filter(({ plan }) => !plan.cutShort)
    .filter(({ snapshot, plan, options }) => planMoves(afterMoves(snapshot, plan.moves), options).moves.length > 0);
  expect(unsettled.map(({ replay }) => replay)).toEqual([]);
  expect(cases.filter(({ plan }) => plan.cutShort).length).toBeLessThanOrEqual(0.1 * cases.length);
});

test("a budget is never exceeded", () => {
  let copying = 0;
  for (const { snapshot, options, random, leaving, replay } of cases.slice(0, 100)) {
    if (leaving.length > 0) continue;
    const budget = { maxBytes: random.int(1, 600), maxMoves: random.int(0, 12) };
    const copies = planMoves(snapshot, { ...options, rebalance: budget }).moves.flatMap((move) =>
      minus(move.replicas, move.from).map(() => move.sizeBytes),
    );
    copying += Number(copies.length > 0);
    expect(copies.length, replay).toBeLessThanOrEqual(budget.maxMoves);
    expect(
      copies.reduce((sum, bytes) => sum + bytes, 0),
      replay,
    ).toBeLessThanOrEqual(budget.maxBytes);
  }
  expect(copying).toBeGreaterThanOrEqual(Math.floor(0.5 * Math.min(100, seeds.length)));
});
