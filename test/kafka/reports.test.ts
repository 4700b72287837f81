import { expect, test } from "vitest";
import { execute, plan, readCluster } from "../../src/index.ts";
import { createTopic, eventually } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { range } from "../support/random.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

const LAYOUT = range(10).map((p) => [0, 1, 2].map((step) => ((p + step) % 5) + 1));
const GATE = "--demote 3 --dry-run --check";

describeOnKafka("gates and reports", CURRENT_CLUSTER, (lab) => {
  const resultOf = ({ code, stdout }) => ({ code, ...JSON.parse(stdout) });
  const act = async (args: string) => resultOf(await lab.run(`kafka-rebalance-cluster ${args} --format json`));
  const orders = async () => (await lab.partitions()).filter(({ topic }) => topic === "orders");
  const displaced = async () => (await orders()).filter(({ leader, replicas }) => leader !== replicas[0]);

  test("the restart gate closes while another broker is down, and the report shows that broker", async () => {
    await createTopic(lab.kafka, "orders", LAYOUT, { "min.insync.replicas": "2" });
    await createTopic(lab.kafka, "solo", [[4]]);
    const expectNothingLost = await lab.underTraffic("orders", LAYOUT.length);
    expect(await act("--demote 3")).toMatchObject({ code: 0, still_led: [] });
    expect(await act(GATE)).toMatchObject({ code: 0, safe_to_stop: true });

    await lab.kafka.kill(4, "SIGTERM");
    await eventually(async () => (await orders()).every(({ isr }) => !isr.includes(4)));
    await eventually(async () => expect(await act("--demote 3")).toMatchObject({ code: 0, still_led: [] }));
    const closed = { code: 2, safe_to_stop: false, stop_risks: ["NO_SPARE_REPLICA"] };
    expect(await act(GATE)).toMatchObject(closed);
    const snapshot = scratchFile("cluster.json");
    await act(`--export-snapshot ${snapshot}`);
    const offline = `--snapshot ${snapshot} ${GATE} --format json`.split(" ");
    expect(resultOf(await runCommand(offline, { name: "kafka-rebalance-cluster" }))).toMatchObject(closed);

    const report = await act("--report --check --disable-rack-aware");
    expect(report).toMatchObject({ code: 2, offline_partitions: 1 });
    expect(report.brokers[3]).toMatchObject({ id: 4, state: "dead", actual_leaders: 0 });
    expect(report.goals[0].unlevelled_brokers).toEqual([{ id: 4, load: 7 }]);
    const named = (code: string) => report.warnings.find((warning) => warning.code === code).details.join();
    expect(named("OFFLINE_PARTITIONS")).toBe("solo: partition 0");
    expect(named("UNDER_REPLICATED")).not.toContain("solo");

    await lab.kafka.start(4);
    await eventually(async () => (await act(GATE)).code === 0);
    await expectNothingLost();
  });

  test("displaced leaders fail the checks, and a saved plan or the library elects them", async () => {
    await createTopic(lab.kafka, "orders", LAYOUT);
    const expectNothingLost = await lab.underTraffic("orders", LAYOUT.length);
    const ledBy3 = [2, 7].map((partition) => ({ topic: "orders", partition }));
    // Kafka's own rebalancing may come between, once in five minutes, so each use is tried again.
    const whileDisplaced = (work: () => Promise<void>) =>
      eventually(async () => {
        await lab.wire.reassign(ledBy3.map((ref) => ({ ...ref, replicas: [4, 3, 5] })));
        await lab.wire.electPreferredLeaders(ledBy3);
        await lab.wire.reassign(ledBy3.map((ref) => ({ ...ref, replicas: [3, 4, 5] })));
        await eventually(async () => (await displaced()).filter(({ leader }) => leader === 4).length === 2, 5000);
        await work();
      }, 45_000);
    const LEADERS = "--goals leaders --disable-rack-aware";

    await whileDisplaced(async () => {
      const report = await act(`--report --check ${LEADERS}`);
      expect(report).toMatchObject({ code: 2, displaced_leaders: 2 });
      expect(report.brokers[2]).toMatchObject({ id: 3, preferred_leaders: 2, actual_leaders: 0 });
      const { findings } = resultOf(await lab.run("kafka-advisor --cluster --format json"));
      expect(findings.map(({ id }) => id)).toContain("LEADERS_DISPLACED");
      const file = scratchFile("plan.json");
      expect(await act(`--rebalance-dry-run --check ${LEADERS} --output ${file}`)).toMatchObject({ code: 2 });
      expect(await act(`--rebalance --plan ${file}`)).toMatchObject({ code: 0, elections: 2, bytes: 0 });
    });
    await eventually(async () => (await displaced()).length === 0, 5000);
    await eventually(async () => (await act(`--report --check ${LEADERS}`)).code === 0, 5000);

    await whileDisplaced(async () => {
      const cluster = { bootstrapServer: lab.kafka.bootstrap };
      const planned = await plan(await readCluster(cluster), { rebalance: true, goals: ["leaders"] });
      expect(planned.elections).toBe(2);
      expect(await execute(cluster, planned)).toEqual({ kind: "rebalanced", already: false });
    });
    await eventually(async () => (await displaced()).length === 0, 5000);
    await expectNothingLost();
  });
});
