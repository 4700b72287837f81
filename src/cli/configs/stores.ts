import type { SettingsStore, TopicStore } from "../../configs/context.ts";
import { ifReadable, ifReadableSoon } from "../../configs/optional-reads.ts";
import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Config, ConfigAdmin } from "../../model/config/admin.ts";
import type { Environment } from "../../operations/environment.ts";
import type { ConfigsInvocation } from "./flags.ts";

/** The code for the state and the planner, and their connections, are loaded only once they are asked for. */
async function using<Operations, T>(
  invocation: ConfigsInvocation,
  loading: Promise<Operations>,
  work: (operations: Operations, env: Environment) => Promise<T>,
): Promise<T> {
  const operations = await loading;
  return (await import("../drop-in/environment.ts")).inEnvironment(invocation, (env) => work(operations, env));
}

const liveSettings = (): Promise<typeof import("../../operations/store/live-settings.ts")> =>
  import("../../operations/store/live-settings.ts");
const newPartitions = (): Promise<typeof import("../../operations/topics/add-partitions.ts")> =>
  import("../../operations/topics/add-partitions.ts");

export function settingsStore(invocation: ConfigsInvocation): SettingsStore {
  return {
    read: () => using(invocation, liveSettings(), ({ readLiveSettings }, env) => readLiveSettings(env)),
    checkMayWrite: () =>
      using(invocation, liveSettings(), ({ checkMayAlterSettings }, env) => checkMayAlterSettings(env)),
    write: (changes) =>
      using(invocation, liveSettings(), ({ writeLiveSettings }, env) => writeLiveSettings(env, changes)),
  };
}

export function topicStore(invocation: ConfigsInvocation): TopicStore {
  return {
    sizes: (names) =>
      using(invocation, import("../../operations/topics/sizes.ts"), ({ readTopicSizes }, env) =>
        readTopicSizes(env.cluster, names),
      ),
    validate: (requests) =>
      using(invocation, newPartitions(), ({ validateTopics }, env) => validateTopics(env, requests)),
    make: (validated) =>
      using(invocation, newPartitions(), ({ addPartitions }, env) => addPartitions(env, validated, false)),
  };
}

/** The live settings as defaults for all brokers. It never fails, and costs one request where there is no state topic. */
export async function settingsAsConfigs(invocation: ConfigsInvocation, admin: ConfigAdmin): Promise<Config[]> {
  if (!admin.reachesBrokers || !(await ifReadable(admin.exists("topics", STATE_TOPIC)))) return [];
  const live = await using(invocation, liveSettings(), ({ readLiveSettings }, env) =>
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
