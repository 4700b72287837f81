import { settingsInForce } from "../model/config/setting-layers.ts";
import type { Settings } from "../model/config/settings.ts";
import type { Environment } from "../operations/environment.ts";
import { stateTopicLog } from "../operations/store/open.ts";
import { runningOperation } from "../state/fold.ts";
import type { Operation, State } from "../state/records.ts";
import type { StateLog } from "../state/state-log.ts";
import type { EventLog } from "./event-log.ts";
import type { ServiceOptions } from "./options.ts";
import { Watch } from "./watch/watch.ts";

/** What the parts of one service share. */
export class ServiceContext {
  readonly log: StateLog;
  readonly watch: Watch;
  private merged: { live: State["settings"]; settings: Settings } | undefined;

  constructor(
    readonly env: Environment,
    readonly events: EventLog,
    readonly options: ServiceOptions,
  ) {
    this.log = stateTopicLog(env);
    this.watch = new Watch(env, options);
  }

  get state(): State {
    return this.log.state;
  }

  /** The same object for as long as nothing changes them. */
  get settings(): Settings {
    const live = this.state.settings;
    if (this.merged?.live !== live)
      this.merged = { live, settings: settingsInForce({ file: this.options.file, live }).settings };
    return this.merged.settings;
  }

  /** Undefined once the state is lost, since nobody carries it out then. */
  get running(): Operation | undefined {
    return this.log.loss ? undefined : runningOperation(this.state);
  }

  get leads(): boolean {
    return !this.log.loss && this.state.lease?.holder.id === this.env.self.id;
  }

  /** Whether another service leads. */
  get standsBy(): boolean {
    return !this.options.dryRun && !this.log.loss && !this.leads && this.state.lease?.holder.service === true;
  }
}
