import { liveIds, type PartitionState } from "../../model/cluster/cluster.ts";
import {
  type BrokerId,
  byPartitionName,
  comparePartitions,
  isTopicName,
  type PartitionRef,
  partitionName,
} from "../../model/cluster/partition.ts";
import type { Election, ElectionType } from "../../model/cluster/topic-admin.ts";
import { unique, without } from "../../model/collections.ts";
import { ClusterError, OperatorError } from "../../model/errors.ts";
import { brokersPhrase, counted, linesByTopic } from "../../model/words.ts";
import { readExistingState } from "../apache/session.ts";
import { checkAcls } from "../checks/acls.ts";
import type { Environment } from "../environment.ts";
import { untilShown } from "./until-shown.ts";

export interface ElectionRequest {
  readonly type: ElectionType;
  /** Left out, every partition that needs it. */
  readonly partitions?: readonly PartitionRef[];
  readonly dryRun: boolean;
}

/** Sorted by partition. Those of a dry run are what Kafka would answer, as far as the metadata shows it. */
export async function electLeaders(env: Environment, request: ElectionRequest): Promise<Election[]> {
  const { cluster } = env;
  const { type, partitions, dryRun } = request;
  const live = liveIds(await cluster.describeBrokers());
  // Kafka chooses an unclean leader itself, and a demoted one is better than none.
  const demoted = type === "preferred" ? await readDemoted(env) : [];
  const looks = dryRun || type === "unclean" || demoted.length > 0;
  const states = looks
    ? (await cluster.describeTopics(partitions && topicsOf(partitions).filter(isTopicName))).partitions
    : [];
  const known = byPartitionName(states);
  const expected = (partitions ?? states)
    .map((ref) => expectedElection(ref, known.get(partitionName(ref)), { type, live, demoted }))
    .filter(({ outcome }) => partitions || outcome !== "not-needed");
  const [leftOut, foreseen] = [having(expected, "demoted"), type === "unclean" ? having(expected, "elected") : []];
  if (dryRun) await checkAcls(env, [{ operation: "Alter" }], true);
  warnOfDemoted(env, leftOut, known);
  warnOfLoss(env, foreseen, known, live);
  if (dryRun) return expected.sort(comparePartitions);

  // Asked for all, Kafka would elect the demoted brokers too.
  const asked = demoted.length > 0 ? expected.filter(({ outcome }) => outcome !== "demoted") : partitions;
  const answers = await cluster.electLeaders(type, asked);
  const elected = having(answers, "elected");
  const named = byPartitionName(foreseen);
  if (type === "unclean")
    warnOfLoss(
      env,
      elected.filter((one) => !named.has(partitionName(one))),
      known,
      live,
    );
  const awaited = byPartitionName(elected);
  await untilShown(env, topicsOf(elected), (topics) =>
    [...topics.values()].flat().every((state) => !awaited.has(partitionName(state)) || isLedAsAsked(state, type)),
  );
  return [...answers.filter(({ outcome }) => partitions || outcome !== "not-needed"), ...leftOut].sort(
    comparePartitions,
  );
}

function having(elections: readonly Election[], wanted: Election["outcome"]): Election[] {
  return elections.filter(({ outcome }) => outcome === wanted).sort(comparePartitions);
}

function topicsOf(partitions: readonly PartitionRef[]): string[] {
  return unique(partitions.map(({ topic }) => topic));
}

function isLedAsAsked({ leader, replicas }: PartitionState, type: ElectionType): boolean {
  return type === "preferred" ? leader === replicas[0] : leader !== null;
}

function expectedElection(
  { topic, partition }: PartitionRef,
  state: PartitionState | undefined,
  { type, live, demoted }: { type: ElectionType; live: readonly BrokerId[]; demoted: readonly BrokerId[] },
): Election {
  const failed = (code: string, message: string): Election => {
    return { topic, partition, outcome: "failed", error: new ClusterError({ code, message }, { retriable: false }) };
  };
  if (!state) return failed("UNKNOWN_TOPIC_OR_PARTITION", "It does not exist, or this user may not describe it.");
  const { leader, replicas, isr } = state;
  const [first = -1] = replicas;
  if (isLedAsAsked(state, type)) return { topic, partition, outcome: "not-needed" };
  if (demoted.includes(first) && leader !== null) return { topic, partition, outcome: "demoted" };
  if (type === "unclean" && !replicas.some((id) => live.includes(id)))
    return failed("ELIGIBLE_LEADERS_NOT_AVAILABLE", "All of its replicas are down.");
  if (type === "preferred" && !(live.includes(first) && isr.includes(first)))
    return failed("PREFERRED_LEADER_NOT_AVAILABLE", `Its first replica, on broker ${first}, is down or out of sync.`);
  return { topic, partition, outcome: "elected" };
}

async function readDemoted(env: Environment): Promise<readonly BrokerId[]> {
  try {
    return (await readExistingState(env))?.state.demoted ?? [];
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    const message = `${error.message} Going on without the demotions that it may hold.`;
    env.reporter.warn({ code: "STATE_UNREADABLE", message });
    return [];
  }
}

type States = ReadonlyMap<string, PartitionState>;

function warnOfDemoted({ reporter }: Environment, leftOut: readonly PartitionRef[], known: States): void {
  if (leftOut.length === 0) return;
  const ids = unique(leftOut.flatMap((ref) => known.get(partitionName(ref))?.replicas.slice(0, 1) ?? []));
  reporter.warn({
    code: "DEMOTED",
    message: `No election is held for ${counted(leftOut.length, "partition")} whose first replica is on the demoted ${brokersPhrase(ids)}:`,
    details: linesByTopic(leftOut),
    next: `To end the demotion, use kafka-rebalance-cluster --restore ${ids.join()}.`,
  });
}

function warnOfLoss(
  { reporter }: Environment,
  losing: readonly PartitionRef[],
  known: States,
  live: readonly BrokerId[],
): void {
  if (losing.length === 0) return;
  reporter.warn({
    code: "RECORDS_AT_RISK",
    message: `An unclean election can lose records of ${counted(losing.length, "partition")}, acknowledged ones too:`,
    details: losing.map((ref) => {
      // With eligible leader replicas, Kafka empties the ISR.
      const { isr = [], replicas = [] } = known.get(partitionName(ref)) ?? {};
      const down = without(isr.length > 0 ? isr : replicas, live);
      return (
        partitionName(ref) +
        (down.length > 0 ? `: its newest records are on ${brokersPhrase(down).replace(/ and /, " or ")}` : "")
      );
    }),
    next: "The new leader was not in sync, and what it lacks is deleted from the other replicas when they return.",
  });
}
