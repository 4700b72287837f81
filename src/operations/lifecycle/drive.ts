import { liveIds } from "../../model/cluster/cluster.ts";
import { dirName } from "../../model/cluster/log-dirs.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { drainedIdsOf, isMaintenance, leavingOf, logDirOf } from "../../model/operation/spec.ts";
import { brokersPhrase, brokersThat, counted } from "../../model/words.ts";
import { runningOperation, startedMoves } from "../../state/fold.ts";
import { LeaseLost } from "../../state/lease.ts";
import { keepingCordons, leavingSenders, syncCordons } from "../cordons.ts";
import { retryBriefly, retryUntilStopped } from "../environment.ts";
import { behaviourOf, requestFor } from "../kinds/table.ts";
import { areCordoned } from "../read/cordoned.ts";
import { dirMovesUnderWay } from "../read/log-dirs.ts";
import { revertOperation } from "./cancel.ts";
import { isHalted, type Job, operationOf, withRecordedFacts } from "./job.ts";
import { suspendRunning } from "./suspension.ts";

/**
 * The lease holder's work on the running operation. Each pass starts from what is on record and on the cluster, so a
 * passing fault and a crash resume alike.
 */
export function driveOperation(driver: Omit<Job, "planning">): Promise<void> {
  const { spec } = operationOf(driver.journal);
  const snapshot = withRecordedFacts(driver.snapshot, spec.limits.facts);
  const job = { ...driver, snapshot, planning: requestFor(spec).planning };
  return keepingCordons(job.env, job.journal, () => driveUntilEnded(job));
}

async function driveUntilEnded(job: Job): Promise<void> {
  const { env, journal } = job;
  const { id, spec } = operationOf(journal);
  const isRunning = (): boolean => runningOperation(journal.state)?.id === id;
  try {
    await retryUntilStopped(env, async () => {
      if (isRunning() && !isHalted(job)) {
        // Kafka 3 forgets a broker's rack when it dies.
        await journal.write({ type: "facts", racks: racksOf(job.snapshot), configKeys: {} });
      }
      // That write has read the log, in which an earlier try may have ended the operation without hearing so.
      if (isRunning() && !isHalted(job)) {
        await begin(job);
        await behaviourOf(spec).drive(job, spec);
      }
      if (!isRunning()) return;
      if (!env.signal.aborted)
        return operationOf(journal).cancelRequested
          ? revertOperation(env, journal, { id, spec })
          : suspendRunning(env, journal);
      if (operationOf(journal).phase !== "stopping") return;
      // A broker that we leave running must not stay open to replicas, and the next run may bring a better command.
      await journal.write({ type: "shutdown", stage: "not-run" });
      return excludeAgain(job, id, "moving");
    });
  } catch (error) {
    if (error instanceof OperatorError && !(error instanceof LeaseLost) && isRunning())
      await recordFailure(job, id, error);
    throw error;
  }
}

function racksOf({ brokers }: Snapshot): Record<string, string> {
  return Object.fromEntries(brokers.flatMap(({ id, rack }) => (rack === undefined ? [] : [[id, rack]])));
}

async function begin(job: Job): Promise<void> {
  const { env, journal, snapshot } = job;
  const { spec, phase, rounds } = operationOf(journal);
  const shutdown = typeof job.shutdown === "string" ? job.shutdown : "command";
  if (spec.kind === "rollback")
    await journal.write({ type: "include", brokerIds: spec.reopens, logDir: spec.reopensDir });
  const brokerIds = leavingOf(spec).filter((id) => journal.state.removals[id]?.phase !== "removed");
  await journal.write({ type: "exclude", brokerIds });
  await journal.write({
    type: "phase",
    phase: phase === "stopping" && shutdown === "command" ? phase : "moving",
    shutdown,
  });
  await syncCordons(env, journal);
  const count = rounds.at(-1)?.length ?? 0;
  if (phase !== "submitted" || count === 0 || isMaintenance(spec)) return;

  const [logDir, upIds] = [logDirOf(spec), drainedIdsOf(spec).filter((id) => liveIds(snapshot).includes(id))];
  const sending = upIds.filter((id) => !logDir && leavingSenders(journal.state).includes(id));
  if (sending.length > 0)
    env.reporter.note(
      `${brokersThat(sending, "sends", "send")} data to new replicas, so any cordon has to wait until that is copied.`,
    );
  else if (upIds.length > 0 || logDir)
    env.reporter.note(
      (await areCordoned(env, upIds))
        ? `Cordoned ${logDir ? dirName(logDir) : brokersPhrase(upIds)} against new replicas.`
        : `This Kafka cannot cordon a ${logDir ? "log directory" : "broker"}, so new replicas may land there meanwhile. They will be moved too.`,
    );
  env.reporter.note(`Moving ${counted(count, "partition")}.`);
}

/** The operation stays open while moves of ours are copying, which a later run must own, or a restart is half done. */
async function recordFailure(job: Job, id: string, failure: OperatorError): Promise<void> {
  const { restart, started } = operationOf(job.journal);
  const staysOpen = restart !== undefined || (await isCopying(job).catch(() => started.length > 0));
  try {
    await retryBriefly(job.env, () => excludeAgain(job, id, staysOpen ? "moving" : "failed", failure.message));
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    if (error.message !== failure.message)
      job.env.reporter.warn({
        code: "NOT_TIDIED_UP",
        message: `While tidying up: ${error.message}`,
        next: "To see whether throttles are left, run kafka-reassign-partitions --list-throttles.",
      });
  }
}

async function isCopying({ env: { cluster }, journal }: Job): Promise<boolean> {
  if ((await dirMovesUnderWay(cluster, startedMoves(operationOf(journal)))).length > 0) return true;
  const started = new Set(operationOf(journal).started);
  const ours = (await cluster.listReassignments()).filter((reassignment) => started.has(partitionName(reassignment)));
  const names = new Set(ours.map(partitionName));
  const { partitions } = await cluster.describeTopics(unique(ours.map(({ topic }) => topic)));
  return partitions.some((partition) => names.has(partitionName(partition)) && partition.leader !== null);
}

async function excludeAgain(
  { env, journal }: Job,
  operationId: string,
  phase: "moving" | "failed",
  error?: string,
): Promise<void> {
  await journal.write({ type: "phase", phase, error, operationId });
  await syncCordons(env, journal);
}
