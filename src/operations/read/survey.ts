import { addedBrokerWarnings, withAddedCores } from "../../model/cluster/added-brokers.ts";
import { checkBrokerFacts, withBrokerFacts } from "../../model/cluster/broker-facts.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { isConnectionFailure } from "../../model/cluster/connection.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { unique, without } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { operationPhrase } from "../../model/operation/kinds.ts";
import { drainedIdsOf } from "../../model/operation/spec.ts";
import { brokersPhrase, counted } from "../../model/words.ts";
import { withGivenPlacement } from "../../plan/findings/placement.ts";
import { emptyState, runningOperation } from "../../state/fold.ts";
import type { State } from "../../state/records.ts";
import { checkSavedVoters, checkVoterRemoval } from "../checks/voters.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import type { MoveRequest, Survey } from "../lifecycle/request.ts";
import { measureBusiestRate } from "../lifecycle/throttle-setting.ts";
import { measureTraffic } from "../load/measure.ts";
import { openState, statesOf } from "../store/open.ts";
import { readMinIsrs } from "./min-isrs.ts";
import { QUORUM_NEEDS_VOTES, quorumFinding } from "./quorum.ts";
import {
  hiddenTopicFindings,
  remainingInDir,
  remainingReplicasOf,
  type Scan,
  scanCluster,
  unprovableOnceStopped,
} from "./scan.ts";
import { snapshotOf } from "./snapshot.ts";

export function surveySnapshot(given: Snapshot, { planning, facts, spec }: MoveRequest): Survey {
  const ids = given.brokers.map(({ id }) => id);
  refuseUnknown(without([...planning.leaving, ...(planning.maintenance?.brokerIds ?? [])], ids), ids);
  checkBrokerFacts(facts, ids);
  const snapshot = withGivenPlacement(withBrokerFacts(given, facts), planning);
  return { snapshot, warnings: [...checkSavedVoters(given, spec), ...addedBrokerWarnings(snapshot)] };
}

/** For work that only reads, and so goes on although the state topic is unreadable or an operation is running. */
export function surveyReadOnly(env: Environment, request: MoveRequest): Promise<Survey> {
  return surveyForDryRun(env, { ...request, throttle: undefined });
}

/** The same, but for a plan: with an automatic throttle it also watches the traffic, to find the first rate. */
export async function surveyForDryRun(env: Environment, request: MoveRequest): Promise<Survey> {
  const membership = await env.cluster.describeBrokers();
  const states = await openState(env, membership).then(statesOf, (error: unknown) => {
    if (!(error instanceof OperatorError) || env.openStateFile || isConnectionFailure(error)) throw error;
    env.reporter.warn({
      code: "STATE_UNREADABLE",
      message: `${error.message} Going on without the exclusions that it may hold.`,
    });
    return [emptyState()];
  });
  const busy = states
    .flatMap((state) => runningOperation(state) ?? [])
    .map((operation) => ({
      code: "OPERATION_RUNNING",
      message: `The ${operationPhrase(operation.spec)} is under way. Moves in flight count as made.`,
    }));
  const survey = await surveyCluster(env, states, request);
  return { ...survey, warnings: [...busy, ...survey.warnings] };
}

export async function surveyCluster(
  env: Environment,
  states: readonly State[],
  request: MoveRequest,
): Promise<Survey & { gone: BrokerId[] }> {
  const read = (): ReturnType<typeof readCluster> => retryBriefly(env, () => readCluster(env, states, request));
  // Refusals come first, so that nobody waits out a sample to learn of a typo.
  const unsampled = await read();
  if (request.sampleMs === undefined && !request.monitoring) {
    const isAuto = typeof request.throttle === "object";
    return isAuto ? { ...unsampled, busiestBytesPerSec: await measureBusiestRate(env, unsampled.snapshot) } : unsampled;
  }
  const measured = await measureTraffic(env, request, unsampled.snapshot);
  const survey = await read();
  const { snapshot, warnings } = measured.onto(survey.snapshot, states);
  return { ...survey, snapshot: withAddedCores(snapshot), warnings: [...survey.warnings, ...warnings] };
}

/** The ids that Kafka knows nothing of. Refuses those that no removal on record explains, as probable typos. */
export async function goneBrokers(
  env: Environment,
  scan: Scan,
  states: readonly State[],
  ids: readonly BrokerId[],
): Promise<BrokerId[]> {
  const known = scan.brokers.map(({ id }) => id);
  const gone: BrokerId[] = [];
  for (const id of without(ids, known)) {
    if (remainingReplicasOf(scan, id).replicas.length === 0 && !(await env.cluster.isRegistered(id))) gone.push(id);
  }
  refuseUnknown(
    gone.filter((id) => !states.some(({ removals }) => removals[id])),
    known,
  );
  return gone;
}

async function readCluster(
  env: Environment,
  states: readonly State[],
  request: MoveRequest,
): Promise<Survey & { gone: BrokerId[] }> {
  const { leaving, emptying } = request.planning;
  const { shutdown } = request.spec.limits;
  const scan = await scanCluster(env.cluster, drainedIdsOf(request.spec), states);
  const gone = await goneBrokers(env, scan, states, leaving);
  await goneBrokers(env, scan, [], request.planning.maintenance?.brokerIds ?? []);
  const remaining = emptying ? [remainingInDir(scan, emptying)] : leaving.map((id) => remainingReplicasOf(scan, id));
  const hidden = hiddenTopicFindings(remaining);
  // A name that is hidden, and may be no topic at all, must not keep a dead broker's replicas from being rebuilt.
  const isKnown = remaining.some(({ hiddenTopics }) => hiddenTopics.some((topic) => scan.hiddenTopics.includes(topic)));
  if (hidden.length > 0 && (isKnown || remaining.every(({ replicas }) => replicas.length === 0)))
    throw new OperatorError(hidden);

  const stopping = shutdown === "none" ? [] : leaving.filter((id) => liveIds(scan).includes(id));
  const unprovable = unprovableOnceStopped(scan, shutdown === "operator" ? [] : stopping);
  if (unprovable.length > 0) throw new OperatorError(unprovable);
  const voters = await checkVoterRemoval(env, states, request.spec, stopping);
  const quorum = await quorumFinding(env, without(stopping, voters.ids));
  if (quorum?.code === QUORUM_NEEDS_VOTES && shutdown !== "operator") throw new OperatorError(quorum);

  const snapshot = await withMinIsrs(env, await snapshotOf(env.cluster, scan, states, request.planning), request);
  const onRecord = states.flatMap(({ removals }) => Object.values(removals).map(({ brokerId }) => brokerId));
  // The id of a broker that has been removed is free for a new one.
  const removed = onRecord.filter((id) => !request.facts.added?.has(id));
  checkBrokerFacts(request.facts, unique([...snapshot.brokers.map(({ id }) => id), ...removed]));
  const warnings = [...voters.warnings, ...(quorum ? [quorum] : [])];
  if (scan.hiddenTopics.length > 0) {
    const message = `ACLs hide ${counted(scan.hiddenTopics.length, "topic")}, whose load is not counted:`;
    warnings.push({
      code: "HIDDEN_TOPICS",
      message,
      details: scan.hiddenTopics,
      next: "To count them, grant this user Describe and DescribeConfigs on every topic.",
    });
  }
  const assumed = withGivenPlacement(withBrokerFacts(snapshot, request.facts), request.planning);
  // A node that still has its vote is not gone, though an earlier removal has unregistered its broker.
  return {
    snapshot: assumed,
    warnings: [...warnings, ...addedBrokerWarnings(assumed)],
    gone: voters.isDue ? [] : gone,
    unprovable: hidden,
  };
}

/** For the requests whose checks need these of topics that no planning reads the configs of. */
async function withMinIsrs(env: Environment, snapshot: Snapshot, request: MoveRequest): Promise<Snapshot> {
  const { maintenance, asGiven } = request.planning;
  const stopping = maintenance?.variant === "demotion" ? maintenance.brokerIds : [];
  const planned = new Set(asGiven ? request.savedPlan?.moves.map(({ topic }) => topic) : []);
  const topics = snapshot.partitions
    .filter(({ topic, isr }) => planned.has(topic) || isr.some((id) => stopping.includes(id)))
    .map(({ topic }) => topic);
  const read = await readMinIsrs(env, liveIds(snapshot), unique(topics));
  return { ...snapshot, minIsrs: new Map([...(snapshot.minIsrs ?? []), ...read]) };
}

export function refuseUnknown(unknown: readonly BrokerId[], known: readonly BrokerId[]): void {
  if (unknown.length === 0) return;
  throw new OperatorError({
    code: "UNKNOWN_BROKER",
    message: `The cluster has no ${brokersPhrase(unknown)}.`,
    next: `Check the id. The cluster has ${brokersPhrase(known)}.`,
  });
}
