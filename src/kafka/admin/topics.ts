import { PLACEMENT_KEY } from "../../model/cluster/observers.ts";
import { type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import type { Deletion } from "../../model/cluster/topic-admin.ts";
import {
  ELECTION_TYPES,
  type Election,
  type ElectionType,
  type ListedTopic,
  type PartitionDetails,
  type TopicAnswer,
  type TopicDetails,
  type TopicRequest,
} from "../../model/cluster/topic-admin.ts";
import { groupBy, inBatches, inBatchesOfSize } from "../../model/collections.ts";
import { CONFIG_SOURCES } from "../../model/config/admin.ts";
import { compareText } from "../../model/config/entities.ts";
import { MIN_ISR_KEY } from "../../model/config/keys.ts";
import type { ClusterError } from "../../model/errors.ts";
import type { Link } from "../connection/link.ts";
import type { Metadata, Router } from "../connection/router.ts";
import { createTopics, describeConfigs, electLeaders } from "../protocol/admin-apis.ts";
import { byTopic } from "../protocol/by-topic.ts";
import { type Attempt, CODE, check, type Outcome, protocolError } from "../protocol/error-codes.ts";
import * as apis from "../protocol/topic-apis.ts";
import { describingBatches, WIRE_TYPE } from "./resources.ts";

/** A KRaft operation may write 10,000 records: one for each topic, partition and config. */
export const RECORDS_PER_REQUEST = 5000;
const DEFAULT_SOURCE = CONFIG_SOURCES.indexOf("DEFAULT_CONFIG");

type Page = ReturnType<typeof apis.describeTopicPartitions.decode>;

export async function listTopics(router: Router): Promise<ListedTopic[]> {
  return (await router.metadata(null)).topics
    .map(({ name, id, partitions }) => ({ topic: name, topicId: id, partitionCount: partitions.length }))
    .sort((a, b) => compareText(a.topic, b.topic));
}

export async function detailTopics(
  router: Router,
  names: readonly string[],
  partitionsPerAnswer?: number,
): Promise<TopicDetails[]> {
  const paged = await router.anyBroker((link) => readPages(link, names, partitionsPerAnswer));
  const pieces = groupBy<(Page | Metadata)["topics"][number], string>(
    paged ?? (await router.metadata(names)).topics,
    ({ name }) => name,
  );
  const resources = names.map((resourceName) => ({ resourceType: WIRE_TYPE.topics, resourceName, keys: null }));
  const answers = router.inParallel(describingBatches(resources), (link, batch) =>
    link.send(describeConfigs, { resources: batch, includeSynonyms: false, includeDocumentation: false }),
  );
  const results = (await Promise.all(answers)).flatMap(({ results }) => results);
  const described = new Map(results.map((result) => [result.resourceName, result]));
  return names.flatMap((topic) => {
    const [parts = [], result] = [pieces.get(topic), described.get(topic)];
    const [first] = parts;
    if (!first || !result || [first, result].some(({ errorCode }) => errorCode === CODE.UNKNOWN_TOPIC_OR_PARTITION))
      return [];
    check(first, onTopic("describe", "Describe", topic));
    const partitions = parts.flatMap(({ partitions }) => partitions.map((one) => partitionDetails(topic, one)));
    return {
      topic,
      topicId: first.id,
      partitions: partitions.sort((a, b) => a.partition - b.partition),
      configs: result.configs
        .filter(({ source }) => source !== DEFAULT_SOURCE)
        .map(({ name, value }) => [name, value] as const)
        .sort(([a], [b]) => compareText(a, b)),
      minIsr: Number(result.configs.find(({ name }) => name === MIN_ISR_KEY)?.value ?? 1),
      error: errorOf(result, onTopic("read the configs of", "DescribeConfigs", topic)),
    };
  });
}

/** A topic that spans two answers comes in two pieces. */
async function readPages(
  link: Link,
  names: readonly string[],
  mostPartitions: number | undefined,
): Promise<Page["topics"] | undefined> {
  if (mostPartitions === undefined || link.versionOf(apis.describeTopicPartitions) === undefined) return undefined;
  const pages: Page[] = [];
  do {
    const cursor = pages.at(-1)?.cursor ?? null;
    const topics = names.filter((name) => !cursor || name >= cursor.topic).map((name) => ({ name }));
    pages.push(await link.send(apis.describeTopicPartitions, { topics, mostPartitions, cursor }));
  } while (pages.at(-1)?.cursor);
  return pages.flatMap(({ topics }) => topics);
}

function partitionDetails(
  topic: string,
  described: Metadata["topics"][number]["partitions"][number] & Partial<Pick<PartitionDetails, "elr" | "lastKnownElr">>,
): PartitionDetails {
  const { index, leader, replicas, isr, elr = null, lastKnownElr = null } = described;
  return { topic, partition: index, leader: leader < 0 ? null : leader, replicas, isr, elr, lastKnownElr };
}

export async function addPartitions(
  router: Router,
  requests: readonly TopicRequest[],
  options: { validateOnly: boolean; timeoutMs: number },
): Promise<TopicAnswer[]> {
  const recordsOf = ({
    present,
    assignment,
    partitionCount = assignment?.length ?? 1,
    configs,
  }: TopicRequest): number => 1 + Math.max(0, partitionCount - present) + (configs?.size ?? 0);
  const answers: TopicAnswer[] = [];
  for (const [isNew, alike] of groupBy(requests, ({ present }) => present === 0)) {
    for (const batch of inBatchesOfSize(alike, RECORDS_PER_REQUEST, recordsOf)) {
      const outcomes = await askController(router, async (link) =>
        isNew ? create(link, batch, options) : grow(link, batch, options),
      );
      const byName = new Map(outcomes.map((outcome) => [outcome.name, outcome]));
      for (const request of batch) {
        const { resolved, ...outcome } = byName.get(request.topic) ?? { errorCode: CODE.UNKNOWN_SERVER_ERROR };
        const attempt = isNew
          ? onTopic("create", "Create", request.topic)
          : onTopic("add partitions to", "Alter", request.topic);
        answers.push({ request, resolved, error: errorOf(outcome, attempt) });
      }
    }
  }
  return answers;
}

type Sending = (
  link: Link,
  batch: readonly TopicRequest[],
  options: { validateOnly: boolean; timeoutMs: number },
) => Promise<readonly (Outcome & Pick<TopicAnswer, "resolved"> & { name: string })[]>;

const create: Sending = async (link, batch, options) => {
  const topics = batch.map(({ topic, partitionCount = -1, factor = -1, assignment, configs = [] }) => ({
    name: topic,
    partitionCount: assignment ? -1 : partitionCount,
    replicationFactor: assignment ? -1 : factor,
    assignments: (assignment ?? []).map((replicas, index) => ({ index, replicas })),
    configs: [...configs].map(([name, value]) => ({ name, value })),
  }));
  const response = await link.send(createTopics, { topics, ...options });
  return response.topics.map(({ partitionCount, replicationFactor: factor, configs, ...outcome }) => {
    const isRackBound = (configs ?? []).some(({ name, value }) => name === PLACEMENT_KEY && value);
    return { ...outcome, resolved: partitionCount > 0 ? { partitionCount, factor, isRackBound } : undefined };
  });
};

const grow: Sending = async (link, batch, options) => {
  const topics = batch.map(({ topic, partitionCount = -1, assignment }) => ({
    name: topic,
    count: partitionCount,
    assignments: assignment?.map((replicas) => ({ replicas })) ?? null,
  }));
  return (await link.send(apis.createPartitions, { topics, ...options })).topics;
};

export async function deleteTopics(router: Router, all: readonly string[], timeoutMs: number): Promise<Deletion[]> {
  const outcomes: (Outcome & { name: string })[] = [];
  for (const names of inBatches(all, RECORDS_PER_REQUEST)) {
    const send = async (link: Link): Promise<readonly (typeof outcomes)[number][]> =>
      (await link.send(apis.deleteTopics, { names, timeoutMs })).topics;
    outcomes.push(...(await askController(router, send)));
  }
  return outcomes.map(({ name, ...outcome }) => ({
    topic: name,
    error: errorOf(outcome, onTopic("delete", "Delete", name)),
  }));
}

export async function elect(
  router: Router,
  type: ElectionType,
  partitions: readonly PartitionRef[] | undefined,
  timeoutMs: number,
): Promise<Election[]> {
  const attempt = (what: string): Attempt => ({ action: `elect a leader for ${what}`, acl: "Alter on the cluster" });
  const answers: (Outcome & PartitionRef)[][] = [];
  for (const batch of partitions ? inBatches(partitions, RECORDS_PER_REQUEST) : [null]) {
    const topics = batch && byTopic(batch, ({ partition }) => partition);
    answers.push(
      await askController(router, async (link) => {
        const response = await link.send(electLeaders, {
          electionType: ELECTION_TYPES.indexOf(type),
          topics,
          timeoutMs,
        });
        check(response, attempt("partitions"));
        return partitionOutcomes(response);
      }),
    );
  }
  return answers.flat().map(({ topic, partition, ...outcome }): Election => {
    if (outcome.errorCode === CODE.ELECTION_NOT_NEEDED) return { topic, partition, outcome: "not-needed" };
    const error = errorOf(outcome, attempt(partitionName({ topic, partition })));
    return { topic, partition, outcome: error ? "failed" : "elected", error };
  });
}

export function partitionOutcomes({
  topics,
}: Pick<ReturnType<typeof electLeaders.decode>, "topics">): (Outcome & PartitionRef)[] {
  return topics.flatMap(({ name, partitions }) =>
    partitions.map(({ index, ...outcome }) => ({ topic: name, partition: index, ...outcome })),
  );
}

/** In ZooKeeper mode, a broker that is not the controller says so of each item and not of the request. */
export function askController<T extends readonly Outcome[]>(
  router: Router,
  send: (link: Link) => Promise<T>,
): Promise<T> {
  return router.controller(async (link) => {
    const outcomes = await send(link);
    const misdirected = outcomes.find(({ errorCode }) => errorCode === CODE.NOT_CONTROLLER);
    if (misdirected) throw protocolError(misdirected, { action: "reach its controller", acl: "" });
    return outcomes;
  });
}

function onTopic(verb: string, permission: string, topic: string): Attempt {
  return { action: `${verb} topic ${topic}`, acl: `${permission} on topic ${topic}` };
}

function errorOf(outcome: Outcome, attempt: Attempt): ClusterError | undefined {
  return outcome.errorCode === CODE.NONE ? undefined : protocolError(outcome, attempt);
}
