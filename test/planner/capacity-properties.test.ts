import { expect, test } from "vitest";
import { DEFAULT_SETTINGS } from "../../src/model/config/settings.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { planMoves } from "../../src/plan/planner.ts";
import { summarizePlan } from "../../src/plan/summary.ts";
import { capacityOf } from "../../src/plan/what-if/capacity.ts";
import { range, seededRandom } from "../support/random.ts";
import { afterMoves } from "../support/random-clusters.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

/** The answers of --capacity, held to the limits as they are stated here, apart from the product. */

const SEEDS = process.env.SEED ? [Number(process.env.SEED)] : range(Number(process.env.SEEDS ?? 40));

/** Few and lumpy partitions, so that arithmetic alone is often wrong. Any of the limits may be the one that binds. */
function randomQuestion(seed: number) {
  const random = seededRandom(seed);
  const survive = random.pick(["none", "broker", "broker", "rack"]);
  const rackCount = survive === "rack" ? random.int(2, 4) : random.int(0, 4);
  const diskBytes = random.pick([500, 800, 3000]);
  const brokers = range(random.int(4, 9), 1).map((id) => ({
    id,
    rack: rackCount ? `rack-${id % rackCount}` : undefined,
    diskBytes: random.chance(0.15) ? 2 * diskBytes : diskBytes,
    cpuCores: 4,
  }));
  const hasCpu = random.chance(0.3);
  const partitions = range(random.int(6, 24)).map(() => {
    const first = random.int(0, brokers.length - 3);
    return {
      topic: `topic-${random.int(1, 3)}`,
      replicas: random.shuffled(range(random.pick([1, 2, 3, 3, 3]), first + 1)),
      sizeBytes: random.int(1, 100),
      bytesInPerSec: random.int(0, 9),
      bytesOutPerSec: random.int(0, 20),
      ...(hasCpu && { leaderCpuCores: random.int(4, 16) / 32, followerCpuCores: random.int(0, 4) / 32 }),
    };
  });
  return {
    snapshot: snapshotOf(brokers, partitions),
    settings: { ...DEFAULT_SETTINGS, maxReplicasPerBroker: random.pick([16, 10_000, 10_000]) },
    question: {
      survive,
      growthPercent: random.pick([0, 0, 100]),
      networkBytesPerSec: random.pick([undefined, 150, 250]),
      maxCpuLoad: 0.7,
    },
  };
}

const orRefused = (plan: () => unknown) => {
  try {
    return plan();
  } catch (error) {
    if (error instanceof OperatorError) return undefined;
    throw error;
  }
};

/** The first limit that a broker is past, with every partition led by its first replica. */
function brokenLimit({ settings, question }, brokers, partitions) {
  const scale = 1 + question.growthPercent / 100;
  const network = 0.8 * (question.networkBytesPerSec ?? Infinity);
  for (const { id, diskBytes, cpuCores } of brokers) {
    const held = partitions.filter(({ replicas }) => replicas.includes(id));
    const total = (loadOf) => scale * held.reduce((sum, one) => sum + (loadOf(one, one.replicas[0] === id) ?? 0), 0);
    const sent = (one, leads) => (leads ? one.bytesOutPerSec + one.bytesInPerSec * (one.replicas.length - 1) : 0);
    const past = Object.entries({
      replicas: total(() => 1) / settings.maxReplicasPerBroker,
      disk: total((one) => one.sizeBytes) / (0.85 * diskBytes),
      "network-in": total((one) => one.bytesInPerSec) / network,
      "network-out": total(sent) / network,
      cpu: total((one, leads) => (leads ? one.leaderCpuCores : one.followerCpuCores)) / (0.7 * cpuCores),
    }).find(([, fraction]) => fraction > 1 + 1e-9);
    if (past) return `${past[0]} on broker ${id}`;
  }
  return undefined;
}

/** What is wrong with a layout, now or after any one failure. A broker is healed away by the planner. */
function faultOf(asked, { brokers, partitions }) {
  const { survive, growthPercent } = asked.question;
  const scale = 1 + growthPercent / 100;
  const faults = [brokenLimit(asked, brokers, partitions)];
  for (const rack of survive === "rack" ? new Set(brokers.map((broker) => broker.rack)) : []) {
    const left = brokers.filter((broker) => broker.rack !== rack);
    const isLeft = (id) => left.some((broker) => broker.id === id);
    const served = partitions.map((one) => ({ ...one, replicas: one.replicas.filter(isLeft) }));
    faults.push(left.length === 0 ? "no rack is left" : brokenLimit(asked, left, served));
  }
  for (const { id } of survive === "broker" && !faults[0] ? brokers : []) {
    const grown = snapshotOf(
      brokers,
      partitions.map((one) => ({ ...one, sizeBytes: scale * one.sizeBytes })),
    );
    const settings = { ...asked.settings, maxReplicasPerBroker: asked.settings.maxReplicasPerBroker / scale };
    const heal = orRefused(() => planMoves(grown, removing([id], { settings, allowFewerRacks: true })));
    const healed = heal && afterMoves({ partitions }, heal.moves).partitions;
    faults.push(heal ? brokenLimit(asked, brokers, healed) : `broker ${id} cannot be healed away`);
  }
  return faults.find(Boolean);
}

function layoutOf(snapshot, adding, leaving: number[], moves) {
  const brokers = [...snapshot.brokers, ...adding].filter(({ id }) => !leaving.includes(id));
  return { brokers, partitions: afterMoves(snapshot, moves).partitions };
}

test("the brokers that are found hold the load, and one fewer in any rack is refused or breaks a limit", () => {
  const seen = new Set();
  for (const seed of SEEDS) {
    const asked = randomQuestion(seed);
    const { snapshot, settings, question } = asked;
    const options = (leaving) => removing(leaving, { settings, rebalance: { quick: true } });
    const { capacity } = capacityOf(snapshot, options([]), question, (plan) => summarizePlan(plan, 1));
    const { adding, racks, plan, cause } = capacity;
    const leaving = capacity.removing.map(({ broker }) => broker.id);
    const layout = layoutOf(snapshot, adding, leaving, plan?.summary.moves ?? []);
    const replay = `SEED=${seed}`;
    expect.soft(faultOf(asked, layout), replay).toBeUndefined();
    expect(layout.partitions.flatMap(({ replicas }) => replicas).filter((id) => leaving.includes(id))).toEqual([]);

    for (const { rack, needed } of racks) {
      const inRack = layout.brokers.filter((broker) => broker.rack === rack);
      expect(inRack.length, replay).toBe(needed);
      const bytesOn = ({ id }) =>
        snapshot.partitions.reduce((sum, { replicas, sizeBytes }) => sum + (replicas.includes(id) ? sizeBytes : 0), 0);
      const [spare] = inRack.sort(
        (a, b) => !a.added - !b.added || a.diskBytes - b.diskBytes || bytesOn(a) - bytesOn(b) || b.id - a.id,
      );
      if (!spare) continue;
      const fewer = adding.filter((broker) => broker !== spare);
      const gone = spare.added ? leaving : [...leaving, spare.id];
      const cluster = { ...snapshot, brokers: [...snapshot.brokers, ...fewer] };
      const other = orRefused(() => planMoves(cluster, options(gone)));
      if (other) expect.soft(faultOf(asked, layoutOf(snapshot, fewer, gone, other.moves)), replay).toBeDefined();
    }

    const total = layout.brokers.length;
    seen.add(cause.goal).add(adding.length > 0 ? "grows" : leaving.length > 0 ? "shrinks" : "stays");
    if (capacity.limits.every(({ leastBrokers }) => leastBrokers < total)) seen.add("more than arithmetic");
  }
  const kinds = ["replicas", "disk", "network-out", "cpu", "grows", "shrinks", "stays", "more than arithmetic"];
  if (!process.env.SEED) expect([...seen]).toEqual(expect.arrayContaining(kinds));
});
