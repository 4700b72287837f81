import type { Acl, AclOperation } from "../model/acl.ts";
import { unique, without } from "../model/collections.ts";
import { isConnectionFailure } from "../model/connection.ts";
import { type Finding, isRetriable, OperatorError } from "../model/errors.ts";
import { isOwnTopic, STATE_TOPIC } from "../model/partition.ts";
import { addedBy, type PlanSummary, shiftedBy } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { type Environment, patiently } from "./environment.ts";
import { lackingAcls, missingAclsFinding, STATE_TOPIC_CREATION } from "./missing-acls.ts";
import { lowersMinIsr } from "./own-topics.ts";
import type { MoveRequest } from "./request.ts";
import { drainedIdsOf } from "./request.ts";
import { USE_STATE_FILE } from "./state-store.ts";

interface Proposed {
  readonly kind?: string;
  readonly summary: PlanSummary;
  readonly snapshot: Snapshot;
  readonly warnings: readonly Finding[];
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

/** Names at once every ACL that a proposal needs and this user lacks. A run is refused, and a dry run warned. */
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
  const isRemoval = drainedIdsOf(request.planning).length > 0;
  if (proposal.kind === "done" || (mode === "dry run" && moves.length === 0 && !isRemoval)) return proposal;

  const { variant, brokerIds = [] } = request.planning.maintenance ?? {};
  const resyncing = (variant === "recovery" ? proposal.snapshot.partitions : []).filter(({ replicas }) =>
    replicas.some((id) => brokerIds.includes(id)),
  );
  const throttled = [...moves.filter((move) => addedBy(move).length > 0), ...resyncing].filter(
    ({ topic }) => !isOwnTopic(topic),
  );
  const { lacking, mayTrim } = await ask(env, {
    read: unique(throttled.map(({ topic }) => topic)),
    changed: unique([...throttled, ...moves.filter(lowersMinIsr)].map(({ topic }) => topic)),
    changesBrokers:
      throttled.length > 0 ||
      moves.some((move) => shiftedBy(move).length > 0) ||
      (isRemoval && (await patiently(env, () => env.cluster.canCordon()))),
    stateTopicExists: proposal.snapshot.partitions.some(({ topic }) => topic === STATE_TOPIC),
  });
  if (lacking.length > 0 && mode === "run") throw new OperatorError(findingOf(lacking));
  const untrimmed = mayTrim ? [] : [UNTRIMMED_STATE];
  return { ...proposal, warnings: [...proposal.warnings, ...(lacking.length > 0 ? [findingOf(lacking)] : untrimmed)] };
}

/** Where ACLs stopped even the reading there is no plan, so every topic that the request could move counts. */
async function withAllThatIsMissing(env: Environment, request: MoveRequest, error: unknown): Promise<unknown> {
  if (!(error instanceof OperatorError) || isConnectionFailure(error) || isRetriable(error)) return error;
  const { leaving, rebalance, isExcluded } = request.planning;
  const drained = drainedIdsOf(request.planning);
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

  const lacking = await patiently(env, () => lackingAcls(env.cluster, wanted));
  return { lacking: without(lacking, [TRIMMING]), mayTrim: !lacking.includes(TRIMMING) };
}

function findingOf(lacking: readonly Acl[]): Finding {
  const aboutState = lacking.some(({ topic, operation }) => topic === STATE_TOPIC && !operation.endsWith("Configs"));
  return missingAclsFinding(lacking, ...(aboutState ? [USE_STATE_FILE] : []));
}
