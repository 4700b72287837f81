import type { Clock } from "../model/clock.ts";
import type { Acl } from "../model/cluster/acl.ts";
import type { TopicAnswer, TopicRequest } from "../model/cluster/topic-admin.ts";
import type { ConfigAdmin } from "../model/config/admin.ts";
import type { TopicSize } from "../model/config/change.ts";
import type { SettingChanges, SettingValues } from "../model/config/setting-layers.ts";
import type { Reporter } from "../model/operation/progress.ts";

/** The balancer's live settings. */
export interface SettingsStore {
  read(): Promise<SettingValues>;
  /** Refuses a user who lacks an ACL for `write`. */
  checkMayWrite(): Promise<void>;
  write(changes: SettingChanges): Promise<void>;
}

/** The topics' partitions and replicas. */
export interface TopicStore {
  /** Of all topics, or the named ones that exist. */
  sizes(names?: readonly string[]): Promise<Map<string, TopicSize>>;
  /** Has Kafka judge them, and warns of what they will do. */
  validate(requests: readonly TopicRequest[]): Promise<TopicAnswer[]>;
  make(validated: readonly TopicAnswer[]): Promise<TopicAnswer[]>;
}

/** What the jobs of this layer are handed. */
export interface ConfigsContext {
  readonly admin: ConfigAdmin;
  readonly settings: SettingsStore;
  readonly topics: TopicStore;
  /** Which one `confluent.balancer.*` keys are meant for, if the operator has said. */
  readonly balancer?: "confluent" | "ballast";
  readonly clock: Clock;
  readonly reporter: Reporter;
  /** Refuses a user who lacks one of them. It needs brokers. */
  checkAcls(wanted: readonly Acl[]): Promise<void>;
}
