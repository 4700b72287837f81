import { applyRules } from "../../advise/rule.ts";
import { RULES } from "../../advise/rules.ts";
import { DEFAULT_PARTITION_BYTES_PER_SEC, type MeasuredTopic, sizeTopic, sizingLines } from "../../advise/sizing.ts";
import type { Audit } from "../../model/advice.ts";
import type { ConnectionSettings } from "../../model/cluster/connection.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { sum } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import { describeVisible } from "../../operations/apache/session.ts";
import { sampleTraffic } from "../../operations/read/sample-traffic.ts";
import { surveyReadOnly } from "../../operations/read/survey.ts";
import { requestOf } from "../operation/request.ts";
import { connectionOf } from "../runtime/connection.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import { usage } from "./flags.ts";
import { type Run, repeatedOf } from "./run.ts";

const DEFAULT_SAMPLE_MS = 30_000;

export async function auditSize(run: Run): Promise<Audit> {
  const { flags, console } = run;
  if (flags.writeRate === undefined && flags.topic === undefined)
    throw usage("The write rate is unknown.", "Give it with --write-rate 100MB, or measure it with --topic NAME.");
  const { topic, connection } = flags.topic === undefined ? {} : await measure(run, flags.topic);
  const sizing = sizeTopic({
    writeBytesPerSec: Math.max(flags.writeRate ?? 0, topic?.writeBytesPerSec ?? 0),
    partitionBytesPerSec: flags.partitionRate ?? DEFAULT_PARTITION_BYTES_PER_SEC,
    consumerBytesPerSec: flags.consumerRate,
  });
  const json = {
    partitions: sizing.partitions,
    set_by: sizing.setBy,
    for_producers: sizing.forProducers,
    for_consumers: sizing.forConsumers ?? null,
    write_bytes_per_sec: sizing.writeBytesPerSec,
    partition_bytes_per_sec: sizing.partitionBytesPerSec,
    consumer_bytes_per_sec: sizing.consumerBytesPerSec ?? null,
    topic: topic
      ? { name: topic.name, partitions: topic.partitions, write_bytes_per_sec: topic.writeBytesPerSec ?? null }
      : null,
  };
  console.result({ sizing: json }, () => "");
  const facts = { sizing, topic, repeated: repeatedOf(run, connection) };
  return { title: "Topic size", summary: sizingLines(facts), ...applyRules(RULES.sizing, facts, flags.ignore ?? []) };
}

async function measure(run: Run, name: string): Promise<{ topic?: MeasuredTopic; connection?: ConnectionSettings }> {
  const { flags, console } = run;
  if (flags.snapshot !== undefined) {
    const { readSnapshot } = await import("../../formats/snapshots/file.ts");
    const { partitions } = await readSnapshot(flags.snapshot, { disableRackAware: true }, (one) => console.warn(one));
    return { topic: measured(run, name, partitionsOf(name, partitions), "Export the snapshot with --sample 30s.") };
  }
  const connection = await connectionOf(run);
  const asked = flags.prometheus === undefined ? undefined : await requestOf(run, { kind: "rebalance" });
  const request = asked?.monitoring && { ...asked, monitoring: { ...asked.monitoring, skipsCpu: true } };
  return withCluster(run, async ({ env }) => {
    const states = partitionsOf(name, await describeVisible(env.cluster, [name]));
    if (request) {
      const { snapshot, warnings } = await surveyReadOnly(env, request);
      for (const finding of warnings) console.warn(finding);
      return { topic: measured(run, name, partitionsOf(name, snapshot.partitions), "Try again."), connection };
    }
    const { withTraffic } = await sampleTraffic(env, flags.sample ?? DEFAULT_SAMPLE_MS);
    const { partitions } = withTraffic({ partitions: states.map((state) => ({ ...state, adding: [], removing: [] })) });
    return { topic: measured(run, name, partitions, "Try again once every partition has a leader."), connection };
  });
}

function partitionsOf<T extends { topic: string }>(name: string, all: readonly T[]): T[] {
  const partitions = all.filter(({ topic }) => topic === name);
  if (partitions.length > 0) return partitions;
  throw new OperatorError({ code: "NO_SUCH_TOPIC", message: `There is no topic ${name}.`, next: "Check --topic." });
}

function measured({ flags }: Run, name: string, partitions: readonly Partition[], next: string): MeasuredTopic {
  const unknown = partitions.filter(({ bytesInPerSec }) => bytesInPerSec === undefined);
  if (unknown.length > 0) {
    if (flags.writeRate !== undefined) return { name, partitions: partitions.length };
    const message = `The write rate of ${counted(unknown.length, "partition")} of ${name} is unknown.`;
    throw new OperatorError({ code: "NO_WRITE_RATE", message, next });
  }
  const writeBytesPerSec = sum(partitions, ({ bytesInPerSec = 0 }) => bytesInPerSec);
  return { name, partitions: partitions.length, writeBytesPerSec };
}
