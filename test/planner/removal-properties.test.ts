import { expect, test } from "vitest";
import { planMoves } from "../../src/plan/planner.ts";
import { range } from "../support/random.ts";
import { countOf, obeysRackRule, randomCluster } from "../support/random-clusters.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

function randomCase(seed: number, shape = {}) {
  const cluster = randomCluster(seed, shape);
  return { ...cluster, options: removing(cluster.leaving, { allowFewerRacks: true, skipOffline: true }) };
}

test("every plan keeps every rule, and does not depend on the order of its input", () => {
  let planned = 0;
  for (const seed of range(400)) {
    const problem = randomCase(seed);
    const { snapshot, options, leaving, random } = problem;
    const refusals = refusalsOf(() => planMoves(snapshot, options)).map(({ code }) => code);
    if (refusals.length > 0) {
      expect(["REPLICATION_FACTOR", "NO_DISK_ROOM", "NO_BROKERS_LEFT"], `seed ${seed}`).toContain(refusals[0]);
      continue;
    }
    planned++;
    const { moves } = planMoves(snapshot, options);
    const after = snapshot.partitions.map((partition) => {
      const { replicas } = moves.find((move) => move.partition === partition.partition) ?? partition;
      const added = replicas.filter((id) => !partition.replicas.includes(id));
      const open = (id) => snapshot.brokers.some((broker) => broker.id === id && broker.live && !broker.excluded);
      expect(
        {
          distinct: new Set(replicas).size,
          dropped: partition.replicas.filter((id) => !replicas.includes(id)),
          untouchedOrder: added.length > 0 || String(replicas) === String(partition.replicas),
          addedAreOpen: added.every((id) => open(id) && !leaving.includes(id)),
          racks: obeysRackRule(problem, partition.replicas, replicas),
        },
        `seed ${seed}, partition ${partition.partition}`,
      ).toEqual({
        distinct: partition.replicas.length,
        dropped: partition.leader === null ? [] : partition.replicas.filter((id) => leaving.includes(id)),
        untouchedOrder: true,
        addedAreOpen: true,
        racks: true,
      });
      return { ...partition, replicas, added };
    });
    for (const { id, diskBytes } of snapshot.brokers.filter(({ id }) =>
      after.some(({ added }) => added.includes(id)),
    )) {
      const usedBytes = after
        .filter(({ replicas }) => replicas.includes(id))
        .reduce((bytes, { sizeBytes }) => bytes + sizeBytes, 0);
      expect(usedBytes, `seed ${seed}, broker ${id}`).toBeLessThanOrEqual(0.85 * diskBytes);
    }
    const shuffled = {
      ...snapshot,
      brokers: random.shuffled(snapshot.brokers),
      partitions: random.shuffled(snapshot.partitions),
    };
    expect(
      planMoves(shuffled, removing(leaving.toReversed(), { allowFewerRacks: true, skipOffline: true })).moves,
      `seed ${seed}`,
    ).toEqual(moves);
  }
  expect(planned).toBeGreaterThan(250);
});

/** The least sum of squared counts over every way of making the choices. */
function mostEven(base: number[], choices: number[][][]): number {
  const [first, ...rest] = choices;
  if (!first) return unevenness(base);
  return Math.min(...first.map((choice) => mostEven([...base, ...choice], rest)));
}

const unevenness = (ids: number[]) =>
  [...new Set(ids)].reduce((total, id) => total + countOf(ids, (other) => other === id) ** 2, 0);

test("without racks or sizes, replica and leader counts are as even as an exhaustive search makes them", () => {
  let compared = 0;
  for (const seed of range(300)) {
    const { snapshot: sized, leaving } = randomCase(seed, { mostBrokers: 6, mostPartitions: 9, faults: false });
    const snapshot = snapshotOf(
      sized.brokers,
      sized.partitions.map(({ replicas }) => ({ replicas })).filter(({ replicas }) => replicas.length > 1),
    );
    const options = removing(leaving, { rackAware: false });
    if (refusalsOf(() => planMoves(snapshot, options)).length > 0) continue;
    compared++;
    const { moves } = planMoves(snapshot, options);
    const untouched = snapshot.partitions.filter(
      ({ partition }) => !moves.some((move) => move.partition === partition),
    );
    const staying = snapshot.brokers.map(({ id }) => id).filter((id) => !leaving.includes(id));

    const placements = moves.map(({ from }) => {
      const free = staying.filter((id) => !from.includes(id));
      const needed = countOf(from, (id) => leaving.includes(id));
      return needed === 1 ? free.map((id) => [id]) : free.flatMap((a) => free.filter((b) => a < b).map((b) => [a, b]));
    });
    const kept = snapshot.partitions.flatMap(({ replicas }) => replicas).filter((id) => staying.includes(id));
    expect(unevenness([...untouched, ...moves].flatMap(({ replicas }) => replicas)), `seed ${seed}`).toBe(
      mostEven(kept, placements),
    );

    const leaders = (partitions) => partitions.map(({ replicas }) => replicas[0]);
    const candidates = moves.map(({ replicas }) => replicas.map((id) => [id]));
    expect(unevenness(leaders([...untouched, ...moves])), `seed ${seed}`).toBe(
      mostEven(leaders(untouched), candidates),
    );
  }
  expect(compared).toBeGreaterThan(150);
});
