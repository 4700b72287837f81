import { expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { rebalanceCluster } from "../../src/cli/rebalance-cluster/command.ts";
import { removeBrokers } from "../../src/cli/remove-brokers/command.ts";
import { range, seededRandom } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { MIB, World } from "../support/simulated-world.ts";

const STATE = "_ballast_state";
const planFile = (topic: string, replicas: number[]) =>
  scratchFile("plan.json", { partitions: [{ topic, partition: 0, replicas }] });
const withPlan = (args: string, replicas = [1, 2, 3]) => `${args} PLAN=${replicas}`;
const withFile = (args: string) =>
  args.replace(/PLAN=(\S+)/, (_, ids) => `--reassignment-json-file ${planFile("orders", JSON.parse(`[${ids}]`))}`);

/** Every action that has a dry run. */
const ACTIONS = [
  ...[
    "--delete",
    "--delete --shutdown-command stop",
    "--delete --replace-with 7",
    "--delete --no-wait",
    "--delete --throttle none",
    "--cancel",
    "--rollback",
    "--pause",
  ].map((args) => [removeBrokers, `--broker-id 4 ${args}`]),
  [removeBrokers, "--broker-id 3 --log-dir /a --delete"],
  ...[
    "--rebalance",
    "--rebalance --fill 7",
    "--demote 2",
    "--restore 2",
    "--recover 2",
    "--exclude 5",
    "--include 6",
    "--cancel",
    "--resume",
    "--throttle 20MB",
    "--rollback",
  ].map((args) => [rebalanceCluster, args]),
  ...[
    withPlan("--execute"),
    withPlan("--execute", [2]),
    withPlan("--execute --additional --throttle 5MB"),
    withPlan("--execute --wait"),
    withPlan("--cancel"),
    withPlan("--verify"),
    "--cancel --all",
    "--clear-throttles",
  ].map((args) => [reassignPartitions, args]),
];

const lacking = (operation: string, topic?: string) => (world: World) => {
  world.kafka.lacks = (acl) => acl.operation === operation && acl.topic === topic;
};

async function interrupted(world: World, args: string) {
  const command = world.start(`${args} --throttle 1MB --wait-timeout 8s`);
  await command.finished;
}

/** What went before, and then what is wrong now. */
const PASTS = {
  nothing: () => {},
  "an unfinished removal": (world) => interrupted(world, "--broker-id 4 --delete"),
  "an unfinished removal of another broker": (world) => interrupted(world, "--broker-id 5 --delete"),
  "a finished drain": (world) => world.run("--broker-id 4 --delete --no-shutdown"),
  marks: async (world) => [
    await world.rebalancer("--demote 2").finished,
    await world.rebalancer("--exclude 6").finished,
  ],
  "a plain --execute": (world) =>
    world.run(withFile(withPlan("--execute --throttle 1MB")), { command: reassignPartitions }),
  "an auto-created state topic": (world) => world.autoCreate(STATE, [[1]]),
};
const MISHAPS = {
  nothing: () => {},
  "a policy against throttles": (world) => {
    world.kafka.policy.config = ({ key, operation }) =>
      key.includes("throttled") && (operation === "set" || operation === "append");
  },
  "a policy against the state topic": (world) => {
    world.kafka.policy.topic = () => true;
    world.kafka.policy.config = ({ resource }) => resource.name === STATE;
  },
  "no Alter": lacking("Alter"),
  "no AlterConfigs": lacking("AlterConfigs"),
  "no AlterConfigs on the topic": lacking("AlterConfigs", "orders"),
  "no Write on the state": lacking("Write", STATE),
  "no Read on the state": lacking("Read", STATE),
  "a cordon": (world) => world.setConfig("broker", 1, "cordoned.log.dirs", "*"),
  "a dead broker": (world) => world.kafka.stopBroker(4),
  "a hidden topic": (world) => world.topic("secret", [[4]], MIB).kafka.hiddenTopics.add("secret"),
};

test.each(ACTIONS.map(([command, args], at) => [args, command, args, at]))(
  "a dry run changes nothing, and is refused exactly where the real run is: %s",
  async (_, command, args, seed) => {
    const random = seededRandom(seed);
    const cases = Object.keys(PASTS).flatMap((past) => Object.keys(MISHAPS).map((mishap) => [past, mishap]));
    const disagreements = [];
    for (const [past, mishap] of process.env.EVERY_CASE ? cases : random.shuffled(cases).slice(0, 12)) {
      const world = new World({ brokers: 7, major: random.pick([3, 4]) }).disks(3, 1024 ** 4, 1024 ** 4);
      world.topic("orders", [[4, 2, 3], ...range(2).map(() => [2, 5, 3].map((id) => (id === 2 ? 4 : id)))], 60 * MIB);
      world.setConfig("topic", "orders", "min.insync.replicas", "2");
      await PASTS[past](world);
      MISHAPS[mishap](world);
      const line = withFile(args);

      const writes = [];
      const intercept = async (call, perform) => {
        if (!/^(describe|list|validate|read|can|is|missing)/.test(call)) writes.push(call);
        return perform();
      };
      const dry = await world.run(`${line} --dry-run`, { command, intercept, holdsClock: true });
      const running = world.start(line, { command, holdsClock: true });
      // Some wait for ever, as for a broker to come back. That is no refusal.
      const real = await Promise.race([running.finished, world.clock.sleep(120_000).then(() => ({ code: 0 }))]);
      running.kill();
      expect(writes).toEqual([]);
      // A resumed operation can meet what has changed since it began. That is a failure on the way, and no refusal.
      const failsOnTheWay = real.stderr?.includes("Resuming") && real.stderr.includes("could not be made");
      if (dry.code !== real.code && !failsOnTheWay)
        disagreements.push(
          `${past}, ${mishap}: dry ${dry.code}, real ${real.code}: ${(dry.code ? dry : real).stderr.slice(-300)}`,
        );
    }
    expect(disagreements).toEqual([]);
  },
);

test("a user who may only look can still plan, and is told what a run needs", async () => {
  const world = new World().usualTopics();
  world.kafka.lacks = ({ operation }) => !/^(Describe|Read)/.test(operation);
  expect(await world.run("--broker-id 4 --delete --dry-run")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("lacks ACLs"),
  });
});
