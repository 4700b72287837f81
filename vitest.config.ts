import { defineConfig } from "vitest/config";
import { ByRecipe } from "./test/support/by-recipe.ts";

/** These take over a minute each, or a cluster of their own. `npm run test:slow` runs them, and `npm test` the rest. */
const SLOW = [
  "test/simulation/{faults-*,crashes,incidents,balancer-tasks,balancer-week}.test.ts",
  "test/kafka/{execution,older-kafka,managed-cluster,secured-acls,prometheus}.test.ts",
  "test/kafka/{topics,safety}.test.ts",
  "test/kafka/{balancer,balancer-restraint,rolling-restart,dynamic-quorum}.test.ts",
];

function filesIn(folder: string) {
  const suite = process.env.TEST_SUITE;
  const slow = SLOW.filter((pattern) => pattern.startsWith(`test/${folder}/`));
  const include = suite === "slow" ? slow : [`test/${folder}/**/*.test.ts`];
  return { name: folder, include, exclude: suite === "main" ? slow : [] };
}

// A context that the developer has exported must not lead a test to a real cluster.
delete process.env.KAFKA_BALLAST_CONTEXT;

export default defineConfig({
  test: {
    // The default leaves a core idle, and several tests mostly wait for a time-out.
    maxWorkers: "150%",
    sequence: { sequencer: ByRecipe },
    projects: [
      { test: { ...filesIn("unit"), testTimeout: 60_000 } },
      { test: { ...filesIn("pages"), testTimeout: 60_000 } },
      // These two get only the processor time that the brokers leave.
      { test: { ...filesIn("planner"), testTimeout: 900_000 } },
      { test: { ...filesIn("simulation"), testTimeout: 900_000 } },
      {
        // One process runs these files in turn, so that they share a cluster and only one runs at a time.
        test: {
          ...filesIn("kafka"),
          globalSetup: "test/support/kafka-setup.ts",
          isolate: false,
          fileParallelism: false,
          sequence: { groupOrder: 1 },
          testTimeout: 240_000,
          hookTimeout: 240_000,
        },
      },
    ],
  },
});
