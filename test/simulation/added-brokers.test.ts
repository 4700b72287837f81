import { expect, test } from "vitest";
import { runAny } from "../support/any-command.ts";
import { scratchFile } from "../support/scratch.ts";
import { World } from "../support/simulated-world.ts";

const ADDING = "--add-brokers 6=zone-c,7=zone-a";

async function run(world: World, line: string) {
  const [name, ...words] = line.split(" ");
  const source = words.includes("--snapshot") ? [] : ["--bootstrap-server", "simulated:9092"];
  const result = await runAny(world, name, [...source, ...words, "--format", "json"]);
  return { ...JSON.parse(result.stdout || "{}"), code: result.code, stderr: result.stderr };
}

const planOf = (replicas: number[]) =>
  scratchFile("plan.json", { partitions: [{ topic: "orders", partition: 3, replicas }] });

test.each([
  "rebalance-cluster --rebalance-dry-run",
  "rebalance-cluster --rebalance --dry-run --fill 6",
  "remove-brokers --broker-id 3 --delete --dry-run",
  "remove-brokers --broker-id 3 --delete --dry-run --replace-with 6",
  "reassign-partitions --generate --topics orders --broker-list 1,2,3,4,5,6",
  "reassign-partitions --generate --topics clicks --replication-factor 6",
  "reassign-partitions --execute --dry-run --reassignment-json-file PLAN",
])("%s plans with them, live or from a file, and the plan runs only once they are up", async (line) => {
  const world = new World().usualTopics();
  const [file, snapshot] = [scratchFile("plan.json"), scratchFile("cluster.json")];
  const asked = `${line.replace("PLAN", planOf([1, 2, 6]))} ${ADDING}`;
  const before = world.layout();
  const planned = await run(world, `${asked} --output ${file}`);
  expect(planned, planned.stderr).toMatchObject({ code: 0, result: "planned", added_brokers: [6, 7] });
  expect(planned.partitions.some(({ replicas }) => replicas.includes(6))).toBe(true);
  expect(planned.stderr).toContain("Brokers 6 and 7 do not exist");
  await run(world, `rebalance-cluster --export-snapshot ${snapshot}`);
  expect((await run(world, `${asked} --snapshot ${snapshot}`)).partitions).toEqual(planned.partitions);

  // The plan may not even name broker 7.
  world.kafka.startBroker(6, "zone-c");
  const execute = `reassign-partitions --execute --reassignment-json-file ${file}`;
  for (const real of [execute, `${execute} --wait`, `rebalance-cluster --rebalance --plan ${file}`]) {
    const { code, errors } = await run(world, real);
    expect([code, errors[0].code], real).toEqual([1, expect.stringMatching(/BROKERS_MISSING|UNKNOWN_BROKER/)]);
  }
  expect([world.layout(), world.moving()]).toEqual([before, []]);

  world.kafka.startBroker(7, "zone-a");
  expect((await run(world, `${execute} --wait`)).code).toBe(0);
  expect(world.heldBy(6)).not.toEqual([]);
});

test("nothing that changes or saves the cluster takes them", async () => {
  const world = new World().usualTopics();
  for (const line of [
    "rebalance-cluster --rebalance",
    "rebalance-cluster --export-snapshot - --dry-run",
    "rebalance-cluster --demote 1",
    "remove-brokers --broker-id 3 --delete",
    `reassign-partitions --execute --wait --reassignment-json-file ${planOf([1, 2, 6])}`,
  ]) {
    const [name, ...words] = `${line} ${ADDING} --bootstrap-server simulated:9092`.split(" ");
    expect(await runAny(world, name, words), line).toMatchObject({ code: 1, deeds: [[]] });
  }
});

test("each is sized like its rack, and may be named by --disk-size and a placement policy", async () => {
  const world = new World().usualTopics().disks(3, 4e12, 4e12).disks(1, 1e12).disks(4, 1e12);
  const policy = scratchFile(
    "policy.yaml",
    "version: 1\npools: {new: [6, 7, 8]}\ntopics: [{match: clicks, pool: new}]",
  );
  const flags = `${ADDING},8=zone-x --disk-size 8=5TB`;
  const { brokers, partitions, stderr } = await run(
    world,
    `rebalance-cluster --rebalance-dry-run ${flags} --placement ${policy}`,
  );
  expect(brokers.slice(5).map(({ disk_bytes }) => disk_bytes)).toEqual([brokers[2].disk_bytes, 1e12, 5e12]);
  const clicks = partitions.filter(({ topic }) => topic === "clicks").flatMap(({ replicas }) => replicas);
  expect(Math.min(...clicks)).toBe(6);
  expect(stderr).toContain("broker 8: rack zone-x, where the cluster has no broker");
  expect((await run(world, `rebalance-cluster --set-placement ${policy} --dry-run ${flags}`)).code).toBe(0);
});

test("an id that is taken, or a missing rack, is refused", async () => {
  const world = new World().usualTopics();
  const codeOf = async (added: string) =>
    (await run(world, `rebalance-cluster --rebalance-dry-run --add-brokers ${added}`)).errors[0].code;
  expect(await codeOf("5=zone-b")).toBe("BROKER_EXISTS");
  expect(await codeOf("6")).toBe("PARTIAL_RACKS");
});

test("a removal's dry run shows each broker's network load, where the traffic is known", async () => {
  const traffic = { size_bytes: 1, bytes_in_per_sec: 1024, bytes_out_per_sec: 4096 };
  const snapshot = scratchFile("cluster.json", {
    brokers: [{ id: 1 }, { id: 2 }, { id: 3 }],
    partitions: [
      { topic: "orders", partition: 0, replicas: [1], ...traffic },
      { topic: "orders", partition: 1, replicas: [2, 3], ...traffic },
    ],
  });
  const words = ["--broker-ids", "1,3", "--delete", "--snapshot", snapshot, "--add-brokers", "4"];
  const { brokers } = await run(new World(), `remove-brokers ${words.join(" ")}`);
  const rates = (load) => [load.network_in_bytes_per_sec, load.network_out_bytes_per_sec];
  expect(brokers.map(({ before }) => rates(before))).toEqual([
    [1024, 4096],
    [1024, 5120],
    [1024, 0],
    [0, 0],
  ]);
  expect(brokers.map(({ after }) => rates(after))).toEqual([
    [0, 0],
    [1024, 5120],
    [0, 0],
    [2048, 4096],
  ]);
  expect((await runAny(new World(), "remove-brokers", words)).stdout).toMatch(
    /^4 new +0 B\/s +2 KiB\/s +0 B\/s +4 KiB\/s$/m,
  );
  const { stdout } = await runAny(new World(), "remove-brokers", [...words, "--format", "markdown"]);
  expect(stdout).toContain("| 0 B/s → 2 KiB/s | 0 B/s → 4 KiB/s |");
});
