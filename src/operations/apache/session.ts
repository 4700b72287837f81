import { type Cluster, liveIds, type Membership, type PartitionState } from "../../model/cluster/cluster.ts";
import { type BrokerId, STATE_TOPIC } from "../../model/cluster/partition.ts";
import { OperatorError } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import { ScriptError } from "../../model/script-error.ts";
import { runningOperation } from "../../state/fold.ts";
import type { StateLog } from "../../state/state-log.ts";
import type { Environment } from "../environment.ts";

const JAVA_ERRORS = "org.apache.kafka.common.errors";
const STATE_HIDDEN = "STATE_HIDDEN";

/** The cluster as one of Apache's actions sees it. They take no lease, and never create the state topic. */
export interface Session {
  readonly env: Environment;
  readonly membership: Membership;
  readonly live: readonly BrokerId[];
  /** A controller shows neither brokers, topics, configs nor our state. */
  readonly viaController: boolean;
  readonly log?: StateLog;
}

export async function openSession(env: Environment, viaController: boolean): Promise<Session> {
  const membership = await env.cluster.describeBrokers();
  if (viaController) return { env, membership, live: [], viaController };
  return { env, membership, live: liveIds(membership), viaController, log: await existingState(env) };
}

/** Undefined where there is no state topic. Its code is loaded only where there is one. */
export async function readExistingState({ cluster, clock }: Environment): Promise<StateLog | undefined> {
  const { partitions, deniedTopics } = await cluster.describeTopics([STATE_TOPIC]);
  if (deniedTopics.length > 0)
    throw new OperatorError({ code: STATE_HIDDEN, message: `This user is not allowed to read topic ${STATE_TOPIC}.` });
  if (partitions.length === 0) return undefined;
  const { StateLog } = await import("../../state/state-log.ts");
  const log = new StateLog(cluster.openLog(STATE_TOPIC), clock);
  await log.refresh();
  return log;
}

function existingState(env: Environment): Promise<StateLog | undefined> {
  return readExistingState(env).catch((error: unknown) => {
    if (!(error instanceof OperatorError)) throw error;
    // Kafka hides a name whether or not such a topic exists.
    if (error.findings[0]?.code === STATE_HIDDEN) return undefined;
    env.reporter.warn({
      code: "STATE_UNREADABLE",
      message: `${error.message} Going on without it, so earlier throttle values are neither saved nor restored.`,
    });
    return undefined;
  });
}

export function warnOfRunningOperation({ env, log }: Session, consequence: string): void {
  const running = log && runningOperation(log.state);
  if (!running) return;
  env.reporter.warn({
    code: "OPERATION_RUNNING",
    message: `The ${operationPhrase(running.spec)} is under way, and ${consequence}.`,
    next: `To stop it, use ${operationCommand(running.spec, "cancel")}.`,
  });
}

/** Leaves out topics that do not exist. One that ACLs hide is an error, as it is to Apache's script. */
export async function describeVisible(cluster: Cluster, topics: readonly string[]): Promise<readonly PartitionState[]> {
  const { partitions, deniedTopics } = await cluster.describeTopics(topics);
  if (deniedTopics.length === 0) return partitions;
  throw new ScriptError(
    "TOPIC_AUTHORIZATION_FAILED",
    `${JAVA_ERRORS}.TopicAuthorizationException: Topic authorization failed.`,
    { details: deniedTopics, next: "Grant this user Describe on these topics." },
  );
}

export function checkTopicsExist(topics: Iterable<string>, partitions: readonly { topic: string }[]): void {
  const existing = new Set(partitions.map(({ topic }) => topic));
  for (const topic of topics) if (!existing.has(topic)) throw notFound(`Topic ${topic} not found.`);
}

export function notFound(message: string): ScriptError {
  return new ScriptError("UNKNOWN_TOPIC_OR_PARTITION", `${JAVA_ERRORS}.UnknownTopicOrPartitionException: ${message}`);
}
