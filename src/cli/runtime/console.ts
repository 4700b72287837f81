import { inspect, stripVTControlCharacters } from "node:util";
import type { ContextInUse } from "../../model/cluster/named-context.ts";
import { withContextFlags } from "../../model/cluster/named-context.ts";
import { type Finding, messageOf, OperatorError } from "../../model/errors.ts";
import type { Progress, Reporter } from "../../model/operation/progress.ts";
import type { Json } from "../../report/json/findings.ts";
import { findingsJson } from "../../report/json/findings.ts";
import type { Reviewable } from "../../report/review/document.ts";
import type { Remark } from "../../report/review/review.ts";
import { progressBar, progressLine } from "../../report/text/progress.ts";
import { bar, paragraph, printable, printableJson, renderFinding, type Style } from "../../report/text/style.ts";
import type { CommonFlags } from "../flags/common.ts";
import { type Context, EXIT, type ExitCode, type Stream } from "./context.ts";

const CLEAR_LINE = "\r\u001b[K";
const SHOW_PLANNING_AFTER_MS = 1000;
const FIRST_LOG_LINE_MS = 5000;
const LONGEST_LOG_GAP_MS = 60_000;

/** One command's voice: results on stdout, as text or as one document at the end; everything else on stderr. */
export class Console implements Reporter {
  /** The named context, once it has been read. */
  context: ContextInUse | undefined;
  private readonly results: Stream;
  private readonly warnings: Finding[] = [];
  private errors: readonly Finding[] = [];
  private document: Json = {};
  private reviewed: Reviewable | undefined;
  private readonly remarks: Remark[] = [];
  private barShown = false;
  private lastWaitingFor: string | undefined;
  private log: { dueAtMs: number; gapMs: number; lastLine?: string } | undefined;

  constructor(
    private readonly machine: Context,
    private readonly flags: Pick<CommonFlags, "format" | "output" | "exportSnapshot" | "debug">,
  ) {
    this.results = flags.output === "-" || flags.exportSnapshot === "-" ? machine.stderr : machine.stdout;
  }

  /** Whether the results are wanted as Markdown or HTML. */
  get isForReview(): boolean {
    return this.flags.format === "markdown" || this.flags.format === "html";
  }

  private get printsText(): boolean {
    return (this.flags.format ?? "text") === "text";
  }

  useContext(context: ContextInUse): void {
    this.context = context;
    if (context.name !== undefined) this.document = { context: context.name, ...this.document };
  }

  styleOf({ paint, columns }: Style): Style {
    return { paint, columns, context: this.context };
  }

  /** Runs a command's work, reports its failure, and prints the document if one was asked for. */
  async run(work: () => Promise<ExitCode>): Promise<ExitCode> {
    const exitCode = await work().catch((error: unknown) => this.fail(error));
    this.clearBar();
    const { format = "text" } = this.flags;
    const { errors, warnings, remarks } = this;
    if (format === "json") {
      const json = JSON.stringify({ ...this.document, warnings: findingsJson(warnings) }, null, 2);
      this.results.write(`${printableJson(json)}\n`);
    } else if (format !== "text") {
      const { reviewDocument } = await import("../../report/review/document.ts");
      this.results.write(reviewDocument(format, this.reviewed, { errors, warnings, remarks }, this));
    }
    return exitCode;
  }

  /** Markdown and HTML show `reviewable` in place of the text, and without one quote the text. */
  result(json: Json, text: (style: Style) => string, reviewable?: Reviewable): void {
    this.clearBar();
    this.document = { ...this.document, ...json };
    if (this.printsText) this.results.write(text(this.styleOf(this.results)));
    else if (reviewable) this.reviewed = reviewable;
    else if (this.isForReview) {
      const plain = stripVTControlCharacters(text(this.styleOf({ paint: this.results.paint }))).trimEnd();
      if (plain !== "") this.remarks.push({ lines: plain.split("\n"), verbatim: true });
    }
  }

  resultLines(json: Json, lines: readonly string[]): void {
    if (this.isForReview)
      this.remarks.push({ lines: lines.map((line) => withContextFlags(line, this.context)), verbatim: false });
    else this.result(json, (style) => lines.map((line) => paragraph(line, style)).join(""));
  }

  /** Throws on a no, and passes where nobody can be asked. A subject that went to a file or a document is shown again. */
  async confirm(question: string, subject: (style: Style) => string, { shown = true } = {}): Promise<void> {
    if (!this.machine.confirm) return;
    if (!shown || !this.printsText || this.results.columns === undefined)
      this.say(subject(this.styleOf(this.machine.stderr)));
    const cluster = this.context?.name;
    if (await this.machine.confirm(cluster === undefined ? question : `Cluster ${cluster}: ${question}`)) return;
    throw new OperatorError({ code: "DECLINED", message: "Not confirmed. Nothing has changed." });
  }

  note(message: string): void {
    this.say(paragraph(message, this.styleOf(this.machine.stderr)));
  }

  warn(given: Finding): void {
    const finding = this.inContext(given);
    this.warnings.push(finding);
    this.say(renderFinding("Warning", finding, this.machine.stderr));
  }

  progress(progress: Progress): void {
    const { stderr } = this.machine;
    if (progress.waitingFor && progress.waitingFor !== this.lastWaitingFor)
      this.note(`Waiting: ${progress.waitingFor}`);
    this.lastWaitingFor = progress.waitingFor;
    if (stderr.columns === undefined) {
      this.logProgress(progress);
      return;
    }
    stderr.write(CLEAR_LINE + progressBar(progress, stderr.columns));
    this.barShown = true;
  }

  /** For the planner to call. On a terminal it shows a bar, once planning has taken a second. */
  planningProgress(): (fraction: number) => void {
    const { stderr, clock } = this.machine;
    let firstCallMs: number | undefined;
    return (fraction) => {
      firstCallMs ??= clock.monotonicMs();
      if (stderr.columns === undefined || clock.monotonicMs() - firstCallMs < SHOW_PLANNING_AFTER_MS) return;
      stderr.write(`${CLEAR_LINE}Planning ${bar(fraction, 20)}`);
      this.barShown = true;
    };
  }

  /** Often at first, when someone is likely to be watching; then once a minute. */
  private logProgress(progress: Progress): void {
    const nowMs = this.machine.clock.monotonicMs();
    this.log ??= { dueAtMs: nowMs + FIRST_LOG_LINE_MS, gapMs: FIRST_LOG_LINE_MS };
    const finished = progress.partitionsDone === progress.partitionsTotal;
    const line = progressLine(finished ? { ...progress, bytesPerSec: undefined } : progress);
    if (finished ? line === this.log.lastLine : nowMs < this.log.dueAtMs) return;
    const gapMs = Math.min(LONGEST_LOG_GAP_MS, 1.25 * this.log.gapMs);
    this.log = { dueAtMs: nowMs + gapMs, gapMs, lastLine: line };
    this.note(`Progress: ${line}`);
  }

  private fail(error: unknown): ExitCode {
    const bug = {
      code: "INTERNAL",
      message: `Unexpected failure: ${messageOf(error)}`,
      next: "This is a bug. Run again with --debug, and report what it prints.",
    };
    const findings = error instanceof OperatorError ? error.findings.map((finding) => this.inContext(finding)) : [bug];
    for (const finding of findings) this.say(renderFinding("Error", finding, this.machine.stderr));
    if (this.flags.debug) this.say(`${inspect(error).split("\n").map(printable).join("\n")}\n`);
    this.errors = findings;
    this.document = { ...this.document, result: "failed", errors: findingsJson(findings) };
    return EXIT.failed;
  }

  /** With `--context` in the commands that it names, in JSON too. */
  inContext({ code, message, details, next }: Finding): Finding {
    const carried = (text: string): string => withContextFlags(text, this.context);
    return { code, message: carried(message), details: details?.map(carried), next: next && carried(next) };
  }

  private say(text: string): void {
    this.clearBar();
    this.machine.stderr.write(text);
  }

  private clearBar(): void {
    if (this.barShown) this.machine.stderr.write(CLEAR_LINE);
    this.barShown = false;
  }
}

/** One run of a command. */
export interface Invocation<Flags extends CommonFlags = CommonFlags> {
  readonly flags: Flags;
  readonly context: Context;
  readonly console: Console;
}
