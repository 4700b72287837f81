import type { PlanSummary } from "../../model/operation/plan.ts";
import { formatBytes, formatDuration, formatThrottle } from "../../model/units.ts";
import { counted } from "../../model/words.ts";
import type { Json } from "../json/findings.ts";
import type { Row, Table } from "../review/review.ts";

/** What the reports of `--capacity` and `--lose` have in common. */

export function wholeTable(noun: string, titles: readonly string[], rows: readonly Row[]): Table {
  return { titles, rows, noun, chosenAs: "most changed", mostRows: rows.length };
}

/** "copies 40 replicas (2 TiB), in about 3h at 50 MiB/s per broker". */
export function costPhrase(summary: PlanSummary): string {
  const { replicasMoved, leadersChanged, bytesToCopy, moves, unsizedMoves, expectedMs, throttleBytesPerSec } = summary;
  if (replicasMoved + bytesToCopy === 0)
    return `copies nothing, and changes ${counted(leadersChanged, "preferred leader")}`;
  const copies = `copies ${counted(replicasMoved, "replica")}`;
  if (unsizedMoves === moves.length) return `${copies} of unknown size`;
  const time = Number.isFinite(throttleBytesPerSec)
    ? `, in about ${formatDuration(expectedMs)} at ${formatThrottle(throttleBytesPerSec)}`
    : "";
  return `${copies} (${formatBytes(bytesToCopy)})${time}`;
}

export function costJson(summary: PlanSummary | undefined): Json {
  return {
    moves: summary?.replicasMoved ?? 0,
    bytes: summary?.bytesToCopy ?? 0,
    expected_seconds: Math.ceil((summary?.expectedMs ?? 0) / 1000),
  };
}
