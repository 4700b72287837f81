import { defineConfig } from "vitest/config";

delete process.env.KAFKA_BALLAST_CONTEXT;

export default defineConfig({
  test: {
    include: ["test/versions/*.test.ts"],
    globalSetup: "test/versions/setup.ts",
    reporters: "verbose",
    testTimeout: 240_000,
    hookTimeout: 240_000,
  },
});
