import type { ReassignmentTarget } from "../model/cluster/cluster.ts";
import { type BrokerId, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import { sum, unique } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { addedBy, copiedTo, type Move } from "../model/operation/plan.ts";
import { admit } from "./admission/admit.ts";
import { changeBacklog, NO_BACKLOG } from "./admission/backlog.ts";
import { FREED_AFTER_MS, outgrown, withoutRoom } from "./admission/disk-room.ts";
import { starvedPipes } from "./admission/starvation.ts";
import { asQueuedAgain, takeBack } from "./admission/take-back.ts";
import type { Effect, Observation, Run, Skip, Tracked } from "./run.ts";
import { landingsOf, losesShift, pendingShifts, shiftsBack, shiftsLeftOf, strayShifts } from "./shifts.ts";
import {
  type Course,
  holdUpOf,
  judgeMove,
  listWhileCopying,
  METADATA_LAG_MS,
  observeMove,
  stageOf,
  type Verdict,
} from "./stages.ts";
import { needsOf, strayMoves, throttleCheck, throttleOnRecord, unthrottledNeeds } from "./throttle/needs.ts";
import { reconcileThrottles, throttleEffects, throttleRefusals, unrestoredAfter } from "./throttle/reconcile.ts";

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
  dead: "its destination stays down",
  full: "its destination has no room",
  roomless: "a move that was to make room for it was not made",
};

export function describeSkip({ move, reason, detail }: Skip): string {
  return `${partitionName(move)}: ${detail ?? SKIP_WORDS[reason]}`;
}

/** Such a move is planned again, to another broker. */
export function lacksDestination({ reason }: Skip): boolean {
  return reason === "dead" || reason === "full";
}

/** Our own topics go first, then the largest, so that small partitions keep the pipes full at the end. */
export function newRun(moves: readonly Move[]): Run {
  const rank = (move: Move): number => (isOwnTopic(move.topic) ? Number.MAX_SAFE_INTEGER : move.sizeBytes);
  const queue = moves.toSorted((a, b) => rank(b) - rank(a));
  return {
    surveyed: false,
    queue,
    backlog: changeBacklog(NO_BACKLOG, queue),
    window: [],
    destinations: unique(moves.flatMap(copiedTo)),
    downSinceMs: new Map(),
    starved: new Map(),
    doneCount: 0,
    doneBytes: 0,
    skipped: [],
    configs: new Map(),
    doubtsThrottlesUntilMs: -Infinity,
    failures: [],
    unrestored: new Map(),
  };
}

/** Decides what to do next. A move goes queued, throttling, moving, electing, done. */
export function step(previous: Run, seen: Observation, nowMs: number): Step {
  const run = previous.surveyed ? previous : survey(previous, seen, nowMs);
  const failures = [...run.failures, ...throttleRefusals(seen.results.rejectedThrottles)];
  const downSinceMs = new Map(
    run.destinations.filter((id) => !seen.liveBrokers.has(id)).map((id) => [id, run.downSinceMs.get(id) ?? nowMs]),
  );
  const isLost = (id: BrokerId): boolean =>
    nowMs - (downSinceMs.get(id) ?? Infinity) >= (seen.deadAfterMs ?? Infinity) ||
    (seen.excluded?.includes(id) ?? false);
  const dead = seen.aim === "finish" || seen.aim === "pause" ? run.destinations.filter(isLost) : [];
  const aim = courseOf(seen, run, failures);

  const staged = run.window.map((earlier) => observeMove(earlier, seen, dead, nowMs));
  const starved = starvedPipes(run.starved, staged, seen, nowMs);
  const { window: observed, warnings: takeBacks } = takeBack(
    { window: staged, starved, queue: aim === "finish" ? run.queue : [] },
    seen,
    nowMs,
  );
  const tooLarge = outgrown(observed, seen);
  const judged = observed.map((tracked) => {
    const wanted = judgeMove(tracked, aim, seen, nowMs);
    const verdict = wanted === "start" && tooLarge.has(tracked) ? "requeue" : wanted;
    return { tracked: verdict === "requeue" ? { ...tracked, move: asQueuedAgain(tracked, seen) } : tracked, verdict };
  });
  const trackedWith = (...verdicts: Verdict[]): Tracked[] =>
    judged.filter(({ verdict }) => verdicts.includes(verdict)).map(({ tracked }) => tracked);
  const movesWith = (...verdicts: Verdict[]): Move[] => trackedWith(...verdicts).map(({ move }) => move);
  const staying = trackedWith("start", "wait", "leave", "hand-over", "finalize", "cancel", "reorder", "elect");
  const judgedSkips = judged.flatMap(({ tracked, verdict }): Skip[] =>
    typeof verdict === "string" ? [] : [{ ...verdict, move: tracked.move }],
  );
  const isBlocked = aim === "finish" && run.window.length === 0;
  const unfitting = isBlocked ? withoutRoom(run.queue, seen) : [];
  const fullSinceMs = unfitting.length > 0 ? (run.fullSinceMs ?? nowMs) : undefined;
  const staysFull =
    seen.replans && nowMs - (fullSinceMs ?? Infinity) >= Math.max(FREED_AFTER_MS, seen.deadAfterMs ?? Infinity);
  const { waiting, hopeless } = splitQueue(
    [...movesWith("requeue"), ...run.queue],
    [...run.skipped, ...judgedSkips],
    staysFull ? unfitting : [],
    // A broker may well be down for the very work that the pause is for.
    seen.aim === "pause" ? [] : dead,
    seen,
  );
  const skipped = [...judgedSkips, ...hopeless];
  const done = trackedWith("done");
  const backlog = changeBacklog(
    run.backlog,
    movesWith("requeue"),
    hopeless.map(({ move }) => move),
  );
  const admitted = aim === "finish" ? admit({ queue: waiting, window: staying, backlog }, seen) : new Set<Move>();

  const trustsThrottles = nowMs >= run.doubtsThrottlesUntilMs;
  const isWithinBrokers = ({ stage }: Tracked): boolean => stage === "misplaced" || stage === "shifting";
  const restOf = (tracked: Tracked): Move =>
    isWithinBrokers(tracked) ? shiftsLeftOf(tracked.move, seen) : tracked.move;
  const stayingMoves = staying.map(({ move }) => move);
  const needs = seen.unthrottled ? unthrottledNeeds(seen) : needsOf;
  const throttles = reconcileThrottles(
    [
      ...trackedWith("start", "wait", "leave", "hand-over", "cancel").map(restOf),
      ...strayMoves(seen, stayingMoves),
      ...strayShifts(seen, stayingMoves),
    ],
    aim === "finish" && !seen.unthrottled ? waiting : [],
    seen,
    run.configs,
    trustsThrottles,
    needs,
  );
  // A move starts only once its throttle has been read back, or the copy would begin at full speed.
  const isThrottled = throttleCheck(seen, throttles.memory, needs);
  const starting = new Set(
    trackedWith("start").filter(
      (tracked) => trustsThrottles && isThrottled(restOf(tracked)) && !holdUpOf(tracked, seen),
    ),
  );
  const started = movesWith("start")
    .map(partitionName)
    .filter((name) => !seen.started.has(name));
  const betweenBrokers = (some: Iterable<Tracked>): Move[] =>
    [...some].flatMap((tracked) => (isWithinBrokers(tracked) ? [] : tracked.move));
  const placements = [
    ...[...starting].flatMap((tracked) => (isWithinBrokers(tracked) ? pendingShifts : landingsOf)(tracked.move, seen)),
    ...trackedWith("cancel").flatMap((tracked) => (isWithinBrokers(tracked) ? shiftsBack(tracked.move, seen) : [])),
  ];
  const targets = [
    ...betweenBrokers(starting).map((move) => targetFor(move, listWhileCopying(move))),
    ...movesWith("finalize").map((move) => targetFor(move, move.replicas)),
    ...betweenBrokers(trackedWith("cancel")).map((move) => targetFor(move, null)),
    ...movesWith("reorder").map((move) => targetFor(move, move.from)),
  ];

  const electing = [
    ...betweenBrokers(starting).filter(({ handsOver }) => handsOver),
    ...movesWith("hand-over", "elect"),
  ];

  const effects = throttleEffects(throttles, started);
  if (placements.length + targets.length > 0) effects.push({ kind: "reassign", placements, targets });
  if (electing.length > 0) effects.push({ kind: "elect", partitions: electing });

  const mayNeedAgain =
    movesWith("requeue").length > 0 ||
    (waiting.length > 0 && throttles.unthrottle.some(({ resource }) => resource.type === "broker"));
  const next: Run = {
    surveyed: true,
    queue: admitted.size > 0 ? waiting.filter((move) => !admitted.has(move)) : waiting,
    backlog: changeBacklog(backlog, [], admitted),
    window: [
      ...staying.map((tracked) => (starting.has(tracked) ? { ...tracked, submittedAtMs: nowMs } : tracked)),
      ...[...admitted].map((move) => ({ move })),
    ],
    destinations: run.destinations,
    downSinceMs,
    starved,
    fullSinceMs,
    doneCount: run.doneCount + done.length,
    doneBytes: run.doneBytes + sum(done, ({ move, sizeBytes = move.sizeBytes }) => sizeBytes * copiedTo(move).length),
    skipped: [...run.skipped, ...skipped],
    configs: throttles.memory,
    doubtsThrottlesUntilMs: mayNeedAgain ? nowMs + METADATA_LAG_MS : run.doubtsThrottlesUntilMs,
    failures,
    unrestored: unrestoredAfter(run.unrestored, seen, throttles.settled),
  };
  const isTidy = !throttles.cleaning && (!throttles.unproven || aim === "stop" || aim === "hand-back");
  const nothingToStart = (aim !== "finish" && aim !== "pause") || waiting.length === 0;
  return {
    run: next,
    effects,
    warnings: [...takeBacks, ...throttles.warnings, ...skipWarnings(skipped.filter((skip) => !lacksDestination(skip)))],
    finished: nothingToStart && staying.length === trackedWith("leave").length && isTidy,
  };
}

/** A new driver looks at every partition, and takes into its window whatever an earlier one may have touched. */
function survey(run: Run, seen: Observation, nowMs: number): Run {
  const isOnRecord = throttleOnRecord(seen);
  const isUntouched = (move: Move): boolean => {
    const stage = stageOf(move, seen);
    if (stage !== "unstarted" && stage !== "misplaced") return stage === "busy";
    // Its submission may yet land if its throttle is on record. Any other takes its turn.
    return !(seen.aim === "cancel" ? seen.started.has(partitionName(move)) : isOnRecord(move));
  };
  const touched = run.queue.filter((move) => !isUntouched(move));
  return {
    ...run,
    backlog: changeBacklog(run.backlog, [], touched),
    doubtsThrottlesUntilMs: seen.undo.length > 0 ? nowMs + METADATA_LAG_MS : -Infinity,
    queue: run.queue.filter(isUntouched),
    window: touched.map((move) => ({ move })),
  };
}

function courseOf({ aim, replans }: Observation, { skipped }: Run, failures: readonly Finding[]): Course {
  if (aim === "stop" || aim === "cancel") return aim;
  if (failures.length > 0) return "wind-down";
  if (skipped.some(lacksDestination)) return replans ? "hand-back" : "wind-down";
  return aim;
}

/** Besides moves to a dead broker, the later waves of a skipped move are hopeless: they count on the room that it frees. */
function splitQueue(
  queue: readonly Move[],
  skipped: readonly Skip[],
  unfitting: readonly Move[],
  dead: readonly BrokerId[],
  seen: Observation,
): { waiting: readonly Move[]; hopeless: Skip[] } {
  if (skipped.length + unfitting.length + dead.length === 0) return { waiting: queue, hopeless: [] };
  const full = new Set(unfitting);
  const stranded = queue.flatMap((move): Skip[] => {
    if (addedBy(move).some((id) => dead.includes(id)) || losesShift(move, dead, seen))
      return [{ move, reason: "dead" }];
    return full.has(move) ? [{ move, reason: "full" }] : [];
  });
  const lastWave = [...skipped, ...stranded].reduce(
    (wave, { move, reason }) => (reason === "deleted" ? wave : Math.min(wave, move.wave ?? 0)),
    Infinity,
  );
  const strandedMoves = new Set(stranded.map(({ move }) => move));
  const rest = queue.filter((move) => !strandedMoves.has(move));
  const roomless = rest.filter(({ wave = 0 }) => wave > lastWave).map((move): Skip => ({ move, reason: "roomless" }));
  return { waiting: rest.filter(({ wave = 0 }) => wave <= lastWave), hopeless: [...stranded, ...roomless] };
}

function targetFor({ topic, partition }: Move, replicas: ReassignmentTarget["replicas"]): ReassignmentTarget {
  return { topic, partition, replicas };
}

function skipWarnings(skipped: readonly Skip[]): Finding[] {
  return skipped.length > 0
    ? [{ code: "MOVES_SKIPPED", message: "Skipping:", details: skipped.map(describeSkip) }]
    : [];
}
