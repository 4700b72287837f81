import { FREED_AFTER_MS } from "../../execute/admission/disk-room.ts";
import type { Skip } from "../../execute/run.ts";
import { describeSkip, lacksDestination } from "../../execute/step.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { byPartitionName, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { unique, without } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import { copiedTo, type Move } from "../../model/operation/plan.ts";
import { drainedIdsOf } from "../../model/operation/spec.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { syncCordons } from "../cordons.ts";
import { lowerMinIsr } from "../store/own-topics.ts";
import { cleanUp, deadAfterMsOf, executeMoves, isHalted, type Job, operationOf } from "./job.ts";
import { planAround } from "./replan.ts";
import { withDemotions } from "./suspension.ts";

export async function makePlannedMoves(job: Job): Promise<void> {
  const { started, rounds } = operationOf(job.journal);
  // Rates still owed to a broker that has come back are cleared first, or they would pass for the operator's.
  if (started.length === 0 && rounds.at(-1)?.length) await cleanUp(job);
  await moveWithReplanning(job);
}

/**
 * Runs the newest round of moves, and plans around destinations that stay dead. Throws if a move was refused, or
 * stopped by somebody.
 */
export async function moveWithReplanning(job: Job): Promise<void> {
  const { env, journal } = job;
  const operation = operationOf(journal);
  const isRemoval = drainedIdsOf(operation.spec).length > 0;
  // Planning these again would only be refused again, or fight the person who cancelled them.
  const stuck: Skip[] = [];
  const givenUp = new Set<string>();
  const keyOf = (move: Move): string => `${partitionName(move)} ${move.replicas}`;
  let shortfall: Finding | undefined;
  let hasWaitedForRoom = false;
  let moves = await withDemotions(env, journal.state, operation.rounds.at(-1) ?? []);
  for (;;) {
    journal.confirm();
    await lowerMinIsr(env.cluster, moves);
    const { skipped, inFlight, unstarted } = await executeMoves(job, moves);
    if (isHalted(job)) return;
    const dead = skipped.filter(lacksDestination).map(({ move }) => move);
    const isStuck = ({ reason, move }: Skip): boolean =>
      reason === "refused" ||
      reason === "cancelled" ||
      (reason === "roomless" && dead.length === 0) ||
      (reason === "changed" && operation.savedPlan && !isRemoval && !isOwnTopic(move.topic));
    stuck.push(...skipped.filter(isStuck));
    if (dead.length === 0) break;

    const isFull = !skipped.some(({ reason }) => reason === "dead");
    const finding = isFull
      ? fullFinding(job, dead)
      : { code: "DESTINATION_DEAD", message: await deadMessage(job, dead), details: linesByTopic(dead) };
    if (operation.savedPlan) {
      const next =
        "A saved plan is never changed, so nothing more was started. Run it again once the broker is back, or make a new plan.";
      throw new OperatorError({ ...finding, next });
    }
    if (!isFull || !hasWaitedForRoom) env.reporter.warn(finding);
    hasWaitedForRoom = isFull;
    for (const { move } of skipped) givenUp.add(keyOf(move));
    const kept = [...inFlight, ...unstarted];
    const spent = byPartitionName(
      operationOf(journal)
        .rounds.flat()
        .filter((move) => !givenUp.has(keyOf(move))),
    );
    const leftAlone = byPartitionName(stuck.map(({ move }) => move));
    const added = (await planAround(job, kept, [...spent.values()])).filter(
      (move) => !leftAlone.has(partitionName(move)),
    );
    if (isFull && isRemoval && added.length === 0) {
      // No other broker can take them, and room may yet be made.
      const waiting = skipped
        .filter(({ reason }) => reason === "full" || reason === "roomless")
        .map(({ move }) => move);
      for (const move of waiting) givenUp.delete(keyOf(move));
      moves = [...kept, ...waiting];
      continue;
    }
    env.reporter.note(
      `Planned again: ${counted(added.length, "new move")}, and ${counted(kept.length, "move")} as before.`,
    );
    // A removal's re-scan will find what is left. Nothing would for a rebalance, which must not pass for finished.
    // They stay on record, so that whoever resumes it tries them again.
    moves = [...byPartitionName([...kept, ...added]).values()];
    if (added.length === 0 && !isRemoval)
      shortfall = { ...finding, next: "No other broker could take them. Fix the cause, and run this again." };
    else await journal.write({ type: "planned", moves });
    await syncCordons(env, journal);
  }
  if (shortfall) throw new OperatorError(shortfall);
  if (stuck.length === 0) return;
  throw new OperatorError({
    code: "MOVES_NOT_MADE",
    message: `${counted(stuck.length, "move")} could not be made.`,
    details: stuck.map(describeSkip),
    next: "Once the cause is gone, run the same command again.",
  });
}

async function deadMessage(job: Job, dead: readonly Move[]): Promise<string> {
  const destinations = unique(dead.flatMap(copiedTo));
  const outcome = `so ${counted(dead.length, "move")} there ${dead.length === 1 ? "was" : "were"} cancelled.`;
  const excluded = destinations.filter((id) => id in job.journal.state.excludedByOperator);
  if (excluded.length > 0) return `${brokersThat(excluded, "has", "have")} been excluded from new replicas, ${outcome}`;
  const down = without(destinations, liveIds(await job.env.cluster.describeBrokers()));
  const who = down.length > 0 ? brokersThat(down, "has been", "have been") : "A destination was";
  return `${who} down for over ${formatDuration(deadAfterMsOf(job))} (--dead-after), ${outcome}`;
}

function fullFinding(job: Job, moves: readonly Move[]): Finding {
  return {
    code: "DESTINATION_FULL",
    message: `The destination of ${counted(moves.length, "move")} has had no room for over ${formatDuration(Math.max(FREED_AFTER_MS, deadAfterMsOf(job)))}.`,
    details: linesByTopic(moves),
  };
}
