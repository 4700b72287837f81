import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/model/operation/spec.ts";
import { systemClock } from "../../src/session/system-clock.ts";
import { StateLog } from "../../src/state/state-log.ts";
import { createTopic, eventually, produce } from "../support/clients.ts";
import { loadOrders, ORDERS, testMainPath } from "../support/main-path.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";
import { testThrottleAccuracy } from "../support/throttle-accuracy.ts";

describeOnKafka("the main path", CURRENT_CLUSTER, (lab) => testMainPath(lab, { cordons: true }));
describeOnKafka("the throttle", CURRENT_CLUSTER, testThrottleAccuracy);

describeOnKafka("removing brokers", CURRENT_CLUSTER, (lab) => {
  const layout = async () =>
    Object.fromEntries((await lab.partitions()).map((p) => [`${p.topic}-${p.partition}`, p.replicas]));

  test("Ctrl-C leaves moves throttled, a second removal is refused, and --cancel puts everything back", async () => {
    await loadOrders(lab);
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    const [configs, before] = [await lab.configs(), await layout()];
    const command = lab.start("--broker-id 4 --delete --throttle 100KiB");
    await lab.untilMoving();
    expect(await lab.run("--broker-id 5 --delete")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`process ${command.child.pid}`),
    });
    command.child.kill("SIGINT");
    expect(await command.finished).toMatchObject({ code: 130, stdout: expect.stringContaining("still throttled") });
    const moving = (await lab.wire.listReassignments()).map(({ partition }) => `${partition}:1`);
    expect((await lab.configs())["topic orders follower.replication.throttled.replicas"].split(",").sort()).toEqual(
      moving.sort(),
    );
    expect((await lab.run("--broker-id 4 --delete --wait-timeout 2s")).code).toBe(3);

    const cancel = await lab.run("--cancel");
    expect(cancel, cancel.stderr).toMatchObject({ code: 0, stdout: expect.stringContaining("Cancelled the removal") });
    expect(await layout()).toMatchObject(before);
    expect(await lab.configs()).toEqual(configs);
    await expectNothingLost();
  });

  test("a dry run writes nothing, and its plan then runs as it is, with a state file", async () => {
    await createTopic(lab.kafka, "orders", ORDERS);
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    const [plan, state] = [scratchFile("plan.json"), scratchFile("state.jsonl")];
    expect((await lab.run(`--broker-ids 4,5 --delete --dry-run --output ${plan}`)).code).toBe(0);
    expect(await lab.configs()).toEqual({});

    const result = await lab.run(
      `--broker-ids 4,5 --delete --no-shutdown --plan ${plan} --state-file ${state} --format json`,
    );
    expect(JSON.parse(result.stdout), result.stderr).toMatchObject({ result: "drained", moves: 7 });
    const planned = JSON.parse(readFileSync(plan, "utf8")).partitions.map((p) => [
      `${p.topic}-${p.partition}`,
      p.replicas,
    ]);
    expect(await layout()).toEqual({ "orders-3": [1, 2, 3], ...Object.fromEntries(planned) });
    expect((await lab.run(`--describe --check --state-file ${state}`)).code).toBe(0);
    await expectNothingLost();
  });

  test("a failing shutdown command gets the ids and hosts, and the broker is cordoned again", async () => {
    const seen = scratchFile("seen");
    const command = `echo "$BALLAST_BROKER_IDS $BALLAST_BROKER_HOSTS" >> ${seen}; exit 7`;
    const result = await lab.run("--broker-ids 4,5 --delete --shutdown-command", command);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("exited with status 7") });
    expect(readFileSync(seen, "utf8")).toBe("4,5 127.0.0.1,127.0.0.1\n");
    expect(await lab.configs()).toEqual({ "broker 4 cordoned.log.dirs": "*", "broker 5 cordoned.log.dirs": "*" });
    expect((await lab.run("--describe --check")).code).toBe(1);

    const hung = await lab.run("--broker-ids 4,5 --delete --shutdown-timeout 1s --shutdown-command", "exec sleep 60");
    expect(hung).toMatchObject({ code: 1, stderr: expect.stringContaining("was ended after 1s") });
  });

  test("a leaderless partition stops only the removal of its own broker, and --skip-offline repairs the rest", async () => {
    await createTopic(lab.kafka, "orders", [
      [4, 2, 3],
      [5, 3, 1],
    ]);
    await createTopic(lab.kafka, "solo", [[5]]);
    const expectNothingLost = await lab.underTraffic("orders", 2);
    await lab.kafka.kill(5, "SIGTERM");
    expect((await lab.run("--broker-id 4 --delete --no-shutdown")).code).toBe(0);

    expect(await lab.run("--broker-id 5 --delete")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("solo: partition 0"),
    });
    expect(await lab.heldBy(5)).toHaveLength(2);
    expect((await lab.run("--broker-id 5 --delete --skip-offline")).code).toBe(1);
    expect(await lab.heldBy(5)).toEqual(["solo-0"]);
    expect(await lab.wire.isRegistered(5)).toBe(true);
    await expectNothingLost();
  });

  test("a plan too large for one record is stored, and the log is read on from a checkpoint", async () => {
    await lab.wire.createTopic({ name: "_ballast_state", replicas: [1, 2, 3], configs: {} });
    const moves = range(20_000).map((partition) => ({
      topic: "orders",
      partition,
      from: [4, 2, 3],
      replicas: [1, 2, 3],
      source: 4,
      sizeBytes: 1,
    }));
    const operation = {
      id: "large",
      spec: { kind: "removal", brokerIds: [4], limits: DEFAULT_LIMITS },
      throttleBytesPerSec: 1,
      savedPlan: false,
      moves,
    } as const;
    const records = lab.wire.openLog("_ballast_state");
    const writer = new StateLog(records, systemClock);
    await eventually(() => writer.request({ type: "submit", operation }));
    const { lease } = await writer.append({
      type: "claim",
      holder: { id: "a", host: "h", pid: 1, service: false },
      afterOffset: -1,
    });
    await produce(lab.kafka, "_ballast_state", Array(2000).fill("noise"));
    await writer.refresh();
    await writer.checkpointIfDue(lease.epoch);

    expect((await records.read(0)).startOffset).toBeGreaterThan(2000);
    const state = await new StateLog(lab.wire.openLog("_ballast_state"), systemClock).refresh();
    expect(state.operation.rounds).toEqual([moves]);
    expect(state).toEqual(writer.state);
  });
});
