import { pollUntil } from "../../model/clock.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Quorum, SavedSnapshot } from "../../model/cluster/quorum.ts";
import { majorityOf } from "../../model/cluster/quorum.ts";
import { without } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import { brokersThat, counted, nodesPhrase } from "../../model/words.ts";
import type { Environment } from "../environment.ts";

/** A running voter fetches at least twice a second. */
export const VOTER_WATCH_MS = 1500;

export const QUORUM_NEEDS_VOTES = "QUORUM_NEEDS_VOTES";

const QUORUM_UNKNOWN: Finding = {
  code: "QUORUM_UNKNOWN",
  message: "The controller quorum could not be read, so it is unknown whether it needs these brokers' votes.",
  next: "Look at it with kafka-metadata-quorum describe --status.",
};

/** Undefined, and at once, unless one of these brokers votes in it. */
export async function readQuorum(
  { cluster, clock }: Environment,
  brokerIds: readonly BrokerId[],
): Promise<Quorum | undefined> {
  if (brokerIds.length === 0) return undefined;
  const { voters } = await cluster.describeQuorum();
  if (!voters.some(({ id }) => brokerIds.includes(id))) return undefined;
  // Only a voter that catches up anew counts: one that was stopped a moment ago still looks recent.
  const readRunning = async (): Promise<number[]> =>
    (await cluster.describeQuorum()).voters.flatMap(({ id, lastCaughtUpMs }) =>
      voters.some((earlier) => earlier.id === id && earlier.lastCaughtUpMs < lastCaughtUpMs) ? id : [],
    );
  const polling = { everyMs: 100, withinMs: VOTER_WATCH_MS };
  const running = await pollUntil(clock, polling, readRunning, ({ length }) => length === voters.length);
  return { voters: voters.map(({ id }) => id), running };
}

/** For work that goes on where the cluster keeps its quorum to itself. */
export function readQuorumIfShown(env: Environment, brokerIds: readonly BrokerId[]): Promise<SavedSnapshot["quorum"]> {
  return readQuorum(env, brokerIds).catch((error: unknown) => {
    if (error instanceof OperatorError) return "unknown";
    throw error;
  });
}

/** What removing these nodes would do to the controller quorum, if any of them votes in it. */
export async function quorumFinding(env: Environment, stopping: readonly BrokerId[]): Promise<Finding | undefined> {
  const quorum = await readQuorum(env, stopping);
  const next =
    "Do not stop the process. To keep it as a controller, drain without --shutdown-command, restart the node with process.roles=controller, and run the removal again. Or, in a dynamic quorum, add another voter with kafka-metadata-quorum and use --remove-voter.";
  const down = quorum ? without(quorum.voters, [...quorum.running, ...stopping]) : [];
  const startFirst = `Do not stop the process. First start ${nodesPhrase(down)}, whose vote is missing.`;
  return quorum && findingOf(quorum, stopping, down.length > 0 ? startFirst : next);
}

/** For a restart, only the loss of the majority matters. */
export function restartQuorumFindings(quorum: SavedSnapshot["quorum"], stopping: readonly BrokerId[]): Finding[] {
  if (quorum === "unknown") return [QUORUM_UNKNOWN];
  if (!quorum?.running.some((id) => stopping.includes(id))) return [];
  const next = "First start the controllers that are down, add a voter, or stop fewer brokers at a time.";
  return [findingOf(quorum, stopping, next)].filter(({ code }) => code === QUORUM_NEEDS_VOTES);
}

function findingOf({ voters, running }: Quorum, stopping: readonly BrokerId[], next: string): Finding {
  const combined = stopping.filter((id) => voters.includes(id));
  const left = without(running, stopping).length;
  const majority = majorityOf(voters.length);
  const situation = `${brokersThat(combined, "is also a controller", "are also controllers")}; stopping would leave ${left} of ${counted(voters.length, "voter")} running`;
  if (left >= majority)
    return { code: "QUORUM_LOSES_VOTES", message: `${situation}, and the quorum needs ${majority}.` };
  return {
    code: QUORUM_NEEDS_VOTES,
    message: `${situation}, fewer than the ${majority} that the cluster needs to work.`,
    next,
  };
}
