import type { SettingsStore } from "../../configs/context.ts";
import { ifReadable, ifReadableSoon } from "../../configs/optional-reads.ts";
import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Config, ConfigAdmin } from "../../model/config/admin.ts";
import type { Environment } from "../../operations/environment.ts";
import type { ConfigsInvocation } from "./flags.ts";

type Operations = typeof import("../../operations/store/live-settings.ts");

/** The code for the state, and its connections, are loaded only once a setting is asked for. */
async function onCluster<T>(
  invocation: ConfigsInvocation,
  work: (operations: Operations, env: Environment) => Promise<T>,
): Promise<T> {
  const operations = await import("../../operations/store/live-settings.ts");
  return (await import("../runtime/with-cluster.ts")).withCluster(
    { ...invocation, flags: { ...invocation.flags, wait: true } },
    ({ env }) => work(operations, env),
  );
}

export function settingsStore(invocation: ConfigsInvocation): SettingsStore {
  return {
    read: () => onCluster(invocation, ({ readLiveSettings }, env) => readLiveSettings(env)),
    checkMayWrite: () => onCluster(invocation, ({ checkMayAlterSettings }, env) => checkMayAlterSettings(env)),
    write: (changes) => onCluster(invocation, ({ writeLiveSettings }, env) => writeLiveSettings(env, changes)),
  };
}

/** The live settings as defaults for all brokers. It never fails, and costs one request where there is no state topic. */
export async function settingsAsConfigs(invocation: ConfigsInvocation, admin: ConfigAdmin): Promise<Config[]> {
  if (!admin.reachesBrokers || !(await ifReadable(admin.exists("topics", STATE_TOPIC)))) return [];
  const live = await onCluster(invocation, ({ readLiveSettings }, env) =>
    ifReadableSoon(env.clock, readLiveSettings(env)),
  );
  if (!live)
    invocation.console.warn({
      code: "SETTINGS_UNREADABLE",
      message: `The balancer's live settings are left out, since topic ${STATE_TOPIC} could not be read.`,
      next: "It needs a leader, and this user needs Read on it.",
    });
  return Object.entries(live ?? {}).map(([key, value]) => {
    const synonym = { key, value, source: "DYNAMIC_DEFAULT_BROKER_CONFIG" } as const;
    return { ...synonym, kind: "text", sensitive: false, own: true, synonyms: [synonym] };
  });
}
