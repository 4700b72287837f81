import type { Clock } from "../model/clock.ts";
import type { Finding } from "../model/errors.ts";
import type { OwnTask, TaskKind } from "../model/operation.ts";
import { formatDuration } from "../model/units.ts";
import { taskPhrase } from "../model/words.ts";

const FIRST_WAIT_MS = 30_000;
const LONGEST_WAIT_MS = 3_600_000;
const DRY_RUN_WAIT_MS = 600_000;

interface Setback {
  readonly failures: number;
  readonly untilMs: number;
  readonly byPerson: boolean;
  readonly finding: Finding;
}

/** The kinds of task that went wrong or were cancelled lately, and how long each waits before it is tried again. */
export class Setbacks {
  private readonly byKind = new Map<TaskKind, Setback>();

  constructor(private readonly clock: Clock) {}

  get kinds(): TaskKind[] {
    return [...this.byKind.keys()].filter((kind) => this.findingOf(kind));
  }

  /** While that kind is held back. */
  findingOf(kind: TaskKind): Finding | undefined {
    const setback = this.byKind.get(kind);
    return setback && this.clock.monotonicMs() < setback.untilMs ? setback.finding : undefined;
  }

  /** The wait doubles with each failure in a row. */
  fail(task: OwnTask, verb: string, [cause, ...others]: readonly Finding[], agoMs = 0): void {
    const failures = (this.byKind.get(task.kind)?.failures ?? 0) + 1;
    const waitMs = Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** (failures - 1));
    const finding = {
      code: "TASK_FAILED",
      message: `The ${taskPhrase(task)} ${verb}, and is tried again after ${formatDuration(waitMs)}. ${cause?.message ?? ""}`,
      details: [...(cause?.details ?? []), ...others.map(({ message }) => message)],
      next: cause?.next,
    };
    this.byKind.set(task.kind, { failures, untilMs: this.until(waitMs - agoMs), byPerson: false, finding });
  }

  /** Whoever cancelled it does not want it back at once. */
  cancel(task: OwnTask, agoMs: number): void {
    const finding = {
      code: "TASK_CANCELLED",
      message: `The ${taskPhrase(task)} was cancelled by an operator, and is not begun again for ${formatDuration(LONGEST_WAIT_MS)}.`,
      next: "To keep it from coming back, exclude the broker or topic, or switch self-balancing off. Changing a setting ends this wait.",
    };
    this.byKind.set(task.kind, { failures: 0, untilMs: this.until(LONGEST_WAIT_MS - agoMs), byPerson: true, finding });
  }

  /** A dry run changes nothing, so the same plan would be due again in every round. */
  pretend(task: OwnTask, finding: Finding): void {
    this.byKind.set(task.kind, { failures: 0, untilMs: this.until(DRY_RUN_WAIT_MS), byPerson: false, finding });
  }

  succeed(kind: TaskKind): void {
    this.byKind.delete(kind);
  }

  /** Other brokers or settings may be the cure. Only a setting is also an operator's word. */
  retryAfterChangeOf(what: "brokers" | "settings"): void {
    for (const [kind, setback] of this.byKind)
      if (what === "settings" || !setback.byPerson) this.byKind.set(kind, { ...setback, untilMs: 0 });
  }

  private until(waitMs: number): number {
    return this.clock.monotonicMs() + waitMs;
  }
}
