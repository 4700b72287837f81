import type { Clock } from "../model/clock.ts";
import type { Finding } from "../model/errors.ts";
import type { Progress, Reporter } from "../model/operation/progress.ts";
import { formatCount } from "../model/words.ts";
import { progressLine } from "../report/text/progress.ts";
import { paragraph, printableJson, renderFinding, type Style } from "../report/text/style.ts";

export type Level = "info" | "warn" | "error";

/** An event as the log has it in JSON. */
export interface LogLine {
  readonly time: string;
  readonly level: Level;
  readonly event: string;
  readonly message: string;
  readonly details?: readonly string[];
  readonly next?: string;
  readonly [field: string]: unknown;
}

const PROGRESS_EVERY_MS = 30_000;
const MOST_DETAILS = { json: 50, terminal: 10 };
const AFTER_TIME = " ".repeat("00:00:00 ".length);

/** The service's voice: sentences on a terminal, and elsewhere one line of JSON for each event. */
export class EventLog implements Reporter {
  listener: ((line: LogLine) => void) | undefined;
  private progressDueAtMs = 0;
  private lastWaitingFor: string | undefined;
  /** What comes before the first line, and waits for it. */
  private early: Parameters<EventLog["event"]>[] | undefined = [];

  constructor(
    private readonly stream: Style & { write(text: string): void },
    private readonly clock: Clock,
  ) {}

  /** The first line. */
  begin(finding: Finding): void {
    const early = this.early ?? [];
    this.early = undefined;
    this.event("info", finding);
    for (const event of early) this.event(...event);
  }

  /** `code` names the event, and stays the same from release to release. */
  event(level: Level, finding: Finding, fields: Readonly<Record<string, unknown>> = {}): void {
    if (this.early) return void this.early.push([level, finding, fields]);
    const line = this.lineOf(level, finding, fields);
    this.stream.write(
      this.stream.columns === undefined ? `${printableJson(JSON.stringify(line))}\n` : this.sentences(line, finding),
    );
    this.listener?.(line);
  }

  lineOf(level: Level, { code, message, details = [], next }: Finding, fields: object = {}): LogLine {
    const time = new Date(this.clock.wallMs()).toISOString();
    const shown = details.length > 0 ? cutShort(details, MOST_DETAILS.json) : undefined;
    return { time, level, event: code, message, details: shown, next, ...fields };
  }

  private sentences({ time, level, message, next }: LogLine, finding: Finding): string {
    const { paint, columns = 0 } = this.stream;
    const details = cutShort(finding.details ?? [], MOST_DETAILS.terminal);
    const style = { paint, columns: columns - AFTER_TIME.length };
    const text =
      level === "info"
        ? [message, ...details.map((detail) => `  ${detail}`), ...(next ? [next] : [])]
            .map((line) => paragraph(line, style))
            .join("")
        : renderFinding(level === "warn" ? "Warning" : "Error", { ...finding, details }, style);
    return `${paint.dim(time.slice(11, 19))} ${text.replace(/\n(?=.)/g, `\n${AFTER_TIME}`)}`;
  }

  note(message: string): void {
    this.event("info", { code: "STEP", message });
  }

  warn(finding: Finding): void {
    this.event("warn", finding);
  }

  progress(progress: Progress): void {
    const { waitingFor, partitionsDone, partitionsTotal, bytesCopied, bytesTotal } = progress;
    if (waitingFor && waitingFor !== this.lastWaitingFor)
      this.event("info", { code: "WAITING", message: `Waiting: ${waitingFor}` });
    this.lastWaitingFor = waitingFor;
    if (this.clock.monotonicMs() < this.progressDueAtMs) return;
    this.progressDueAtMs = this.clock.monotonicMs() + PROGRESS_EVERY_MS;
    this.event(
      "info",
      { code: "PROGRESS", message: `Progress: ${progressLine(progress)}` },
      {
        partitions_done: partitionsDone,
        partitions_total: partitionsTotal,
        bytes_copied: bytesCopied,
        bytes_total: bytesTotal,
      },
    );
  }
}

function cutShort(details: readonly string[], most: number): readonly string[] {
  const more = details.length - most;
  return more > 1 ? [...details.slice(0, most), `and ${formatCount(more)} more`] : details;
}
