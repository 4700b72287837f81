import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";
import type { LocalKafka } from "./local-kafka.ts";
import { range } from "./random.ts";

/** Ordinary clients, through kafkajs's public API, which shares no request code with the product. */

const RECORD_BYTES = 1000;
const RECORDS_PER_BATCH = 16;

export function clientsOf(kafka: LocalKafka) {
  return new kafkajs.Kafka({
    brokers: kafka.bootstrap.split(","),
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 10_000,
    retry: { retries: 20, initialRetryTime: 100, maxRetryTime: 1000 },
  });
}

export async function withAdmin<T>(kafka: LocalKafka, work: (admin: kafkajs.Admin) => Promise<T>) {
  const admin = clientsOf(kafka).admin();
  await admin.connect();
  return work(admin).finally(() => admin.disconnect());
}

export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 60_000): Promise<T> {
  const giveUpAtMs = Date.now() + timeoutMs;
  for (;;) {
    try {
      const result = await check();
      if (result === false) throw new Error(`never came true: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > giveUpAtMs) throw error;
      await sleep(200);
    }
  }
}

/** A layout gives each partition's replicas; a number leaves the placing of that many to Kafka. */
export function createTopic(kafka: LocalKafka, topic: string, layout: number[][] | number, configs = {}) {
  const placement =
    typeof layout === "number"
      ? { numPartitions: layout, replicationFactor: 3 }
      : { replicaAssignment: layout.map((replicas, partition) => ({ partition, replicas })) };
  const configEntries = Object.entries(configs).map(([name, value]) => ({ name, value: String(value) }));
  return withAdmin(kafka, async (admin) => {
    await admin.createTopics({ topics: [{ topic, ...placement, configEntries }], waitForLeaders: false });
    await eventually(() => admin.fetchTopicOffsets(topic));
  });
}

function producerOf(kafka: LocalKafka) {
  return clientsOf(kafka).producer({
    allowAutoTopicCreation: false,
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
  });
}

/** Writes about this much to each partition, in batches of 16 kB. */
export async function fill(kafka: LocalKafka, topic: string, partitions: number, bytesEach: number) {
  const value = randomBytes(RECORD_BYTES);
  const messages = range(partitions).flatMap((partition) => range(RECORDS_PER_BATCH).map(() => ({ partition, value })));
  const producer = producerOf(kafka);
  await producer.connect();
  for (let bytes = 0; bytes < bytesEach; bytes += RECORD_BYTES * RECORDS_PER_BATCH)
    await producer.send({ topic, messages, acks: -1 });
  await producer.disconnect();
}

/** Writes numbered records with acks=all until stopped, and remembers which were acknowledged. */
export async function startTraffic(kafka: LocalKafka, topic: string, partitions: number) {
  const producer = producerOf(kafka);
  await producer.connect();
  const acknowledged: string[] = [];
  let running = true;
  const writing = (async () => {
    for (let round = 0; running; round++) {
      const messages = range(partitions).map((partition) => ({
        partition,
        key: `${partition}-${round}`,
        value: "traffic",
      }));
      // Only a broker's own answer is an acknowledgement: kafkajs also resolves when it has dropped a partition's
      // record, as it does if that partition's leader moves to a broker that has answered already.
      const answers = await producer.send({ topic, messages, acks: -1 }).catch(() => []);
      acknowledged.push(...answers.map(({ partition }) => `${partition}-${round}`));
      await sleep(50);
    }
  })();
  return async function stop() {
    running = false;
    await writing;
    await producer.disconnect();
    return acknowledged;
  };
}

/** Writes evenly to a topic at a set pace, and counts the payload bytes acknowledged. */
export async function startPacedWrites(
  kafka: LocalKafka,
  topic: string,
  partitions: number,
  recordsPerSecEach: number,
) {
  const producer = producerOf(kafka);
  await producer.connect();
  const value = randomBytes(RECORD_BYTES);
  const messages = range(partitions).flatMap((partition) =>
    range(recordsPerSecEach / 10).map(() => ({ partition, value })),
  );
  let running = true;
  const writing = (async () => {
    for (let dueAtMs = performance.now(); running; dueAtMs += 100) {
      await sleep(Math.max(0, dueAtMs - performance.now()));
      await producer.send({ topic, messages, acks: 1 });
    }
  })();
  return {
    bytesPerSecEach: recordsPerSecEach * RECORD_BYTES,
    async stop() {
      running = false;
      await writing.finally(() => producer.disconnect());
    },
  };
}

/** A group that keeps up with a topic and commits every 5 s, as Java's consumer does. */
export async function startGroup(kafka: LocalKafka, topic: string, groupId: string) {
  const consumer = clientsOf(kafka).consumer({ groupId, maxWaitTimeInMs: 200 });
  const next = new Map<number, string>();
  await consumer.connect();
  await consumer.subscribe({ topic });
  await consumer.run({
    autoCommit: false,
    eachBatch: async ({ batch }) => void next.set(batch.partition, String(Number(batch.lastOffset()) + 1)),
  });
  const commit = () => consumer.commitOffsets([...next].map(([partition, offset]) => ({ topic, partition, offset })));
  await eventually(() => next.size > 0);
  await commit();
  const timer = setInterval(() => commit().catch(() => {}), 5000);
  return async function stop() {
    clearInterval(timer);
    await consumer.disconnect();
  };
}

/** Every key in a topic, read by a consumer group. */
export async function readKeys(kafka: LocalKafka, topic: string) {
  // A leader that has just been elected refuses to give offsets for a moment.
  const ends = await withAdmin(kafka, (admin) => eventually(() => admin.fetchTopicOffsets(topic)));
  const unread = new Map(
    ends.filter(({ high }) => high !== "0").map(({ partition, high }) => [partition, Number(high)]),
  );
  const keys = new Set<string>();
  const consumer = clientsOf(kafka).consumer({
    groupId: `reader-${randomBytes(4).toString("hex")}`,
    maxWaitTimeInMs: 200,
  });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    async eachBatch({ batch }) {
      for (const { key } of batch.messages) if (key) keys.add(key.toString());
      if (Number(batch.lastOffset()) + 1 >= unread.get(batch.partition)) unread.delete(batch.partition);
    },
  });
  await eventually(() => unread.size === 0, 120_000).finally(() => consumer.disconnect());
  return keys;
}
