import type {
  AdjustmentKind,
  HistoryEntry,
  ListedAdjustment,
  ListedOperation,
  Origin,
} from "../../model/operation/history.ts";
import { operationPhrase } from "../../model/operation/kinds.ts";
import { isRunningPhase } from "../../model/operation/operation.ts";
import { taskOf } from "../../model/operation/spec.ts";
import { formatBytes, formatDuration } from "../../model/units.ts";
import { brokersPhrase, counted } from "../../model/words.ts";
import { clusterLabel, paragraph, type Style } from "./style.ts";

interface History {
  readonly clusterId: string;
  readonly entries: readonly HistoryEntry[];
  readonly total: number;
}

export function renderHistory({ clusterId, entries, total }: History, style: Style): string {
  const cluster = `cluster ${clusterLabel(clusterId, style)}`;
  if (total === 0) return paragraph(`No operation is on record for ${cluster}.`, style);
  const rest = `These are the newest ${entries.length} of ${total} entries. To see them all, add --limit all.`;
  return [
    style.paint.bold(paragraph(`History of ${cluster}, newest first`, style)),
    // A command that a reason quotes is shown as it was written.
    ...entries.map((entry) => entryText(entry, { paint: style.paint, columns: style.columns })),
    ...(entries.length < total ? [paragraph(rest, style)] : []),
  ].join("\n");
}

function entryText(entry: HistoryEntry, style: Style): string {
  const facts = [
    ["By", originPhrase(entry)],
    ["Reason", reasonOf(entry)],
    ...("spec" in entry ? operationFacts(entry) : []),
  ];
  return [
    paragraph(`${entry.at.replace(/\.\d+Z$/, "Z")}  ${entryTitle(entry)}`, style, "  "),
    ...facts.map(([label, text]) =>
      text ? paragraph(`  ${`${label}:`.padEnd(9)}${text}`, style, " ".repeat(11)) : "",
    ),
  ].join("");
}

const ADJUSTMENT_TITLES: Record<AdjustmentKind, (adjustment: ListedAdjustment) => string> = {
  cancel: (cancel) =>
    cancel.operationId || cancel.brokerIds?.length
      ? `Asked to cancel ${subjectOf(cancel)}`
      : "Asked to reopen a log directory, or to clear leftover configs",
  pause: (pause) => `Paused ${subjectOf(pause)}`,
  resume: (resume) => `Resumed ${subjectOf(resume)}`,
  throttle: (change) => `Set the throttle of ${subjectOf(change)} to ${change.value}`,
  exclude: ({ brokerIds = [] }) => `Excluded ${brokersPhrase(brokerIds)} from new replicas`,
  include: ({ brokerIds = [] }) => `Opened ${brokersPhrase(brokerIds)} to new replicas again`,
  settings: ({ value }) => `Changed settings: ${value}`,
  "set-placement": () => "Stored a placement policy",
  "lift-placement": () => "Removed the placement policy",
};

export function entryTitle(entry: HistoryEntry): string {
  if (!("spec" in entry)) return ADJUSTMENT_TITLES[entry.kind](entry);
  return operationPhrase(entry.spec).replace(/^./, (first) => first.toUpperCase());
}

function subjectOf({ subject, brokerIds = [] }: ListedAdjustment): string {
  if (subject) return `the ${operationPhrase(subject)}`;
  return brokerIds.length > 0 ? `the removal of ${brokersPhrase(brokerIds)}` : "an operation";
}

export function reasonOf(entry: HistoryEntry): string | undefined {
  return ("spec" in entry ? taskOf(entry.spec)?.reason : undefined) ?? entry.origin?.reason;
}

/** Even a record without an origin shows that a task is the service's. */
export function originOf(entry: HistoryEntry): Origin | undefined {
  return entry.origin ?? ("spec" in entry && entry.spec.kind === "task" ? { via: "service" } : undefined);
}

function originPhrase(entry: HistoryEntry): string {
  const { via, user = "an unknown user", host } = originOf(entry) ?? {};
  const on = host === undefined ? "" : ` on ${host}`;
  if (via === undefined) return "not recorded";
  return {
    command: user + on,
    library: `${user}${on}, through the library`,
    rest: `a REST request${host === undefined ? "" : ` from ${host}`}`,
    service: `the kafka-balancer service${on}`,
  }[via];
}

/** Scripts read these words in JSON. A removal is "drained" until a later run has unregistered its brokers. */
export function outcomeWord({ phase, isSuspended }: ListedOperation): string {
  if (isRunningPhase(phase)) return isSuspended ? "suspended" : "running";
  if (phase === "awaiting-shutdown") return "drained";
  return phase === "removed" || phase === "rebalanced" ? "finished" : phase;
}

function operationFacts(operation: ListedOperation): (string | undefined)[][] {
  const { phase, at, updatedAt, cause, partitions, bytes, bytesCopied } = operation;
  const tookMs = Date.parse(updatedAt) - Date.parse(at);
  const took = isRunningPhase(phase) || !(tookMs > 0) ? "" : ` after ${formatDuration(tookMs)}`;
  const part = bytesCopied === bytes ? "" : `${formatBytes(bytesCopied ?? 0)} of `;
  const amount = bytesCopied === undefined ? `${formatBytes(bytes)} planned` : `${part}${formatBytes(bytes)} copied`;
  const copied = `${amount}, in ${counted(partitions, "partition")}`;
  return [
    ["Data", bytes > 0 ? copied : undefined],
    ["Outcome", `${outcomeWord(operation)}${took}${cause ? `: ${cause}` : ""}`],
  ];
}
