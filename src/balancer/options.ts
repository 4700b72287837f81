import type { SettingValues } from "../model/config/setting-layers.ts";
import type { Monitoring } from "../model/monitoring.ts";
import type { Shutdown } from "../model/operation/shutdown.ts";
import type { Limits } from "../model/operation/spec.ts";
import type { Webhook } from "./http/webhook.ts";
import type { Window } from "./tasks/window.ts";

/** What the service's flags and file say. */
export interface ServiceOptions {
  /** Live settings win over all of these, so that a service can always be switched off. */
  readonly file: SettingValues;
  /** For its own tasks. An operation that was typed brings its own. */
  readonly limits: Limits;
  readonly shutdown?: Shutdown;
  readonly webhook?: Webhook;
  /** That of its context, if it has one. */
  readonly clusterName?: string;
  readonly monitoring?: Monitoring;
  readonly window?: Window;
  readonly unevenForMs: number;
  readonly dryRun: boolean;
}

export const DEFAULT_UNEVEN_FOR_MS = 600_000;
