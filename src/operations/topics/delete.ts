import { isOwnTopic, STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Deletion } from "../../model/cluster/topic-admin.ts";
import { isInternalTopic } from "../../model/cluster/topic-admin.ts";
import { ClusterError, OperatorError, unlessRefused } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import { listed } from "../../model/words.ts";
import { openOperations } from "../../state/fold.ts";
import { readExistingState } from "../apache/session.ts";
import { mayOnlyLook, missingAclsFinding } from "../checks/acls.ts";
import type { Environment } from "../environment.ts";
import { untilShown } from "./until-shown.ts";

export async function deleteTopics(env: Environment, topics: readonly string[], dryRun: boolean): Promise<Deletion[]> {
  await checkOwnTopics(env, topics.filter(isOwnTopic));
  const internal = topics.filter(isInternalTopic);
  if (internal.length > 0)
    env.reporter.warn({
      code: "INTERNAL_TOPIC_DELETED",
      message: `Kafka keeps committed offsets or the state of transactions in ${listed(internal)}, and deleting loses them.`,
      next: "A pattern that starts with (?!__) leaves Kafka's own topics out.",
    });
  if (dryRun) return expectedDeletions(env, topics);
  const answers = await env.cluster.deleteTopics(topics);
  const deleted = answers.filter(({ error }) => !error).map(({ topic }) => topic);
  await untilShown(env, deleted, (shown) => shown.size === 0);
  return answers;
}

/** Kafka deletes those that it may, whatever it refuses. A user who may only look plans for somebody else. */
async function expectedDeletions({ cluster, reporter }: Environment, topics: readonly string[]): Promise<Deletion[]> {
  const lacking = await cluster.missingAcls(topics.map((topic) => ({ operation: "Delete", topic })));
  const isForAnother = lacking.length > 0 && (await mayOnlyLook(cluster));
  if (isForAnother) reporter.warn(missingAclsFinding(lacking));
  const refused = new Set(isForAnother ? [] : lacking.map(({ topic }) => topic));
  return topics.map((topic) => {
    if (!refused.has(topic)) return { topic };
    const finding = {
      ...missingAclsFinding([]),
      message: `This user lacks the ACL Delete on topic ${topic}.`,
    };
    return { topic, error: new ClusterError(finding, { retriable: false }) };
  });
}

/** A state that cannot be read refuses nothing, since deleting its topic is the way out of that. */
async function checkOwnTopics(env: Environment, own: readonly string[]): Promise<void> {
  if (own.length === 0) return;
  const log = await unlessRefused(readExistingState(env));
  const [operation] = log ? openOperations(log.state) : [];
  if (operation)
    throw new OperatorError({
      code: "OPERATION_RUNNING",
      message: `The ${operationPhrase(operation.spec)} is under way, so ${listed(own)} cannot be deleted. Nothing has changed.`,
      next: `Leave ${own.length === 1 ? "it" : "them"} out, wait for the end, or use ${operationCommand(operation.spec, "cancel")}.`,
    });
  if (own.includes(STATE_TOPIC))
    env.reporter.warn({
      code: "STATE_DELETED",
      message: `${STATE_TOPIC} holds the exclusions, demotions, placement policy and live settings, which go with it.${log ? "" : " It cannot be read, so an operation may be running too."}`,
    });
}
