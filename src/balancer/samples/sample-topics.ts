import * as z from "zod";
import { throwIfRejected } from "../../model/cluster/cluster.ts";
import type { RecordLog } from "../../model/cluster/record-log.ts";
import { isMoving, type Snapshot } from "../../model/cluster/snapshot.ts";
import { groupBy, inBatches, unique } from "../../model/collections.ts";
import { type ConfigEntry, changeTo, MIN_ISR_KEY, ownValue, topicResource } from "../../model/config/keys.ts";
import type { Balance } from "../../model/operation/plan.ts";
import type { Environment } from "../../operations/environment.ts";
import { createOwnTopic } from "../../operations/store/own-topics.ts";
import type { PlanningContext } from "../../plan/context.ts";
import { ownTopicReplicas } from "../../plan/own-topics.ts";
import { type Rates, SAMPLES_KEPT, type TrafficSample } from "./traffic-history.ts";

const PARTITION_SAMPLES_TOPIC = "_ballast_partition_samples";
const BROKER_SAMPLES_TOPIC = "_ballast_broker_samples";
export const SAMPLE_TOPICS = [PARTITION_SAMPLES_TOPIC, BROKER_SAMPLES_TOPIC];

const HOUR_MS = 3_600_000;
/** Kafka deletes only whole segments. */
const RETENTION = { "retention.ms": String(24 * HOUR_MS), "segment.ms": String(HOUR_MS) };
/** With the longest names that Kafka allows, a record stays under its limit of 1 MiB. */
const PARTITIONS_PER_RECORD = 3000;

/** No more than one fetch, which no throttle would hold back. */
const UNTHROTTLED_BYTES = 1024 ** 2;
const RECORD_BYTES = 1024 ** 2;

const header = z.object({ version: z.literal(1), at: z.iso.datetime() });
const partitionSample = header.extend({
  parts: z.int(),
  rates: z.record(z.string(), z.tuple([z.number().nonnegative(), z.number().nonnegative()])),
});
const brokerSample = header.extend({ unevenForMs: z.record(z.string(), z.number()) });

export interface History {
  readonly samples: readonly TrafficSample[];
  /** How long each imbalance had lasted. */
  readonly unevenForMs: Readonly<Record<string, number>>;
}

/** The two topics that carry the service's history over a restart. */
export class SampleTopics {
  private readonly logs: Readonly<Record<string, RecordLog>>;

  constructor(private readonly env: Environment) {
    this.logs = Object.fromEntries(SAMPLE_TOPICS.map((topic) => [topic, env.cluster.openLog(topic)]));
  }

  async create(context: PlanningContext): Promise<void> {
    for (const topic of SAMPLE_TOPICS)
      if (!context.snapshot.partitions.some((partition) => partition.topic === topic))
        await createOwnTopic(this.env, context, topic, RETENTION);
  }

  /** One that a client had Kafka create has the brokers' defaults: it may refuse our records, or keep them for ever. */
  async mend(context: PlanningContext): Promise<void> {
    const { cluster } = this.env;
    const partitions = context.snapshot.partitions.filter(
      ({ topic, leader }) => SAMPLE_TOPICS.includes(topic) && leader !== null,
    );
    for (const { topic, partition, leader, replicas } of partitions) {
      if (partition !== 0 || leader === null) continue;
      const resource = topicResource(topic);
      const [described] = await cluster.describeConfigs(leader, [resource]);
      const changes = Object.entries(mendedConfigs(described?.entries ?? [], replicas.length));
      if (changes.length > 0)
        throwIfRejected(await cluster.alterConfigs(changes.map(([key, value]) => changeTo({ resource, key }, value))));
    }
    // A lone replica that is lost would block the removal of its broker.
    const targets = partitions
      .filter((one) => one.replicas.length === 1 && !isMoving(one) && (one.sizeBytes ?? 0) <= UNTHROTTLED_BYTES)
      .map(({ topic, partition, replicas }) => ({
        topic,
        partition,
        replicas: ownTopicReplicas(context, replicas, context.options.settings.ownTopicReplicationFactor),
      }))
      .filter(({ replicas }) => replicas.length > 1);
    if (targets.length > 0) throwIfRejected(await cluster.reassign(targets));
  }

  async write(sample: TrafficSample, { levels }: Balance, unevenForMs: History["unevenForMs"]): Promise<void> {
    const at = new Date(this.env.clock.wallMs()).toISOString();
    const append = (topic: string, fields: object): Promise<void> | undefined =>
      this.logs[topic]?.append(JSON.stringify({ version: 1, at, ...fields }));
    const parts = sample.size > 0 ? inBatches([...sample], PARTITIONS_PER_RECORD) : [[]];
    for (const part of parts)
      await append(PARTITION_SAMPLES_TOPIC, { parts: parts.length, rates: Object.fromEntries(part) });
    const brokers = unique(levels.flatMap(({ brokers }) => brokers.map(({ id }) => id))).map((id, row) => ({
      id,
      ...Object.fromEntries(
        levels.map(({ goal, brokers }) => [
          goal,
          Number((brokers[row]?.before.load ?? 0).toFixed(goal === "cpu" ? 2 : 0)),
        ]),
      ),
    }));
    await append(BROKER_SAMPLES_TOPIC, { brokers, unevenForMs });
  }

  /** What is no older than `freshMs`. A clock that is far off only costs the history. */
  async read(snapshot: Snapshot, freshMs: number): Promise<History> {
    const isFresh = ({ at }: { at: string }): boolean => Math.abs(this.env.clock.wallMs() - Date.parse(at)) <= freshMs;
    const records = SAMPLES_KEPT * Math.ceil(snapshot.partitions.length / PARTITIONS_PER_RECORD);
    const parts = await this.tail(snapshot, PARTITION_SAMPLES_TOPIC, records, partitionSample);
    const samples = [...groupBy(parts.filter(isFresh), ({ at }) => at).values()]
      .filter((group) => group.length >= (group[0]?.parts ?? 0))
      .map((group) => new Map<string, Rates>(group.flatMap(({ rates }) => Object.entries(rates))));
    const last = (await this.tail(snapshot, BROKER_SAMPLES_TOPIC, 1, brokerSample)).findLast(isFresh);
    return { samples, unevenForMs: last?.unevenForMs ?? {} };
  }

  private async tail<T>({ partitions }: Snapshot, topic: string, count: number, schema: z.ZodType<T>): Promise<T[]> {
    const partition = partitions.find((candidate) => candidate.topic === topic && candidate.partition === 0);
    if (!partition || partition.leader === null) return [];
    const [range] = await this.env.cluster.describeOffsets(partition.leader, [partition]);
    const read = range && (await this.logs[topic]?.read(Math.max(range.startOffset, range.endOffset - count)));
    return (read?.records.slice(-count) ?? []).flatMap(({ value }) => {
      try {
        return [schema.parse(JSON.parse(value))];
      } catch {
        // Somebody else's record, or a newer release's.
        return [];
      }
    });
  }
}

/** A retention that somebody has set on the topic itself stays. */
function mendedConfigs(entries: readonly ConfigEntry[], factor: number): Record<string, string> {
  const inForce = (key: string): string | undefined => entries.find((entry) => entry.key === key)?.value ?? undefined;
  const isCompressed = !["producer", "uncompressed"].includes(inForce("compression.type") ?? "producer");
  return {
    ...(inForce("cleanup.policy")?.includes("compact") && { "cleanup.policy": "delete" }),
    ...(isCompressed && { "compression.type": "uncompressed" }),
    ...(Number(inForce("max.message.bytes")) < RECORD_BYTES && { "max.message.bytes": String(RECORD_BYTES) }),
    ...(Number(inForce(MIN_ISR_KEY)) > factor && { [MIN_ISR_KEY]: "1" }),
    ...(ownValue(entries, "retention.ms") === null && RETENTION),
  };
}
