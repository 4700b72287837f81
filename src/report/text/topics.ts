import { type BrokerId, partitionName } from "../../model/cluster/partition.ts";
import type {
  DescribedPartition,
  Election,
  ElectionType,
  TopicAnswer,
  TopicDetails,
} from "../../model/cluster/topic-admin.ts";
import { javaMessageOf } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import { printable } from "./style.ts";

/** The lines of kafka-topics and kafka-leader-election. Scripts parse all but those of a dry run, which are ours. */

export const COLLISION_WARNING =
  "WARNING: Due to limitations in metric names, topics with a period ('.') or underscore ('_') could collide. To avoid issues it is best to use either, but not both.";
export const DRY_RUN_LINE = "Nothing has changed: this was a dry run.";

/** This and the next have tabs, so they escape their own fields and end their own line. */
export function topicLine({ topic, topicId, partitions, configs }: TopicDetails, factor: number): string {
  const id = topicId === undefined ? "" : `\tTopicId: ${topicId}`;
  const pairs = printable(configs.map(([key, value]) => `${key}=${value}`).join());
  return `Topic: ${printable(topic)}${id}\tPartitionCount: ${partitions.length}\tReplicationFactor: ${factor}\tConfigs: ${pairs}\n`;
}

export function partitionLine(described: DescribedPartition): string {
  const { topic, partition, leader, replicas, isr, move, elr, lastKnownElr } = described;
  const moving = move ? `\tAdding Replicas: ${move.adding}\tRemoving Replicas: ${move.removing}` : "";
  return `\tTopic: ${printable(topic)}\tPartition: ${partition}\tLeader: ${leader ?? "none"}\tReplicas: ${replicas}\tIsr: ${isr}${moving}\tElr: ${elr ?? "N/A"}\tLastKnownElr: ${lastKnownElr ?? "N/A"}\n`;
}

export function requestLines({ request, resolved }: TopicAnswer): string[] {
  const { topic, present, assignment } = request;
  const total = assignment ? present + assignment.length : (resolved ?? request).partitionCount;
  const count = total === undefined ? "Kafka's default number of partitions" : counted(total - present, "partition");
  const what = present === 0 ? `create topic ${topic} with ${count}` : `add ${count} to topic ${topic}`;
  const lineOf = (replicas: readonly BrokerId[], at: number): string =>
    `  ${partitionName({ topic, partition: present + at })}: ${replicas}`;
  return [
    `Would ${what}${assignment ? ", on these brokers:" : ", placed by Kafka."}`,
    ...(assignment ?? []).map(lineOf),
  ];
}

export function electionLines(type: ElectionType, elections: readonly Election[]): string[] {
  const kind = `leader election (${type.toUpperCase()})`;
  const lineOf = (wanted: Election["outcome"], opening: string): string[] => {
    const names = elections.filter(({ outcome }) => outcome === wanted).map(partitionName);
    return names.length > 0 ? [`${opening} for partitions ${names.join(", ")}`] : [];
  };
  return [
    ...lineOf("elected", `Successfully completed ${kind}`),
    ...lineOf("not-needed", "Valid replica already elected"),
    ...elections.flatMap(({ error, ...ref }) =>
      error ? `Error completing ${kind} for partition: ${partitionName(ref)}: ${javaMessageOf(error)}` : [],
    ),
  ];
}

export function plannedElectionLines(type: ElectionType, elections: readonly Election[]): string[] {
  const lines = elections.map(({ outcome, error, ...ref }) => {
    const name = partitionName(ref);
    return {
      elected: `Would elect ${type === "preferred" ? `the first replica of ${name}` : `an unclean leader for ${name}, which can lose records`}`,
      "not-needed": `${name} needs no election`,
      demoted: `Would leave out ${name}, whose first replica is demoted`,
      failed: `Could not elect a leader for ${name}. ${error?.message}`,
    }[outcome];
  });
  return [...(lines.length > 0 ? lines : ["No partition needs an election."]), DRY_RUN_LINE];
}
