import { isOwnTopic, STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Deletion } from "../../model/cluster/topic-admin.ts";
import { OperatorError, unlessRefused } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import { listed } from "../../model/words.ts";
import { openOperations } from "../../state/fold.ts";
import { readExistingState } from "../apache/session.ts";
import { checkAcls } from "../checks/acls.ts";
import type { Environment } from "../environment.ts";
import { untilShown } from "./until-shown.ts";

export async function deleteTopics(env: Environment, topics: readonly string[], dryRun: boolean): Promise<Deletion[]> {
  await checkOwnTopics(env, topics.filter(isOwnTopic));
  if (dryRun) {
    await checkAcls(
      env,
      topics.map((topic) => ({ operation: "Delete", topic })),
      true,
    );
    return topics.map((topic) => ({ topic }));
  }
  const answers = await env.cluster.deleteTopics(topics);
  const deleted = answers.filter(({ error }) => !error).map(({ topic }) => topic);
  await untilShown(env, deleted, (shown) => shown.size === 0);
  return answers;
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
