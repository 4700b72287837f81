import type { Deletion, TopicAnswer } from "../../model/cluster/topic-admin.ts";
import { LONGEST_TEXT_BYTES } from "../../model/config/admin.ts";
import { ScriptError } from "../../model/script-error.ts";
import { counted } from "../../model/words.ts";
import { addPartitions, validateTopics } from "../../operations/topics/add-partitions.ts";
import { deleteTopics } from "../../operations/topics/delete.ts";
import { requestJson } from "../../report/json/topics.ts";
import { COLLISION_WARNING, DRY_RUN_LINE, requestLines } from "../../report/text/topics.ts";
import { inEnvironment } from "../drop-in/environment.ts";
import { scriptLines } from "../drop-in/script.ts";
import type { TopicsRun } from "./flags.ts";
import { chosenTopics, parseAssignment, parseConfigs } from "./values.ts";

const MOST_REPLICAS = 2 ** 15 - 1;

export async function create(run: TopicsRun): Promise<void> {
  const { flags, console } = run;
  const { topic = "", partitions: partitionCount, replicationFactor: factor, dryRun = false } = flags;
  const [assignment, configs] = [parseAssignment(flags.replicaAssignment), parseConfigs(flags.config)];
  const warnOfCollision = (): void =>
    console.result({}, () => (/[._]/.test(topic) && !dryRun ? scriptLines([COLLISION_WARNING]) : ""));
  const fault =
    factor !== undefined && (factor < 1 || factor > MOST_REPLICAS)
      ? `The replication factor must be between 1 and ${MOST_REPLICAS} inclusive`
      : partitionCount !== undefined && partitionCount < 1
        ? "The partitions must be greater than 0"
        : [topic, ...configs].flat().some((text) => Buffer.byteLength(text) > LONGEST_TEXT_BYTES) &&
          `A name or value is longer than Kafka's limit of ${LONGEST_TEXT_BYTES} bytes`;
  if (fault) {
    warnOfCollision();
    throw new ScriptError("USAGE", fault);
  }
  await inEnvironment(run, async (env) => {
    const validated = await validateTopics(env, [{ topic, present: 0, partitionCount, factor, assignment, configs }]);
    // Apache's script checks the configs itself, before it prints anything.
    if (validated[0]?.error?.code !== "INVALID_CONFIG") warnOfCollision();
    const answers = await addPartitions(env, validated, dryRun);
    if (flags.ifNotExists && answers[0]?.error?.code === "TOPIC_ALREADY_EXISTS") {
      const lines = dryRun ? [`Topic ${topic} exists already.`, DRY_RUN_LINE] : [];
      return console.result({ result: "unchanged", topics: [] }, () => scriptLines(lines));
    }
    report(run, answers, [`Created topic ${topic}.`]);
  });
}

export function alter(run: TopicsRun): Promise<void> {
  const { flags } = run;
  const assignment = parseAssignment(flags.replicaAssignment);
  return inEnvironment(run, async (env) => {
    const requests = chosenTopics(await env.cluster.listTopics(), flags, true).map(
      // The assignment lists every partition, and what it says of the present ones is passed over.
      ({ topic, partitionCount: present }) => ({
        topic,
        present,
        partitionCount: flags.partitions,
        assignment: assignment?.slice(present),
      }),
    );
    const validated = await validateTopics(env, requests);
    report(run, await addPartitions(env, validated, flags.dryRun ?? false), []);
  });
}

export function remove(run: TopicsRun): Promise<void> {
  const { flags, console } = run;
  return inEnvironment(run, async (env) => {
    const chosen = chosenTopics(await env.cluster.listTopics(), flags, true);
    const names = chosen.map(({ topic }) => topic);
    const answers = await deleteTopics(env, names, flags.dryRun ?? false);
    const refused = new Set(answers.filter(({ error }) => error).map(({ topic }) => topic));
    const deleted = chosen.filter(({ topic }) => !refused.has(topic));
    const lines = deleted.map(
      (one) => `Would delete topic ${one.topic}, with ${counted(one.partitionCount, "partition")}`,
    );
    const json = deleted.map(({ topic, partitionCount }) => ({ topic, partition_count: partitionCount }));
    console.result({ result: resultOf(run, deleted), topics: json }, () =>
      flags.dryRun ? scriptLines([...lines, ...(chosen.length > 0 ? [] : ["No topic matches."]), DRY_RUN_LINE]) : "",
    );
    throwIfRefused(answers, "deleted", flags.dryRun);
  });
}

function report(run: TopicsRun, answers: readonly TopicAnswer[], doneLines: readonly string[]): void {
  const { dryRun } = run.flags;
  const made = answers.filter(({ error }) => !error);
  const lines = dryRun ? [...made.flatMap(requestLines), DRY_RUN_LINE] : doneLines;
  run.console.result({ result: resultOf(run, made), topics: made.map(requestJson) }, () =>
    made.length > 0 || answers.length === 0 ? scriptLines(lines) : "",
  );
  throwIfRefused(
    answers.map(({ request: { topic }, error }) => ({ topic, error })),
    "given more partitions",
    dryRun,
  );
}

function resultOf({ flags }: TopicsRun, changed: readonly unknown[]): string {
  return changed.length === 0 ? "unchanged" : flags.dryRun ? "planned" : "done";
}

/** Kafka judges each topic by itself. Apache's script tells of one refusal, and not of what was done. */
function throwIfRefused(answers: readonly Deletion[], done: string, dryRun = false): void {
  const errors = answers.flatMap(({ error }) => error ?? []);
  const [first] = errors;
  if (!first) return;
  if (answers.length === 1) throw first;
  const others = answers.length - errors.length;
  const verb = dryRun ? "would be" : others === 1 ? "was" : "were";
  throw new ScriptError(first.code, (first.exception ?? first).message, {
    details: errors.map(({ message }) => message),
    next: others > 0 ? `${counted(others, "other topic")} ${verb} ${done}.` : undefined,
  });
}
