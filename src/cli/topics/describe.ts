import { type Cluster, liveIds, type Reassignment } from "../../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { type DescribedPartition, isInternalTopic, type ListedTopic } from "../../model/cluster/topic-admin.ts";
import { inBatchesOfSize } from "../../model/collections.ts";
import { ClusterError } from "../../model/errors.ts";
import type { Json } from "../../report/json/findings.ts";
import { topicJson } from "../../report/json/topics.ts";
import { partitionLine, topicLine } from "../../report/text/topics.ts";
import { isGiven } from "../drop-in/arguments.ts";
import { onCluster, scriptLines } from "../drop-in/script.ts";
import { FILTERS, type Filter, type TopicsRun } from "./flags.ts";
import { chosenTopics, notFound, parseTopicId } from "./values.ts";

/** Kafka's default, and its brokers' limit. */
const PARTITIONS_PER_ANSWER = 2000;
const BOTH_GIVEN =
  "Only topic id will be used when both --topic and --topic-id are specified and topicId is not Uuid.ZERO_UUID";

type Picker = (partition: DescribedPartition, minIsr: number, live: readonly BrokerId[]) => boolean;

const PICKERS: Readonly<Record<Filter, Picker>> = {
  "under-replicated-partitions": ({ isr, factor }) => isr.length < factor,
  "under-min-isr-partitions": ({ leader, isr }, minIsr) => leader === null || isr.length < minIsr,
  "at-min-isr-partitions": ({ isr }, minIsr) => isr.length === minIsr,
  "unavailable-partitions": ({ leader }, _, live) => leader === null || !live.includes(leader),
};

export function list(run: TopicsRun): Promise<void> {
  return onCluster(run, async (cluster) => {
    const names = chosenTopics(await cluster.listTopics(), run.flags, false).map(({ topic }) => topic);
    run.console.result({ topics: names }, () => scriptLines(names.length > 0 ? names : [""]));
  });
}

/** Prints each batch of topics as it is read, and stops once nobody reads. */
export function describe(run: TopicsRun): Promise<void> {
  const { flags, given, context, console } = run;
  if (flags.ifExists && flags.topic !== undefined && flags.topicId !== undefined)
    console.result({}, () => scriptLines([BOTH_GIVEN]));
  const topicId = parseTopicId(flags.topicId);
  const pickers = (Object.keys(FILTERS) as Filter[])
    .filter((name) => isGiven(given, name))
    .map((name) => PICKERS[name]);
  // By id, Apache's script reads no eligible leaders.
  const perAnswer = topicId ? undefined : Math.max(1, flags.partitionSizeLimitPerResponse ?? PARTITIONS_PER_ANSWER);

  return onCluster(run, async (cluster) => {
    const all = await cluster.listTopics();
    const chosen = topicId ? withId(all, topicId, run) : chosenTopics(all, flags, true);
    const moving = byPartitionName(chosen.length > 0 ? await visibleReassignments(cluster) : []);
    const live = isGiven(given, "unavailable-partitions") ? liveIds(await cluster.describeBrokers()) : [];
    const json: Json[] = [];
    console.result({ topics: json }, () => "");
    for (const batch of inBatchesOfSize(chosen, PARTITIONS_PER_ANSWER, ({ partitionCount }) => partitionCount)) {
      if (context.stdout.isBroken) return;
      const names = batch.map(({ topic }) => topic);
      const details = await cluster.detailTopics(names, perAnswer);
      const failed = details.find(({ error }) => error);
      const lines: string[] = [];
      for (const topic of failed ? details.slice(0, details.indexOf(failed)) : details) {
        const partitions = topic.partitions.map((one) => described(one, moving.get(partitionName(one))));
        const picked = partitions.filter((one) => pickers.some((picks) => picks(one, topic.minIsr, live)));
        if (pickers.length > 0 ? picked.length === 0 : flags.topicsWithOverrides && topic.configs.length === 0)
          continue;
        const shown = pickers.length > 0 || flags.topicsWithOverrides ? picked : partitions;
        const factor = partitions[0]?.factor ?? 0;
        if (flags.format === "json") json.push(topicJson(topic, factor, shown));
        else lines.push(pickers.length > 0 ? "" : topicLine(topic, factor), shown.map(partitionLine).join(""));
      }
      console.result({}, () => lines.join(""));
      if (failed) throw failed.error;
    }
  });
}

function described(
  partition: Omit<DescribedPartition, "move" | "factor">,
  move: Reassignment | undefined,
): DescribedPartition {
  const { replicas } = partition;
  // A move that has ended since it was listed does not count.
  const isUnderWay = move && replicas.some((id) => move.adding.includes(id) || move.removing.includes(id));
  return { ...partition, move, factor: isUnderWay ? move.replicas.length - move.adding.length : replicas.length };
}

function withId(all: readonly ListedTopic[], id: string, { flags }: TopicsRun): ListedTopic[] {
  const found = all.filter(
    ({ topic, topicId }) => topicId === id && !(flags.excludeInternal && isInternalTopic(topic)),
  );
  if (found.length === 0 && !flags.ifExists) throw notFound(`TopicId '${id}'`);
  return found;
}

/** Apache's script goes on without them for a user who may not list them. */
function visibleReassignments(cluster: Cluster): Promise<Reassignment[]> {
  return cluster.listReassignments().catch((error: unknown) => {
    if (error instanceof ClusterError && error.code === "CLUSTER_AUTHORIZATION_FAILED") return [];
    throw error;
  });
}
