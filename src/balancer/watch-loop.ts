import { liveIds } from "../model/cluster/cluster.ts";
import { STATE_TOPIC } from "../model/cluster/partition.ts";
import { isMoving } from "../model/cluster/snapshot.ts";
import type { Settings } from "../model/config/settings.ts";
import { OperatorError, unlessRefused } from "../model/errors.ts";
import type { Scan } from "../operations/read/scan.ts";
import { readyStateTopic } from "../operations/store/state-topic.ts";
import { PlanningContext } from "../plan/context.ts";
import { runningOperation } from "../state/fold.ts";
import type { ServiceContext } from "./context.ts";
import type { Permissions } from "./permissions.ts";
import type { Sampler } from "./samples/sampler.ts";
import type { TrafficSample } from "./samples/traffic-history.ts";
import { SAMPLES_KEPT } from "./samples/traffic-history.ts";
import type { TaskScheduler } from "./tasks/scheduler.ts";
import { longestGapMs } from "./watch/failure-clocks.ts";
import type { ClusterObservation } from "./watch/watch.ts";

export const LOOK_EVERY_MS = 1000;
const SCAN_EVERY_MS = { least: 1000, most: 60_000 };
/** A scan costs the service and the brokers time for each partition, so a larger cluster is read up to half as often. */
const SLOWER_FROM_PARTITIONS = 10_000;

function sampleEveryMs(unevenForMs: number, partitions: number): number {
  const plainMs = Math.min(SCAN_EVERY_MS.most, Math.max(SCAN_EVERY_MS.least, unevenForMs / SAMPLES_KEPT));
  return plainMs * Math.min(2, Math.max(1, partitions / SLOWER_FROM_PARTITIONS));
}

/**
 * Keeps the service's picture of the cluster fresh. Most cycles cost one small request: the partitions are read only
 * when a sample is due, when something has changed, or before a task begins.
 */
export class WatchLoop {
  /** Whether the state topic exists, so that a lease can be claimed. */
  isReady = false;
  /** How long the last sample and scan took. */
  checkMs: number | undefined;
  private hasRead = false;
  private readiedLayout: string | undefined;
  private scanned: { brokers: string; marks: string; settings: Settings } | undefined;
  private sampleDueAtMs = 0;
  private keptAsLeader = false;

  constructor(
    private readonly service: ServiceContext,
    private readonly sampler: Sampler,
    private readonly scheduler: TaskScheduler,
    private readonly permissions: Permissions,
  ) {}

  async readState(): Promise<void> {
    await this.service.log.refresh();
    this.hasRead = true;
  }

  /** For between the cycles, since a slow scan or plan must leave no gap that would start the failure clocks over. */
  async keepClocks(): Promise<void> {
    const { watch, state, settings } = this.service;
    const { areRunning, sinceLookMs } = watch.clocks;
    // The next cycle meets the same failure, and reports it.
    if (areRunning && sinceLookMs >= LOOK_EVERY_MS && sinceLookMs <= longestGapMs(settings))
      await unlessRefused(watch.checkBrokers(state, settings));
  }

  /** Kafka refuses one thing at a time, so a refusal is followed by the whole list. */
  async cycle(): Promise<void> {
    try {
      await this.watchAndAct();
    } catch (error) {
      if (error instanceof OperatorError && error.findings.some(({ code }) => code.endsWith("_AUTHORIZATION_FAILED")))
        await this.permissions.check(this.service.watch.observation?.hiddenTopics);
      throw error;
    }
  }

  private async watchAndAct(): Promise<void> {
    const { service, sampler, scheduler } = this;
    if (!this.hasRead) await this.readState();
    const brokers = String(await service.watch.checkBrokers(service.state, service.settings));
    const { state, settings, env, options } = service;
    service.watch.catchUp(state);
    scheduler.noteEndings();

    const marks = `${state.excludedByRemoval} ${state.cordonsAsked} ${state.demoted} ${JSON.stringify(state.placement)} ${state.operation?.id} ${runningOperation(state)?.id}`;
    const last = this.scanned;
    if (last && last.brokers !== brokers) scheduler.backoff.retryAfterChangeOf("brokers");
    if (last && last.settings !== settings) scheduler.backoff.retryAfterChangeOf("settings");
    const nowMs = env.clock.monotonicMs();
    const isSampleDue = nowMs >= this.sampleDueAtMs;
    const hasChanged = last?.brokers !== brokers || last.marks !== marks || last.settings !== settings;
    const everyMs = sampleEveryMs(options.unevenForMs, service.watch.observation?.snapshot.partitions.length ?? 0);
    // The first reading waits for the next cycle, so that nothing delays the first decision.
    const endSample = isSampleDue && last ? await sampler.begin() : undefined;
    let sample: TrafficSample | undefined;
    if (isSampleDue && last) this.sampleDueAtMs = nowMs + everyMs;

    let observation = service.watch.observation;
    const isFresh = !observation || hasChanged || isSampleDue;
    if (!observation || isFresh) {
      this.scanned = undefined;
      observation = await this.scan(async (scan) => {
        sample = await endSample?.(scan);
      });
      if (await sampler.restore(observation)) observation = await this.scan();
      if (!options.dryRun) await this.readyStateTopic(observation);
      this.scanned = { brokers, marks, settings };
      this.checkMs = env.clock.monotonicMs() - nowMs;
      await this.permissions.check(observation.hiddenTopics);
    }
    await scheduler.act(observation, isFresh ? undefined : () => this.scan());
    const keeps = service.leads && settings.enabled;
    if (keeps && (sample || !this.keptAsLeader)) await sampler.keep(sample, observation);
    this.keptAsLeader = keeps;
  }

  private scan(sample?: (scan: Scan) => Promise<void>): Promise<ClusterObservation> {
    return this.service.watch.scan(this.service.state, this.service.settings, sample);
  }

  /** Whenever its replicas or the brokers have changed. Those that it has lost are first given time to restart. */
  private async readyStateTopic({ health }: ClusterObservation): Promise<void> {
    const { env, log, watch, settings, options } = this.service;
    const { snapshot, gone } = health;
    const partition = snapshot.partitions.find(({ topic, partition }) => topic === STATE_TOPIC && partition === 0);
    const lost = gone.filter((id) => partition?.replicas.includes(id));
    const isLost = lost.length > 0 && lost.every((id) => (watch.clocks.goneForMs[id] ?? 0) >= options.unevenForMs / 5);
    const layout = `${partition?.replicas} ${partition?.isr.length} ${liveIds(snapshot)} ${partition && isMoving(partition)}`;
    const isDue = lost.length > 0 ? isLost : layout !== this.readiedLayout;
    // A topic that has been deleted is not made again: it would pass for one with no exclusions or live settings.
    if (partition ? isDue && partition.leader !== null && !this.service.standsBy && !log.loss : log.isEmpty) {
      await readyStateTopic(env, new PlanningContext(snapshot, watch.planningOptions(settings)));
      this.readiedLayout = layout;
    }
    this.isReady = true;
  }
}
