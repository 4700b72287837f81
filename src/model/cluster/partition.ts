export type BrokerId = number;

/** By the id of a broker that leaves, the one that takes all its replicas. */
export type Replacements = Readonly<Record<string, BrokerId>>;

export interface PartitionRef {
  readonly topic: string;
  readonly partition: number;
}

export const STATE_TOPIC = "_ballast_state";

/** Whether Kafka could have such a topic. It answers a question about any other name with an error. */
export function isTopicName(name: string): boolean {
  return /^(?!\.\.?$)[\w.-]{1,249}$/.test(name);
}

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

/** Finds a partition of another listing among `items`, given its place there. Two listings mostly have one order. */
export function finderOf<T extends PartitionRef>(
  items: readonly T[],
): (ref: PartitionRef, at: number) => T | undefined {
  let byName: Map<string, T> | undefined;
  return (ref, at) => {
    const item = items[at];
    if (item?.partition === ref.partition && item.topic === ref.topic) return item;
    byName ??= byPartitionName(items);
    return byName.get(partitionName(ref));
  };
}

/** By code unit and not by locale, so that every machine sorts alike. */
export function comparePartitions(a: PartitionRef, b: PartitionRef): number {
  if (a.topic === b.topic) return a.partition - b.partition;
  return a.topic < b.topic ? -1 : 1;
}
