import { describe, expect, test } from "vitest";
import { reassignPartitions } from "../../src/cli/reassign/command.ts";
import { rebalanceCluster } from "../../src/cli/rebalance-cluster/command.ts";
import { removeBrokers } from "../../src/cli/remove-brokers/command.ts";
import { scratchFile } from "../support/scratch.ts";
import { World } from "../support/simulated-world.ts";

const DOCUMENTS = { markdown: /^## (.*)\n/, html: /^<!doctype html>.*<h1>(.*)<\/h1>.*<\/html>\n$/s };
const PLAN = { partitions: [{ topic: "orders", partition: 0, replicas: [1, 2, 3] }] };
const EXECUTE = "--execute --reassignment-json-file PLAN";

describe.each(["markdown", "html"] as const)("--format %s", (format) => {
  const run = async (world: World, command, args: string) => {
    const words = `${args.replace("PLAN", scratchFile("plan.json", PLAN))} --format ${format}`;
    const result = await world.run(words, { command });
    return { ...result, title: DOCUMENTS[format].exec(result.stdout)?.[1] };
  };

  test.each([
    ["--broker-id 4 --delete --dry-run", removeBrokers, "Remove broker 4", "copies the least possible"],
    ["--rebalance-dry-run --exclude-topics none", rebalanceCluster, "Rebalance", "matches no topic"],
    ["--generate --topics orders --broker-list 1,2,3", reassignPartitions, "Reassign partitions", "Preferred leaders"],
    [
      "--generate --topics clicks --replication-factor 3",
      reassignPartitions,
      "Set the replication factor to 3",
      "200 MiB: this plan",
    ],
    [`${EXECUTE} --dry-run`, reassignPartitions, "Reassign partitions", "No --throttle is given"],
    [`${EXECUTE} --dry-run --wait`, reassignPartitions, "Reassign partitions", "100 MiB: the layout is given"],
  ])("%s shows the plan on the whole cluster, and changes nothing", async (args, command, title, part) => {
    const world = new World().usualTopics();
    const layout = world.layout();
    const result = await run(world, command, args);
    expect(result, result.stderr).toMatchObject({ code: 0, title: expect.stringContaining(title) });
    // Broker 3 holds 900 MiB at first, of both topics.
    for (const expected of [part, "Lower bound", "900 MiB", "zone-c", "Replicas after"])
      expect(result.stdout).toContain(expected);
    expect(world.layout()).toEqual(layout);
  });

  test("maintenance shows leaders and reordered lists, and no bound on bytes that it never chose", async () => {
    const world = new World().usualTopics();
    const demotion = await run(world, rebalanceCluster, "--demote 4 --dry-run");
    expect(demotion.stdout).toMatch(/Demote broker 4.*Preferred leaders before.*4 demoted.*Replicas after/s);
    world.kafka.stopBroker(4);
    const recovery = await run(world, rebalanceCluster, "--recover 4 --dry-run");
    expect(recovery.stdout).toMatch(/Recover broker 4.*up to \d+ MiB.*replicas to catch up/s);
    expect(recovery.stdout).not.toContain("Replicas after");
    expect(demotion.stdout + recovery.stdout).not.toMatch(/Lower bound|Data before/);
  });

  test("a real run shows its plan and its end, and so does the rollback", async () => {
    const world = new World().usualTopics();
    const removal = await run(world, removeBrokers, "--broker-id 4 --delete");
    expect(removal.stdout).toMatch(/Remove broker 4.*safe to stop.*Replicas after/s);
    const rollback = await run(world, rebalanceCluster, "--rollback --dry-run");
    expect(rollback.stdout).toMatch(/Roll back.*Replicas after/s);
  });

  test("a report, a refusal and an action without a plan are documents too, with their usual exit codes", async () => {
    const world = new World().usualTopics();
    expect(await run(world, rebalanceCluster, "--report --check")).toMatchObject({
      code: 2,
      title: expect.stringContaining("Balance"),
      stdout: expect.stringContaining("Fair share"),
    });
    expect(await run(world, reassignPartitions, "--generate --topics orders --broker-list 1")).toMatchObject({
      code: 1,
      title: "The command failed",
      stdout: expect.stringContaining("cannot be reached"),
    });
    expect(await run(world, reassignPartitions, "--list")).toMatchObject({
      code: 0,
      title: "Result",
      stdout: expect.stringContaining("No partition reassignments found."),
    });
  });
});
