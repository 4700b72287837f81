import type { ReassignmentTarget } from "../model/cluster/cluster.ts";
import { targetOf } from "../model/cluster/cluster.ts";
import { type BrokerId, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import { sameMembers, sum, unique, without } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { withDetails } from "../model/errors.ts";
import { addedBy, copiedTo, handsOverFirst, listWhileCopying, type Move } from "../model/operation/plan.ts";
import { afterFirstStep, firstStepOf, stepsOf } from "../model/operation/steps.ts";
import { admit, tooManyToStart } from "./admission/admit.ts";
import { changeBacklog, NO_BACKLOG } from "./admission/backlog.ts";
import { FREED_AFTER_MS, tooLargeToStart, withoutRoom } from "./admission/disk-room.ts";
import { preempt, requeued } from "./admission/preemption.ts";
import { starvedQuotas } from "./admission/starvation.ts";
import {
  dirCancels,
  dirMoveLeft,
  initialDirs,
  losesDirMove,
  pendingDirMoves,
  untrackedDirMoves,
} from "./log-dir-moves.ts";
import type { Effect, Observation, Run, Skip, Tracked } from "./run.ts";
import {
  awaitsHandOver,
  blockerOf,
  type Decision,
  decideMove,
  METADATA_LAG_MS,
  type Mode,
  observeMove,
  stageOf,
} from "./stages.ts";
import {
  distinctFindings,
  reconcileThrottles,
  throttleEffects,
  throttleRefusals,
  unrestoredAfter,
} from "./throttle/reconcile.ts";
import { dirRatesOnly, throttleCheck, throttleOnRecord, throttlesOf, untrackedMoves } from "./throttle/required.ts";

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

/** Our own topics go first, then the largest, so that small partitions keep the quotas full at the end. */
export function newRun(moves: readonly Move[]): Run {
  const rank = (move: Move): number => (isOwnTopic(move.topic) ? Number.MAX_SAFE_INTEGER : move.sizeBytes);
  const queue = moves.toSorted((a, b) => rank(b) - rank(a));
  return {
    initialized: false,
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
    configsStaleUntilMs: -Infinity,
    failures: [],
    unrestored: new Map(),
  };
}

/** Decides what to do next. A move goes queued, throttling, moving, electing, done. */
export function step(previous: Run, seen: Observation, nowMs: number): Step {
  const run = previous.initialized ? previous : initialize(previous, seen, nowMs);
  const failures = distinctFindings([...run.failures, ...throttleRefusals(seen.results.rejectedThrottles)]);
  const downSinceMs = new Map(
    run.destinations
      .filter((id) => !seen.liveBrokers.has(id) && !seen.awaited?.includes(id))
      .map((id) => [id, run.downSinceMs.get(id) ?? nowMs]),
  );
  const isLost = (id: BrokerId): boolean =>
    nowMs - (downSinceMs.get(id) ?? Infinity) >= (seen.deadAfterMs ?? Infinity) ||
    (seen.excluded?.includes(id) ?? false);
  const dead = seen.aim === "finish" || seen.aim === "pause" ? run.destinations.filter(isLost) : [];
  const aim = modeOf(seen, run, failures);

  const staged = run.window.map((earlier) => observeMove(earlier, seen, dead, nowMs));
  const starved = starvedQuotas(run.starved, staged, seen, nowMs);
  const { window: observed, warnings: preemptions } = preempt(
    { window: staged, starved, queue: aim === "finish" ? run.queue : [] },
    seen,
    nowMs,
  );
  const unfit = new Set([...tooLargeToStart(observed, seen), ...tooManyToStart(observed, seen)]);
  const decided = observed.map((tracked) => {
    const wanted = decideMove(tracked, aim, seen, nowMs);
    const mayLand = nowMs - (tracked.submittedAtMs ?? -Infinity) < METADATA_LAG_MS;
    const withheld: Decision = mayLand ? "wait" : "requeue";
    const decision = wanted === "start" && unfit.has(tracked) ? withheld : wanted;
    return { tracked: decision === "requeue" ? { ...tracked, move: requeued(tracked, seen) } : tracked, decision };
  });
  const trackedWith = (...decisions: Decision[]): Tracked[] =>
    decided.filter(({ decision }) => decisions.includes(decision)).map(({ tracked }) => tracked);
  const movesWith = (...decisions: Decision[]): Move[] => trackedWith(...decisions).map(({ move }) => move);
  const staying = trackedWith("start", "wait", "leave", "hand-over", "finalize", "cancel", "reorder", "elect");
  const decidedSkips = decided.flatMap(({ tracked, decision }): Skip[] =>
    typeof decision === "string" ? [] : [{ ...decision, move: tracked.whole ?? tracked.move }],
  );
  const done = trackedWith("done");
  const returning = [
    ...done.flatMap(({ whole }) => (whole && afterFirstStep(whole)) ?? []),
    ...trackedWith("requeue").map(({ move, whole }) =>
      whole ? { ...whole, sizeBytes: move.sizeBytes, source: move.source, handsOver: move.handsOver } : move,
    ),
  ];
  const isBlocked = aim === "finish" && run.window.length === 0;
  const unfitting = isBlocked ? withoutRoom(run.queue, seen) : [];
  const fullSinceMs = unfitting.length > 0 ? (run.fullSinceMs ?? nowMs) : undefined;
  const staysFull =
    seen.replans && nowMs - (fullSinceMs ?? Infinity) >= Math.max(FREED_AFTER_MS, seen.deadAfterMs ?? Infinity);
  const { waiting, unstartable } = splitQueue(
    [...returning, ...run.queue],
    [...run.skipped, ...decidedSkips],
    staysFull ? unfitting : [],
    // A broker may well be down for the very work that the pause is for.
    seen.aim === "pause" ? [] : dead,
    seen,
  );
  const skipped = [...decidedSkips, ...unstartable];
  const backlog = changeBacklog(
    run.backlog,
    returning,
    unstartable.map(({ move }) => move),
  );
  const admitted = aim === "finish" ? admit({ queue: waiting, window: staying, backlog }, seen) : new Set<Move>();

  const viewsAreFresh = nowMs >= run.configsStaleUntilMs;
  const isWithinBrokers = ({ stage }: Tracked): boolean => stage === "misplaced" || stage === "changing-dir";
  const restOf = (tracked: Tracked): Move =>
    isWithinBrokers(tracked) ? dirMoveLeft(tracked.move, seen) : tracked.move;
  const stayingMoves = staying.map(({ move }) => move);
  const needs = seen.unthrottled ? dirRatesOnly(seen) : throttlesOf;
  const throttles = reconcileThrottles(
    [
      ...trackedWith("start", "wait", "leave", "hand-over", "cancel").map(restOf),
      ...untrackedMoves(seen, stayingMoves),
      ...untrackedDirMoves(seen, stayingMoves),
    ],
    aim === "finish" && !seen.unthrottled ? waiting : [],
    seen,
    run.configs,
    { nowMs, viewsAreFresh },
    needs,
  );
  // A move starts only once its throttle has been read back, or the copy would begin at full speed.
  const isThrottled = throttleCheck(seen, throttles.memory, needs);
  const ready = trackedWith("start").filter(
    (tracked) => viewsAreFresh && isThrottled(restOf(tracked)) && !blockerOf(tracked, seen),
  );
  const handingOver = ready.filter((tracked) => awaitsHandOver(tracked, seen, nowMs));
  const starting = new Set(without(ready, handingOver));
  const started = movesWith("start")
    .map(partitionName)
    .filter((name) => !seen.started.has(name));
  const betweenBrokers = (some: Iterable<Tracked>): Move[] =>
    [...some].flatMap((tracked) => (isWithinBrokers(tracked) ? [] : tracked.move));
  const placements = [
    ...[...starting].flatMap((tracked) =>
      (isWithinBrokers(tracked) ? pendingDirMoves : initialDirs)(tracked.move, seen),
    ),
    ...trackedWith("cancel").flatMap((tracked) => (isWithinBrokers(tracked) ? dirCancels(tracked.move, seen) : [])),
  ];
  const targets = [
    ...betweenBrokers(starting).map((move) => targetFor(move, listWhileCopying(move))),
    ...handingOver.map(({ move }) => targetFor(move, unique([move.source, ...move.from]))),
    ...movesWith("finalize").map((move) => targetFor(move, move.replicas)),
    ...betweenBrokers(trackedWith("cancel")).map((move) => targetFor(move, null)),
    ...movesWith("reorder").map((move) => targetFor(move, move.from)),
  ];

  const electing = [
    ...betweenBrokers(starting).filter((move) => move.handsOver && !handsOverFirst(move)),
    ...handingOver.map(({ move }) => move),
    ...movesWith("hand-over", "elect"),
  ];

  const effects = throttleEffects(throttles, started);
  if (placements.length + targets.length > 0) effects.push({ kind: "reassign", placements, targets });
  if (electing.length > 0) effects.push({ kind: "elect", partitions: electing });

  const mayNeedAgain =
    movesWith("requeue").length > 0 ||
    (waiting.length > 0 && throttles.unthrottle.some(({ resource }) => resource.type === "broker"));
  const submitted = (tracked: Tracked): Tracked => {
    if (starting.has(tracked)) return { ...tracked, submittedAtMs: nowMs, handOverSinceMs: undefined };
    if (!handingOver.includes(tracked)) return tracked;
    // The time for putting the order back counts from the last change of it.
    return { ...tracked, submittedAtMs: nowMs, stageSinceMs: nowMs, handOverSinceMs: tracked.handOverSinceMs ?? nowMs };
  };
  const next: Run = {
    initialized: true,
    queue: admitted.size > 0 ? waiting.filter((move) => !admitted.has(move)) : waiting,
    backlog: changeBacklog(backlog, [], admitted),
    window: [...staying.map(submitted), ...[...admitted].map(trackedOf)],
    destinations: run.destinations,
    downSinceMs,
    starved,
    fullSinceMs,
    doneCount: run.doneCount + done.filter(({ whole }) => !whole).length,
    doneBytes: run.doneBytes + sum(done, ({ move, sizeBytes = move.sizeBytes }) => sizeBytes * copiedTo(move).length),
    skipped: [...run.skipped, ...skipped],
    configs: throttles.memory,
    configsStaleUntilMs: mayNeedAgain ? nowMs + METADATA_LAG_MS : run.configsStaleUntilMs,
    failures,
    unrestored: unrestoredAfter(run.unrestored, seen, throttles.settled),
  };
  const isCleanedUp = !throttles.cleaning && (!throttles.unproven || aim === "stop" || aim === "replan");
  const nothingToStart = (aim !== "finish" && aim !== "pause") || waiting.length === 0;
  return {
    run: next,
    effects,
    warnings: [...preemptions, ...throttles.warnings, ...skipWarnings(skipped)],
    finished: nothingToStart && staying.length === trackedWith("leave").length && isCleanedUp,
  };
}

/** A new driver looks at every partition, and takes into its window whatever an earlier one may have touched. */
function initialize(run: Run, seen: Observation, nowMs: number): Run {
  const isOnRecord = throttleOnRecord(seen);
  const queue = run.queue.map((move) => restToMake(move, seen));
  const isUntouched = (whole: Move): boolean => {
    const move = firstStepOf(whole);
    const stage = stageOf(move, seen);
    if (stage !== "unstarted" && stage !== "misplaced") return stage === "busy";
    // Its submission may yet land if its throttle is on record. Any other takes its turn.
    return !(seen.aim === "cancel" ? seen.started.has(partitionName(move)) : isOnRecord(move));
  };
  const touched = queue.filter((move) => !isUntouched(move));
  return {
    ...run,
    backlog: changeBacklog(NO_BACKLOG, queue.filter(isUntouched)),
    configsStaleUntilMs: seen.undo.length > 0 ? nowMs + METADATA_LAG_MS : -Infinity,
    queue: queue.filter(isUntouched),
    window: touched.map(trackedOf),
  };
}

function trackedOf(move: Move): Tracked {
  return move.via ? { move: firstStepOf(move), whole: move } : { move };
}

/** Less the steps that the partition shows to have been made. */
function restToMake(move: Move, seen: Observation): Move {
  const rest = afterFirstStep(move);
  if (!rest) return move;
  const name = partitionName(move);
  const reassignment = seen.reassignments.get(name);
  const list = reassignment ? targetOf(reassignment) : (seen.partitions.get(name)?.replicas ?? []);
  const isLater = stepsOf(rest).some(({ replicas }) => sameMembers(list, replicas));
  return isLater || (!reassignment && sameMembers(list, rest.from)) ? restToMake(rest, seen) : move;
}

function modeOf({ aim, replans }: Observation, { skipped }: Run, failures: readonly Finding[]): Mode {
  if (aim === "stop" || aim === "cancel") return aim;
  if (failures.length > 0) return "finish-in-flight";
  if (skipped.some(lacksDestination)) return replans ? "replan" : "finish-in-flight";
  return aim;
}

/** Moves to a dead broker cannot start. Nor can the waves after a skipped move, which need the room that it frees. */
function splitQueue(
  queue: readonly Move[],
  skipped: readonly Skip[],
  unfitting: readonly Move[],
  dead: readonly BrokerId[],
  seen: Observation,
): { waiting: readonly Move[]; unstartable: Skip[] } {
  if (skipped.length + unfitting.length + dead.length === 0) return { waiting: queue, unstartable: [] };
  const full = new Set(unfitting);
  const stranded = queue.flatMap((move): Skip[] => {
    if (addedBy(move).some((id) => dead.includes(id)) || losesDirMove(move, dead, seen))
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
  return { waiting: rest.filter(({ wave = 0 }) => wave <= lastWave), unstartable: [...stranded, ...roomless] };
}

function targetFor({ topic, partition }: Move, replicas: ReassignmentTarget["replicas"]): ReassignmentTarget {
  return { topic, partition, replicas };
}

function skipWarnings(skipped: readonly Skip[]): Finding[] {
  const details = skipped.filter((skip) => !lacksDestination(skip)).map(describeSkip);
  return withDetails({ code: "MOVES_SKIPPED", message: "Skipping:", details });
}
