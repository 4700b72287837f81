import type { Clock } from "../../model/clock.ts";
import type { PartitionRef } from "../../model/cluster/partition.ts";
import type { Finding } from "../../model/errors.ts";
import { taskPhrase } from "../../model/operation/kinds.ts";
import type { OwnTask, TaskKind } from "../../model/operation/spec.ts";
import { formatDuration } from "../../model/units.ts";
import { linesByTopic } from "../../model/words.ts";

const FIRST_WAIT_MS = 30_000;
const LONGEST_WAIT_MS = 3_600_000;
const DRY_RUN_WAIT_MS = 600_000;
const MINUTE_MS = 60_000;

/** The partitions that a task needs to move, and when the last of them may. */
interface Cooldown {
  readonly partitions: readonly PartitionRef[];
  readonly untilWallMs: number;
}

interface TaskFailure {
  readonly failures: number;
  readonly untilMs: number;
  readonly byPerson: boolean;
  readonly finding: Finding;
  readonly cooldown?: Cooldown;
}

/** The kinds of task that went wrong or were cancelled lately, and how long each waits before it is tried again. */
export class TaskBackoff {
  private readonly byKind = new Map<TaskKind, TaskFailure>();

  constructor(private readonly clock: Clock) {}

  /** Those that are not to be tried now. */
  get kinds(): TaskKind[] {
    return [...this.byKind].flatMap(([kind, { untilMs }]) => (this.clock.monotonicMs() < untilMs ? kind : []));
  }

  get findings(): Finding[] {
    return [...this.byKind.keys()].flatMap((kind) => this.findingOf(kind) ?? []);
  }

  /** While that kind is held back, or waits for the cooldown of partitions. */
  findingOf(kind: TaskKind): Finding | undefined {
    return this.kinds.includes(kind) || this.cooldownOf(kind) ? this.byKind.get(kind)?.finding : undefined;
  }

  cooldownOf(kind: TaskKind): Cooldown | undefined {
    const cooldown = this.byKind.get(kind)?.cooldown;
    return cooldown && this.clock.wallMs() < cooldown.untilWallMs ? cooldown : undefined;
  }

  /** The wait doubles with each failure in a row. */
  fail(task: OwnTask, verb: string, [cause, ...others]: readonly Finding[], agoMs = 0): void {
    const failures = (this.byKind.get(task.kind)?.failures ?? 0) + 1;
    const waitMs = waitAfter(failures);
    const finding = {
      code: "TASK_FAILED",
      message: `The ${taskPhrase(task)} ${verb}, and is tried again after ${formatDuration(waitMs)}. ${cause?.message ?? ""}`,
      details: [...(cause?.details ?? []), ...others.map(({ message }) => message)],
      next: cause?.next,
    };
    this.byKind.set(task.kind, { failures, untilMs: this.until(waitMs - agoMs), byPerson: false, finding });
  }

  /** It is tried before `untilWallMs` too, since the load may shift to partitions that are free to move. */
  awaitCooldown(task: OwnTask, cooldown: Cooldown): void {
    const { partitions, untilWallMs } = cooldown;
    const failures = (this.byKind.get(task.kind)?.failures ?? 0) + 1;
    const until = new Date(Math.ceil(untilWallMs / MINUTE_MS) * MINUTE_MS).toISOString().slice(0, 16).replace("T", " ");
    const finding = {
      code: "TASK_WAITS",
      message: `The ${taskPhrase(task)} waits until ${until} UTC at the latest: the partitions that it needs were moved lately, and are left alone until then.`,
      details: linesByTopic(partitions),
      next: "To balance the load sooner, run kafka-rebalance-cluster --rebalance.",
    };
    const waitMs = Math.min(waitAfter(failures), untilWallMs - this.clock.wallMs());
    this.byKind.set(task.kind, { failures, untilMs: this.until(waitMs), byPerson: false, finding, cooldown });
  }

  endCooldown(kind: TaskKind): void {
    if (this.byKind.get(kind)?.cooldown) this.byKind.delete(kind);
  }

  /** Whoever cancelled it does not want it back at once. */
  cancel(task: OwnTask, agoMs: number): void {
    const finding = {
      code: "TASK_CANCELLED",
      message: `The ${taskPhrase(task)} was cancelled or rolled back by an operator, and is not begun again for ${formatDuration(LONGEST_WAIT_MS)}.`,
      next: "To keep it from coming back, exclude the broker or topic, or switch self-balancing off. Changing a setting ends this wait.",
    };
    this.byKind.set(task.kind, { failures: 0, untilMs: this.until(LONGEST_WAIT_MS - agoMs), byPerson: true, finding });
  }

  /** A dry run changes nothing, so the same plan would be due again in every cycle. */
  noteDryRun(task: OwnTask, finding: Finding): void {
    this.byKind.set(task.kind, { failures: 0, untilMs: this.until(DRY_RUN_WAIT_MS), byPerson: false, finding });
  }

  succeed(kind: TaskKind): void {
    this.byKind.delete(kind);
  }

  /** Other brokers or settings may be the cure. Only a setting is also an operator's word. */
  retryAfterChangeOf(what: "brokers" | "settings"): void {
    for (const [kind, failure] of this.byKind)
      if (what === "settings" || !failure.byPerson) this.byKind.set(kind, { ...failure, untilMs: 0 });
  }

  private until(waitMs: number): number {
    return this.clock.monotonicMs() + waitMs;
  }
}

function waitAfter(failures: number): number {
  return Math.min(LONGEST_WAIT_MS, FIRST_WAIT_MS * 2 ** (failures - 1));
}
