import type { PartitionRef } from "../../model/cluster/partition.ts";
import { comparePartitions, partitionName } from "../../model/cluster/partition.ts";
import type { SavedMove } from "../../model/cluster/reassignment.ts";
import { ANY_DIR } from "../../model/cluster/reassignment.ts";
import { repeatedIn, unique, without } from "../../model/collections.ts";
import { type Finding, OperatorError, withDetails } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { ScriptError } from "../../model/script-error.ts";
import { atLineOf } from "../text/document-lines.ts";
import { type FoundJson, findJson, onlyJson } from "../text/json-in-text.ts";
import { readPaste } from "../text/terminal-text.ts";
import { badFile, nameOf, type Source } from "../text/text-file.ts";

/**
 * The files of kafka-reassign-partitions and kafka-leader-election.
 * Whatever Apache's script takes is taken, and a fault has Apache's words.
 */

export const NOT_A_PLAN = "NOT_A_PLAN";
/** A warning where a plan is only looked up, and a refusal where it would be run. */
export const OBSERVERS_IN_PLAN = "OBSERVERS_IN_PLAN";

const MOVE_FIELDS = ["topic", "partition", "replicas", "log_dirs", "from", "observers"];

type Fields = Readonly<Record<string, unknown>>;

export async function readReassignment(source: Source): Promise<{ plan: SavedPlan; warnings: Finding[] }> {
  const { document, warnings } = await readPlanDocument(source).catch((error: unknown) => {
    throw reworded(source, error, ({ message }) =>
      message.endsWith("it is empty.") ? "The input string shouldn't be empty" : undefined,
    );
  });
  return namingFile(source, () => {
    const file = versionOne(document);
    const moves = entriesOf(file, "partitions", moveOf);
    const clusterId = file.cluster_id == null ? undefined : stringOf(file.cluster_id);
    const addedBrokers = file.added_brokers == null ? undefined : listOf(file.added_brokers, integerOf);
    return {
      plan: { clusterId, addedBrokers, moves },
      warnings: "partitions" in file ? warnings : [...warnings, notAPlan(source)],
    };
  });
}

/** Apache's script takes such a file for an empty plan. */
function notAPlan(source: Source): Finding {
  return {
    code: NOT_A_PLAN,
    message: `${nameOf(source)} has no "partitions" list, so it names nothing to move.`,
    next: `Give ${source.flag} a plan, such as the proposal of --generate.`,
  };
}

/** In the file's order. */
export async function readTopicsToMove(source: Source): Promise<string[]> {
  const read = async (): Promise<unknown> => {
    const found = findJson(source, await readPaste(source), "topic");
    return onlyJson(source, found, "the list of topics").value;
  };
  const document = await read().catch((error: unknown) => {
    throw reworded(source, error, () => "The input string is not a valid JSON");
  });
  return namingFile(source, () => {
    const topics = entriesOf(versionOne(document), "topics", (entry) => stringOf(field(entry, "topic")));
    const twice = repeatedIn(topics);
    if (twice.length === 0) return topics;
    throw badContent(`List of topics to reassign contains duplicate entries: [${twice.join(", ")}]`);
  });
}

/** The file of kafka-leader-election. A plan serves too, since other fields are passed over. */
export async function readElectionFile(source: Source): Promise<PartitionRef[]> {
  const { document } = await readPlanDocument(source).catch((error: unknown) => {
    throw reworded(source, error, () => "Replica election data is empty");
  });
  return namingFile(source, () => {
    const file = objectOf(document);
    if (!("partitions" in file)) throw badContent('Replica election data is missing "partitions" field');
    const partitions = entriesOf(file, "partitions", partitionOf);
    const twice = repeatedIn(partitions.map(partitionName));
    if (twice.length === 0) return partitions;
    throw badContent(`Replica election data contains duplicate partitions: [${twice.join(", ")}]`);
  });
}

/** Apache's words for a fault in a file never say which file, so ours beneath them do. */
export function namingFile<T>(source: Source, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    const [place = "the fault is in this file"] = error.findings[0]?.details ?? [];
    throw new ScriptError("BAD_FILE", error.lines, {
      details: [`${nameOf(source)}: ${place}`],
      next: `Correct the file given to ${source.flag}.`,
    });
  }
}

/** What `--execute` demands of a file, and `--verify` and `--cancel` do not. */
export function checkExecutable({ moves }: SavedPlan): void {
  if (moves.length === 0) throw badContent("Partition reassignment list cannot be empty");
  if (moves.some(({ replicas }) => replicas.length === 0)) throw badContent("Partition replica list cannot be empty");
  const twice = repeatedIn(moves.map(partitionName));
  if (twice.length > 0) throw badContent(`Partition reassignment contains duplicate topic partitions: ${twice}`);
  const faults = moves
    .filter(({ replicas }) => new Set(replicas).size < replicas.length)
    .map((move) => `${partitionName(move)} contains multiple entries for ${repeatedIn(move.replicas)}`);
  if (faults.length > 0)
    throw badContent(`Partition replica lists may not contain duplicate entries: ${faults.join(". ")}`);
}

/** Apache's JSON, sorted. Our own keys appear only where the plan has them. */
export function assignmentJson({ clusterId, addedBrokers, moves }: SavedPlan): Fields {
  return {
    version: 1,
    cluster_id: clusterId,
    added_brokers: addedBrokers,
    partitions: moves.toSorted(comparePartitions).map(({ topic, partition, replicas, logDirs, from }) => ({
      topic,
      partition,
      replicas,
      log_dirs: logDirs ?? replicas.map(() => ANY_DIR),
      from,
    })),
  };
}

function partitionOf(entry: Fields): PartitionRef {
  return { topic: stringOf(field(entry, "topic")), partition: integerOf(field(entry, "partition")) };
}

function moveOf(entry: Fields): SavedMove {
  const move = {
    ...partitionOf(entry),
    replicas: listOf(field(entry, "replicas"), integerOf),
    from: entry.from == null ? undefined : listOf(entry.from, integerOf),
  };
  if (entry.log_dirs == null) return move;
  const logDirs = listOf(entry.log_dirs, stringOf);
  if (logDirs.length === move.replicas.length)
    return logDirs.every((dir) => dir === ANY_DIR) ? move : { ...move, logDirs };
  throw badContent(
    `Size of replicas list [${move.replicas.join(", ")}] is different from size of log dirs list [${logDirs.join(", ")}] for partition ${partitionName(move)}`,
  );
}

function versionOne(document: unknown): Fields {
  const file = objectOf(document);
  const version = integerOf(file.version ?? 1);
  if (version !== 1) throw badContent(`Not supported version field value ${version}`);
  return file;
}

function field(fields: Fields, key: string): unknown {
  if (fields[key] === undefined) throw badContent(`No such field exists: \`${key}\``);
  return fields[key];
}

function objectOf(value: unknown): Fields {
  if (typeof value !== "object" || value === null || Array.isArray(value)) throw unexpected("JSON object", value);
  return value as Fields;
}

/** A missing list is an empty one. Apache's words do not say where a fault is, so ours beneath them do. */
function entriesOf<T>(file: Fields, key: string, entryOf: (fields: Fields) => T): T[] {
  const { [key]: entries = [] } = file;
  if (!Array.isArray(entries)) throw unexpected("JSON array", entries);
  return entries.map((entry, at) => {
    try {
      return entryOf(objectOf(entry));
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      const place = atLineOf(file, [key, at], `the fault is in entry ${at + 1} of "${key}"`);
      throw new ScriptError("BAD_FILE", error.lines, { details: [place] });
    }
  });
}

function listOf<T>(value: unknown, itemOf: (item: unknown) => T): T[] {
  if (!Array.isArray(value)) throw unexpected("`JSON array` value", value);
  return value.map(itemOf);
}

function stringOf(value: unknown): string {
  if (typeof value !== "string") throw unexpected("`String` value", value);
  return value;
}

/** Scripts and spreadsheets often quote numbers, so those are accepted. */
function integerOf(value: unknown): number {
  const number = typeof value === "string" && /^\s*-?\d+\s*$/.test(value) ? Number(value) : value;
  if (typeof number !== "number" || (number | 0) !== number) throw unexpected("`Integer` value", value);
  return number;
}

function unexpected(wanted: string, value: unknown): ScriptError {
  return badContent(`Expected ${wanted}, received ${JSON.stringify(value).slice(0, 1000)}`);
}

function badContent(wording: string): ScriptError {
  return new ScriptError("BAD_FILE", wording);
}

/** Apache's words where it has any, with our own account beneath them. */
function reworded(source: Source, error: unknown, wordingOf: (finding: Finding) => string | undefined): unknown {
  const finding = error instanceof OperatorError ? error.findings[0] : undefined;
  if (!finding) return error;
  const wording = finding.code === "FILE_ACCESS" ? `Unable to read file ${source.path}` : wordingOf(finding);
  return wording ? new ScriptError(finding.code, wording, { details: [finding.message], next: finding.next }) : error;
}

const CURRENT_HEADING = "Current partition replica assignment";
const PROPOSED_HEADING = "Proposed partition reassignment configuration";
const ROLLBACK_ADVICE = "Save this to use as the --reassignment-json-file option";

/** The JSON of a plain file, the proposal in the output of `--generate`, or the rollback in that of `--execute`. */
export async function readPlanDocument(source: Source): Promise<{ document: unknown; warnings: Finding[] }> {
  const found = findJson(source, await readPaste(source), "partition");
  const isRollback = ({ after }: FoundJson): boolean => after.includes(ROLLBACK_ADVICE);
  const isCurrent = ({ before }: FoundJson): boolean =>
    before.lastIndexOf(CURRENT_HEADING) > before.lastIndexOf(PROPOSED_HEADING);
  const plans = found.filter((json) => isRollback(json) || !isCurrent(json));
  if (plans.length === 0) {
    throw badFile(
      source,
      `line ${found[0]?.line} is the current assignment, and no proposal follows it`,
      "Save the whole output of --generate. To go back to that assignment, keep only its JSON.",
    );
  }
  const { value, line } = onlyJson(source, plans, "the plan");
  const rollback = {
    code: "ROLLBACK_PLAN",
    message: `${nameOf(source)} is the output of --execute. Line ${line} is the layout from before that move, so this plan rolls it back.`,
  };
  return { document: value, warnings: [...(plans.some(isRollback) ? [rollback] : []), ...unreadFields(source, value)] };
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** What the entries ask for, and would not get. */
function unreadFields(source: Source, document: unknown): Finding[] {
  const { partitions, brokers } = Object(document) as Fields;
  const entries = Array.isArray(partitions) ? partitions.map((entry): Fields => Object(entry)) : [];
  const observed = entries.filter(({ observers }) => observers != null && JSON.stringify(observers) !== "[]");
  // A snapshot serves as a rollback file, and says much else.
  const keys = brokers === undefined ? unique(entries.flatMap((entry) => Object.keys(entry))) : [];
  return withDetails(
    {
      code: OBSERVERS_IN_PLAN,
      message: `${nameOf(source)} has "observers", which only Confluent's own tools can send, for:`,
      details: observed.map(({ topic, partition }) => `${textOf(topic)}-${textOf(partition)}`),
      next: "Run this plan with Confluent's kafka-reassign-partitions, or take those partitions out.",
    },
    {
      code: "FIELDS_IGNORED",
      message: `The partitions in ${nameOf(source)} have fields that have no effect:`,
      details: without(keys, MOVE_FIELDS),
      next: "The fields are topic, partition, replicas and log_dirs.",
    },
  );
}
