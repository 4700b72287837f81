import type { ReassignmentTarget } from "../model/cluster.ts";
import { unique } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { partitionName } from "../model/partition.ts";
import { bytesCopiedBy, type Move } from "../model/plan.ts";
import { admit } from "./admission.ts";
import type { Effect, Observation, Run, Skip, Tracked } from "./run.ts";
import { holdUpOf, judgeMove, observeMove, stageOf, type Verdict } from "./stages.ts";
import { isThrottled, reconcileThrottles, strayMoves } from "./throttles.ts";

export interface Step {
  readonly run: Run;
  /** To be performed in this order, stopping at the first that fails. Each is safe to repeat. */
  readonly effects: readonly Effect[];
  readonly warnings: readonly Finding[];
  /** After these effects nothing is left for this driver to do. */
  readonly finished: boolean;
}

const SKIP_WORDS: Readonly<Record<Skip["reason"], string>> = {
  deleted: "its topic was deleted",
  changed: "someone else has moved it",
  cancelled: "someone else cancelled its move",
  refused: "Kafka refused",
  offline: "it has no leader to copy from",
};

export function describeSkip({ move, reason, detail }: Skip): string {
  return `${partitionName(move)}: ${detail ?? SKIP_WORDS[reason]}`;
}

/** Decides what to do next. A move goes queued, throttling, moving, electing, done. */
export function step(previous: Run, seen: Observation, nowMs: number): Step {
  const run = previous.surveyed ? previous : survey(previous, seen);
  const denials = seen.results.rejectedConfigs.filter(({ error }) => !error.retriable).map(({ error }) => error);
  const failures = [...run.failures, ...unique(denials).flatMap(({ findings }) => findings)];
  const aim = seen.aim === "finish" && failures.length > 0 ? "wind-down" : seen.aim;

  const judged = run.window.map((earlier) => {
    const tracked = observeMove(earlier, seen, nowMs);
    return { tracked, verdict: judgeMove(tracked, aim, seen, nowMs) };
  });
  const trackedWith = (...verdicts: Verdict[]): Tracked[] =>
    judged.filter(({ verdict }) => verdicts.includes(verdict)).map(({ tracked }) => tracked);
  const movesWith = (...verdicts: Verdict[]): Move[] => trackedWith(...verdicts).map(({ move }) => move);
  const skipped: Skip[] = judged.flatMap(({ tracked, verdict }) =>
    typeof verdict === "string" ? [] : { ...verdict, move: tracked.move },
  );
  const staying = trackedWith("start", "wait", "leave", "cancel", "reorder", "elect");
  const { waiting, roomless } = splitByRoom([...movesWith("requeue"), ...run.queue], [...run.skipped, ...skipped]);
  skipped.push(...roomless);
  const admitted = aim === "finish" ? admit(waiting, staying, seen) : new Set<Move>();

  const throttles = reconcileThrottles(
    [
      ...movesWith("start", "wait", "leave", "cancel"),
      ...strayMoves(
        seen,
        staying.map(({ move }) => move),
      ),
    ],
    aim === "finish" ? waiting : [],
    seen,
    run.configs,
  );
  // A move starts only once its throttle has been read back, or the copy would begin at full speed.
  const starting = new Set(
    trackedWith("start").filter(
      (tracked) => isThrottled(tracked.move, seen, throttles.memory) && !holdUpOf(tracked, seen),
    ),
  );
  const started = movesWith("start")
    .map(partitionName)
    .filter((name) => !seen.started.has(name));
  const { saved, settled } = throttles;
  const targets = [
    ...[...starting].map(({ move }) => targetFor(move, move.replicas)),
    ...movesWith("cancel").map((move) => targetFor(move, null)),
    ...movesWith("reorder").map((move) => targetFor(move, move.from)),
  ];

  const effects: Effect[] = [];
  if (started.length + saved.length + settled.length > 0) effects.push({ kind: "journal", started, saved, settled });
  if (throttles.unthrottle.length > 0) effects.push({ kind: "unthrottle", changes: throttles.unthrottle });
  if (throttles.throttle.length > 0) effects.push({ kind: "throttle", changes: throttles.throttle });
  if (targets.length > 0) effects.push({ kind: "reassign", targets });
  if (movesWith("elect").length > 0) effects.push({ kind: "elect", partitions: movesWith("elect") });

  const done = movesWith("done");
  const next: Run = {
    surveyed: true,
    queue: waiting.filter((move) => !admitted.has(move)),
    window: [
      ...staying.map((tracked) => (starting.has(tracked) ? { ...tracked, submittedAtMs: nowMs } : tracked)),
      ...[...admitted].map((move) => ({ move })),
    ],
    doneCount: run.doneCount + done.length,
    doneBytes: done.reduce((bytes, move) => bytes + bytesCopiedBy(move), run.doneBytes),
    skipped: [...run.skipped, ...skipped],
    configs: throttles.memory,
    failures,
  };
  const nothingToStart = aim !== "finish" || waiting.length === 0;
  return {
    run: next,
    effects,
    warnings: [...throttles.warnings, ...skipWarnings(skipped)],
    finished: nothingToStart && staying.length === trackedWith("leave").length && !throttles.cleaning,
  };
}

/** A new driver looks at every partition, and takes into its window whatever an earlier one may have touched. */
function survey(run: Run, seen: Observation): Run {
  const isUntouched = (move: Move): boolean => {
    const stage = stageOf(move, seen);
    return stage === "busy" || (stage === "unstarted" && !seen.started.has(partitionName(move)));
  };
  return {
    ...run,
    queue: run.queue.filter(isUntouched),
    window: run.queue.filter((move) => !isUntouched(move)).map((move) => ({ move })),
  };
}

/** A later wave counts on the room that the earlier ones free, so it cannot go on once one of their moves is skipped. */
function splitByRoom(queue: readonly Move[], skipped: readonly Skip[]): { waiting: readonly Move[]; roomless: Skip[] } {
  const lastWave = skipped.reduce(
    (wave, { move, reason }) => (reason === "deleted" ? wave : Math.min(wave, move.wave ?? 0)),
    Infinity,
  );
  if (lastWave === Infinity) return { waiting: queue, roomless: [] };
  const detail = "a move that was to make room for it was not made";
  return {
    waiting: queue.filter(({ wave = 0 }) => wave <= lastWave),
    roomless: queue.filter(({ wave = 0 }) => wave > lastWave).map((move) => ({ move, reason: "refused", detail })),
  };
}

function targetFor({ topic, partition }: Move, replicas: ReassignmentTarget["replicas"]): ReassignmentTarget {
  return { topic, partition, replicas };
}

function skipWarnings(skipped: readonly Skip[]): Finding[] {
  return skipped.length > 0
    ? [{ code: "MOVES_SKIPPED", message: "Skipping:", details: skipped.map(describeSkip) }]
    : [];
}
