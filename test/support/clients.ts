import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs from "kafkajs";
import type { LocalKafka } from "./local-kafka.ts";
import { range } from "./random.ts";

/** Ordinary clients, through kafkajs's own requests, which share no request code with the product. */

const RECORD_BYTES = 1000;
/** Of the size that Java's producer gives a batch by default. */
export const SMALL_BATCH_RECORDS = 16;
/** Far quicker to write, and still within the smallest fetch of any test. */
const LARGE_BATCH_RECORDS = 128;

export function clientsOf(kafka: LocalKafka, clientId?: string) {
  return new kafkajs.Kafka({
    clientId,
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
  for (let pauseMs = 25; ; pauseMs = Math.min(200, 2 * pauseMs)) {
    try {
      const result = await check();
      if (result === false) throw new Error(`never came true: ${check}`);
      return result;
    } catch (error) {
      if (Date.now() > giveUpAtMs) throw error;
      await sleep(pauseMs);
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

export function producerOf(kafka: LocalKafka, options = {}) {
  return clientsOf(kafka).producer({
    allowAutoTopicCreation: false,
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    ...options,
  });
}

/** Writes this much to each partition, rounded up to a multiple of 16 kB. */
export async function fill(
  kafka: LocalKafka,
  topic: string,
  partitions: number,
  bytesEach: number,
  batchRecords = LARGE_BATCH_RECORDS,
) {
  const value = randomBytes(RECORD_BYTES);
  const records = SMALL_BATCH_RECORDS * Math.ceil(bytesEach / RECORD_BYTES / SMALL_BATCH_RECORDS);
  const producer = producerOf(kafka);
  await producer.connect();
  for (let left = records; left > 0; left -= batchRecords) {
    const batch = range(Math.min(left, batchRecords));
    const messages = range(partitions).flatMap((partition) => batch.map(() => ({ partition, value })));
    await producer.send({ topic, messages, acks: -1 });
  }
  await producer.disconnect();
}

/** Writes these to a topic's first partition, in one batch. */
export async function produce(kafka: LocalKafka, topic: string, values: string[]) {
  const producer = producerOf(kafka);
  await producer.connect();
  const messages = values.map((value) => ({ partition: 0, value }));
  await producer.send({ topic, messages, acks: -1 }).finally(() => producer.disconnect());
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

/** A consumer that keeps up with a topic and never commits, so that only the brokers' metrics show it. */
export async function startSilentConsumer(kafka: LocalKafka, topic: string, clientId: string) {
  const consumer = clientsOf(kafka, clientId).consumer({ groupId: clientId, maxWaitTimeInMs: 200, minBytes: 1e6 });
  let hasRead = false;
  await consumer.connect();
  await consumer.subscribe({ topic });
  await consumer.run({
    autoCommit: false,
    eachBatch: async () => {
      hasRead = true;
    },
  });
  await eventually(() => hasRead);
  return () => consumer.disconnect();
}

/** Leaves a group that has committed, and with it the topic __consumer_offsets. */
export function commitOffset(kafka: LocalKafka, topic: string, groupId: string) {
  return withAdmin(kafka, (admin) =>
    eventually(() => admin.setOffsets({ groupId, topic, partitions: [{ partition: 0, offset: "1" }] })),
  );
}

/** Every key in a topic. A consumer would wait for its group, and add __consumer_offsets to the cluster under test. */
export async function readKeys(kafka: LocalKafka, topic: string) {
  // A leader that has just been elected refuses to give offsets for a moment.
  const ranges = await withAdmin(kafka, (admin) => eventually(() => admin.fetchTopicOffsets(topic)));
  const clients = clientsOf(kafka);
  const factory = Object.getOwnPropertySymbols(clients).find(({ description }) =>
    description.endsWith("createCluster"),
  );
  const cluster: kafkajs.Cluster = clients[factory]({ allowAutoTopicCreation: false });
  const fetchFrom = async (partition: number, offset: number) => {
    const { leader } = cluster.findTopicPartitionMetadata(topic).find(({ partitionId }) => partitionId === partition);
    const broker = await cluster.findBroker({ nodeId: String(leader) });
    const partitions = [{ partition, fetchOffset: String(offset), maxBytes: 4 * 1024 ** 2 }];
    const { responses } = await broker.fetch({ topics: [{ topic, partitions }], maxWaitTime: 200 });
    return responses[0].partitions[0].messages;
  };

  const keys = new Set<string>();
  await cluster.connect();
  try {
    await cluster.addTargetTopic(topic);
    for (const { partition, low, high } of ranges) {
      let next = Number(low);
      await eventually(async () => {
        await cluster.refreshMetadata();
        while (next < Number(high)) {
          const messages = await fetchFrom(partition, next);
          if (messages.length === 0) throw new Error(`${topic}-${partition} ends at ${next}, before ${high}`);
          for (const { key } of messages) if (key) keys.add(key.toString());
          next = Number(messages.at(-1).offset) + 1;
        }
      });
    }
  } finally {
    await cluster.disconnect();
  }
  return keys;
}
