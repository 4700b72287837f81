import { OperatorError, unlessUnavailable } from "../model/errors.ts";
import type { BrokerId } from "../model/partition.ts";
import { type Inheritance, isRunningPhase, type RemovalOutcome, type RemovalPhase } from "../model/removal.ts";
import type { State } from "../state/records.ts";
import type { Environment } from "./environment.ts";
import { QUORUM_NEEDS_VOTES, quorumFinding } from "./quorum.ts";

/** How the removal of these brokers stands on record, whoever drove it. */
export async function outcomeOf(
  env: Environment,
  state: State,
  ids: readonly BrokerId[],
  { already = false } = {},
): Promise<RemovalOutcome> {
  const removals = ids.flatMap((id) => state.removals[id] ?? []);
  const idsIn = (wanted: RemovalPhase): BrokerId[] =>
    removals.filter(({ phase }) => phase === wanted).map(({ brokerId }) => brokerId);
  if (removals.some(({ phase }) => isRunningPhase(phase)))
    return { kind: "unfinished", progress: state.operation?.progress };
  const failed = removals.find(({ phase }) => phase === "failed");
  if (failed) {
    throw new OperatorError({
      code: "REMOVAL_FAILED",
      message: `The removal failed: ${failed.error}`,
      next: "Once the cause is gone, run the same command again.",
    });
  }
  if (idsIn("cancelled").length > 0) return { kind: "cancelled" };
  if (idsIn("drained").length > 0) return { kind: "drained" };

  const inherited = idsIn("removed").map((id) => inheritanceOf(state, id));
  const stillUp = idsIn("awaiting-shutdown");
  if (stillUp.length === 0) return { kind: "removed", already, inherited };
  const quorum = await unlessUnavailable(quorumFinding(env, stillUp));
  return {
    kind: "awaiting-shutdown",
    stillUp,
    inherited,
    quorumRisk: quorum?.code === QUORUM_NEEDS_VOTES ? quorum : undefined,
  };
}

export function owedKeysOf({ undo }: State, id: BrokerId): string[] {
  return Object.values(undo)
    .filter(({ resource }) => resource.type === "broker" && resource.name === String(id))
    .map(({ key }) => key)
    .sort();
}

function inheritanceOf(state: State, brokerId: BrokerId): Inheritance {
  return { brokerId, ourKeys: owedKeysOf(state, brokerId), otherKeys: state.configKeys[brokerId] };
}
