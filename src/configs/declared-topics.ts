import type { TopicRequest } from "../model/cluster/topic-admin.ts";
import { type Change, type DeclaredTopic, FACTOR_KEY, PARTITIONS_KEY, type TopicSize } from "../model/config/change.ts";
import type { Edit } from "../model/config/entities.ts";

export interface TopicDifference {
  readonly changes: readonly Change[];
  readonly unmet: readonly Change[];
  /** What makes the changes. A creation has the topic's configs, so that it never runs without them. */
  readonly requests: readonly TopicRequest[];
}

/** A missing topic is created only if it gives both numbers, so that a misspelt name among configs stays an error. */
export function compareTopics(
  declared: readonly DeclaredTopic[],
  sizes: ReadonlyMap<string, TopicSize>,
  edits: readonly Edit[],
): TopicDifference {
  const [changes, unmet, requests]: [Change[], Change[], TopicRequest[]] = [[], [], []];
  const valuesOf = new Map(
    edits.flatMap(({ entity, values }) => (entity.type === "topics" ? [[entity.name, values]] : [])),
  );
  for (const { topic, partitionCount, factor } of declared) {
    const changeOf = (key: string, before: string | null, after: number): Change => ({
      entity: { type: "topics", name: topic },
      key,
      action: before === null ? "add" : "change",
      before,
      after: String(after),
      hidden: false,
    });
    const size = sizes.get(topic);
    if (!size) {
      if (partitionCount === undefined || factor === undefined) continue;
      const configs = new Map(
        [...(valuesOf.get(topic) ?? [])].flatMap(([key, value]) => (value === null ? [] : [[key, value]])),
      );
      changes.push(changeOf(PARTITIONS_KEY, null, partitionCount), changeOf(FACTOR_KEY, null, factor));
      requests.push({ topic, present: 0, partitionCount, factor, configs });
      continue;
    }
    const { partitionCount: present, factors } = size;
    if (partitionCount !== undefined && partitionCount !== present) {
      (partitionCount > present ? changes : unmet).push(changeOf(PARTITIONS_KEY, String(present), partitionCount));
      if (partitionCount > present) requests.push({ topic, present, partitionCount });
    }
    if (factor !== undefined && factors.some((one) => one !== factor))
      unmet.push(changeOf(FACTOR_KEY, factors.join(), factor));
  }
  return { changes, unmet, requests };
}
