import type { BrokerId } from "../../model/cluster/partition.ts";
import { withTopicIds } from "../../model/cluster/topic-ids.ts";
import { type Finding, isRetriable, OperatorError } from "../../model/errors.ts";
import { MAINTENANCE_RESULTS, type Maintenance } from "../../model/operation/marks.ts";
import type { Outcome } from "../../model/operation/operation.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersPhrase, brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { planMoves } from "../../plan/planner.ts";
import type { PlanResult } from "../../plan/targets.ts";
import { syncCordons } from "../cordons.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { cleanUp, isHalted, type Job, operationOf, waitOutPause } from "../lifecycle/job.ts";
import { moveWithReplanning } from "../lifecycle/moves.ts";
import { currentSnapshot } from "../lifecycle/replan.ts";
import { scanCluster } from "../read/scan.ts";
import { catchUp } from "./catch-up.ts";

/** Kafka may move a leader, or place a new topic, while a round runs. */
const MOST_ROUNDS = 4;
/** The broker that is asked next may not have heard of the last election yet. */
const METADATA_PAUSE_MS = 500;

export const NO_AUTO_THROTTLE: Finding = {
  code: "USAGE",
  message: "--throttle auto tunes only the moving of replicas.",
  next: "Give a fixed rate, such as --throttle 50MB. You can change it while the broker catches up.",
};

/** Demotes, restores or recovers brokers, from the record alone. */
export async function driveMaintenance(job: Job, maintenance: Maintenance, backByMs?: number): Promise<void> {
  const { journal } = job;
  const { variant, brokerIds } = maintenance;
  if (variant === "demotion") await journal.write({ type: "demote", brokerIds, backByMs });
  const leftBehind = await reorderLeaders(job, maintenance, async (round) => {
    if (variant === "demotion") return;
    await catchUpOrCleanUp(job, maintenance);
    await waitOutPause(job);
    if (round === 0 && !isHalted(job)) await journal.write({ type: "restore", brokerIds });
  });
  if (leftBehind.length > 0) throw new OperatorError(leftBehind);
  if (!isHalted(job)) await journal.write({ type: "phase", phase: "rebalanced" });
}

/** Reordering is cheap to plan, so every round is planned afresh, until a plan is empty. Returns what it had to leave. */
export async function reorderLeaders(
  job: Job,
  maintenance: Maintenance,
  beforeRound?: (round: number) => Promise<void>,
): Promise<readonly Finding[]> {
  const { env, journal } = job;
  for (let round = 0; ; round++) {
    await beforeRound?.(round);
    await waitOutPause(job);
    if (isHalted(job)) return [];
    const { moves, leftBehind } = await planNow(job, maintenance);
    if (moves.length === 0) return leftBehind;
    if (round === MOST_ROUNDS) {
      throw new OperatorError({
        code: "NOT_ELECTED",
        message: `Kafka has not kept the planned leader of ${counted(moves.length, "partition")}.`,
        details: linesByTopic(moves),
        next: "Check that their replicas stay in sync and that no other tool moves leaders, then run this again.",
      });
    }
    const purpose = maintenance.variant === "demotion" ? "to take leadership from" : "to give leadership back to";
    const partitions = counted(moves.length, round > 0 ? "more partition" : "partition");
    env.reporter.note(`Reordering ${partitions} ${purpose} ${brokersPhrase(maintenance.brokerIds)}.`);
    await journal.write({ type: "planned", moves });
    await syncCordons(env, journal);
    await moveWithReplanning(job);
    await env.clock.sleep(METADATA_PAUSE_MS, env.signal);
  }
}

/** An operation that has failed is not resumed, so it must leave no throttle behind. */
async function catchUpOrCleanUp(job: Job, { brokerIds }: Maintenance): Promise<void> {
  try {
    const { deadAfterMs = Infinity } = operationOf(job.journal).spec.limits;
    const stillDown = (down: readonly BrokerId[]): Finding => ({
      code: "STILL_DOWN",
      message: `${brokersThat(down, "has been", "have been")} down for over ${formatDuration(deadAfterMs)} (--dead-after).`,
      next: "Run the same command again when it is about to come back.",
    });
    await catchUp(job, brokerIds, stillDown, deadAfterMs);
  } catch (error) {
    if (error instanceof OperatorError && !isRetriable(error)) await cleanUp(job);
    throw error;
  }
}

async function planNow(job: Job, maintenance: Maintenance): Promise<PlanResult> {
  const planning = { ...job.planning, maintenance };
  const snapshot = await currentSnapshot({ ...job, planning }, await scanCluster(job.env.cluster));
  const { savedPlan, rounds } = operationOf(job.journal);
  const saved = savedPlan ? { moves: rounds[0] ?? [] } : undefined;
  const plan = planMoves(snapshot, planning, saved);
  return { ...plan, moves: withTopicIds(plan.moves, snapshot) };
}

export async function maintenanceOutcome(
  env: Environment,
  { variant, brokerIds }: Maintenance,
  already: boolean,
): Promise<Outcome> {
  const { partitions } = await retryBriefly(env, () => env.cluster.describeTopics());
  const leads = partitions.filter(({ leader }) => brokerIds.includes(leader ?? -1));
  return { kind: MAINTENANCE_RESULTS[variant], already, leads };
}
