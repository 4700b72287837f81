import type { Cluster } from "../model/cluster.ts";
import type { Finding } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import { brokersThat, counted } from "../model/words.ts";

export const QUORUM_NEEDS_VOTES = "QUORUM_NEEDS_VOTES";

/** What stopping these nodes would do to the controller quorum, if any of them votes in it. */
export async function quorumFinding(cluster: Cluster, stopping: readonly BrokerId[]): Promise<Finding | undefined> {
  if (stopping.length === 0) return undefined;
  const voters = await cluster.describeVoters();
  const combined = stopping.filter((id) => voters.some((voter) => voter.id === id));
  if (combined.length === 0) return undefined;
  const left = voters.filter(({ id, keepingUp }) => keepingUp && !stopping.includes(id)).length;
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
