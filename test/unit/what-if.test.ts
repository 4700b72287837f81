import { marked } from "marked";
import { describe, expect, test } from "vitest";
import { advise, resultOf } from "../support/advisor.ts";
import { runAny } from "../support/any-command.ts";
import { range } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { wordsOf } from "../support/shell.ts";
import { World } from "../support/simulated-world.ts";

const GB = 1e9;
const RACKS = ["a", "b", "c"];

/** Brokers of 1,000 GB go round three racks, and each partition has a replica in every rack. */
function clusterOf({ brokers = 9, partitions = 36, each = {}, broker = (_id: number) => ({}), ...rest } = {}) {
  const inRack = (rack: number, turn: number) => 1 + rack + 3 * (turn % (brokers / 3));
  return {
    brokers: range(brokers, 1).map((id) => ({ id, rack: RACKS[(id - 1) % 3], disk_bytes: 1000 * GB, ...broker(id) })),
    partitions: range(partitions).map((partition) => ({
      topic: "orders",
      partition,
      replicas: range(3, partition).map((step) => inRack(step % 3, Math.floor(partition / 3))),
      size_bytes: 20 * GB,
      ...each,
    })),
    ...rest,
  };
}

const run = (cluster: object, flags: string, ...verbatim: string[]) =>
  advise(flags, ...verbatim, "--snapshot", scratchFile("cluster.json", cluster));
const ask = async (cluster: object, flags: string) => resultOf(await run(cluster, `${flags} --format json`));
const neededByRack = ({ racks }) => racks.map(({ brokers_needed }) => brokers_needed);

describe("--capacity", () => {
  // Each rack holds 720 GB, and a broker 850 GB.
  test.each([
    ["--survive none", [1, 1, 1], "replicas"],
    ["--survive none --growth 40%", [2, 2, 2], "disk"],
    ["--growth 40%", [3, 3, 3], "disk"],
    ["--growth 150", [4, 4, 4], "disk"],
    ["--survive none --override disk.max.replicas=12", [3, 3, 3], "replicas"],
    ["--survive none --override disk.max.replicas=12 --growth 10%", [4, 4, 4], "replicas"],
    ["--survive none --disk-size 500GB", [2, 2, 2], "disk"],
  ])("%s needs %j, set by %s", async (flags, racks, goal) => {
    const { capacity } = await ask(clusterOf(), `--capacity ${flags}`);
    expect([neededByRack(capacity), capacity.set_by]).toEqual([racks, goal]);
    expect(capacity.brokers_needed).toBe(racks[0] * 3);
  });

  test("a rack's failure counts against the network and CPU of the others", async () => {
    // 36 partitions send 10 MB/s each to consumers, and a broker may send 80 MB/s.
    const busy = clusterOf({ each: { bytes_in_per_sec: 0, bytes_out_per_sec: 10e6 } });
    const network = (survive: string) => ask(busy, `--capacity --network-capacity 100MB --survive ${survive}`);
    expect((await network("none")).capacity).toMatchObject({ brokers_needed: 5, set_by: "network-out" });
    const { capacity } = await network("rack");
    expect(capacity.brokers_needed).toBeGreaterThanOrEqual(8);
    expect(capacity.limits.at(-1).after_failure.load).toBeLessThanOrEqual(80e6);

    // 12.6 cores in all, and a broker may use 2.8.
    const each = { bytes_in_per_sec: 1, leader_cpu_cores: 0.35, follower_cpu_cores: 0 };
    const hot = clusterOf({ each, broker: () => ({ cpu_cores: 4 }) });
    expect((await ask(hot, "--capacity --survive none")).capacity).toMatchObject({ brokers_needed: 5, set_by: "cpu" });
    expect((await ask(hot, "--capacity --survive none --max-cpu 100%")).capacity.brokers_needed).toBe(4);
    expect((await ask(hot, "--capacity --survive none")).capacity.commands[0]).toContain("--prometheus URL");
  });

  test("planning finds what arithmetic cannot: two partitions of 500 GB share no broker", async () => {
    const { capacity } = await ask(
      clusterOf({ partitions: 3, each: { size_bytes: 500 * GB } }),
      "--capacity --survive none",
    );
    expect(capacity.limits).toMatchObject([{ goal: "replicas" }, { goal: "disk", least_brokers: 6 }]);
    expect(capacity).toMatchObject({ brokers_needed: 9, set_by: "disk" });
  });

  test("each of a broker's disks has the limit", async () => {
    const log_dirs = ["/a", "/b"].map((path) => ({ path, disk_bytes: 500 * GB }));
    const cluster = clusterOf({ brokers: 3, partitions: 3, broker: () => ({ log_dirs }) });
    for (const one of cluster.partitions)
      Object.assign(one, { size_bytes: 250 * GB, log_dirs: Array(3).fill(one.partition === 0 ? "/a" : "/b") });
    expect((await ask(cluster, "--capacity --survive none")).capacity).toMatchObject({
      brokers_needed: 6,
      set_by: "disk",
    });
  });

  test("in a large cluster too, every broker is healed away, and each replica must fit on one disk", async () => {
    const large = (broker = () => ({})) => clusterOf({ partitions: 10_008, each: { size_bytes: 0.1 * GB }, broker });
    // A rack holds 1,000.8 GB, so two of its three brokers take half each.
    const { capacity } = await ask(large(), "--capacity");
    expect([neededByRack(capacity), capacity.moves]).toEqual([[3, 3, 3], 0]);
    expect(capacity.limits.map(({ after_failure }) => after_failure.load)).toEqual([5004, 500.4 * GB]);

    // Four level disks have 129 GB of room each, and one replica of broker 1 has 150 GB.
    const log_dirs = ["/a", "/b", "/c", "/d"].map((path) => ({ path, disk_bytes: 250 * GB }));
    const split = large(() => ({ log_dirs }));
    for (const one of split.partitions)
      Object.assign(one, { log_dirs: Array(3).fill(log_dirs[Math.floor(one.partition / 9) % 4].path) });
    split.partitions[0].size_bytes = 150 * GB;
    expect((await ask(split, "--capacity")).capacity.brokers_needed).toBeGreaterThan(9);
  });

  test("each pool is counted by itself, and a new broker is like those of its pool", async () => {
    const cluster = clusterOf({ brokers: 6, partitions: 12 });
    cluster.brokers.push(...RACKS.map((rack, at) => ({ id: 7 + at, rack, disk_bytes: 4000 * GB })));
    const logs = range(6).map((partition) => ({ topic: "logs", partition, replicas: [7, 8, 9], size_bytes: 500 * GB }));
    cluster.partitions.push(...logs);
    const policy = scratchFile(
      "p.yaml",
      "version: 1\npools: {archive: [7, 8, 9]}\ntopics: [{match: logs, pool: archive}]",
    );
    const { capacity, TOO_FEW_BROKERS } = await ask(
      cluster,
      `--capacity --survive none --growth 50% --placement ${policy}`,
    );
    expect(capacity.pools).toEqual([
      { name: "archive", brokers_now: 3, brokers_needed: 6, set_by: "disk" },
      { name: "default", brokers_now: 6, brokers_needed: 3, set_by: "replicas" },
    ]);
    expect(capacity.add.map(({ disk_bytes }) => disk_bytes)).toEqual(Array(3).fill(4000 * GB));
    expect(TOO_FEW_BROKERS.message).toBe(
      "The cluster needs 3 more brokers, and has 3 to spare in other racks or pools.",
    );
    expect(TOO_FEW_BROKERS.fix).toContain("their ids in the file of --placement");
  });

  test("only a pool other than the default one needs a new policy before its dry run", async () => {
    const cluster = (topic: string) => ({
      brokers: clusterOf({ brokers: 6 }).brokers,
      partitions: ["orders", "logs"].flatMap((name, at) =>
        range(4).map((partition) => ({
          ...{ topic: name, partition, replicas: range(3, 1 + 3 * at) },
          size_bytes: (name === topic ? 200 : 1) * GB,
        })),
      ),
      placement: { version: 1, pools: { archive: [4, 5, 6] }, topics: [{ match: "logs", pool: "archive" }] },
    });
    const advice = async (topic: string) =>
      (await ask(cluster(topic), "--capacity --survive none --growth 50%")).TOO_FEW_BROKERS;
    expect(await advice("logs")).toMatchObject({
      fix: expect.stringContaining("--set-placement"),
      commands: [expect.not.stringContaining("--dry-run")],
    });
    expect((await advice("orders")).commands[0]).toContain("--dry-run --add-brokers 7=a,8=b,9=c");
  });

  test("the emptiest brokers go, but no controller, no larger disk, and always one that is down", async () => {
    const removed = async (options: object) => {
      const cluster = clusterOf({ brokers: 6, partitions: 9, ...options });
      return (await ask(cluster, "--capacity --survive none")).capacity.remove.map(({ id }) => id).sort();
    };
    expect(await removed({})).toEqual([4, 5, 6]);
    expect(await removed({ controller_quorum: { voters: [4], running: [4] } })).toEqual([1, 5, 6]);
    expect(await removed({ broker: (id) => (id === 5 ? { disk_bytes: 2000 * GB } : {}) })).toEqual([2, 4, 6]);
    expect(await removed({ broker: (id) => (id === 3 ? { state: "dead" } : {}) })).toEqual([3, 4, 5]);
  });

  test("a broker that is also a controller is never spare", async () => {
    const voters = [1, 2, 3, 4, 7];
    const { capacity } = await ask(
      clusterOf({ controller_quorum: { voters, running: voters } }),
      "--capacity --survive none",
    );
    expect([neededByRack(capacity), capacity.remove.map(({ id }) => id).sort()]).toEqual([
      [3, 1, 1],
      [5, 6, 8, 9],
    ]);
    expect(capacity.set_by).toBe("controllers");
  });

  test.each([
    ["--survive none --throttle 50MB", "SPARE_BROKERS", 0],
    ["--growth 200%", "TOO_FEW_BROKERS", 2],
  ])("with %s, the printed dry run makes the plan whose bytes and time are shown", async (flags, id, code) => {
    const cluster = clusterOf({ each: { size_bytes: 0.5 * GB }, broker: () => ({ disk_bytes: 25 * GB }) });
    const result = await ask(cluster, `--capacity --check ${flags}`);
    expect([result.ids, result.code]).toEqual([[id], code]);
    const [name, ...words] = wordsOf(result.capacity.commands[0].replace("HOST:PORT", "simulated:9092"));
    const { stdout } = await runAny(World.from(cluster), name, [...words, "--format", "json"]);
    const { moves, bytes, expected_seconds } = JSON.parse(stdout);
    expect(moves).toBeGreaterThan(0);
    expect(result.capacity).toMatchObject({ moves, bytes, expected_seconds });
  });

  test("a cluster that is just right gets no command, and one that only needs levelling gets a rebalance", async () => {
    const right = await ask(clusterOf(), "--capacity --growth 40% --check");
    expect([right.code, right.ids, right.capacity.commands, right.capacity.bytes]).toEqual([0, [], [], 0]);
    const uneven = await ask(clusterOf({ each: { replicas: [1, 2, 3] } }), "--capacity --growth 40% --check");
    expect([uneven.code, uneven.ids]).toEqual([2, ["NEEDS_REBALANCE"]]);
  });

  test("brokers to spare do not hide one that is past a limit", async () => {
    // Brokers 1, 2 and 3 hold 900 GB each.
    const lopsided = clusterOf({ each: { replicas: [1, 2, 3], size_bytes: 25 * GB } });
    const { code, ids, NEEDS_REBALANCE } = await ask(lopsided, "--capacity --survive none --check");
    expect([code, ids]).toEqual([2, ["NEEDS_REBALANCE", "SPARE_BROKERS"]]);
    expect(NEEDS_REBALANCE.commands).toEqual(["kafka-rebalance-cluster --bootstrap-server HOST:PORT --rebalance"]);
  });

  test("the days until a disk is full come from two snapshots, or at worst from the writes", async () => {
    const earlier = (rest = {}) =>
      scratchFile("old.json", clusterOf({ each: { size_bytes: 10 * GB }, taken_at: "2030-01-01T00:00:00Z", ...rest }));
    const now = clusterOf({ each: { bytes_in_per_sec: 10_000 }, taken_at: "2030-01-11T00:00:00Z", cluster_id: "one" });
    // Each broker has 12 replicas, 760 GB free, and 610 GB below its limit.
    const { capacity } = await ask(now, `--capacity --growth 40% --earlier ${earlier()}`);
    expect(capacity.days_until_full).toBeCloseTo(760 / 12);
    expect(capacity.disk_growth).toMatchObject({ measured_by: "snapshots", bytes_per_day: 12 * GB });
    expect(capacity.disk_growth.days_until_limit).toBeCloseTo(610 / 12);
    const written = (await ask(now, "--capacity --growth 40%")).capacity;
    expect([written.disk_growth.measured_by, written.days_until_full]).toEqual([
      "writes",
      expect.closeTo(760 / 12 / 0.864),
    ]);
    expect((await ask(clusterOf(), "--capacity --growth 40%")).capacity.days_until_full).toBeNull();
    for (const wrong of [{ cluster_id: "two" }, { taken_at: null }, { taken_at: "2030-02-01T00:00:00Z" }])
      expect((await ask(now, `--capacity --earlier ${earlier(wrong)}`)).errors[0].code).toBe("NO_EARLIER_SNAPSHOT");
  });

  test.each([
    ["DISK_SIZE_UNKNOWN", { broker: () => ({ disk_bytes: null }) }, ""],
    ["SIZES_UNKNOWN", { each: { size_bytes: null } }, ""],
    ["PARTIAL_SNAPSHOT", { partial: true }, ""],
    ["TRAFFIC_UNKNOWN", {}, "--network-capacity 1GB"],
    ["NO_RACKS", {}, "--survive rack --disable-rack-aware"],
    ["NO_BROKER_COUNT", { partitions: 3, each: { size_bytes: 500 * GB } }, "--growth 100%"],
    [
      "NO_BROKER_COUNT",
      { partitions: 6, each: { size_bytes: 450 * GB, replicas: [1, 2, 3] } },
      "--exclude-topics orders",
    ],
  ])("gives no number, but %s", async (code, options, flags) => {
    const result = await ask(clusterOf(options), `--capacity ${flags}`);
    expect([result.code, result.capacity, result.errors.map((error) => error.code)]).toEqual([1, undefined, [code]]);
  });

  test("a few partitions of unknown size or traffic are named, and more of unknown size leave no number", async () => {
    const without = (count: number) => {
      const cluster = clusterOf({ partitions: 108, each: { size_bytes: 0.1 * GB, bytes_in_per_sec: 1 } });
      for (const one of cluster.partitions.slice(0, count))
        Object.assign(one, { size_bytes: null, bytes_in_per_sec: null });
      return cluster;
    };
    const { stdout } = await run(without(1), "--capacity --survive none --network-capacity 1GB");
    expect(stdout.replace(/\s+/g, " ")).toMatch(/size of 1 partition is unknown.*traffic of 1 partition is unknown/);
    expect((await ask(without(2), "--capacity")).errors).toMatchObject([{ code: "SIZES_UNKNOWN" }]);
  });

  test.each(["0.4", "-5%", "lots", "2000%", "40%%"])("--growth %s is refused", async (growth) => {
    expect(await run(clusterOf(), `--capacity --growth=${growth}`)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("such as 40%"),
    });
  });
});

describe("--lose", () => {
  const traffic = { bytes_in_per_sec: 100, bytes_out_per_sec: 1000, size_bytes: GB, min_isr: 2 };
  const cluster = (rest = {}) => ({
    ...clusterOf({ brokers: 6, ...rest }),
    partitions: [
      { replicas: [1, 2, 3], isr: [1, 3] },
      { replicas: [4, 5, 6] },
      { replicas: [1, 6, 5], leader: 5 },
      { replicas: [1, 4] },
    ].map((one, partition) => ({ topic: "orders", partition, ...traffic, ...one })),
  });

  test("the first replica in sync takes over, a leader that survives stays, and dead followers fetch nothing", async () => {
    const { outage, ids, code } = await ask(cluster(), "--lose a --check --network-capacity 2500");
    expect(outage).toMatchObject({
      broker_ids: [1, 4],
      offline: ["orders-3"],
      below_min_isr: ["orders-0"],
      new_leaders: 2,
    });
    expect(outage.survivors.map(({ id, leaders, network_out_bytes_per_sec: out }) => [id, leaders.after, out])).toEqual(
      [
        [2, 0, { before: 0, after: 0 }],
        [3, 1, { before: 0, after: 1100 }],
        [5, 2, { before: 1200, after: 2200 }],
        [6, 0, { before: 0, after: 0 }],
      ],
    );
    expect(outage.heal).toMatchObject({ possible: true, moves: 3, bytes: 3 * GB });
    expect([code, ids]).toEqual([2, ["WOULD_GO_OFFLINE", "WOULD_STOP_WRITES", "WOULD_OVERLOAD"]]);
    expect((await ask(cluster(), "--lose 1,4")).outage).toEqual({ ...outage, racks: [] });
    expect(await ask(cluster(), "--lose 6 --check")).toMatchObject({ code: 0, ids: [] });
  });

  test("without a majority of the controllers nothing fails over, and nothing heals", async () => {
    const controller_quorum = { voters: [1, 2, 4], running: [1, 2, 4] };
    const { outage, ids } = await ask(cluster({ controller_quorum }), "--lose a");
    expect(outage).toMatchObject({ loses_quorum: true, offline: ["orders-0", "orders-1", "orders-3"], new_leaders: 0 });
    expect(ids).toEqual(["WOULD_LOSE_QUORUM", "WOULD_GO_OFFLINE", "COULD_NOT_HEAL"]);
  });

  test("an unknown min.insync.replicas is not taken to be met", async () => {
    const said = async (flags: string) => (await run(clusterOf(), flags)).stdout.replace(/\s+/g, " ");
    expect(await said("--lose a,b")).toContain("and an unknown number below min.insync.replicas");
    expect(await said("--lose a,b --min-isr 2")).toContain("and 36 below min.insync.replicas");
    expect(await run(clusterOf(), "--lose 1 --check")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("cannot show that this outage is harmless"),
    });
    expect(await run(clusterOf(), "--lose 1 --check --min-isr 2")).toMatchObject({ code: 0 });
  });

  test("a heal needs room, which --add-brokers can give", async () => {
    const full = clusterOf({ brokers: 6, each: { size_bytes: 40 * GB } });
    expect((await ask(full, "--lose 1")).outage.heal).toMatchObject({
      possible: false,
      refusals: [{ code: "NO_DISK_ROOM" }],
    });
    const { heal } = (await ask(full, "--lose 1 --add-brokers 7=a --throttle 100MB")).outage;
    expect(heal).toMatchObject({ possible: true, bytes: 720 * GB });
    expect(heal.expected_seconds).toBeGreaterThan(6000);
  });

  test("a name must be one rack or one broker", async () => {
    const numbered = clusterOf({ broker: (id) => ({ rack: String(1 + (id % 3)) }) });
    expect((await run(numbered, "--lose 1")).stderr).toContain("Write rack:1 or broker:1.");
    expect((await ask(numbered, "--lose rack:1,broker:2")).outage.broker_ids).toEqual([2, 3, 6, 9]);
    expect((await run(clusterOf(), "--lose zone-a")).stderr).toContain("Its racks are a, b and c.");
    expect((await run(clusterOf(), "--lose 1,")).code).toBe(1);
    expect((await ask(clusterOf(), "--lose a,b,c")).outage).toMatchObject({ survivors: [], heal: { possible: false } });
  });
});

test.each(["--capacity --growth 150%", "--lose 1"])(
  "%s has charts in Markdown and HTML, and names stay text",
  async (flags) => {
    const rack = "<img src=x>|\u001b[2J";
    const cluster = clusterOf({ broker: (id) => (id % 3 === 1 ? { rack } : {}) });
    const [text, markdown, page] = await Promise.all(
      ["text", "markdown", "html"].map(async (format) => (await run(cluster, `${flags} --format ${format}`)).stdout),
    );
    expect(page).toContain('role="img"');
    expect(markdown).toMatch(/^\| .*`█+░*`/m);
    for (const shown of [page, marked.parse(markdown)]) expect(shown).not.toContain("<img");
    for (const shown of [text, markdown, page]) expect(shown).not.toContain("\u001b");
  },
);
