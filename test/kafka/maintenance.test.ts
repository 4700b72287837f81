import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

const LAYOUT = range(10).map((p) => [0, 1, 2].map((step) => ((p + step) % 5) + 1));
const WINDOW_SECONDS = 11;
const CORDON = { "broker 3 cordoned.log.dirs": "*" };

describeOnKafka("maintenance", CURRENT_CLUSTER, (lab) => {
  const act = async (args: string) => {
    const { code, stdout, stderr } = await lab.run(`kafka-rebalance-cluster ${args} --format json`);
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  const partitionsOf = async (name: string) =>
    (await lab.partitions()).filter(({ topic }) => topic === name).sort((a, b) => a.partition - b.partition);
  const expectAsAtFirst = async () =>
    expect(await partitionsOf("orders")).toMatchObject(LAYOUT.map((replicas) => ({ replicas, leader: replicas[0] })));

  test("an excluded broker gets no new topic, and a demoted one no leadership, until both are undone", async () => {
    await createTopic(lab.kafka, "orders", LAYOUT);
    await createTopic(lab.kafka, "solo", [[3]]);
    const expectNothingLost = await lab.underTraffic("orders", LAYOUT.length);
    expect(await act("--exclude 3 --reason firmware")).toMatchObject({ result: "excluded", cordoned: [3] });
    const [snapshot, plan] = [scratchFile("cluster.json"), scratchFile("plan.json")];
    await act(`--export-snapshot ${snapshot}`);
    await runCommand(["--snapshot", snapshot, "--demote", "3", "--output", plan], { name: "kafka-rebalance-cluster" });
    expect(await act(`--demote 3 --plan ${plan}`)).toMatchObject({ result: "demoted", still_led: ["solo-0"] });
    expect(await lab.configs()).toEqual(CORDON);
    expect(await act("--describe")).toMatchObject({ demoted: [3], excluded: [{ broker_id: 3, reason: "firmware" }] });

    // What Kafka's own rebalancing of leaders does every five minutes.
    await lab.wire.electPreferredLeaders(await lab.partitions());
    await createTopic(lab.kafka, "later", 10);
    expect((await partitionsOf("later")).filter(({ replicas }) => replicas.includes(3))).toEqual([]);
    expect((await lab.partitions()).filter(({ leader }) => leader === 3)).toMatchObject([{ topic: "solo" }]);

    expect(await act("--restore 3")).toMatchObject({ result: "restored" });
    await expectAsAtFirst();
    expect(await act("--include 3")).toMatchObject({ result: "included" });
    expect(await lab.configs()).toEqual({});
    await expectNothingLost();
  });

  test("a broker that comes back with an empty disk is held to the rate, and then leads again", async () => {
    const [rate, bytes] = [3 * MIB, 6 * 9 * MIB];
    await createTopic(lab.kafka, "orders", LAYOUT);
    await fill(lab.kafka, "orders", LAYOUT.length, 9 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", LAYOUT.length);
    await lab.kafka.kill(3, "SIGTERM");
    rmSync(lab.kafka.dirOf(3), { recursive: true });

    const command = lab.start("kafka-rebalance-cluster --recover 3 --throttle 3MiB");
    await eventually(() => command.output.stderr.includes("Start broker 3 now"));
    const stop = lab.watch(() => (existsSync(join(lab.kafka.dirOf(3), "data")) ? lab.bytesOnDisk(3, "orders") : 0));
    await lab.kafka.start(3);
    const { code, stdout, stderr } = await command.finished;
    const samples = await stop();
    expect([code, stdout], stderr).toEqual([0, expect.stringContaining("Broker 3 is recovered")]);

    // Kafka lets a whole window's bytes through at once, and no more until that window has nearly passed.
    const { atMs: beganAtMs } = samples.find(({ value }) => value > 0);
    const firstWindow = samples.findLast(({ atMs }) => atMs - beganAtMs < 1000 * (WINDOW_SECONDS - 2));
    const achieved = firstWindow.value / WINDOW_SECONDS;
    expect(achieved / rate).toBeGreaterThan(0.6);
    expect(achieved / rate).toBeLessThan(1.25);
    expect(lab.bytesOnDisk(3, "orders")).toBeGreaterThanOrEqual(bytes);
    await expectAsAtFirst();
    expect(await lab.configs()).toEqual({});
    await expectNothingLost();
  });
});
