import type { Clock } from "../model/clock.ts";
import type { Acl } from "../model/cluster/acl.ts";
import type { ConfigAdmin } from "../model/config/admin.ts";
import type { SettingChanges, SettingValues } from "../model/config/setting-layers.ts";
import type { Reporter } from "../model/operation/progress.ts";

/** The balancer's live settings. */
export interface SettingsStore {
  read(): Promise<SettingValues>;
  /** Refuses a user who lacks an ACL for `write`. */
  checkMayWrite(): Promise<void>;
  write(changes: SettingChanges): Promise<void>;
}

/** What the jobs of this layer are handed. */
export interface ConfigsContext {
  readonly admin: ConfigAdmin;
  readonly settings: SettingsStore;
  /** Which one `confluent.balancer.*` keys are meant for, if the operator has said. */
  readonly balancer?: "confluent" | "ballast";
  readonly clock: Clock;
  readonly reporter: Reporter;
  /** Refuses a user who lacks one of them. It needs brokers. */
  checkAcls(wanted: readonly Acl[]): Promise<void>;
}
