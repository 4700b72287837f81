import { STATE_TOPIC } from "../model/partition.ts";
import { DEFAULT_GOALS, DEFAULT_TOLERANCE_PERCENT } from "../model/plan.ts";
import { checkLiveChanges, type SettingChanges } from "../model/setting-layers.ts";
import { DEFAULT_SETTINGS, type Settings } from "../model/settings.ts";
import { type PlanOptions, Site } from "../plan/site.ts";
import { summarizePlan } from "../plan/summary.ts";
import type { StateLog } from "../state/state-log.ts";
import { type Environment, patiently } from "./environment.ts";
import { snapshotOf } from "./live-snapshot.ts";
import { readyStateTopic } from "./own-topics.ts";
import { scanCluster } from "./scan.ts";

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
  const state = await patiently(env, () => log.refresh());
  if ([...checked].every(([key, value]) => (state.settings[key] ?? null) === value)) return;
  if (!env.openStateFile) await patiently(env, () => ensureStateTopic(env, settings));
  await patiently(env, () => log.request({ type: "settings", changes: Object.fromEntries(checked) }));
}

/** Creates the state topic if it is missing, on the least loaded brokers that the rack rule allows. */
export async function ensureStateTopic(env: Environment, settings: Settings): Promise<void> {
  if ((await env.cluster.describeTopics([STATE_TOPIC])).partitions.length > 0) return;
  const options: PlanOptions = {
    leaving: [],
    settings,
    goals: DEFAULT_GOALS,
    tolerancePercent: DEFAULT_TOLERANCE_PERCENT,
    isExcluded: () => false,
    rackAware: true,
    allowFewerRacks: false,
    skipOffline: false,
  };
  const site = new Site(await snapshotOf(env.cluster, await scanCluster(env.cluster), [], options), options);
  const { brokers } = summarizePlan({ site, moves: [], targets: new Map() }, settings.throttleBytesPerSec);
  await readyStateTopic(env, site, brokers);
}
