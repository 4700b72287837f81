import type { BrokerId } from "../../model/cluster/partition.ts";
import { OperatorError, unlessUnavailable } from "../../model/errors.ts";
import { maintenanceOf } from "../../model/operation/marks.ts";
import {
  isRunningPhase,
  type LeftoverBrokerConfigs,
  type OperationName,
  type Outcome,
  type Phase,
} from "../../model/operation/operation.ts";
import { operationPhrase } from "../../model/words.ts";
import { historyOf } from "../../state/history.ts";
import type { State } from "../../state/records.ts";
import type { Environment } from "../environment.ts";
import { dirOutcomeOf } from "../kinds/emptying.ts";
import { maintenanceOutcome } from "../kinds/maintenance.ts";
import { areCordoned } from "../read/cordoned.ts";
import { QUORUM_NEEDS_VOTES, quorumFinding } from "../read/quorum.ts";
import { owedKeysOf } from "./leftovers.ts";

/** How the removal of these brokers, or with none the operation `id`, stands on record, whoever drove it. */
export async function outcomeOf(
  env: Environment,
  state: State,
  name: OperationName,
  { already = false, id }: { already?: boolean; id?: string } = {},
): Promise<Outcome> {
  const ids = name.brokerIds;
  const maintenance = maintenanceOf(name);
  const finished = async (): Promise<Outcome> => {
    if (name.logDir) return dirOutcomeOf(env, state, name.logDir);
    return maintenance ? maintenanceOutcome(env, maintenance, already) : { kind: "rebalanced", already };
  };
  if (ids.length === 0 && already) return finished();
  const removals = ids.flatMap((id) => state.removals[id] ?? []);
  // The service may have begun another since.
  const records = ids.length === 0 ? historyOf(state).filter((operation) => operation.id === id) : removals;
  const isIn = (wanted: Phase): boolean => records.some(({ phase }) => phase === wanted);
  if (records.some(({ phase }) => isRunningPhase(phase)))
    return { kind: "unfinished", progress: state.operation?.progress, withService: state.lease?.holder.service };
  const failed = records.find(({ phase }) => phase === "failed");
  if (failed) {
    throw new OperatorError({
      code: "OPERATION_FAILED",
      message: `The ${operationPhrase(name)} failed: ${failed.error}`,
      next: "Once the cause is gone, run the same command again.",
    });
  }
  if (isIn("cancelled")) return { kind: "cancelled", shutdownRan: state.operation?.shutdownStage !== "not-run" };
  if (ids.length === 0) return finished();

  const idsIn = (wanted: Phase): BrokerId[] =>
    removals.filter(({ phase }) => phase === wanted).map(({ brokerId }) => brokerId);
  const [inherited, stillUp] = [idsIn("removed").map((id) => leftoverConfigsOf(state, id)), idsIn("awaiting-shutdown")];
  if (stillUp.length === 0 && !isIn("drained")) return { kind: "removed", already, inherited };
  const cordoned = (await unlessUnavailable(areCordoned(env, ids))) ?? false;
  if (isIn("drained")) return { kind: "drained", cordoned };
  const quorum = await unlessUnavailable(quorumFinding(env, stillUp));
  return {
    kind: "awaiting-shutdown",
    stillUp,
    cordoned,
    inherited,
    quorumRisk: quorum?.code === QUORUM_NEEDS_VOTES ? quorum : undefined,
  };
}

function leftoverConfigsOf(state: State, brokerId: BrokerId): LeftoverBrokerConfigs {
  return { brokerId, ourKeys: owedKeysOf(state, brokerId), otherKeys: state.configKeys[brokerId] };
}
