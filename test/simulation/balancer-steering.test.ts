import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { scratchFile } from "../support/scratch.ts";
import {
  HOUR,
  levelWorld,
  MINUTE,
  ON,
  replicasOn,
  setLive,
  startService,
  stateOf,
  userLayout,
} from "../support/simulated-service.ts";
import { MIB, World } from "../support/simulated-world.ts";
import { refusal } from "../support/simulation/simulated-kafka.ts";

const OFF = "--override enable=false";
const RATE = "follower.replication.throttled.rate of broker 7";
const rebalancer = (world: World, args: string) => world.rebalancer(args).finished;

/** Fails the test if the command itself changes the cluster. */
const following = {
  intercept: async (call, perform) => {
    expect(call).not.toMatch(/reassign$|alterConfigs|elect|unregister/);
    return perform();
  },
};

async function served(args = OFF, world = levelWorld()) {
  const service = startService(world, args);
  await service.said("LEADING");
  return { world, service };
}

/** The service, in the middle of filling broker 7. */
async function filling(args = ON) {
  const world = levelWorld({ sizeBytes: 500 * MIB });
  world.kafka.startBroker(7, "zone-a");
  const service = startService(world, args);
  await world.until(() => world.moving().length > 0);
  return { world, service };
}

describe("status", () => {
  test("tells a service that never ran, is disabled, enabled, stopped or dead apart", async () => {
    const world = levelWorld();
    const status = async (args = "--status") => (await rebalancer(world, args)).stdout;
    expect(await status()).toMatch(/^Balancer status: NOT_RUNNING\nNo kafka-balancer service has run/);
    expect(await status("--describe")).toBe(
      "Uneven load balance status:\n Current: DISABLED\nNo operation is running.\n",
    );

    const { service } = await served(OFF, world);
    expect(service.events()[0]).toMatchObject({
      event: "DISABLED",
      message: expect.stringMatching(/is off.*--add-config confluent.balancer.enable=true/),
    });
    expect(await status()).toMatch(/^Balancer status: DISABLED\n/);
    expect((await rebalancer(world, "--status --check")).code).toBe(2);
    await setLive(world, "enable", "true");
    await service.said('"ENABLED"');
    expect(await rebalancer(world, "--status --check")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^Balancer status: ENABLED\n/),
    });
    expect(await status("--describe")).toBe(
      "Uneven load balance status:\n Current: DISABLED\nNo operation is running.\n",
    );
    await setLive(world, "heal.uneven.load.trigger", "ANY_UNEVEN_LOAD");
    await service.said("SETTINGS_CHANGED");
    expect(await status("--describe")).toContain(" Current: STARTING\nNo operation");

    expect((await service.stop()).code).toBe(0);
    expect(await status()).toMatch(/^Balancer status: NOT_RUNNING\nThe kafka-balancer service is stopped/);
    const next = (await served(OFF, world)).service;
    expect(next.events()[0].event).toBe("ENABLED");
    next.kill();
    expect(await status("--describe")).toMatch(/Current: DISABLED\nThe kafka-balancer service is stopped/);
    expect(JSON.parse(await status("--status --format json"))).toMatchObject({
      balancer_status: "NOT_RUNNING",
      service: { running: false },
    });
  });

  test("shows a change of setting from the moment that it is made", async () => {
    const { world } = await served(`${OFF} --override heal.uneven.load.trigger=ANY_UNEVEN_LOAD`);
    for (let turn = 0; turn < 12; turn++) {
      await world.clock.sleep(5000 + 270 * turn);
      const enabled = turn % 2 === 0;
      await setLive(world, "enable", String(enabled));
      const [status, described] = await Promise.all(["--status", "--describe"].map((flag) => rebalancer(world, flag)));
      expect(status.stdout).toContain(`Balancer status: ${enabled ? "ENABLED" : "DISABLED"}`);
      expect(described.stdout).toContain(`Current: ${enabled ? "STARTING" : "DISABLED"}`);
    }
  });

  test("shows the cause of an error", async () => {
    const world = levelWorld();
    let denied = false;
    const service = startService(world, ON, {
      intercept: async (call, perform) => {
        if (denied && call === "describeLogDirs") throw refusal("CLUSTER_AUTHORIZATION_FAILED", "not allowed");
        return perform();
      },
    });
    await service.said("LEADING");
    denied = true;
    await world.clock.sleep(10 * MINUTE);
    expect((await rebalancer(world, "--status")).stdout).toMatch(
      /^Balancer status: ERROR\nError description: .*not allowed/,
    );
    expect(service.events("CLUSTER_AUTHORIZATION_FAILED")).toHaveLength(1);
    denied = false;
    await service.said("RECOVERED");
    expect((await rebalancer(world, "--status")).stdout).toMatch(/^Balancer status: ENABLED/);
  });

  test("names the ACLs that are missing before any task needs them, until they are granted", async () => {
    const world = levelWorld().topic("payroll", [[1, 2, 3]]);
    world.kafka.hiddenTopics.add("payroll");
    const { service } = await served(ON, world);
    expect((await rebalancer(world, "--status")).stderr).toContain("Describe and AlterConfigs on topic payroll");
    world.kafka.hiddenTopics.clear();
    await world.clock.sleep(2 * MINUTE);
    expect([(await rebalancer(world, "--status")).stderr, service.events("MISSING_ACLS").length]).toEqual(["", 1]);
  });

  test("says for how long a broker has been gone", async () => {
    const { world, service } = await served(ON);
    world.kafka.stopBroker(4);
    await world.clock.sleep(12.5 * MINUTE);
    expect((await rebalancer(world, "--status")).stderr).toContain("broker 4: gone for 12m");
    expect(service.events("BROKER_DOWN")).toHaveLength(1);
  });

  test("a service that waits behind a command still shows as running", async () => {
    const world = levelWorld({ sizeBytes: 500 * MIB });
    const removal = world.start("--broker-id 4 --delete --no-shutdown");
    await world.until(() => world.moving().length > 0);
    const service = startService(world);
    await service.said("STANDING_BY");
    expect((await rebalancer(world, "--status")).stdout).toMatch(/^Balancer status: ENABLED/);
    removal.interrupt();
    await service.said("removal of broker 4 has ended: drained");
  });

  test("on a terminal the log is sentences that fit", async () => {
    const world = levelWorld();
    world.kafka.stopBroker(4);
    const service = startService(world, ON, { columns: 80 });
    await service.said("Warning: Broker 4 is down");
    expect(service.output.stdout).toMatch(/^00:00:00 Self-balancing is on\.\n/);
    expect(service.output.stdout.split("\n").filter((line) => line.length > 80)).toEqual([]);
  });
});

describe("live settings", () => {
  test("a throttle change reaches a running move, and a rate that is typed later stays", async () => {
    const { world } = await filling(`${ON} --override throttle.bytes.per.second=2000000`);
    const becomes = async (rate: string) => {
      await world.clock.sleep(6000);
      expect(world.configs()[RATE]).toBe(rate);
    };
    await becomes("2000000");
    await setLive(world, "throttle.bytes.per.second", "3000000");
    await becomes("3000000");
    expect((await rebalancer(world, "--throttle 4000000")).code).toBe(0);
    await becomes("4000000");
    await setLive(world, "throttle.bytes.per.second", null);
    await becomes("2000000");
  });

  test("switching off in mid-task leaves no throttle and no broker fenced off, and switching on finishes it", async () => {
    const { world, service } = await filling();
    await setLive(world, "enable", "false");
    await service.said("has ended: cancelled");
    expect([world.moving(), world.configs()]).toEqual([[], {}]);
    expect(await stateOf(world)).toMatchObject({ excludedByRemoval: [], excludedByOperator: {} });
    await world.clock.sleep(HOUR);
    expect(replicasOn(world, 7)).toBe(0);
    await setLive(world, "enable", "true");
    await service.said("has ended: finished");
    expect(replicasOn(world, 7)).toBe(8);
  });
});

describe("commands typed while a disabled service holds the lease", () => {
  test("a removal is carried out by the service, at the service's throttle, and a second is refused", async () => {
    const { world } = await served(`${OFF} --override throttle.bytes.per.second=20000000`);
    const removal = world.start("--broker-id 4 --delete", following);
    await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
    expect(world.configs()["follower.replication.throttled.rate of broker 1"]).toBe("20000000");
    expect(await world.run("--broker-id 5 --delete")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("only one operation runs at a time"),
    });
    expect(await removal.finished).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Broker 4 is empty and safe to stop"),
      stderr: expect.stringMatching(/Following the kafka-balancer service[\s\S]*Progress:/),
    });
    world.kafka.stopBroker(4);
    expect((await world.run("--broker-id 4 --delete", following)).stdout).toContain("Broker 4 is removed");
  });

  test("the service runs its own shutdown command, unless told --no-shutdown or given another", async () => {
    const world = levelWorld();
    const ran: string[] = [];
    const stopping = (who: string) => async (ids: number[]) => {
      ran.push(`${who} ${ids}`);
      for (const id of ids) world.kafka.stopBroker(id);
      return undefined;
    };
    const service = startService(world, `${OFF} --shutdown-command theirs`, { shutdown: stopping("service") });
    const standby = startService(world, `${OFF} --shutdown-command theirs`, { shutdown: stopping("service") });
    await world.clock.sleep(5000);
    expect((await world.run("--broker-id 4 --delete --no-shutdown")).stdout).toContain("empty, and still registered");
    expect(ran).toEqual([]);
    expect((await world.run("--broker-id 4 --delete")).stdout).toContain("Broker 4 is removed");
    const typed = await world.run("--broker-id 5 --delete --shutdown-command mine", { shutdown: stopping("command") });
    expect(typed.stdout, typed.stderr).toContain("Broker 5 is removed");

    // Not even when the command that was given one has died.
    const doomed = world.start("--broker-id 6 --delete --shutdown-command mine", { shutdown: stopping("command") });
    await world.until(() => world.moving().length > 0);
    doomed.kill();
    await service.stop();
    await standby.said("removal of broker 6 has ended: waiting for the brokers to be stopped");
    expect(ran).toEqual(["service 4", "command 5"]);
  });

  test("--no-wait returns at once, and needs a service that is alive", async () => {
    const { world, service } = await served();
    const startMs = world.clock.monotonicMs();
    expect(await world.run("--broker-id 4 --delete --no-shutdown --no-wait")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("The service has taken on the removal of broker 4"),
    });
    expect(world.clock.monotonicMs() - startMs).toBeLessThan(4000);
    await service.said("has ended: drained");
    expect((await world.run("--broker-id 5 --delete --no-wait --shutdown-command x")).stderr).toContain(
      "Leave out one",
    );
    service.kill();
    expect((await world.run("--broker-id 5 --delete --no-wait")).stderr).toContain("needs a running kafka-balancer");
    expect(replicasOn(world, 5)).toBe(12);
  });

  test("Ctrl-C leaves the operation with the service; pause, resume, cancel and rollback reach it", async () => {
    const { world } = await served();
    const before = userLayout(world);
    const removal = world.start("--broker-id 4 --delete --max-moves-per-broker 1");
    await world.until(() => replicasOn(world, 4) < 12);
    removal.interrupt();
    expect(await removal.finished).toMatchObject({ code: 130, stdout: expect.stringContaining("service carries on") });
    expect((await world.run("--pause", following)).code).toBe(0);
    await world.clock.sleep(MINUTE);
    const left = replicasOn(world, 4);
    await world.clock.sleep(10 * MINUTE);
    expect([replicasOn(world, 4), left > 0]).toEqual([left, true]);
    expect((await world.run("--resume", following)).code).toBe(0);
    await world.until(() => world.moving().length === 1);
    expect(await world.run("--cancel", following)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Cancelled"),
    });
    expect([world.moving(), world.configs()]).toEqual([[], {}]);
    expect((await world.run("--rollback", following)).code).toBe(0);
    expect(userLayout(world)).toEqual(before);

    expect((await world.run("--broker-id 4 --delete --no-wait")).code).toBe(0);
    await world.until(() => replicasOn(world, 4) < 12);
    expect((await world.run("--rollback", following)).code).toBe(0);
    expect([userLayout(world), world.configs()]).toEqual([before, {}]);
  });

  test("--cancel lifts the exclusion of a removal that has ended, and exclusions set cordons", async () => {
    const { world } = await served();
    expect((await world.run("--broker-id 4 --delete --no-shutdown")).code).toBe(0);
    expect(await world.run("--broker-id 4 --cancel")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Lifted"),
    });
    expect(world.configs()).toEqual({});
    await world.clock.sleep(5000);
    expect((await world.rebalancer("--exclude 5", following).finished).code).toBe(0);
    expect(world.configs()).toEqual({ "cordoned.log.dirs of broker 5": "*" });
    expect((await world.rebalancer("--demote 6", following).finished).code).toBe(0);
    expect(world.partitions().filter(({ leader }) => leader === 6)).toEqual([]);
  });

  test("--restore, --include and --recover, which tells whoever typed it when to start the broker", async () => {
    const { world } = await served(ON);
    const before = userLayout(world);
    for (const args of ["--demote 6", "--exclude 5", "--restore 6", "--include 5"]) {
      const { code, stderr } = await world.rebalancer(args, following).finished;
      expect(code, `${args}: ${stderr}`).toBe(0);
    }
    expect([userLayout(world), world.configs()]).toEqual([before, {}]);

    world.kafka.stopBroker(4);
    world.kafka.wipeDisk(4);
    const recovery = world.rebalancer("--recover 4 --throttle 5MiB", following);
    await world.clock.sleep(20_000);
    expect(recovery.output.stderr).toMatch(/[Ss]tart broker 4 now/);
    world.kafka.startBroker(4);
    await world.clock.sleep(20_000);
    expect(world.configs()["follower.replication.throttled.rate of broker 4"]).toBe(String(5 * MIB));
    expect(await recovery.finished).toMatchObject({ code: 0, stdout: expect.stringContaining("4 is recovered") });
    expect([userLayout(world), world.configs()]).toEqual([before, {}]);
  });

  test("Ctrl-C leaves maintenance with the service too, and says so", async () => {
    const { world } = await served();
    world.kafka.stopBroker(3);
    await world.clock.sleep(15_000);
    const command = world.rebalancer("--recover 3", following);
    await world.until(() => command.output.stderr.includes("Start broker 3 now"));
    command.interrupt();
    expect((await command.finished).stdout).toContain("The kafka-balancer service carries on with it.");
  });

  test("an operation never shows the progress or the steps of the one before", async () => {
    const { world } = await served();
    expect((await world.run("--broker-id 4 --delete --no-shutdown")).stderr).toContain("Cordoned broker 4");
    world.kafka.stopBroker(2);
    for (let turn = 0; turn < 6; turn++) {
      await world.clock.sleep(5000 + 500 * turn);
      expect((await world.rebalancer("--restore 2 --no-wait").finished).code).toBe(0);
      const stop = world.clock.monotonicMs() + 5000;
      for (; world.clock.monotonicMs() < stop; await world.clock.sleep(200)) {
        const { progress, remarks } = (await stateOf(world)).operation;
        expect([progress?.partitionsDone ?? 0, JSON.stringify(remarks ?? [])]).toEqual([
          0,
          expect.not.stringContaining("broker 4"),
        ]);
      }
      expect((await rebalancer(world, "--cancel")).code).toBe(0);
    }
  });

  test("the log has the end of each, however soon the next one follows", async () => {
    const { world, service } = await served();
    const typed = [1, 2, 3].flatMap((id) => [`--demote ${id}`, `--restore ${id}`]);
    for (const args of typed) expect((await rebalancer(world, args)).code).toBe(0);
    await world.clock.sleep(5000);
    expect(service.events("OPERATION_ENDED")).toHaveLength(typed.length);
  });

  test("--replace-with keeps its pairing, and --throttle auto its tuning", async () => {
    const { world } = await served();
    for (const id of [7, 10]) world.kafka.startBroker(id, "zone-a");
    const removal = world.start("--broker-id 4 --delete --no-shutdown --replace-with 10 --throttle auto", following);
    await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
    world.topic("late", [[4, 2, 3]]);
    const { code, stderr } = await removal.finished;
    expect([code, [4, 7, 10].map((id) => replicasOn(world, id))], stderr).toEqual([0, [0, 0, 13]]);
    expect((await stateOf(world)).operation.autoThrottle).toBeDefined();
  });

  test("a saved plan, --execute --wait and --clear-throttles", async () => {
    const { world } = await served();
    world.kafka.startBroker(7, "zone-a");
    const [path, before] = [scratchFile("plan.json"), userLayout(world)];
    expect((await rebalancer(world, `--rebalance-dry-run --output ${path}`)).code).toBe(0);
    expect((await world.rebalancer(`--rebalance --plan ${path}`, following).finished).code).toBe(0);
    const { partitions } = JSON.parse(readFileSync(path, "utf8"));
    expect(userLayout(world)).toEqual({
      ...before,
      ...Object.fromEntries(partitions.map((p) => [`${p.topic}-${p.partition}`, p.replicas])),
    });

    writeFileSync(
      path,
      JSON.stringify({ version: 1, partitions: [{ topic: "orders", partition: 0, replicas: [4, 7] }] }),
    );
    const reassign = (args, options = {}) => world.run(args, { ...options, command: reassignPartitions });
    const executed = await reassign(`--execute --wait --reassignment-json-file ${path}`, following);
    expect([executed.code, world.layout()["orders-0"]], executed.stderr).toEqual([0, [4, 7]]);
    world.setConfig("broker", 1, "leader.replication.throttled.rate", "5");
    expect((await reassign("--clear-throttles")).code).toBe(0);
    expect(world.configs()).toEqual({});
  });

  test("re-scans keep to the flags that were typed, and not to the service's", async () => {
    const world = new World({ brokers: 5, lagMs: 100, major: 3 }).usualTopics(500 * MIB);
    await served(`${OFF} --override disk.max.replicas=1`, world);
    const removal = world.start(
      "--broker-id 3 --delete --no-shutdown --allow-fewer-racks --override disk.max.replicas=99",
    );
    await world.until(() => world.moving().some(({ topic }) => topic === "orders"));
    world.topic("late", [[1, 2, 3]]);
    const { code, stderr } = await removal.finished;
    expect([code, replicasOn(world, 3)], stderr).toEqual([0, 0]);
  });

  test("--skip-offline moves what it can, and the failure reaches the command", async () => {
    const { world } = await served(OFF, levelWorld().topic("lone", [[4]]));
    world.kafka.stopBroker(4);
    expect(await world.run("--broker-id 4 --delete --skip-offline", following)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("The removal of broker 4 failed: 1 partition cannot be moved"),
    });
    expect(replicasOn(world, 4)).toBe(1);
  });
});

describe("the service's own task gives way", () => {
  test("to a removal, but only once that is confirmed, and is finished afterwards", async () => {
    const { world, service } = await filling();
    expect((await world.run("--broker-id 5 --delete", { answer: false })).code).toBe(1);
    expect((await stateOf(world)).operation.cancelRequested).toBe(false);
    const removal = await world.run("--broker-id 5 --delete --no-shutdown", following);
    expect(removal).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("Stopping the filling of broker 7 first"),
    });
    await service.said("filling of broker 7 has ended: finished");
    expect([5, 7].map((id) => replicasOn(world, id))).toEqual([0, 8]);
    expect(world.kafka.unthrottledBytes.of("orders")).toBe(0);
  });

  test("to a rebalance, even with the service gone", async () => {
    const { world, service } = await filling();
    await service.stop();
    const { code, stderr } = await rebalancer(world, "--rebalance");
    expect([code, replicasOn(world, 7), world.configs()], stderr).toEqual([0, 8, {}]);
  });

  test("but healing refuses a rebalance", async () => {
    const { world } = await served(`${ON} --override heal.broker.failure.threshold.ms=1000`);
    world.kafka.stopBroker(4);
    await world.until(() => world.moving().length > 0);
    expect(await rebalancer(world, "--rebalance")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("The healing of broker 4 is not finished"),
    });
    expect((await world.run("--broker-id 4 --delete")).stdout).toContain("Broker 4 is removed");
  });

  test.for([0, 500, 1000, 1500])("to --rollback, and does not begin again at once (%i ms on)", async (delayMs) => {
    const { world, service } = await filling();
    await world.until(() => replicasOn(world, 7) > world.moving().length);
    await world.clock.sleep(delayMs);
    const { code, stderr } = await rebalancer(world, "--rollback");
    await world.clock.sleep(30 * MINUTE);
    expect([code, replicasOn(world, 7), service.events("TASK_BEGUN").length], stderr).toEqual([0, 0, 1]);
  });

  test("to --cancel, and stays away for an hour, even over a restart", async () => {
    const { world, service } = await filling();
    expect((await rebalancer(world, "--cancel")).stdout).toContain("Cancelled the filling of broker 7");
    await world.clock.sleep(10 * MINUTE);
    await service.stop();
    const next = startService(world);
    await world.clock.sleep(49 * MINUTE);
    expect([replicasOn(world, 7), world.configs()]).toEqual([0, {}]);
    await next.said("has ended: finished");
  });
});

describe("availability", () => {
  test.for([
    ["kill", 30_000],
    ["stop", 3000],
  ] as const)("after a %s the standby carries on within %i ms", async ([end, withinMs]) => {
    const { world, service } = await filling();
    const standby = startService(world);
    await standby.said("STANDING_BY");
    const endedAtMs = world.clock.monotonicMs();
    service[end]();
    await standby.said("Carrying on with the filling of broker 7");
    expect(world.clock.monotonicMs() - endedAtMs).toBeLessThan(withinMs);
    await standby.said("has ended: finished");
    await world.clock.sleep(HOUR);
    expect(standby.events("TASK_BEGUN")).toEqual([]);
    expect([replicasOn(world, 7), world.configs(), world.kafka.unthrottledBytes.of("orders")]).toEqual([8, {}, 0]);
  });

  test("a leader that was frozen stands by once it wakes", async () => {
    const { world, service } = await filling();
    const standby = startService(world);
    await standby.said("STANDING_BY");
    service.suspend(MINUTE);
    await service.said("STANDING_BY");
    await standby.said("has ended: finished");
    expect([replicasOn(world, 7), world.configs()]).toEqual([8, {}]);
  });

  test("an unreachable cluster is waited for calmly, and that time counts against no broker", async () => {
    const world = levelWorld();
    const link = { up: false, calls: 0 };
    const service = startService(world, `${ON} --override heal.broker.failure.threshold.ms=300000`, {
      intercept: async (_, perform) => {
        link.calls++;
        if (!link.up) throw refusal("UNREACHABLE", "no broker answers", true);
        return perform();
      },
    });
    await world.clock.sleep(HOUR);
    expect(link.calls).toBeLessThan(500);
    expect(service.events().map(({ event }) => event)).toEqual(["ENABLED", "UNREACHABLE"]);
    world.kafka.stopBroker(4);
    link.up = true;
    await world.clock.sleep(MINUTE);
    link.up = false;
    await world.clock.sleep(HOUR);
    link.up = true;
    await world.clock.sleep(3 * MINUTE);
    expect(replicasOn(world, 4)).toBe(12);
    await service.said("healing of broker 4 has ended: finished");
  });

  test("a task that keeps failing is tried less and less often, and leaves nothing behind", async () => {
    const world = levelWorld();
    world.kafka.startBroker(7, "zone-a");
    const service = startService(world, ON, {
      intercept: async (call, perform) => {
        if (call === "reassign") throw refusal("POLICY_VIOLATION", "not today");
        return perform();
      },
    });
    await world.clock.sleep(5 * HOUR);
    expect(service.events("TASK_BEGUN").length).toBeGreaterThan(5);
    expect(service.events("TASK_BEGUN").length).toBeLessThan(13);
    expect(world.configs()).toEqual({});
    expect((await rebalancer(world, "--status")).stderr).toContain("The filling of broker 7 failed");
  });

  test("a throttle that a dead broker kept is taken away when it returns", async () => {
    const { world, service } = await filling();
    const sender = world.moving()[0].leader;
    world.kafka.stopBroker(sender);
    await service.said("has ended");
    expect(Object.keys(world.configs()).join()).toContain(`broker ${sender}`);
    world.kafka.startBroker(sender);
    await world.clock.sleep(20_000);
    expect(world.configs()).toEqual({});
  });
});
