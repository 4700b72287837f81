import { describe, expect, test } from "vitest";
import { sum, Tally } from "../../src/model/collections.ts";
import { addedBy, arrivalsOf, bytesCopiedBy, changingDirOn, departuresOf } from "../../src/model/operation/plan.ts";
import { PlanningContext } from "../../src/plan/context.ts";
import { planMoves } from "../../src/plan/planner.ts";
import { balanceOf } from "../../src/plan/summary.ts";
import { range, seededRandom } from "../support/random.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

const LOAD = 0.85;
const PATHS = ["/a", "/b", "/c"];

/** Two or three disks a broker, unevenly filled. The fullest is at `fullness`. */
function randomCluster(seed: number, fullness: number) {
  const random = seededRandom(seed);
  const ids = range(random.int(4, 6), 1);
  const paths = new Map(ids.map((id) => [id, PATHS.slice(0, random.int(2, 3))]));
  const used = new Tally<string>();
  const partitions = range(random.int(8, 40)).map(() => {
    const replicas = random.shuffled(ids).slice(0, random.int(1, 2));
    const sizeBytes = random.chance(0.1) ? 0 : Math.ceil(1e6 * 30 ** random.next());
    const dirs = new Map(replicas.map((id) => [id, random.chance(0.3) ? "/a" : random.pick(paths.get(id))]));
    for (const id of replicas) used.add(`${id}${dirs.get(id)}`, sizeBytes);
    return { topic: random.pick(["orders", "orders", "fixed"]), replicas, sizeBytes, dirs };
  });
  const brokers = ids.map((id) => {
    const logDirs = paths.get(id).map((path) => ({
      path,
      diskBytes: Math.ceil((used.most / fullness) * (path === "/a" ? 1 : random.pick([1, 1, 0.6]))),
    }));
    return { id, logDirs, diskBytes: sum(logDirs, ({ diskBytes }) => diskBytes) };
  });
  return snapshotOf(brokers, partitions);
}

const rebalancing = (options = {}) => removing([], { rebalance: { quick: true }, ...options });
const emptying = removing([], { emptying: { brokerId: 1, path: "/a" } });

function usageOf({ partitions }) {
  const used = new Tally<string>();
  for (const { replicas, dirs, sizeBytes } of partitions)
    for (const id of replicas) used.add(`${id}${dirs.get(id)}`, sizeBytes);
  return used;
}

function limitOf({ brokers }, id: number, path: string) {
  return LOAD * brokers.find((broker) => broker.id === id).logDirs.find((dir) => dir.path === path).diskBytes;
}

/** Plays a plan with a whole wave in flight at once, checks each disk that is written to, and returns the result. */
function played(cluster, moves, label: string) {
  const used = usageOf(cluster);
  for (let wave = 0; moves.some((move) => (move.wave ?? 0) >= wave); wave++) {
    const inFlight = moves.filter((move) => (move.wave ?? 0) === wave);
    for (const move of inFlight) {
      expect(
        arrivalsOf(move)
          .map(({ broker }) => broker)
          .sort(),
        label,
      ).toEqual([...addedBy(move), ...changingDirOn(move)].sort());
      for (const { broker, dir } of move.sizeBytes > 0 ? arrivalsOf(move) : []) {
        used.add(`${broker}${dir}`, move.sizeBytes);
        expect(used.of(`${broker}${dir}`), label).toBeLessThanOrEqual(limitOf(cluster, broker, dir));
      }
    }
    for (const move of inFlight)
      for (const { broker, dir } of departuresOf(move)) used.add(`${broker}${dir}`, -move.sizeBytes);
  }
  const partitions = cluster.partitions.map((partition) => {
    const move = moves.find((other) => other.topic === partition.topic && other.partition === partition.partition);
    if (!move) return partition;
    const { replicas } = move;
    const dirOf = (id: number) => arrivalsOf(move).find(({ broker }) => broker === id)?.dir ?? partition.dirs.get(id);
    return {
      ...partition,
      replicas,
      isr: replicas,
      leader: replicas[0],
      dirs: new Map(replicas.map((id) => [id, dirOf(id)])),
    };
  });
  return { ...cluster, partitions };
}

function overfullBytes(cluster) {
  const used = usageOf(cluster);
  return sum(cluster.brokers, ({ id, logDirs }) =>
    sum(logDirs, ({ path }) => Math.max(0, used.of(`${id}${path}`) - limitOf(cluster, id, path))),
  );
}

describe("plans for brokers with several disks", () => {
  test("no disk is filled past its limit, at the end or on the way, and every copy has its directory", () => {
    const planned = new Tally<string>();
    for (const seed of range(60)) {
      const cluster = randomCluster(seed, [0.5, 0.8, 0.95][seed % 3]);
      for (const [kind, options] of Object.entries({ rebalance: rebalancing(), removal: removing([1]), emptying })) {
        const label = `${kind}, seed ${seed}`;
        const refusals = refusalsOf(() => {
          const after = played(cluster, planMoves(cluster, options).moves, label);
          if (kind === "emptying")
            expect(
              after.partitions.filter(({ dirs }) => dirs.get(1) === "/a"),
              label,
            ).toEqual([]);
          planned.add(kind);
        });
        for (const { code } of refusals) expect(code, label).toMatch(/ROOM|CANNOT_EMPTY/);
      }
    }
    expect(planned.of("rebalance")).toBe(60);
    expect(Math.min(planned.of("removal"), planned.of("emptying"))).toBeGreaterThan(50);
  });

  test("a disk past its limit is relieved, by the goal disk alone too", () => {
    let checked = 0;
    for (const seed of range(40)) {
      const cluster = randomCluster(seed, 0.97);
      const largest = Math.max(...cluster.partitions.map(({ sizeBytes }) => sizeBytes));
      if (largest > 0.5 * limitOf(cluster, 1, "/a")) continue;
      checked++;
      expect(overfullBytes(cluster)).toBeGreaterThan(0);
      const { moves } = planMoves(cluster, rebalancing(seed % 2 ? { goals: ["disk"] } : {}));
      expect(overfullBytes(played(cluster, moves, `seed ${seed}`)), `seed ${seed}`).toBe(0);
    }
    expect(checked).toBeGreaterThanOrEqual(12);
  });

  test("a second plan is empty, and the order of the input does not matter", () => {
    for (const seed of range(60)) {
      const [cluster, label] = [randomCluster(seed, 0.5), `seed ${seed}`];
      const options = rebalancing(seed % 2 ? { goals: ["log-dirs"] } : {});
      const { moves } = planMoves(cluster, options);
      expect(planMoves(played(cluster, moves, label), options).moves, label).toEqual([]);
      const brokers = cluster.brokers
        .toReversed()
        .map((broker) => ({ ...broker, logDirs: broker.logDirs.toReversed() }));
      expect(
        planMoves({ ...cluster, brokers, partitions: cluster.partitions.toReversed() }, options).moves,
        label,
      ).toEqual(moves);
    }
  });

  test("a plan passes as a saved one, and is spent once it has run", () => {
    const checked = new Tally<string>();
    for (const seed of range(30)) {
      const [cluster, options] = [randomCluster(seed, 0.8), seed % 2 ? rebalancing() : emptying];
      if (refusalsOf(() => planMoves(cluster, options)).length > 0) continue;
      const { moves } = planMoves(cluster, options);
      if (moves.length > 0) checked.add(seed % 2 ? "rebalance" : "emptying");
      const layout = (some) => some.map(({ partition, replicas, logDirs }) => [partition, replicas, logDirs]);
      expect(layout(planMoves(cluster, options, { moves }).moves), `seed ${seed}`).toEqual(layout(moves));
      expect(planMoves(played(cluster, moves, ""), options, { moves }).moves, `seed ${seed}`).toEqual([]);
    }
    expect(Math.min(checked.of("rebalance"), checked.of("emptying"))).toBeGreaterThanOrEqual(12);
  });

  test("excluded topics stay in their directories, and budgets hold", () => {
    for (const seed of range(30)) {
      const rebalance = { quick: true, maxBytes: 40e6, maxMoves: seed % 2 ? 4 : undefined };
      const { moves } = planMoves(
        randomCluster(seed, 0.9),
        rebalancing({ rebalance, isExcluded: (topic) => topic === "fixed" }),
      );
      expect(moves.filter(({ topic }) => topic === "fixed")).toEqual([]);
      expect(sum(moves, bytesCopiedBy)).toBeLessThanOrEqual(40e6);
      expect(sum(moves, (move) => arrivalsOf(move).length)).toBeLessThanOrEqual(rebalance.maxMoves ?? Infinity);
    }
  });
});

describe("the goal log-dirs", () => {
  const oneBroker = (sizes: number[], homes: number[], disks: number) =>
    snapshotOf(
      [{ id: 1, logDirs: PATHS.slice(0, disks).map((path) => ({ path })) }],
      sizes.map((sizeBytes, at) => ({ replicas: [1], sizeBytes, dirs: new Map([[1, PATHS[homes[at]]]]) })),
    );

  test("copies exactly as little as trying every layout finds, and its bound is true", () => {
    let reachable = 0;
    for (const seed of range(150)) {
      const random = seededRandom(seed);
      const disks = random.int(2, 3);
      const sizes = range(random.int(5, 8)).map(() => random.int(10, 100) * 1000);
      const homes = sizes.map(() => (random.chance(0.5) ? 0 : random.int(0, disks - 1)));
      // In whole numbers, so that a layout on the very edge of the band counts.
      const total = sum(sizes, Number);
      const isInBand = (bytes: number) => 10 * Math.abs(disks * bytes - total) <= total;
      let least = Infinity;
      for (let code = 0; code < disks ** sizes.length; code++) {
        const places = sizes.map((_, at) => Math.floor(code / disks ** at) % disks);
        const bytesWhere = (counts) => sum(sizes.keys(), (at) => (counts(at) ? sizes[at] : 0));
        if (range(disks).every((disk) => isInBand(bytesWhere((at) => places[at] === disk))))
          least = Math.min(
            least,
            bytesWhere((at) => places[at] !== homes[at]),
          );
      }
      if (least === Infinity) continue;
      const isNearBand = (disk: number) =>
        30 * Math.abs(disks * sum(sizes.keys(), (at) => (homes[at] === disk ? sizes[at] : 0)) - total) <= 4 * total;
      if (range(disks).every(isNearBand)) least = 0;
      reachable++;
      const { moves, leastBytes } = planMoves(oneBroker(sizes, homes, disks), rebalancing({ goals: ["log-dirs"] }));
      expect([sum(moves, bytesCopiedBy), leastBytes], `seed ${seed}`).toEqual([least, least]);
    }
    expect(reachable).toBeGreaterThan(100);
  });

  function expectLevel(cluster, moves, seed: number) {
    const [{ brokers }] = balanceOf(
      new PlanningContext(cluster, rebalancing({ goals: ["log-dirs"] })),
      new Map(),
      moves,
    ).levels;
    expect(brokers[0].after.inBand, `seed ${seed}`).toBe(true);
  }

  test("enters the band, within 1% of its bound, with hundreds of replicas", () => {
    for (const seed of range(10)) {
      const random = seededRandom(seed);
      const sizes = range(400).map(() => Math.ceil(1e6 * 1000 ** random.next()));
      const cluster = oneBroker(
        sizes,
        sizes.map(() => random.pick([0, 0, 0, 0, 1, 1, 2])),
        3,
      );
      const { moves, leastBytes } = planMoves(cluster, rebalancing({ goals: ["log-dirs"] }));
      expect(sum(moves, bytesCopiedBy) / leastBytes).toSatisfy((ratio) => ratio >= 1 && ratio < 1.01);
      expectLevel(cluster, moves, seed);
    }
  });
});
