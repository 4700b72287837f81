import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createTopic, eventually } from "../support/clients.ts";
import { binPath, outcomeOf } from "../support/command.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";
import { listsOf, succeeds } from "../support/topic-twins.ts";

describeOnKafka("placed and declared topics", CURRENT_CLUSTER, (lab) => {
  test("new partitions keep to pools, exclusions and demotions, and wait out a mutation quota", async () => {
    const policy = scratchFile("policy.json", {
      version: 1,
      pools: { cold: [3] },
      topics: [{ match: "logs-.*", pool: "cold" }],
    });
    for (const flags of [`--set-placement ${policy}`, "--exclude 4", "--demote 2"])
      await succeeds(lab, `kafka-rebalance-cluster ${flags}`);
    await succeeds(lab, "kafka-topics --create --topic logs-web --partitions 2");
    expect(await listsOf(lab, "logs-web")).toEqual([[3], [3]]);

    const create = "kafka-topics --create --topic orders --partitions 4 --replication-factor 2";
    const [{ new_partitions }] = JSON.parse((await succeeds(lab, `${create} --dry-run --format json`)).stdout).topics;
    expect(await listsOf(lab, "orders")).toEqual([]);
    const quota = "kafka-configs --alter --client kafka-ballast";
    // The validation alone takes more than the quota's burst of 11 s.
    await succeeds(lab, `${quota} --add-config controller_mutation_rate=0.35`);
    onTestFinished(async () => void (await lab.run(`${quota} --delete-config controller_mutation_rate`)));
    await succeeds(lab, create);
    await eventually(async () => (await listsOf(lab, "orders")).length === 4);
    const lists = await listsOf(lab, "orders");
    expect(lists).toEqual(new_partitions.map(({ replicas }) => replicas));
    expect(lists.map(String).sort()).toEqual(["1,2", "1,2", "5,1", "5,1"]);
  });

  test("an export applies without a change, and brings back what was deleted", async () => {
    await createTopic(lab.kafka, "orders", 4, {
      "cleanup.policy": "compact,delete",
      "min.cleanable.dirty.ratio": 0.25,
    });
    await createTopic(lab.kafka, "007", [[1, 2]]);
    await createTopic(lab.kafka, "__share_group_state", [[3]]);
    const changes = [
      "--user etl --client-defaults --add-config producer_byte_rate=20MB",
      "--broker 2 --add-config listener.name.plaintext.ssl.key.password=w0rd,log.roll.ms=86400000",
      "--group billing --add-config consumer.session.timeout.ms=50000",
    ];
    for (const change of changes) await succeeds(lab, `kafka-configs --alter ${change}`);
    onTestFinished(async () => {
      for (const change of changes)
        await lab.run(`kafka-configs --alter ${change.replace("add-", "delete-").replace(/=\w+/g, "")}`);
    });
    const path = scratchFile("cluster.yaml");
    const exported = await succeeds(lab, `kafka-configs --export ${path}`);
    const text = readFileSync(path, "utf8");
    expect(exported.stderr).toContain("listener.name.plaintext.ssl.key.password of broker 2");
    expect(text).not.toMatch(/w0rd|password|__share/);
    for (const line of ["producer_byte_rate: 20000000", "log.roll.ms: 86400000", "  billing:"])
      expect(text).toContain(line);
    for (const flag of ["--check", "--prune"])
      expect((await succeeds(lab, `kafka-configs --apply ${path} ${flag}`)).stdout).toBe(
        "The cluster matches the file.\n",
      );

    await succeeds(lab, "kafka-topics --delete --topic orders");
    const wider = scratchFile("wider.yaml", text.replace("partitions: 1", "partitions: 3"));
    const checked = await lab.run(`kafka-configs --apply ${wider} --check`);
    expect(checked).toMatchObject({
      code: 2,
      stdout: expect.stringContaining("topic orders (new)\n    + partitions: unset -> 4"),
    });
    const refused = scratchFile("refused.yaml", text.replace("0.25", "soon").replace("partitions: 1", "partitions: 3"));
    expect((await lab.run(`kafka-configs --apply ${refused}`)).stderr).toMatch(
      /Invalid value soon.*Nothing has changed/s,
    );
    expect(await listsOf(lab, "007")).toHaveLength(1);
    await succeeds(lab, `kafka-configs --apply ${wider}`);
    expect((await succeeds(lab, "kafka-configs --export")).stdout).toBe(readFileSync(wider, "utf8"));

    const other = scratchFile("other.yaml", "topics: {007: {partitions: 2, replication-factor: 3}}");
    const { stdout } = await succeeds(lab, `kafka-configs --apply ${other}`);
    expect((await listsOf(lab, "007")).map(({ length }) => length)).toEqual([2, 2, 2]);
    const [command] = /kafka-reassign-partitions .*/.exec(stdout);
    const planned = await outcomeOf(spawn("sh", ["-c", binPath("") + command], { cwd: dirname(other) })).finished;
    expect(planned.stderr).toContain("The proposal copies 3 replicas");
  });
});
