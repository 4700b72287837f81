import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { checkLogDirsContract } from "../support/log-dirs-contract.ts";
import { subjectOf } from "../support/real-contract.ts";
import { CURRENT_CLUSTER, TWO_DISKS } from "../support/recipes.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";

const RATE = `broker ${TWO_DISKS} replica.alter.log.dirs.io.max.bytes.per.second`;

describeOnKafka("a broker with two log directories", CURRENT_CLUSTER, (lab) => {
  test("is filled and levelled disk by disk, and has one emptied through a crash and a cancel", async () => {
    const { kafka } = lab;
    const [data, spare] = ["data", "spare"].map((name) => join(kafka.dirOf(TWO_DISKS), name));
    /** From the file system, so that it owes nothing to the product's own readings. */
    const filesIn = (dir: string, suffix = "") =>
      readdirSync(dir).filter((name) => new RegExp(`^orders-\\d+${suffix}$`).test(name));
    const counts = () => [data, spare].map((dir) => filesIn(dir).length);
    const run = async (args: string) => {
      const result = await lab.run(args);
      expect(result.code, result.stdout + result.stderr).toBe(0);
      return result;
    };
    await Promise.all([
      kafka.start(TWO_DISKS),
      createTopic(kafka, "orders", [
        [3, 1],
        [1, 3],
        [3, 2],
        [2, 3],
      ]),
    ]);
    await fill(kafka, "orders", 4, 2 * MIB);
    const expectNothingLost = await lab.underTraffic("orders", 4);

    await checkLogDirsContract(subjectOf(lab), TWO_DISKS);

    // The directories share this machine's volume, so only a size makes them disks.
    const sized = `--disk-size ${TWO_DISKS}=1GiB --throttle 50MiB`;
    const replace = `--broker-id 3 --delete --no-shutdown --replace-with ${TWO_DISKS} ${sized} --format json`;
    const { partitions } = JSON.parse((await run(replace)).stdout);
    for (const { partition, replicas, log_dirs } of partitions.filter(({ topic }) => topic === "orders"))
      expect(filesIn(log_dirs[replicas.indexOf(TWO_DISKS)])).toContain(`orders-${partition}`);
    // With 3 MiB in the one already, that is 5 MiB against 6. A second copy would have left a log to delete.
    expect([counts(), [data, spare].flatMap((dir) => filesIn(dir, "\\..*"))]).toEqual([[1, 3], []]);

    const disk = `--broker-id ${TWO_DISKS} --log-dir ${spare}`;
    const crashing = lab.start(`${disk} --delete --throttle 100KiB`);
    await eventually(() => filesIn(data, "\\..*-future").length > 0);
    crashing.child.kill("SIGKILL");
    const cordon = { [`broker ${TWO_DISKS} cordoned.log.dirs`]: spare };
    expect(await lab.configs()).toMatchObject({ ...cordon, [RATE]: String(100 * 1024) });
    await run(`${disk} --cancel`);
    expect([counts(), filesIn(data, "\\..*-future")]).toEqual([[1, 3], []]);
    expect(await lab.configs()).toEqual({ "broker 3 cordoned.log.dirs": "*" });

    expect((await run(`${disk} --delete --throttle 50MiB`)).stdout).toContain(`is empty.`);
    await run(`${disk} --describe --check`);
    expect([counts(), await lab.configs()]).toEqual([[4, 0], { "broker 3 cordoned.log.dirs": "*", ...cordon }]);

    await run(`${disk} --cancel`);
    const level = `kafka-rebalance-cluster --goals log-dirs ${sized}`;
    await run(`${level} --rebalance`);
    await run(`${level} --report --check`);
    expect(filesIn(spare).length).toBeGreaterThan(0);
    await expectNothingLost();
  });
});
