import { expect, test } from "vitest";
import { runCommand } from "../support/command.ts";
import { useContexts } from "../support/contexts.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

const run = (line: string) => runCommand(line.split(" "), { name: "kafka-ballast" });

describeOnKafka("contexts", CURRENT_CLUSTER, (lab) => {
  test("a pinned id admits its own cluster, whose history shows what was done, and refuses any other", async () => {
    const { bootstrap, controllers } = lab.kafka;
    const { cluster_id } = JSON.parse((await run(`history --bootstrap-server ${bootstrap} --format json`)).stdout);
    const contextOf = (id: string) => ({ bootstrap_server: bootstrap, cluster_id: id });
    useContexts(JSON.stringify({ contexts: { here: contextOf(cluster_id), there: contextOf("another") } }));
    const alter = "configs --alter --broker-defaults --add-config log.cleaner.threads=2";
    const viaController = `reassign-partitions --list --bootstrap-controller ${controllers}`;
    const configs = await lab.configs();
    for (const line of ["rebalance-cluster --exclude 4", alter, viaController]) {
      const { code, stdout, stderr } = await run(`${line} --context there`);
      expect([code, stdout + stderr], line).toEqual([1, expect.stringContaining(`belongs to cluster ${cluster_id}`)]);
    }
    expect(await lab.configs()).toEqual(configs);

    for (const line of [
      viaController,
      "rebalance-cluster --exclude 4 --reason repairs",
      "rebalance-cluster --include 4",
    ])
      expect(await run(`${line} --context here`), line).toMatchObject({ code: 0 });
    expect(JSON.parse((await run("history --context here --format json")).stdout)).toMatchObject({
      context: "here",
      history: [{ kind: "include" }, { kind: "exclude", broker_ids: [4], reason: "repairs" }],
    });
  });
});
