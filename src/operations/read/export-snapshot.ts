import { liveIds } from "../../model/cluster/cluster.ts";
import type { SavedSnapshot } from "../../model/cluster/quorum.ts";
import { unique } from "../../model/collections.ts";
import type { Environment } from "../environment.ts";
import type { MoveRequest, Survey } from "../lifecycle/request.ts";
import { readMinIsrs } from "./min-isrs.ts";
import { readQuorumIfShown } from "./quorum.ts";
import { surveyReadOnly } from "./survey.ts";

/** The cluster, with all that a command which is given the file would otherwise ask it. */
export async function surveyToSave(env: Environment, request: MoveRequest): Promise<Survey> {
  const { snapshot, warnings } = await surveyReadOnly(env, request);
  const ids = snapshot.brokers.map(({ id }) => id);
  const unread = unique(snapshot.partitions.map(({ topic }) => topic)).filter((topic) => !snapshot.minIsrs?.has(topic));
  const saved: SavedSnapshot = {
    ...snapshot,
    takenAt: new Date(env.clock.wallMs()).toISOString(),
    partial: warnings.some(({ code }) => code === "HIDDEN_TOPICS") || undefined,
    minIsrs: new Map([...(snapshot.minIsrs ?? []), ...(await readMinIsrs(env, liveIds(snapshot), unread))]),
    quorum: await readQuorumIfShown(env, ids),
  };
  return { snapshot: saved, warnings };
}
