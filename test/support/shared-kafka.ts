import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, beforeEach, describe, expect, inject, onTestFinished } from "vitest";
import { WireCluster } from "../../src/kafka/wire-cluster.ts";
import { parseAddresses } from "../../src/model/cluster/connection.ts";
import { brokerResource, changeTo, topicResource } from "../../src/model/config/keys.ts";
import { releaseName } from "./capabilities.ts";
import { archiveClasses } from "./class-archive.ts";
import { eventually, readKeys, startTraffic, withAdmin } from "./clients.ts";
import { startCommand } from "./command.ts";
import { LocalKafka, type LocalKafkaOptions } from "./local-kafka.ts";

export const MIB = 1024 ** 2;

/**
 * For tests that are about fetch sizes. By default a fetch brings 1 MiB of each partition, and however low the
 * throttle, one gets through at once and another every 11 s or so.
 */
export const SMALL_FETCHES = { "replica.fetch.max.bytes": 128 * 1024, "replica.fetch.response.max.bytes": 256 * 1024 };

interface Recipe extends Omit<LocalKafkaOptions, "dir"> {
  brokers: number[];
  /** For a version that starts only once, where making a class archive would cost more than it saves. */
  withoutArchive?: boolean;
}

/** The files of the suite run in one process, so this outlives each of them. */
let running: { recipe: Recipe; kafka: LocalKafka } | undefined;

/** Tests that share a real cluster, which each of them finds whole and empty. Only one cluster runs at a time. */
export function describeOnKafka(title: string, recipe: Recipe, body: (lab: Lab) => void) {
  const { runnable, dataDir } = inject("kafka");
  describe.runIf(runnable.includes(recipe.version))(`${title}, on Kafka ${releaseName(recipe)}`, () => {
    const lab = new Lab(recipe.brokers);
    beforeAll(async () => {
      if (running?.recipe !== recipe) {
        await running?.kafka.destroy();
        running = undefined;
        if (!recipe.withoutArchive) await archiveClasses(recipe.version, dataDir);
        running = {
          recipe,
          kafka: await LocalKafka.start(recipe.brokers, { ...recipe, dir: join(dataDir, "cluster") }),
        };
      }
      lab.kafka = running.kafka;
      lab.wire = new WireCluster({
        bootstrap: parseAddresses(lab.kafka.bootstrap),
        clientId: "test",
        requestTimeoutMs: 30_000,
      });
    });
    beforeEach(() => lab.reset());
    afterAll(() => lab.wire?.close());
    body(lab);
  });
}

export class Lab {
  kafka: LocalKafka;
  wire: WireCluster;

  constructor(private readonly brokerIds: number[]) {}

  /** `args` may begin with the name of a command other than kafka-remove-brokers. */
  start(args: string, ...verbatim: string[]) {
    const words = args.split(" ");
    const name = args.startsWith("kafka-") ? words.shift() : undefined;
    const command = startCommand(["--bootstrap-server", this.kafka.bootstrap, ...words, ...verbatim], { name });
    onTestFinished(() => void command.child.kill("SIGKILL"));
    return command;
  }

  run(args: string, ...verbatim: string[]) {
    return this.start(args, ...verbatim).finished;
  }

  /** A shutdown command that stops these brokers as an init system would. */
  stopping(...ids: number[]) {
    return ["--shutdown-command", `kill ${ids.map((id) => this.kafka.pidOf(id)).join(" ")}`];
  }

  async partitions() {
    return (await this.wire.describeTopics()).partitions;
  }

  async heldBy(id: number) {
    return (await this.partitions())
      .filter(({ replicas }) => replicas.includes(id))
      .map(({ topic, partition }) => `${topic}-${partition}`);
  }

  /** Writes to a topic with acks=all. The function that it returns stops that, and expects every record to be there. */
  async underTraffic(topic: string, partitions: number) {
    const stop = await startTraffic(this.kafka, topic, partitions);
    onTestFinished(async () => void (await stop()));
    return async ({ moreThan = 0 } = {}) => {
      const acknowledged = await stop();
      const keys = await readKeys(this.kafka, topic);
      expect(acknowledged.length, "acknowledged records").toBeGreaterThan(moreThan);
      expect(
        acknowledged.filter((key) => !keys.has(key)),
        "lost records",
      ).toEqual([]);
    };
  }

  async untilMoving() {
    await eventually(async () => (await this.wire.listReassignments()).length > 0);
  }

  async setConfig(type: "topic" | "broker", name: string | number, key: string, value: string) {
    await this.wire.alterConfigs([changeTo({ resource: { type, name: String(name) }, key }, value)]);
    await eventually(async () => (await this.configs())[`${type} ${name} ${key}`] === value);
  }

  /** Every dynamic config of the live brokers and of the topics but our own, read by kafkajs. */
  configs() {
    return withAdmin(this.kafka, async (admin) => {
      const topics = (await admin.listTopics()).filter((topic) => !topic.startsWith("_"));
      const { brokers } = await admin.describeCluster();
      const resources = [
        ...topics.map((name) => ({ type: 2, name })),
        ...brokers.map(({ nodeId }) => ({ type: 4, name: String(nodeId) })),
      ];
      const described = await admin.describeConfigs({ resources, includeSynonyms: false });
      const entries = described.resources.flatMap(({ resourceType, resourceName, configEntries }) =>
        configEntries
          .filter(({ configSource }) => configSource === (resourceType === 2 ? 1 : 2))
          .map(({ configName, configValue }) => [
            `${resourceType === 2 ? "topic" : "broker"} ${resourceName} ${configName}`,
            configValue,
          ]),
      );
      return Object.fromEntries(entries);
    });
  }

  /** From the file system, so that it owes nothing to the product's own readings. */
  bytesOnDisk(id: number, topic: string) {
    const data = join(this.kafka.dirOf(id), "data");
    const segments = readdirSync(data)
      .filter((name) => new RegExp(`^${topic}-\\d+$`).test(name))
      .flatMap((name) =>
        readdirSync(join(data, name))
          .filter((file) => file.endsWith(".log"))
          .map((file) => join(data, name, file)),
      );
    return segments.reduce((bytes, path) => bytes + statSync(path).size, 0);
  }

  /** Takes a sample ten times a second until stopped. */
  watch<T>(sample: () => T | Promise<T>) {
    const samples: { atMs: number; value: T }[] = [];
    let watching = true;
    const done = (async () => {
      for (; watching; await sleep(100)) {
        const value = await sample();
        samples.push({ atMs: performance.now(), value });
      }
    })();
    const stop = async () => {
      watching = false;
      await done;
      return samples;
    };
    onTestFinished(() => void stop().catch(() => {}));
    return stop;
  }

  async reset() {
    const { kafka, wire, brokerIds } = this;
    await kafka.start(...brokerIds);
    const added = kafka.brokerIds.filter((id) => !brokerIds.includes(id));
    // kafkajs deletes nothing while a partition has no leader, as one would that only an added broker holds.
    if (added.length > 0) await this.deleteTopics();
    for (const id of added) {
      await kafka.discard(id);
      await eventually(async () => {
        if (await wire.isRegistered(id)) await wire.unregisterBroker(id);
      });
    }
    await eventually(
      async () => (await wire.describeBrokers()).brokers.filter(({ live }) => live).length === brokerIds.length,
    );
    // ZooKeeper holds a deleted topic's name for a while after the brokers have stopped listing it.
    const held = kafka.zooKeeper ? new Set((await this.partitions()).map(({ topic }) => topic)) : [];
    await Promise.all([this.deleteTopics(), ...brokerIds.map((id) => this.emptyBroker(id))]);
    // The controller learns that a cordon is lifted from the broker's next heartbeat.
    const topics = ["uncordoned", ...held].map((topic) => ({
      topic,
      replicaAssignment: [{ partition: 0, replicas: brokerIds }],
    }));
    await withAdmin(kafka, (admin) =>
      eventually(() => admin.createTopics({ topics, validateOnly: true, waitForLeaders: false })),
    );
  }

  private deleteTopics() {
    const { kafka, wire, brokerIds } = this;
    return eventually(async () => {
      const topics = [...new Set((await this.partitions()).map(({ topic }) => topic))];
      // A restarted broker can replay a deleted topic's configs onto a new topic of its name, so they go first.
      const described = await wire.describeConfigs(brokerIds[0], topics.map(topicResource));
      await wire.alterConfigs(
        described.flatMap(({ entries }) => entries.filter(({ own }) => own).map((entry) => changeTo(entry, null))),
      );
      if (topics.length > 0) await withAdmin(kafka, (admin) => admin.deleteTopics({ topics, timeout: 60_000 }));
      return topics.length === 0;
    });
  }

  private emptyBroker(id: number) {
    const { wire } = this;
    return eventually(async () => {
      const [{ entries }] = await wire.describeConfigs(id, [brokerResource(id)]);
      const own = entries.filter((entry) => entry.own);
      await wire.alterConfigs(own.map((entry) => changeTo(entry, null)));
      const dirs = await wire.describeLogDirs(id);
      expect([...own, ...dirs.flatMap(({ replicas }) => replicas)], `what is left on broker ${id}`).toEqual([]);
    });
  }
}
