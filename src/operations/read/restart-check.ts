import { liveIds } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { SavedSnapshot } from "../../model/cluster/quorum.ts";
import { type Finding, unlessRefused } from "../../model/errors.ts";
import { STOP_RISKS, unknownStopRisks } from "../../plan/findings/maintenance.ts";
import { hiddenReplicaRisks } from "../../plan/findings/stop-risks.ts";
import type { Environment } from "../environment.ts";
import type { Survey } from "../lifecycle/request.ts";
import { readQuorumIfShown, restartQuorumFindings } from "./quorum.ts";

/** Whether brokers can be stopped now. What cannot be seen counts against it. */
export interface RestartCheck {
  /** Those that the demotion's own warnings lack. */
  readonly warnings: readonly Finding[];
  /** The codes of the warnings, old and new, that say how stopping would or could hurt. */
  readonly risks: readonly string[];
}

/** `proposed` has the warnings of the demotion's plan. There is no `env` for a snapshot file. */
export async function checkRestart(
  env: Environment | undefined,
  proposed: Survey,
  ids: readonly BrokerId[],
): Promise<RestartCheck> {
  const snapshot: SavedSnapshot = proposed.snapshot;
  const up = ids.filter((id) => liveIds(snapshot).includes(id));
  const quorum = env ? await readQuorumIfShown(env, ids) : snapshot.quorum;
  const warnings = [
    ...unknownStopRisks(snapshot, up),
    ...(env ? await hiddenReplicaFindings(env, proposed, up) : []),
    ...restartQuorumFindings(quorum, ids),
  ];
  // A running operation may yet give these brokers replicas or leaders.
  const known = proposed.warnings.filter(({ code }) => STOP_RISKS.includes(code) || code === "OPERATION_RUNNING");
  return { warnings, risks: [...known, ...warnings].map(({ code }) => code) };
}

async function hiddenReplicaFindings(
  env: Environment,
  { warnings }: Survey,
  up: readonly BrokerId[],
): Promise<Finding[]> {
  const hidden = warnings.find(({ code }) => code === "HIDDEN_TOPICS")?.details ?? [];
  if (hidden.length === 0) return [];
  const dirs = await unlessRefused(Promise.all(up.map((id) => env.cluster.describeLogDirs(id))));
  const held = dirs && new Set(dirs.flat().flatMap(({ replicas }) => replicas.map(({ topic }) => topic)));
  return hiddenReplicaRisks(
    hidden.filter((topic) => held?.has(topic) ?? true),
    up,
  );
}
