import type { Finding } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import { brokersThat, counted } from "../model/words.ts";
import type { Environment } from "./environment.ts";

/** A running voter fetches at least twice a second. */
const VOTER_WATCH_MS = 1500;

export const QUORUM_NEEDS_VOTES = "QUORUM_NEEDS_VOTES";

/** What stopping these nodes would do to the controller quorum, if any of them votes in it. */
export async function quorumFinding(
  { cluster, clock }: Environment,
  stopping: readonly BrokerId[],
): Promise<Finding | undefined> {
  if (stopping.length === 0) return undefined;
  const voters = await cluster.describeVoters();
  const combined = stopping.filter((id) => voters.some((voter) => voter.id === id));
  if (combined.length === 0) return undefined;
  // Only a voter heard from anew counts: one that the previous removal stopped a moment ago still looks recent.
  await clock.sleep(VOTER_WATCH_MS);
  const running = (await cluster.describeVoters()).filter(({ id, lastHeardMs }) =>
    voters.some((earlier) => earlier.id === id && earlier.lastHeardMs < lastHeardMs),
  );
  const left = running.filter(({ id }) => !stopping.includes(id)).length;
  const majority = Math.floor(voters.length / 2) + 1;
  const situation = `${brokersThat(combined, "is also a controller", "are also controllers")}; stopping would leave ${left} of ${counted(voters.length, "voter")} running`;
  if (left >= majority)
    return { code: "QUORUM_LOSES_VOTES", message: `${situation}, and the quorum needs ${majority}.` };
  return {
    code: QUORUM_NEEDS_VOTES,
    message: `${situation}, fewer than the ${majority} that the cluster needs to work.`,
    next: "Do not stop the process. Drain without --shutdown-command, restart the node with process.roles=controller, and run the removal again; or first replace its vote with kafka-metadata-quorum.",
  };
}
