import type { BrokerId } from "../model/cluster/partition.ts";
import type { Intent, Limits, OperationSpec } from "../model/operation/spec.ts";
import { DEFAULT_LIMITS, leavingOf } from "../model/operation/spec.ts";
import type { Entry, IntentFields, SpecFields, State, StateRecord } from "./records.ts";
import type { StoredSubmission, StoredTerms } from "./stored/operation.ts";
import type { StoredRecord } from "./stored/record.ts";
import { envelope, recordSchema } from "./stored/record.ts";
import type { StoredState } from "./stored/state.ts";
import { isBeyondVersion1 } from "./versions.ts";

/** The one place where records become text and text becomes records. */

type StoredEntry = StoredRecord["entry"];
type StoredIntent = Pick<StoredSubmission, IntentFields>;

/** `state` is what the record follows. */
export function encodeRecord({ at, entry }: StateRecord, state?: State): string {
  const stored = encodeEntry(entry);
  return JSON.stringify({ version: isBeyondVersion1(entry, state) ? 2 : 1, at, entry: stored } satisfies StoredRecord);
}

/** "unknown" may be a newer release's record, and must be kept. "noise" is nobody's: a torn line or a stray message. */
export function decodeRecord(text: string): StateRecord | "unknown" | "noise" {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return "noise";
  }
  const { data } = recordSchema.safeParse(json);
  if (data) return { at: data.at, entry: decodeEntry(data.entry) };
  return envelope.safeParse(json).success ? "unknown" : "noise";
}

function encodeEntry(entry: Entry): StoredEntry {
  if (entry.type === "checkpoint") return { ...entry, state: encodeState(entry.state) };
  if (entry.type === "change") {
    const { change } = entry;
    return {
      ...entry,
      change: change.type === "limits" ? { type: "terms", terms: encodeLimits(change.limits) } : change,
    };
  }
  if (entry.type !== "request") return entry;
  const { request } = entry;
  if (request.type !== "submit") return { ...entry, request };
  const { shutdown } = request.operation.spec.limits;
  return { ...entry, request: { ...request, operation: { ...encodeSpec(request.operation), shutdown } } };
}

function decodeEntry(entry: StoredEntry): Entry {
  if (entry.type === "checkpoint") return { ...entry, state: decodeState(entry.state) };
  if (entry.type === "change") {
    const { change } = entry;
    return {
      ...entry,
      change: change.type === "terms" ? { type: "limits", limits: decodeLimits(change.terms) } : change,
    };
  }
  if (entry.type !== "request") return entry;
  const { request } = entry;
  return {
    ...entry,
    request: request.type === "submit" ? { ...request, operation: decodeSpec(request.operation) } : request,
  };
}

function encodeState({
  operation,
  next,
  suspended,
  history,
  excludedByRemoval,
  excludedByOperator,
  ...rest
}: State): StoredState {
  return {
    ...rest,
    operation: operation && encodeSpec(operation),
    next: next && encodeSpec(next),
    suspended: suspended && encodeSpec(suspended),
    history: history.map(({ spec, ...past }) => ({ ...past, ...encodeIntent(spec) })),
    excluded: excludedByRemoval,
    exclusions: excludedByOperator,
  };
}

function decodeState({ operation, next, suspended, history, excluded, exclusions, ...rest }: StoredState): State {
  return {
    ...rest,
    operation: operation && decodeSpec(operation),
    next: next && decodeSpec(next),
    suspended: suspended && decodeSpec(suspended),
    history: history.map((past) => ({ ...withoutIntent(past), spec: decodeIntent(past) })),
    excludedByRemoval: excluded,
    excludedByOperator: exclusions,
  };
}

function encodeSpec<T extends { spec: OperationSpec }>({
  spec,
  ...rest
}: T): Omit<T, "spec"> & Pick<StoredSubmission, SpecFields> {
  const { replacements, removeVoter } = spec.kind === "removal" ? spec : {};
  const kind = spec.kind === "removal" ? "remove-brokers" : "rebalance";
  return { ...rest, kind, ...encodeIntent(spec), terms: { ...encodeLimits(spec.limits), replacements, removeVoter } };
}

function decodeSpec<T extends Omit<StoredSubmission, "moves">>(
  stored: T,
): Omit<Omit<T, IntentFields>, "kind" | "terms"> & { spec: OperationSpec } {
  const { terms, shutdown } = stored;
  const { kind: _kind, terms: _terms, ...rest } = withoutIntent(stored);
  const intent = decodeIntent(stored);
  const limits = { ...decodeLimits(terms), shutdown: terms?.typed?.shutdown ?? shutdown };
  const spec =
    intent.kind === "removal"
      ? { ...intent, replacements: terms?.replacements, removeVoter: terms?.removeVoter, limits }
      : { ...intent, limits };
  // A rebalance whose limits are not on record cannot be planned again.
  return { ...rest, ...(!terms && intent.kind !== "removal" && { savedPlan: true }), spec };
}

function encodeIntent(intent: Intent): StoredIntent {
  const brokerIds = leavingOf(intent);
  switch (intent.kind) {
    case "removal":
    case "rebalance":
      return { brokerIds };
    case "reassignment":
      return { brokerIds, variant: intent.kind };
    case "rollback":
      return { brokerIds, variant: intent.kind, reopens: intent.reopens, reopensDir: intent.reopensDir };
    case "emptying":
      return { brokerIds, logDir: intent.logDir };
    case "demotion":
      return { brokerIds, variant: intent.kind, subjectIds: intent.brokerIds, backByMs: intent.backByMs };
    case "restart":
      return { brokerIds, variant: intent.kind, subjectIds: intent.brokerIds, by: intent.by };
    case "restoration":
    case "recovery":
      return { brokerIds, variant: intent.kind, subjectIds: intent.brokerIds };
    case "task":
      return { brokerIds, task: intent.task };
  }
}

function decodeIntent({
  brokerIds,
  variant,
  subjectIds = [],
  by = "broker",
  backByMs,
  task,
  logDir,
  reopens = [],
  reopensDir,
}: StoredIntent): Intent {
  if (brokerIds.length > 0) return { kind: "removal", brokerIds };
  if (logDir) return { kind: "emptying", logDir };
  if (task) return { kind: "task", task };
  if (variant === "rollback") return { kind: variant, reopens, reopensDir };
  if (variant === undefined || variant === "reassignment") return { kind: variant ?? "rebalance" };
  if (variant === "restart") return { kind: variant, brokerIds: subjectIds, by };
  return { kind: variant, brokerIds: subjectIds, ...(backByMs !== undefined && { backByMs }) };
}

function withoutIntent<T extends StoredIntent>(stored: T): Omit<T, IntentFields> {
  const { brokerIds, variant, subjectIds, by, backByMs, task, logDir, reopens, reopensDir, ...rest } = stored;
  return rest;
}

/** Whether they would be stored alike. */
export function areSameLimits(a: Limits, b: Limits): boolean {
  return JSON.stringify(encodeLimits(a)) === JSON.stringify(encodeLimits(b));
}

function encodeLimits(limits: Limits): StoredTerms {
  const { maxMovesPerBroker, deadAfterMs, logDirBytesPerSec, rackAware, facts, levelling, movableTopics = [] } = limits;
  const {
    settings: { file = {}, override = {} },
    tolerancePercent,
    allowFewerRacks,
    skipOffline,
    shutdown,
  } = limits;
  const goals = limits.goals.filter((goal) => goal !== "log-dirs" && goal !== "cpu");
  if (typeof facts.diskBytes === "number") throw new Error("a disk size for all brokers must be stored for each");
  return {
    maxMovesPerBroker,
    deadAfterMs,
    logDirBytesPerSec,
    downtimeTopics: limits.downtimeTopics?.map(({ source }) => source),
    stepGapMs: limits.stepGapMs,
    placement: limits.placement,
    copyWithinRack: limits.copyWithinRack,
    levelsDirs: limits.goals.includes("log-dirs"),
    levelsCpu: limits.goals.includes("cpu"),
    rackAware,
    racks: Object.fromEntries(facts.racks ?? []),
    diskBytes: Object.fromEntries(facts.diskBytes ?? []),
    typed: { settings: { file, override }, goals, tolerancePercent, allowFewerRacks, skipOffline, shutdown },
    levelling: levelling && { goals, tolerancePercent, ...levelling, topics: movableTopics },
  };
}

function decodeLimits(terms: StoredTerms | undefined): Limits {
  if (!terms) return DEFAULT_LIMITS;
  const { maxMovesPerBroker, deadAfterMs, logDirBytesPerSec, rackAware, racks, diskBytes, typed, levelling } = terms;
  const { goals = [], tolerancePercent = DEFAULT_LIMITS.tolerancePercent } = levelling ?? typed ?? {};
  const flagged = [...(terms.levelsCpu ? ["cpu" as const] : []), ...(terms.levelsDirs ? ["log-dirs" as const] : [])];
  const byBroker = <T>(values: Record<string, T>): Map<BrokerId, T> =>
    new Map(Object.entries(values).map(([id, value]) => [Number(id), value]));
  return {
    ...DEFAULT_LIMITS,
    ...typed,
    settings: typed?.settings ?? {},
    goals: (levelling ?? typed) ? [...goals, ...flagged] : DEFAULT_LIMITS.goals,
    tolerancePercent,
    levelling: levelling && { fill: levelling.fill, maxBytes: levelling.maxBytes, maxMoves: levelling.maxMoves },
    movableTopics: levelling?.topics,
    downtimeTopics: terms.downtimeTopics?.map((source) => new RegExp(source)),
    stepGapMs: terms.stepGapMs,
    placement: terms.placement,
    copyWithinRack: terms.copyWithinRack,
    facts: { racks: byBroker(racks), diskBytes: byBroker(diskBytes) },
    rackAware,
    maxMovesPerBroker,
    deadAfterMs,
    logDirBytesPerSec,
  };
}
