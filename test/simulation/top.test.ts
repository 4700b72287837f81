import { Chalk } from "chalk";
import { expect, test } from "vitest";
import { top } from "../../src/cli/top/command.ts";
import { renderTable } from "../../src/report/text/table.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";

/** `orders` has one hot partition, and `logs` is larger but idle. */
function cluster() {
  const world = new World({ brokers: 3, lagMs: 0 }).topic(
    "logs",
    [
      [2, 3],
      [3, 2],
    ],
    300 * MIB,
  );
  for (const [partition, replicas] of [
    [1, 2],
    [2, 3],
    [3, 1],
    [3, 2],
  ].entries())
    world.kafka.addPartition(
      { topic: "orders", partition },
      replicas,
      (partition === 1 ? 250 : 50) * MIB,
      partition === 2 ? 5e3 : 1e3,
    );
  return world;
}

const run = (args: string, world = cluster()) => world.run(args, { command: top, holdsClock: true });
const json = async (args: string, world?: World) => JSON.parse((await run(`${args} --format json`, world)).stdout);

test("topics are ranked by size, with bars and skew, and nothing is written", async () => {
  const world = cluster();
  const { code, stdout, stderr } = await run("--by size", world);
  expect([code, stderr, world.kafka.logs.size]).toEqual([0, "", 0]);
  expect(stdout.split("\n").slice(2)).toEqual([
    "topic                            size  share  partitions  skew  heaviest",
    "logs    ████████████████████  600 MiB    60%           2  1.0x         0",
    "orders  █████████████░░░░░░░  400 MiB    40%           4  2.5x         1",
    "",
    "In all: 1000 MiB in 2 topics.",
    "Skew is a topic's heaviest partition over its mean one.",
    "",
  ]);
});

test("it samples by itself for a rate, and finds the hot partition", async () => {
  const { partitions, mean_of_seconds, not_shown } = await json("--partitions --by bytes-in --limit 1");
  expect([mean_of_seconds, not_shown]).toEqual([10, 5]);
  expect(partitions).toMatchObject([{ topic: "orders", partition: 2, leader: 3, replicas: [3, 1] }]);
  expect(partitions[0].bytes_in_per_sec / 5e3).toBeCloseTo(1, 1);
  expect(partitions[0].skew).toBeCloseTo(2.5, 1);
});

test("a broker stores and takes in all its replicas, and serves those that it leads", async () => {
  const rows = [
    [1, 2],
    [2, 1],
    [2, 3],
  ].map((replicas, partition) => ({
    topic: "t",
    partition,
    replicas,
    size_bytes: 10,
    bytes_in_per_sec: 10,
    bytes_out_per_sec: 10,
  }));
  const file = scratchFile("snapshot.json", { brokers: [{ id: 1 }, { id: 2 }, { id: 3 }], partitions: rows });
  const totals = ["size", "bytes-in", "bytes-out"].map((by) => json(`--snapshot ${file} --broker 1 --by ${by}`));
  expect((await Promise.all(totals)).map(({ total }) => total)).toEqual([20, 20, 10]);
});

test("what is unknown is named, and never ranked as zero", async () => {
  const partitions = [
    { topic: "a", partition: 0, replicas: [1], size_bytes: 7 },
    { topic: "b", partition: 0, replicas: [1] },
  ];
  const file = scratchFile("snapshot.json", { brokers: [{ id: 1 }], partitions });
  expect(await json(`--snapshot ${file}`)).toMatchObject({
    topics: [{ topic: "a", size_bytes: 7, bytes_in_per_sec: null }],
    warnings: [{ code: "NOT_MEASURED", details: ["b: partition 0"] }],
  });
  expect(await run(`--snapshot ${file} --by bytes-in`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--sample 30s"),
  });
});

test("it needs no racks", async () => {
  const world = cluster();
  world.kafka.startBroker(4, undefined);
  await world.clock.sleep(10_000);
  expect(await run("--by size", world)).toMatchObject({ code: 0, stderr: "" });
});

test("a table lines up wide letters and colours, and may have any number of rows", () => {
  const style = { paint: new Chalk({ level: 0 }) };
  const rows = [
    ["日本", "\u001b[33m2\u001b[39m"],
    ["a", "100"],
  ];
  expect(renderTable(["id", ">n"], rows, style)).toBe("id      n\n日本    \u001b[33m2\u001b[39m\na     100\n");
  expect(renderTable(["n"], Array(150_000).fill([""]), style)).toHaveLength(150_002);
});

test.each([
  ["--clients --prometheus http://127.0.0.1:1 --sample 5s", "--sample cannot be used with --clients."],
  ["--broker 9 --by bytes-in", "The cluster has no broker 9."],
  ["--clients", "--clients only goes with --prometheus."],
  ["--by cpu", "size, bytes-in"],
])("%s is refused at once", async (args, words) => {
  const { code, stderr } = await run(args);
  expect([code, stderr]).toEqual([1, expect.stringContaining(words)]);
  expect(stderr).not.toContain("Watching");
});
