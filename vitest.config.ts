import { defineConfig } from "vitest/config";
import { ByRecipe } from "./test/support/by-recipe.ts";

export default defineConfig({
  test: {
    // The default leaves a core idle, and several tests mostly wait for a time-out.
    maxWorkers: "150%",
    sequence: { sequencer: ByRecipe },
    projects: [
      { test: { name: "unit", include: ["test/unit/**/*.test.ts"], testTimeout: 60_000 } },
      { test: { name: "pages", include: ["test/pages/**/*.test.ts"], testTimeout: 60_000 } },
      // These two get only the processor time that the brokers leave.
      { test: { name: "planner", include: ["test/planner/**/*.test.ts"], testTimeout: 900_000 } },
      { test: { name: "simulation", include: ["test/simulation/**/*.test.ts"], testTimeout: 900_000 } },
      {
        // One process runs these files in turn, so that they share a cluster and only one runs at a time.
        test: {
          name: "kafka",
          include: ["test/kafka/**/*.test.ts"],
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
