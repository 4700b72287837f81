export type BrokerId = number;

/** By the id of a broker that leaves, the one that takes all its replicas. */
export type Replacements = Readonly<Record<string, BrokerId>>;

export interface PartitionRef {
  readonly topic: string;
  readonly partition: number;
}

export const STATE_TOPIC = "_ballast_state";

/** Our own topics shrink with the cluster, move first and never cause a refusal. */
export function isOwnTopic(topic: string): boolean {
  return topic.startsWith("_ballast_");
}

/** Kafka's own spelling. It is unique, and so serves as a key: the last hyphen ends the topic. */
export function partitionName({ topic, partition }: PartitionRef): string {
  return `${topic}-${partition}`;
}

export function byPartitionName<T extends PartitionRef>(items: readonly T[]): Map<string, T> {
  return new Map(items.map((item) => [partitionName(item), item]));
}

/** By code unit and not by locale, so that every machine sorts alike. */
export function comparePartitions(a: PartitionRef, b: PartitionRef): number {
  if (a.topic === b.topic) return a.partition - b.partition;
  return a.topic < b.topic ? -1 : 1;
}
