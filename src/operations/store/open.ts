import type { Membership } from "../../model/cluster/cluster.ts";
import { isConnectionFailure } from "../../model/cluster/connection.ts";
import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import { ClusterError, unlessRefused } from "../../model/errors.ts";
import type { State } from "../../state/records.ts";
import { StateLog } from "../../state/state-log.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { stateTopicUpkeep } from "./state-topic.ts";

export interface StateStore {
  readonly log: StateLog;
  /** With a state file: the state topic, if it can be read. It is honoured and never written. */
  readonly shared?: State;
}

export const USE_STATE_FILE = `To work without ${STATE_TOPIC}, keep the state on this machine with --state-file FILE.`;

/** Not read yet. It is the topic's even where a state file is in use. */
export function stateTopicLog(env: Environment): StateLog {
  return new StateLog(env.cluster.openLog(STATE_TOPIC), env.clock, stateTopicUpkeep(env));
}

/** Only reads. */
export async function openState(env: Environment, known?: Membership): Promise<StateStore> {
  const { clusterId } = known ?? (await env.cluster.describeBrokers());
  const topicLog = stateTopicLog(env);
  if (!env.openStateFile) {
    await offeringStateFile(retryBriefly(env, () => topicLog.refresh()));
    return warnOfNewerRelease(env, { log: topicLog });
  }
  const log = new StateLog(env.openStateFile(clusterId), env.clock);
  await log.refresh();
  const shared = await unlessRefused(topicLog.refresh());
  return warnOfNewerRelease(env, { log, shared });
}

/** Our own state first. */
export function statesOf({ log, shared }: StateStore): State[] {
  return shared ? [log.state, shared] : [log.state];
}

/** A state file is never chosen automatically, but a state topic that cannot be used names it. */
export async function offeringStateFile<T>(useOfTopic: Promise<T>): Promise<T> {
  try {
    return await useOfTopic;
  } catch (error) {
    if (!(error instanceof ClusterError) || isConnectionFailure(error)) throw error;
    const [finding = { code: error.code, message: error.message }] = error.findings;
    const next = [finding.next, USE_STATE_FILE].filter(Boolean).join(" ");
    throw new ClusterError({ ...finding, next }, { retriable: error.retriable, cause: error });
  }
}

function warnOfNewerRelease({ reporter }: Environment, store: StateStore): StateStore {
  if (store.log.hasUnknownRecords) {
    reporter.warn({
      code: "NEWER_STATE",
      message:
        "A newer release of kafka-ballast has recorded things on this cluster that this one cannot read, and ignores.",
      next: "Upgrade kafka-ballast on this machine.",
    });
  }
  return store;
}
