import { deadline, pollUntil } from "../../model/clock.ts";
import { liveIds, type Member } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { sameMembers, without } from "../../model/collections.ts";
import { brokerResource, configName } from "../../model/config/keys.ts";
import { OperatorError, unlessUnavailable } from "../../model/errors.ts";
import type { Outcome, Phase } from "../../model/operation/operation.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import type { IntentOf } from "../../model/operation/spec.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersPhrase, brokersThat } from "../../model/words.ts";
import { runningOperation } from "../../state/fold.ts";
import { leavingVoters } from "../../state/marks.ts";
import type { State } from "../../state/records.ts";
import type { Environment } from "../environment.ts";
import { retryUntilStopped } from "../environment.ts";
import { isHalted, type Job, operationOf, waitOutPause } from "../lifecycle/job.ts";
import { unrestoredKeysOf } from "../lifecycle/leftovers.ts";
import { makePlannedMoves } from "../lifecycle/moves.ts";
import { areCordoned } from "../read/cordoned.ts";
import { QUORUM_NEEDS_VOTES, quorumFinding } from "../read/quorum.ts";
import type { Scan } from "../read/scan.ts";
import { remainingReplicasOf } from "../read/scan.ts";
import { drain } from "./drain.ts";
import { removeVoters } from "./voters.ts";

const POLL_MS = 500;

export async function driveRemoval(job: Job, { brokerIds }: IntentOf<"removal">): Promise<void> {
  const { id } = operationOf(job.journal);
  await makePlannedMoves(job);
  /** The brokers that were up when the quorum last had nothing left to give up. */
  let votersRemovedWith: readonly BrokerId[] | undefined;
  while (runningOperation(job.journal.state)?.id === id && !isHalted(job)) {
    const scan = await drain(job, (seen) => brokerIds.map((brokerId) => remainingReplicasOf(seen, brokerId)));
    if (!scan || (await waitOutPause(job)) || isHalted(job)) continue;
    const voterIds =
      job.shutdown === "none" ? [] : leavingVoters(job.journal.state).filter((one) => brokerIds.includes(one));
    const upIds = liveIds(scan).filter((one) => voterIds.includes(one));
    // Once the shutdown has begun, only its end can change what is due.
    const isStopping = operationOf(job.journal).phase === "stopping" && upIds.length > 0;
    if (voterIds.length === 0 || isStopping || (votersRemovedWith && sameMembers(votersRemovedWith, upIds)))
      await retire(job, brokerIds, scan);
    else if (await removeVoters(job, voterIds, upIds)) votersRemovedWith = upIds;
  }
}

export async function removalOutcome(
  env: Environment,
  state: State,
  { brokerIds }: IntentOf<"removal">,
  already: boolean,
): Promise<Outcome> {
  const idsIn = (phase: Phase): BrokerId[] => brokerIds.filter((id) => state.removals[id]?.phase === phase);
  const [stillUp, isDrained] = [idsIn("awaiting-shutdown"), idsIn("drained").length > 0];
  const inherited = idsIn("removed").map((brokerId) => ({
    brokerId,
    ourKeys: unrestoredKeysOf(state, brokerId),
    otherKeys: state.configKeys[brokerId],
  }));
  if (stillUp.length === 0 && !isDrained) return { kind: "removed", already, inherited };
  const cordoned = (await unlessUnavailable(areCordoned(env, brokerIds))) ?? false;
  if (isDrained) return { kind: "drained", cordoned };
  const quorum = await unlessUnavailable(quorumFinding(env, stillUp));
  const quorumRisk = quorum?.code === QUORUM_NEEDS_VOTES ? quorum : undefined;
  return { kind: "awaiting-shutdown", stillUp, cordoned, inherited, quorumRisk };
}

/**
 * Takes brokers that `scan` shows empty one step towards retirement. Every step but the last is followed by a new
 * scan, since a broker without a cordon can be given replicas of a new topic, even once it is down.
 */
async function retire(job: Job, brokerIds: readonly BrokerId[], scan: Scan): Promise<void> {
  const { env, journal, shutdown } = job;
  const { phase } = operationOf(journal);
  const up = scan.brokers.filter(({ id, live }) => live && brokerIds.includes(id));
  const upIds = up.map(({ id }) => id);
  if (phase !== "stopping") await rememberConfigKeys(job, upIds);

  if (shutdown === "none") return journal.write({ type: "phase", phase: "drained", emptied: true });
  if (shutdown !== "operator" && up.length > 0) {
    // Also on a resume, before which another voter may have gone down.
    const quorum = operationOf(journal).shutdownStage === "ran" ? undefined : await quorumFinding(env, upIds);
    if (quorum?.code === QUORUM_NEEDS_VOTES) throw new OperatorError(quorum);
    if (phase === "stopping") return stopBrokers(job, shutdown, up);
    env.reporter.note(`${brokersThat(brokerIds, "is", "are")} empty.`);
    return journal.write({ type: "phase", phase: "stopping", emptied: true });
  }

  if (shutdown !== "operator" && operationOf(journal).shutdownStage === "not-run") {
    env.reporter.note(
      `Kafka sees ${brokersPhrase(brokerIds)} as down, so the shutdown command is not run. Make sure that no process is left.`,
    );
  }
  for (const brokerId of without(brokerIds, upIds)) {
    journal.confirm();
    await env.cluster.unregisterBroker(brokerId);
    await journal.write({ type: "unregistered", brokerId });
  }
  return journal.write({ type: "phase", phase: up.length > 0 ? "awaiting-shutdown" : "removed", emptied: true });
}

async function stopBrokers(job: Job, shutdown: Shutdown, brokers: readonly Member[]): Promise<void> {
  const { env, journal } = job;
  const ids = brokers.map(({ id }) => id);
  const timeout = deadline(env.clock, shutdown.timeoutMs, env.signal);
  const tooLong = `${formatDuration(shutdown.timeoutMs)} (--shutdown-timeout)`;
  try {
    const { shutdownStage } = operationOf(journal);
    if (shutdownStage === "ran") env.reporter.note("The shutdown command has run already, and is not run again.");
    else {
      const again = shutdownStage === "started" ? " again: an earlier run ended before its outcome was known" : "";
      env.reporter.note(`Running the shutdown command for ${brokersPhrase(ids)}${again}.`);
      await journal.write({ type: "shutdown", stage: "started" });
      const failure = await shutdown.stop(brokers, timeout.signal);
      if (failure && env.signal.aborted)
        return env.reporter.note(`The shutdown command was cut off. It may yet stop ${brokersPhrase(ids)}.`);
      if (failure)
        throw shutdownFailed(
          `The shutdown command ${timeout.signal.aborted ? `was ended after ${tooLong}` : failure}.`,
          ids,
        );
      // Losing this record to a passing fault would run the command twice.
      await retryUntilStopped(env, () => journal.write({ type: "shutdown", stage: "ran" }));
    }
    env.reporter.note(`Waiting for Kafka to fence ${brokersPhrase(ids)}.`);
    let stillUp = ids;
    await pollUntil(env.clock, { everyMs: POLL_MS, signal: timeout.signal }, async () => {
      const membership = await unlessUnavailable(env.cluster.describeBrokers());
      if (membership) stillUp = ids.filter((id) => liveIds(membership).includes(id));
      return stillUp.length === 0 || isHalted(job);
    });
    if (stillUp.length > 0 && !isHalted(job))
      throw shutdownFailed(`${brokersThat(stillUp, "is", "are")} still up after ${tooLong}.`, stillUp);
  } finally {
    timeout.clear();
  }
}

function shutdownFailed(message: string, ids: readonly BrokerId[]): OperatorError {
  return new OperatorError({
    code: "SHUTDOWN_FAILED",
    message,
    details: [`${brokersThat(ids, "is", "are")} empty, still registered, and excluded from new replicas again.`],
    next: "Correct the shutdown command or stop the broker yourself, then run the same command again.",
  });
}

/** Kafka keeps a broker's configs after it is gone, and shows them only while it is up. */
async function rememberConfigKeys({ env, journal }: Job, upIds: readonly BrokerId[]): Promise<void> {
  const configKeys: Record<string, string[]> = {};
  for (const id of upIds) {
    const [described] = await env.cluster.describeConfigs(id, [brokerResource(id)]);
    const theirs = described?.entries.filter(
      (entry) => entry.own && journal.state.undo[configName(entry)]?.before !== null,
    );
    configKeys[id] = (theirs ?? []).map(({ key }) => key).sort();
  }
  if (upIds.length > 0) await journal.write({ type: "facts", racks: {}, configKeys });
}
