import { busiestBrokerBytes } from "../../src/model/operation/estimate.ts";
import { StateLog } from "../../src/state/state-log.ts";
import { makeSnapshotFile, SCENARIOS } from "../support/scenarios.ts";
import { World } from "../support/simulated-world.ts";
import { SimulatedCluster } from "../support/simulation/simulated-cluster.ts";
import { startTable } from "./table.ts";

const REMOVE_4 = "--broker-id 4 --delete --no-shutdown";
/** Each run gets the throttle at which its limit is about this long. */
const LIMIT_SECONDS = 600;
/** Makes that a throttle of some tens of megabytes a second. */
const SHRINK_FACTOR = 64;

const EXECUTION_SCENARIOS = {
  "new-rack-mates": [SCENARIOS["new-rack-mates"], "--rebalance"],
  "one-new-broker": [SCENARIOS["one-new-broker"], "--rebalance"],
  "racks-added-later": [SCENARIOS["racks-added-later"], "--rebalance"],
  "remove 1 of 12": [SCENARIOS["drain-and-level"], REMOVE_4],
  "drain-and-level": [SCENARIOS["drain-and-level"], `${REMOVE_4} --rebalance`],
  "remove 1 of 30": [{ brokers: 30, racks: 3, partitions: 6000 }, REMOVE_4],
} as const;

/** The whole command in virtual time, against the limit of its own plan and that with every leader sending. */
async function executeScenario(shape, args: string) {
  const file = makeSnapshotFile(shape);
  for (const partition of file.partitions) partition.size_bytes = Math.round(partition.size_bytes / SHRINK_FACTOR);
  const world = World.from(file, { lagMs: 100 });
  const run = async (more: string) => {
    const { code, stdout, stderr } = await (args === "--rebalance"
      ? world.rebalancer(`${args} ${more}`).finished
      : world.run(`${args} ${more}`));
    if (code !== 0) throw new Error(stderr);
    return JSON.parse(stdout);
  };
  const { expected_seconds, throttle_bytes_per_sec } = await run("--dry-run --format json");
  const throttle = Math.round((expected_seconds * throttle_bytes_per_sec) / LIMIT_SECONDS);
  const startMs = world.clock.monotonicMs();
  const result = await run(`--throttle ${throttle} --format json`);
  const seconds = (world.clock.monotonicMs() - startMs) / 1000;
  const { operation } = await new StateLog(
    new SimulatedCluster(world.kafka).openLog("_ballast_state"),
    world.clock,
  ).refresh();
  const [moves] = operation.rounds;
  return {
    moves: moves.length,
    seconds,
    predictedSeconds: result.expected_seconds,
    limitSeconds: busiestBrokerBytes(moves) / throttle,
    leadersLimitSeconds: busiestBrokerBytes(moves.map((move) => ({ ...move, source: move.from[0] }))) / throttle,
  };
}

export async function benchSimulatedExecution() {
  const row = startTable("Execution, simulated", [
    "Scenario",
    "Moves",
    "Limit if the leaders sent",
    "Limit",
    "Predicted",
    "Whole command",
    "Ratio to the limit",
  ]);
  for (const [name, [shape, args]] of Object.entries(EXECUTION_SCENARIOS)) {
    const { moves, seconds, predictedSeconds, limitSeconds, leadersLimitSeconds } = await executeScenario(shape, args);
    const times = [leadersLimitSeconds, limitSeconds, predictedSeconds, seconds].map((time) => `${Math.round(time)} s`);
    row(name, moves, ...times, (seconds / limitSeconds).toFixed(3));
  }
}
