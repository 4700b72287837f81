import { type Finding, isRetriable, OperatorError } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import { hiddenGroupsFinding, readTraffic } from "../../operations/read/sample-traffic.ts";
import { PlanningContext } from "../../plan/context.ts";
import type { ServiceContext } from "../context.ts";
import type { ClusterObservation } from "../watch/watch.ts";
import { SampleTopics } from "./sample-topics.ts";
import type { TrafficSample } from "./traffic-history.ts";

/** Reads the traffic, and keeps it in the sample topics. The service goes on without either, and says so. */
export class Sampler {
  private readonly topics: SampleTopics;
  private readonly faults = new Map<string, Finding>();
  private hasRestored = false;
  private hasMended = false;

  constructor(private readonly service: ServiceContext) {
    this.topics = new SampleTopics(service.env);
  }

  get findings(): Finding[] {
    return [...this.faults.values()];
  }

  /** True if there was history to take up, which the observation does not show yet. */
  async restore({ snapshot }: ClusterObservation): Promise<boolean> {
    if (this.hasRestored) return false;
    this.hasRestored = true;
    const { watch, options } = this.service;
    const history = await this.trying("SAMPLES_UNREADABLE", "The earlier traffic samples cannot be read.", () =>
      this.topics.read(snapshot, 2 * options.unevenForMs),
    );
    if (!history?.samples.length) return false;
    watch.traffic.restore(history.samples);
    watch.unevenForMs = history.unevenForMs;
    this.service.events.event("info", {
      code: "HISTORY_RESTORED",
      message: `Loaded ${counted(history.samples.length, "traffic sample")} from before this service started.`,
    });
    return true;
  }

  async sample(): Promise<TrafficSample | undefined> {
    const { env, watch, settings } = this.service;
    if (!settings.enabled) {
      watch.traffic.clear();
      this.faults.clear();
      return undefined;
    }
    const deniedGroups = new Set<string>();
    const readings = await this.trying("TRAFFIC_UNREADABLE", "The traffic cannot be measured.", () =>
      readTraffic(env, deniedGroups),
    );
    this.faults.delete("HIDDEN_GROUPS");
    if (deniedGroups.size > 0) this.faults.set("HIDDEN_GROUPS", hiddenGroupsFinding(deniedGroups));
    return readings && watch.traffic.add(readings);
  }

  /** For the leader. */
  async keep(sample: TrafficSample | undefined, { health, balance }: ClusterObservation): Promise<void> {
    const { watch, settings, running } = this.service;
    const context = new PlanningContext(health.snapshot, watch.planningOptions(settings));
    if (!this.hasMended && !running) {
      await this.trying("SAMPLES_NOT_MENDED", "The sample topics cannot be given their configs.", async () => {
        await this.topics.mend(context);
        this.hasMended = true;
        // Its cause was most likely among those configs, and it has been logged.
        this.faults.delete("SAMPLES_UNREADABLE");
      });
    }
    await this.trying("SAMPLES_NOT_KEPT", "Traffic samples are not kept, so a restart will lose them.", async () => {
      await this.topics.create(context);
      if (sample) await this.topics.write(sample, balance, watch.unevenForMs);
    });
  }

  private async trying<T>(code: string, consequence: string, call: () => Promise<T>): Promise<T | undefined> {
    try {
      const result = await call();
      this.faults.delete(code);
      return result;
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      if (!isRetriable(error))
        this.faults.set(code, { ...error.findings[0], code, message: `${consequence} ${error.message}` });
      return undefined;
    }
  }
}
