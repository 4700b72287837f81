import { execute } from "../../execute/driver.ts";
import type { Steering } from "../../execute/run.ts";
import { pollUntil } from "../../model/clock.ts";
import { targetOf } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { ANY_DIR } from "../../model/cluster/reassignment.ts";
import { sameMembers, sameOrder, unique } from "../../model/collections.ts";
import { operationPhrase } from "../../model/operation/kinds.ts";
import type { Move } from "../../model/operation/plan.ts";
import { brokersOf, listWhileCopying } from "../../model/operation/plan.ts";
import { warningsOnly } from "../../model/operation/progress.ts";
import { brokersNamedBy } from "../../model/operation/spec.ts";
import { stepsOf } from "../../model/operation/steps.ts";
import { runningOperation } from "../../state/fold.ts";
import type { Journal } from "../../state/lease.ts";
import { withDemotedLast } from "../../state/marks.ts";
import type { State } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { syncCordons } from "../cordons.ts";
import type { Environment } from "../environment.ts";
import { retryUntilStopped } from "../environment.ts";
import { recordedSteering } from "./job.ts";
import { underLease } from "./take-lease.ts";

/** How a move makes way for maintenance, and goes on after it. */

/** Copies that end within this time are not worth taking back. */
const FINISH_WITHIN_MS = 10_000;

/** Under the lease. Ends the copies that the waiting maintenance would disturb, and lets that take the move's place. */
export async function suspendRunning(env: Environment, journal: Journal): Promise<void> {
  const { next } = journal.state;
  const running = runningOperation(journal.state);
  if (!next || !running) return;
  env.reporter.note(`Suspending the ${operationPhrase(running.spec)} for the ${operationPhrase(next.spec)}.`);
  await syncCordons(env, journal);
  const started = new Set(running.started);
  // Nobody would watch the disks under a copy for the hours that a restart can take.
  const isInTheWay = (move: Move): boolean =>
    next.spec.kind === "restart" || brokersOf(move).some((id) => brokersNamedBy(next.spec).includes(id));
  const begun = (running.rounds.at(-1) ?? []).filter((move) => started.has(partitionName(move)) && isInTheWay(move));
  const moves = await withDemotions(env, journal.state, begun);
  const giveUpAtMs = env.clock.monotonicMs() + FINISH_WITHIN_MS;
  const steer = (): Steering => {
    const aim = env.signal.aborted ? "stop" : env.clock.monotonicMs() < giveUpAtMs ? "finish-in-flight" : "cancel";
    return { ...recordedSteering(journal.state), aim };
  };
  const { aim } = await execute(moves, { ...env, reporter: warningsOnly(env.reporter), journal, steer });
  if (aim !== "stop") await journal.write({ type: "suspend" });
}

/** The moves of an operation that has been suspended, so that they undo none of the reordering that was done meanwhile. */
export async function withDemotions(
  { cluster }: Environment,
  state: State,
  moves: readonly Move[],
): Promise<readonly Move[]> {
  if (!state.operation?.wasSuspended || moves.length === 0) return moves;
  const inFlight = byPartitionName(await cluster.listReassignments());
  const now = byPartitionName((await cluster.describeTopics(unique(moves.map(({ topic }) => topic)))).partitions);
  const amendStep = (move: Move): Move => {
    const [partition, flying] = [now.get(partitionName(move)), inFlight.get(partitionName(move))];
    const current = flying ? targetOf(flying) : (partition?.replicas ?? []);
    const amended = inOrders(move, withDemotedLast(state, move.from), withDemotedLast(state, move.replicas));
    const handedOver = [move, amended].find((one) => one.handsOver && sameOrder(current, listWhileCopying(one)));
    if (handedOver) return inOrders(move, amended.from, handedOver.replicas);
    // What is on its replicas already, or on its way there, keeps the order that it has.
    const isThere = !sameMembers(move.from, move.replicas) && sameMembers(current, move.replicas);
    const from = !flying && sameMembers(current, move.from) ? current : amended.from;
    const leaders = [move.source, ...listWhileCopying(amended).slice(0, 1)];
    const handsOver = move.handsOver && !isThere && !leaders.some((id) => state.demoted.includes(id));
    return { ...inOrders(move, from, isThere ? current : amended.replicas), handsOver };
  };
  return moves.map((move) => {
    if (!move.via) return amendStep(move);
    const steps = stepsOf(move).map(amendStep);
    const via = move.via.map((step, at) => ({
      ...step,
      replicas: steps[at]?.replicas ?? step.replicas,
      handsOver: steps[at + 1]?.handsOver,
    }));
    const { from, handsOver } = steps[0] ?? move;
    return { ...inOrders(move, from, steps.at(-1)?.replicas ?? move.replicas), handsOver, via };
  });
}

function inOrders(move: Move, from: readonly BrokerId[], replicas: readonly BrokerId[]): Move {
  const reordered = (dirs: Move["logDirs"], was: readonly BrokerId[], is: readonly BrokerId[]): Move["logDirs"] =>
    dirs && is.map((id) => dirs[was.indexOf(id)] ?? ANY_DIR);
  const [logDirs, fromDirs] = [
    reordered(move.logDirs, move.replicas, replicas),
    reordered(move.fromDirs, move.from, from),
  ];
  return { ...move, from, replicas, logDirs, fromDirs };
}

/** Lets maintenance that is waiting take its place, so that a pause or a cancel finds it running. */
export function settleSuspension(env: Environment, log: StateLog): Promise<void> {
  return underLease(
    { ...env, self: { ...env.self, id: `${env.self.id}-suspend` } },
    log,
    ({ next }) => next !== undefined,
    (journal) => retryUntilStopped(env, () => suspendRunning(env, journal)),
  );
}

/** Returns once the operation `id` is no longer suspended, or this process is told to stop. */
export async function waitOutSuspension(env: Environment, log: StateLog, id: string): Promise<void> {
  const { suspended, operation } = log.state;
  if (suspended?.id !== id || !operation) return;
  env.reporter.note(`Suspended until the ${operationPhrase(operation.spec)} has ended.`);
  const refresh = (): Promise<State | undefined> => retryUntilStopped(env, () => log.refresh());
  await pollUntil(env.clock, { everyMs: 1000, signal: env.signal }, refresh, (state) => state?.suspended?.id !== id);
  if (!env.signal.aborted) env.reporter.note(`Going on with the ${operationPhrase(suspended.spec)}.`);
}
