import { spawn } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { binPath, outcomeOf, runCommand } from "../support/command.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

describeOnKafka("runbooks", CURRENT_CLUSTER, (lab) => {
  const orders = async () =>
    (await lab.partitions()).filter(({ topic }) => topic === "orders").sort((a, b) => a.partition - b.partition);
  /** Each partition is on its list, in sync, and led by its first replica. */
  const settlesOn = (layout: number[][]) =>
    eventually(async () => {
      expect((await orders()).map(({ replicas, leader, isr }) => [replicas, leader, isr.length])).toEqual(
        layout.map((replicas) => [replicas, replicas[0], replicas.length]),
      );
    }, 15_000);
  const layoutAfter = (before: number[][], planFile: string) => {
    const { partitions } = JSON.parse(readFileSync(planFile, "utf8"));
    return before.map((replicas, at) => partitions.find(({ partition }) => partition === at)?.replicas ?? replicas);
  };

  test("a factor is raised with our executor, and lowered with Apache's script down to min.insync.replicas", async () => {
    const before = [[1], [2], [3], [4, 5], [5, 1]];
    await createTopic(
      lab.kafka,
      "orders",
      before.map(([leader]) => [leader]),
    );
    await lab.wire.reassign(before.map((replicas, partition) => ({ topic: "orders", partition, replicas })));
    await settlesOn(before);
    await fill(lab.kafka, "orders", before.length, MIB / 4);
    const expectNothingLost = await lab.underTraffic("orders", before.length);
    const [plan, snapshot] = [scratchFile("plan.json"), scratchFile("cluster.json")];
    const generate = `--generate --topics orders --output ${plan} --replication-factor`;

    const raise = JSON.parse((await lab.run(`kafka-reassign-partitions ${generate} 3 --format json`)).stdout);
    expect(raise).toMatchObject({ moves: 8, leader_changes: 0, lower_bound_bytes: raise.bytes });
    const ran = await lab.run(`kafka-reassign-partitions --execute --wait --reassignment-json-file ${plan}`);
    expect(ran.code, ran.stderr).toBe(0);
    const raised = layoutAfter(before, plan);
    await settlesOn(raised);
    expect(raised.map((replicas) => new Set(replicas.map((id) => id % 3)).size)).toEqual(Array(5).fill(3));

    await lab.run(`kafka-reassign-partitions ${generate} 1`);
    await lab.setConfig("topic", "orders", "min.insync.replicas", "2");
    const refusal = { code: 1, stderr: expect.stringContaining("orders: min.insync.replicas=2") };
    await eventually(
      async () => expect(await lab.run(`kafka-reassign-partitions ${generate} 1`)).toMatchObject(refusal),
      5000,
    );
    const late = await lab.run(`kafka-reassign-partitions --execute --wait --reassignment-json-file ${plan}`);
    expect(late).toMatchObject(refusal);
    await lab.run(`kafka-rebalance-cluster --export-snapshot ${snapshot}`);
    const offline = (factor: number) =>
      runCommand(`--snapshot ${snapshot} ${generate} ${factor}`.split(" "), { name: "kafka-reassign-partitions" });
    expect(await offline(1)).toMatchObject(refusal);
    expect((await offline(2)).stderr).toContain("copies 0 replicas and changes 0 preferred leaders");
    await lab.kafka.tool("reassign-partitions", "--execute", "--reassignment-json-file", plan);
    await settlesOn(layoutAfter(raised, plan));
    expect((await orders()).map(({ replicas }) => replicas.length)).toEqual(Array(5).fill(2));
    await expectNothingLost();
  });

  test("replacements take their brokers' places, and a resume without the flag keeps them", async () => {
    const before = [
      [1, 2, 3],
      [2, 3, 1],
      [3, 1, 2],
    ];
    await createTopic(lab.kafka, "orders", before);
    await fill(lab.kafka, "orders", 3, 4 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", 3);
    expect((await lab.run("--broker-ids 1,2 --delete --replace-with 3,5")).stderr).toContain("already holds 3");

    const remove = "--broker-ids 1,2 --delete --no-shutdown";
    expect((await lab.run(`${remove} --replace-with 4,5 --throttle 100KiB --wait-timeout 2s`)).code).toBe(3);
    expect((await lab.run(`${remove} --replace-with 5,4`)).stderr).toContain("under way with other replacements");
    const resumed = await lab.run(`${remove} --throttle 50MB`);
    expect(resumed.code, resumed.stderr).toBe(0);
    await settlesOn([
      [4, 5, 3],
      [5, 3, 4],
      [3, 4, 5],
    ]);
    await expectNothingLost();
  });

  test("the pipeline of docs/plans-in-ci.md applies the plan that was reviewed, and no other", async () => {
    const before = range(6).map((p) => [1 + (p % 2), 3]);
    await createTopic(lab.kafka, "orders", before);
    await fill(lab.kafka, "orders", before.length, MIB / 4);
    const expectNothingLost = await lab.underTraffic("orders", before.length);
    const page = readFileSync(new URL("../../docs/plans-in-ci.md", import.meta.url), "utf8");
    const steps = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, script]) => script);
    // Stands in for GitHub's client.
    const gh = scratchFile("gh", '#!/bin/sh\ncp "$5" "comment-on-$3"\n');
    chmodSync(gh, 0o755);
    const cwd = dirname(gh);
    const PATH = [cwd, dirname(binPath("kafka-ballast")), process.env.PATH].join(delimiter);
    const env = { ...process.env, PATH, BOOTSTRAP: lab.kafka.bootstrap, PULL_REQUEST: "12" };
    const run = (script: string) => outcomeOf(spawn("sh", ["-euc", script], { cwd, env })).finished;
    const read = (name: string) => readFileSync(join(cwd, name), "utf8");

    expect(steps).toHaveLength(4);
    for (const step of steps) expect(await run(step), step).toMatchObject({ code: 0 });
    const after = layoutAfter(before, join(cwd, "plan.json"));
    expect(after).not.toEqual(before);
    await settlesOn(after);
    for (const { partition, replicas } of JSON.parse(read("plan.json")).partitions) {
      expect(read("comment-on-12")).toContain(
        `| \`orders-${partition}\` | ${before[partition].join(", ")} | ${replicas.join(", ")} |`,
      );
      expect(read("plan.html")).toContain(
        `orders-${partition}</code></td><td>${before[partition].join(", ")}</td><td>${replicas.join(", ")}<`,
      );
    }
    expect(read("result.md")).toMatch(/^## Rebalance cluster .*The rebalance is finished/s);
    expect((await run(`echo >> plan.json\n${steps[3]}`)).code).toBe(1);
    await expectNothingLost();
  });
});
