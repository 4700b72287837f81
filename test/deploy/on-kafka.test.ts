import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { createTopic, eventually, fill } from "../support/clients.ts";
import { READ_TOKEN } from "../support/fake-balancer.ts";
import { LEVEL, watchService } from "../support/real-service.ts";
import { startReceiver } from "../support/receiver.ts";
import { CURRENT_CLUSTER } from "../support/recipes.ts";
import { scratchFile } from "../support/scratch.ts";
import { describeOnKafka, MIB } from "../support/shared-kafka.ts";
import { buildImage, canBuildImage } from "./image.ts";
import { binWith, blockOf, EXECUTABLE, has, rendered, startBare } from "./support.ts";

describeOnKafka("what is shipped", CURRENT_CLUSTER, (lab) => {
  test("the manual's GitHub Actions job posts a plan that can be run later, and changes nothing", async () => {
    await createTopic(lab.kafka, "orders", LEVEL);
    const before = await lab.partitions();
    const cwd = dirname(scratchFile("checkout"));
    mkdirSync(join(cwd, "kafka"));
    writeFileSync(join(cwd, "kafka/placement.yaml"), "version: 1\ntopics: [{ match: orders, leader_racks: [zone-c] }]");
    const { env: given, steps } = parse(blockOf("github-actions.md", "pull_request:")).jobs.plan;
    const env = {
      ...given,
      PATH: `${binWith({ "kafka-ballast": `exec "${EXECUTABLE}" "$@"`, gh: 'echo "$@" > posted' })}:/usr/bin:/bin`,
      ...{ BOOTSTRAP: lab.kafka.bootstrap, CLIENT_PROPERTIES: "client.id=ci", PULL_REQUEST: "7", RUNNER_TEMP: cwd },
    };
    for (const { run } of steps.filter((step) => step.run))
      expect(await startBare("/bin/bash", ["-e", "-c", run], { env, cwd }).finished).toMatchObject({ code: 0 });
    const read = (name: string) => readFileSync(join(cwd, name), "utf8");
    expect(read("posted")).toBe("pr comment 7 --body-file plan.md\n");
    expect([read("plan.md"), read("plan.json")]).toEqual(Array(2).fill(expect.stringContaining("orders")));
    expect(existsSync(join(cwd, "client.properties"))).toBe(false);
    expect(await lab.partitions()).toEqual(before);

    for (const args of ["--set-placement kafka/placement.yaml", "--rebalance --plan plan.json"]) {
      const line = `rebalance-cluster --bootstrap-server ${lab.kafka.bootstrap} ${args}`;
      expect(await startBare(EXECUTABLE, line.split(" "), { cwd }).finished).toMatchObject({ code: 0 });
    }
    const orders = (await lab.partitions()).filter(({ topic }) => topic === "orders");
    expect(orders.map(({ replicas }) => replicas[0])).toEqual(LEVEL.map(() => 3));
  });

  test("the executable removes a broker on an empty PATH, and the manual's scale-down removes another", async () => {
    await createTopic(lab.kafka, "orders", LEVEL);
    await fill(lab.kafka, "orders", LEVEL.length, MIB);
    const expectNothingLost = await lab.underTraffic("orders", LEVEL.length);
    const BOOTSTRAP = lab.kafka.bootstrap;
    const args = [
      "remove-brokers",
      "--bootstrap-server",
      BOOTSTRAP,
      "--broker-id",
      "4",
      "--delete",
      ...lab.stopping(4),
    ];
    expect(await startBare(EXECUTABLE, args).finished).toMatchObject({ code: 0 });

    const calls = scratchFile("calls");
    const PATH = binWith({
      kubectl: `printf '%s\\n' "$*" >> "${calls}"; [ "$3" != scale ] || kill ${lab.kafka.pidOf(5)}`,
    });
    const script = blockOf("kubernetes.md", "scale statefulset");
    expect(await startBare("/bin/sh", ["-e", "-c", script], { env: { PATH, BOOTSTRAP } }).finished).toMatchObject({
      code: 0,
    });
    expect(readFileSync(calls, "utf8")).toBe("-n kafka scale statefulset kafka --current-replicas=6 --replicas=5\n");
    for (const id of [4, 5]) expect([await lab.heldBy(id), await lab.wire.isRegistered(id)]).toEqual([[], false]);
    await expectNothingLost();
    // They may still be shutting down.
    for (const id of [4, 5]) await lab.kafka.kill(id);
  });

  test.runIf(canBuildImage() && has("helm"))(
    "the image runs the chart's pod, as non-root on a read-only file system: it fills, notifies and counts",
    async () => {
      const image = buildImage();
      // A name shows that hosts are looked up.
      const bootstrapServer = lab.kafka.bootstrap.replaceAll("127.0.0.1", "localhost");
      const layout = [1, 1, 1, 2, 2, 2].map((id) => [3, id]);
      await createTopic(lab.kafka, "orders", layout, { "min.insync.replicas": "2" });
      const receiver = await startReceiver();
      const data = { "read-token": READ_TOKEN, "notify-url": receiver.url };
      const { Deployment, Secret } = rendered({ bootstrapServer, image: { repository: "x" }, secret: { data } });
      const [{ args, env: refs }] = Deployment.spec.template.spec.containers;
      const env = refs.flatMap(({ name, valueFrom: { secretKeyRef } }) =>
        secretKeyRef.key in Secret.data ? `${name}=${atob(Secret.data[secretKeyRef.key])}` : [],
      );
      // The container shares this machine's network.
      const onLoopback = args.map((arg) => arg.replace("0.0.0.0:8090", "127.0.0.1:0"));
      const service = watchService(image.start([...image.config.Entrypoint, ...onLoopback], { env }));

      await service.said("has ended: finished", 90_000);
      await eventually(() => expect(receiver.bodies.map(({ kind }) => kind)).toEqual(["begun", "ended"]));
      const held = async (id: number) => (await lab.heldBy(id)).filter((name) => name.startsWith("orders")).length;
      expect([await held(4), await held(5)]).not.toContain(0);
      expect((await service.fetch("/healthz")).status).toBe(200);

      const demote = ["kafka-rebalance-cluster", "--bootstrap-server", bootstrapServer, "--demote", "4"];
      expect(await image.start([...demote, "--back-within", "1h"]).finished).toMatchObject({ code: 0 });
      const count = await held(4);
      await lab.kafka.kill(4, "SIGTERM");
      await eventually(async () => {
        const metrics = await service.metrics();
        expect(metrics).toMatchObject({
          'kafka_balancer_broker_demoted{broker="4"}': 1,
          kafka_balancer_offline_partitions: 0,
          kafka_balancer_under_min_isr_partitions: count,
          kafka_balancer_under_replicated_partitions: (await lab.heldBy(4)).length,
        });
      });
      expect(service.output.stdout + service.output.stderr).not.toContain(new URL(receiver.url).pathname);
    },
  );
});
