/** Prints partitions as Kafka's tools and kcat do. */

const holdersOf = ({ replicas, removing = [] }) => [...replicas, ...removing];

function byTopic(partitions) {
  const topics = new Map();
  for (const partition of partitions) {
    if (!topics.has(partition.topic)) topics.set(partition.topic, []);
    topics.get(partition.topic).push(partition);
  }
  return [...topics];
}

export const DESCRIBE_VERSIONS = ["2.1", "3.4", "4.4", "confluent"];

export function printDescribe({ partitions }, version = "4.4") {
  const heading = (topic, members) =>
    version === "2.1"
      ? `Topic:${topic}\tPartitionCount:${members.length}\tReplicationFactor:3\tConfigs:`
      : `Topic: ${topic}\tTopicId: q3Zk-7TnR_KbW1x0uYcd9g\tPartitionCount: ${members.length}\tReplicationFactor: 3\tConfigs: cleanup.policy=compact,delete`;
  const line = ({ topic, partition, leader, isr, adding = [], removing = [], replicas }) =>
    [
      `\tTopic: ${topic}\tPartition: ${partition}\tLeader: ${leader ?? (version === "2.1" ? -1 : "none")}`,
      `\tReplicas: ${holdersOf({ replicas, removing })}\tIsr: ${isr}`,
      version === "confluent" ? "\tOffline: " : "",
      adding.length + removing.length > 0 ? `\tAdding Replicas: ${adding}\tRemoving Replicas: ${removing}` : "",
      version === "4.4" ? "\tElr: \tLastKnownElr: N/A" : "",
    ].join("");
  return `${byTopic(partitions)
    .flatMap(([topic, members]) => [heading(topic, members), ...members.map(line)])
    .join("\n")}\n`;
}

export function printKcat({ brokers, partitions }) {
  const [live, topics] = [brokers.filter(({ live }) => live), byTopic(partitions)];
  const line = (entry) =>
    `    partition ${entry.partition}, leader ${entry.leader ?? -1}, replicas: ${holdersOf(entry)}, isrs: ${entry.isr}${entry.leader === null ? ", Broker: Leader not available" : ""}`;
  return [
    "Metadata for all topics (from broker 1: kafka-1.example.com:9092/1):",
    ` ${live.length} brokers:`,
    ...live.map(({ id }) => `  broker ${id} at kafka-${id}.example.com:9092`),
    ` ${topics.length} topics:`,
    ...topics.flatMap(([topic, members]) => [
      `  topic "${topic}" with ${members.length} partitions:`,
      ...members.map(line),
    ]),
    "",
  ].join("\n");
}

export function printKcatJson({ brokers, partitions }) {
  const entries = (ids) => ids.map((id) => ({ id }));
  return JSON.stringify({
    originating_broker: { id: 1, name: "kafka-1.example.com:9092/1" },
    query: { topic: "*" },
    brokers: entries(brokers.filter(({ live }) => live).map(({ id }) => id)),
    topics: byTopic(partitions).map(([topic, members]) => ({
      topic,
      partitions: members.map((entry) => ({
        partition: entry.partition,
        leader: entry.leader ?? -1,
        replicas: entries(holdersOf(entry)),
        isrs: entries(entry.isr),
      })),
    })),
  });
}

export function printLogDirs({ brokers, partitions }) {
  const stored = new Map(brokers.filter(({ live }) => live).map(({ id }) => [id, []]));
  for (const entry of partitions) {
    const replica = {
      partition: `${entry.topic}-${entry.partition}`,
      size: entry.sizeBytes,
      offsetLag: 0,
      isFuture: false,
    };
    for (const id of holdersOf(entry)) stored.get(id)?.push(replica);
  }
  const json = {
    brokers: [...stored].map(([broker, partitions]) => ({
      broker,
      logDirs: [{ partitions, error: null, logDir: "/data" }],
    })),
    version: 1,
  };
  return `Querying brokers for log directories information\nReceived log directory information from brokers ${[...stored.keys()]}\n${JSON.stringify(json)}\n`;
}
