import { type Finding, isRetriable, OperatorError } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import { measureLoad } from "../../operations/load/measure.ts";
import { hiddenGroupsFinding, readCommits } from "../../operations/read/sample-traffic.ts";
import type { Scan } from "../../operations/read/scan.ts";
import { PlanningContext } from "../../plan/context.ts";
import type { ServiceContext } from "../context.ts";
import type { ClusterObservation } from "../watch/watch.ts";
import { readOffsets } from "./read-offsets.ts";
import { SampleTopics } from "./sample-topics.ts";
import type { TrafficSample } from "./traffic-history.ts";

/** In samples: how often Prometheus is read, and how long its last answer serves while it fails. */
const PROMETHEUS_SAMPLES = { between: 5, oldest: 15 };

/** Reads the traffic, and keeps it in the sample topics. The service goes on without either, and says so. */
export class Sampler {
  private readonly topics: SampleTopics;
  private readonly faults = new Map<string, Finding>();
  private hasRestored = false;
  private hasMended = false;
  private samplesSinceLoad = Infinity;
  private reading: Promise<void> | undefined;
  private bug: { error: unknown } | undefined;

  constructor(private readonly service: ServiceContext) {
    this.topics = new SampleTopics(service.env);
  }

  get findings(): Finding[] {
    return [...this.faults.values(), ...this.service.watch.loadWarnings];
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

  /** Reads the commits, which may take long. The result ends the sample with a scan, so that both share its requests. */
  async begin(): Promise<((scan: Scan) => Promise<TrafficSample | undefined>) | undefined> {
    const { env, watch, settings, options } = this.service;
    if (!settings.enabled) {
      watch.traffic.clear();
      [watch.load, this.samplesSinceLoad] = [undefined, Infinity];
      this.faults.clear();
      return undefined;
    }
    this.readPrometheusIfDue();
    const measuring = <T>(call: () => Promise<T>): Promise<T | undefined> =>
      this.trying("TRAFFIC_UNREADABLE", "The traffic cannot be measured.", call);
    const deniedGroups = new Set<string>();
    const commits = await measuring(() => readCommits(env.cluster, deniedGroups));
    this.faults.delete("HIDDEN_GROUPS");
    if (deniedGroups.size > 0 && !options.monitoring)
      this.faults.set("HIDDEN_GROUPS", hiddenGroupsFinding(deniedGroups));
    if (!commits) return undefined;
    return async ({ partitions }) => {
      const readings = await measuring(() => readOffsets(env, partitions, commits, watch.traffic.readings));
      return readings && watch.traffic.add(readings);
    };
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

  /** Beside the watch loop, so that a slow Prometheus delays no healing. */
  private readPrometheusIfDue(): void {
    const { env, watch, options } = this.service;
    const [{ monitoring }, partitions] = [options, watch.observation?.snapshot.partitions];
    if (this.bug) throw this.bug.error;
    if (++this.samplesSinceLoad > PROMETHEUS_SAMPLES.oldest) watch.load = undefined;
    if (!monitoring || !partitions || this.reading || this.samplesSinceLoad < PROMETHEUS_SAMPLES.between) return;
    const consequence = watch.load
      ? "The last load that was read serves for now."
      : "Traffic and CPU are not balanced.";
    this.reading = this.trying("LOAD_UNREADABLE", consequence, async () => {
      watch.load = await measureLoad(env, monitoring, partitions);
      this.samplesSinceLoad = 0;
    })
      .catch((error: unknown) => {
        this.bug = { error };
      })
      .finally(() => {
        this.reading = undefined;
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
