import type { Acl, AclOperation } from "../../model/cluster/acl.ts";
import { isConnectionFailure } from "../../model/cluster/connection.ts";
import { isOwnTopic, STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { unique, without } from "../../model/collections.ts";
import { UNTHROTTLED } from "../../model/config/keys.ts";
import { otherBalancerRefusal } from "../../model/config/other-balancer.ts";
import { type Finding, isRetriable, OperatorError } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import { addedBy, changingDirOn, type PlanSummary } from "../../model/operation/plan.ts";
import { drainedIdsOf } from "../../model/operation/spec.ts";
import { PlanningContext } from "../../plan/context.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import type { MoveRequest } from "../lifecycle/request.ts";
import { offeringStateFile, USE_STATE_FILE } from "../store/open.ts";
import { lowersMinIsr } from "../store/own-topics.ts";
import { checkStateTopic } from "../store/state-topic.ts";
import { lackingAcls, mayOnlyLook, missingAclsFinding, STATE_TOPIC_CREATION } from "./acls.ts";
import { checkThrottles } from "./throttles.ts";

interface Proposed {
  readonly kind?: string;
  readonly summary: PlanSummary;
  readonly snapshot: Snapshot;
  readonly warnings: readonly Finding[];
  readonly refusals?: readonly Finding[];
}

/** What a run will touch. */
interface Reach {
  /** Topics whose configs it reads, and those whose configs it changes. */
  readonly read: readonly string[];
  readonly changed: readonly string[];
  /** Throttles or cordons. */
  readonly changesBrokers: boolean;
  readonly stateTopicExists: boolean;
}

const TRIMMING: Acl = { operation: "Delete", topic: STATE_TOPIC };

const UNTRIMMED_STATE: Finding = {
  code: "STATE_NOT_TRIMMED",
  message: `This user may not delete old records of ${STATE_TOPIC}, so that topic will only grow.`,
  next: `Grant the ACL: Delete on topic ${STATE_TOPIC}.`,
};

/**
 * Finds what would make Kafka refuse a proposal: every ACL that this user lacks, any policy against its throttles
 * or the state topic, and a balancer that would work against it. A run is refused. A dry run still shows its plan, and so has that added to its `refusals`.
 */
export async function preflight<T extends Proposed>(
  env: Environment,
  request: MoveRequest,
  mode: "run" | "dry run",
  proposing: Promise<T>,
): Promise<T> {
  const proposal = await proposing.catch(async (error: unknown) => {
    throw await withAllThatIsMissing(env, request, error);
  });
  const { moves } = proposal.summary;
  const isRemoval = drainedIdsOf(request.spec).length > 0;
  if (proposal.kind === "done") return proposal;
  const { throttleBytesPerSec } = proposal.summary;

  const { variant, brokerIds = [] } = request.planning.maintenance ?? {};
  const resyncing = (variant === "recovery" ? proposal.snapshot.partitions : []).map(
    ({ topic, partition, replicas }): Move => ({
      topic,
      partition,
      replicas,
      from: without(replicas, brokerIds),
      source: -1,
      sizeBytes: 0,
    }),
  );
  const copying = [...moves, ...resyncing].filter((move) => addedBy(move).length > 0 && !isOwnTopic(move.topic));
  const throttled = throttleBytesPerSec === UNTHROTTLED ? [] : copying;
  const { lacking, mayTrim } = await ask(env, {
    read: unique(copying.map(({ topic }) => topic)),
    changed: unique([...throttled, ...moves.filter(lowersMinIsr)].map(({ topic }) => topic)),
    changesBrokers:
      throttled.length > 0 ||
      moves.some((move) => changingDirOn(move).length > 0) ||
      (isRemoval && (await retryBriefly(env, () => env.cluster.canCordon()))),
    stateTopicExists: proposal.snapshot.partitions.some(({ topic }) => topic === STATE_TOPIC),
  });
  const warned = (...warnings: Finding[]): T => ({ ...proposal, warnings: [...proposal.warnings, ...warnings] });
  if (lacking.length > 0 && mode === "dry run" && (await mayOnlyLook(env.cluster))) return warned(findingOf(lacking));
  try {
    if (lacking.length > 0) throw new OperatorError(findingOf(lacking));
    const context = new PlanningContext(proposal.snapshot, request.planning);
    const rival = otherBalancerRefusal(proposal.snapshot, context.options.settings);
    const movesData = moves.some((move) => addedBy(move).length + changingDirOn(move).length > 0);
    if (rival && movesData && proposal.kind !== "resume") throw new OperatorError(rival);
    await retryBriefly(env, () => checkThrottles(env, [...moves, ...resyncing], throttleBytesPerSec));
    await offeringStateFile(retryBriefly(env, () => checkStateTopic(env, context)));
  } catch (error) {
    if (mode === "run" || !(error instanceof OperatorError)) throw error;
    return { ...proposal, refusals: [...(proposal.refusals ?? []), ...error.findings] };
  }
  return mayTrim ? proposal : warned(UNTRIMMED_STATE);
}

/** Where ACLs stopped even the reading there is no plan, so every topic that the request could move counts. */
async function withAllThatIsMissing(env: Environment, request: MoveRequest, error: unknown): Promise<unknown> {
  if (!(error instanceof OperatorError) || isConnectionFailure(error) || isRetriable(error)) return error;
  const { leaving, rebalance, isExcluded } = request.planning;
  const drained = drainedIdsOf(request.spec);
  const isRefusal = ({ code }: Finding): boolean => code.endsWith("_AUTHORIZATION_FAILED");
  const planned = unique(request.savedPlan?.moves.map(({ topic }) => topic) ?? []);
  try {
    const isAboutAcls =
      error.findings.some((finding) => isRefusal(finding) || finding.code === "HIDDEN_TOPICS") ||
      (planned.length > 0 && (await env.cluster.describeTopics(planned)).deniedTopics.length > 0);
    if (!isAboutAcls) return error;
    const { partitions } = await env.cluster.describeTopics();
    const movable = partitions.filter(
      ({ topic, replicas }) => replicas.some((id) => drained.includes(id)) || (rebalance && !isExcluded(topic)),
    );
    const topics = request.savedPlan ? planned : unique(movable.map(({ topic }) => topic));
    const { lacking } = await ask(env, {
      read: unique([...topics, ...(rebalance ? partitions : movable).map(({ topic }) => topic)]),
      changed: topics.filter((topic) => !isOwnTopic(topic) || leaving.length > 0),
      changesBrokers: true,
      stateTopicExists: partitions.some(({ topic }) => topic === STATE_TOPIC),
    });
    if (lacking.length === 0) return error;
    const met = error.findings.map((finding) => (isRefusal(finding) ? { ...finding, next: undefined } : finding));
    return new OperatorError([...met, findingOf(lacking)], { cause: error });
  } catch (later) {
    return later instanceof OperatorError ? error : later;
  }
}

async function ask(env: Environment, reach: Reach): Promise<{ lacking: Acl[]; mayTrim: boolean }> {
  const on = (topic: string | undefined, ...operations: AclOperation[]): Acl[] =>
    operations.map((operation) => ({ operation, topic }));
  const creation = reach.stateTopicExists ? [] : STATE_TOPIC_CREATION;
  const wanted = [
    ...on(undefined, "Describe", "DescribeConfigs", "Alter"),
    ...(reach.changesBrokers ? on(undefined, "AlterConfigs") : []),
    ...(env.openStateFile ? [] : [...on(STATE_TOPIC, "Read", "Write"), ...creation, TRIMMING]),
    ...reach.read.toSorted().flatMap((topic) => on(topic, "Describe", "DescribeConfigs")),
    ...reach.changed.toSorted().flatMap((topic) => on(topic, "AlterConfigs")),
  ];

  const lacking = await retryBriefly(env, () => lackingAcls(env.cluster, wanted));
  return { lacking: without(lacking, [TRIMMING]), mayTrim: !lacking.includes(TRIMMING) };
}

function findingOf(lacking: readonly Acl[]): Finding {
  const aboutState = lacking.some(({ topic, operation }) => topic === STATE_TOPIC && !operation.endsWith("Configs"));
  return missingAclsFinding(lacking, ...(aboutState ? [USE_STATE_FILE] : []));
}
