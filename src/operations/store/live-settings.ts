import type { Acl } from "../../model/cluster/acl.ts";
import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import { checkLiveChanges, type SettingChanges, type SettingValues } from "../../model/config/setting-layers.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../model/config/settings.ts";
import { OperatorError } from "../../model/errors.ts";
import { listed } from "../../model/words.ts";
import type { StateLog } from "../../state/state-log.ts";
import { lackingAcls, missingAclsFinding, STATE_TOPIC_CREATION } from "../checks/acls.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { stateTopicLog } from "./open.ts";
import { ensureStateTopic } from "./state-topic.ts";

const SERVICE_KEY = /\.(enable$|heal\.)/;

/**
 * Checks the changes and puts them on record, where `log.state.settings` then shows them. `settings` says how the
 * state topic is made, should it be missing.
 */
export async function alterLiveSettings(
  env: Environment,
  log: StateLog,
  changes: SettingChanges,
  settings: Settings = DEFAULT_SETTINGS,
): Promise<void> {
  const checked = checkLiveChanges("Nothing has changed", changes);
  const state = await retryBriefly(env, () => log.refresh());
  if ([...checked].every(([key, value]) => (state.settings[key] ?? null) === value)) return;
  if (!env.openStateFile) await retryBriefly(env, () => ensureStateTopic(env, settings, state));
  await retryBriefly(env, () => log.request({ type: "settings", changes: Object.fromEntries(checked) }, env.origin));
}

/** The three steps of `kafka-configs`, which has no `--state-file` to offer. */
export async function readLiveSettings(env: Environment): Promise<SettingValues> {
  return (await stateTopicLog(env).refresh()).settings;
}

export async function checkMayAlterSettings({ cluster }: Environment): Promise<void> {
  const exists = (await cluster.describeTopics([STATE_TOPIC])).partitions.length > 0;
  // Its place is chosen from what the brokers hold.
  const toCreate: Acl[] = [...STATE_TOPIC_CREATION, { operation: "Describe" }, { operation: "DescribeConfigs" }];
  const lacking = await lackingAcls(cluster, [{ operation: "Write", topic: STATE_TOPIC }, ...(exists ? [] : toCreate)]);
  if (lacking.length > 0) throw new OperatorError(missingAclsFinding(lacking));
}

export async function writeLiveSettings(env: Environment, changes: SettingChanges): Promise<void> {
  const log = stateTopicLog(env);
  await alterLiveSettings(env, log, changes);
  const forService = [...changes].flatMap(([key, value]) => (value !== null && SERVICE_KEY.test(key) ? key : []));
  if (forService.length > 0 && !log.state.lease?.holder.service)
    env.reporter.note(`Only kafka-balancer acts on ${listed(forService)}, and none is in charge of this cluster now.`);
}
