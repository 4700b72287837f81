import type { HistoryEntry } from "../../model/operation/history.ts";
import { descriptionOf } from "../../model/operation/kinds.ts";
import { isRunningPhase } from "../../model/operation/operation.ts";
import { brokersNamedBy, drainedIdsOf, taskOf } from "../../model/operation/spec.ts";
import { entryTitle, originOf, outcomeWord, reasonOf } from "../text/history.ts";
import type { Json } from "./findings.ts";

export function historyEntryJson(entry: HistoryEntry): Json {
  const { via = null, user = null, host = null } = originOf(entry) ?? {};
  const common = {
    id: entry.id,
    at: entry.at,
    title: entryTitle(entry),
    via,
    user,
    host,
    reason: reasonOf(entry) ?? null,
  };
  if (!("spec" in entry))
    return { ...common, kind: entry.kind, broker_ids: entry.brokerIds ?? [], operation_id: entry.operationId ?? null };
  const { spec, phase, updatedAt, cause, partitions, bytes, bytesCopied } = entry;
  const task = taskOf(spec);
  return {
    ...common,
    kind: descriptionOf(spec).jsonKind,
    task: task?.kind ?? null,
    broker_ids: task?.brokerIds ?? (spec.kind === "emptying" ? drainedIdsOf(spec) : brokersNamedBy(spec)),
    outcome: outcomeWord(entry),
    cause: cause ?? null,
    ended_at: isRunningPhase(phase) ? null : updatedAt,
    partitions,
    bytes,
    bytes_copied: bytesCopied ?? null,
  };
}
