import { expect, test } from "vitest";
import { status } from "../../src/cli/status/command.ts";
import { captureOutput } from "../support/captured-output.ts";
import { scratchFile } from "../support/scratch.ts";

async function run(...args: string[]) {
  const { output, streams } = captureOutput(80);
  return { code: await status.run("kafka-ballast status", args, streams), ...output };
}

const LISTING = `Topic: orders\tPartitionCount: 2\tReplicationFactor: 2\tConfigs:
\tTopic: orders\tPartition: 0\tLeader: 1\tReplicas: 1,2\tIsr: 1
\tTopic: orders\tPartition: 1\tLeader: 2\tReplicas: 2,1\tIsr: 2,1
`;

test("a listing says what it cannot show, and takes min ISR from the flag", async () => {
  const file = ["--snapshot", scratchFile("describe.txt", LISTING), "--disable-rack-aware", "--check"];
  const { code, stdout } = await run(...file);
  expect(code).toBe(2);
  expect(stdout).toContain("0 offline, min ISR unknown, 1 under-replicated");
  expect(stdout).toMatch(/^Throttles: +unknown$/m);
  expect((await run(...file, "--min-isr", "2")).stdout).toContain("1 under min ISR");
});

test("a rack's name stays text", async () => {
  const snapshot = { version: 1, brokers: [{ id: 1, rack: "a\u001b[2J" }], partitions: [] };
  const { code, stdout } = await run("--snapshot", scratchFile("cluster.json", snapshot));
  expect([code, stdout.includes("\u001b"), stdout.includes("a\\u001b[2J")]).toEqual([0, false, true]);
});

test.each([
  ["--watch --check", "cannot be used with"],
  ["--watch --snapshot cluster.json", "cannot be used with"],
  ["--watch --format json", "does not go with"],
  ["--interval 5s", "only goes with --watch"],
  ["--min-isr 2", "only goes with --snapshot"],
  ["--format html", "text"],
  ["--throttle 5MB", "unknown option"],
  ["--zookeeper host", "not supported"],
  ["--check", "--bootstrap-server"],
])("%s is refused", async (args, words) => {
  expect(await run(...args.split(" "))).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
});
