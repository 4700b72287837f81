import { deadline } from "../model/clock.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import type { Snapshot } from "../model/cluster/snapshot.ts";
import { type SettingChanges, settingsInForce } from "../model/config/setting-layers.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import type { PartitionCounts } from "../model/health.ts";
import type { Balancer, BalancerView, Task } from "../model/operation/balancer.ts";
import type { Origin } from "../model/operation/history.ts";
import { operationPhrase } from "../model/operation/kinds.ts";
import type { Limits } from "../model/operation/spec.ts";
import { leavingOf, taskOf } from "../model/operation/spec.ts";
import { type Environment, retryBriefly } from "../operations/environment.ts";
import { excludeBrokers, includeBrokers } from "../operations/exclusions.ts";
import { requestFor } from "../operations/kinds/table.ts";
import { proposeRun } from "../operations/lifecycle/propose.ts";
import { handOver } from "../operations/lifecycle/run.ts";
import { partitionCountsOf } from "../operations/read/health.ts";
import { operationStatusOf } from "../operations/read/status.ts";
import { alterLiveSettings } from "../operations/store/live-settings.ts";
import { historyOf } from "../state/history.ts";
import { exclusionsOf } from "../state/marks.ts";
import type { PastOperation } from "../state/records.ts";
import { ServiceContext } from "./context.ts";
import type { EventLog } from "./event-log.ts";
import { LeaseLoop } from "./lease-loop.ts";
import { Notifier } from "./notifier.ts";
import type { ServiceOptions } from "./options.ts";
import { Permissions } from "./permissions.ts";
import { RetryTracker } from "./retry-tracker.ts";
import { Sampler } from "./samples/sampler.ts";
import { StatusPublisher } from "./status-publisher.ts";
import { TaskScheduler } from "./tasks/scheduler.ts";
import { LOOK_EVERY_MS, WatchLoop } from "./watch-loop.ts";

const LEASE_CYCLE_MS = 1000;
const WATCH_CYCLE_MS = 2000;
/** The live settings decide what the first line says, but a silent cluster must not keep it back for long. */
const FIRST_LINE_WITHIN_MS = 3000;
/** Far longer than the largest plan and the slowest broker take. */
const STUCK_AFTER_MS = 900_000;

/**
 * The self-balancing service: two loops that meet in the state log. One watches the cluster and submits tasks. The
 * other holds the lease and carries out what is submitted, so a slow scan or plan delays no command.
 */
export class Service implements Balancer {
  private readonly service: ServiceContext;
  private readonly leaseLoop: LeaseLoop;
  private readonly scheduler: TaskScheduler;
  private readonly watchLoop: WatchLoop;
  private readonly publisher: StatusPublisher;
  private readonly notifier: Notifier | undefined;
  private readonly watching: RetryTracker;
  private readonly leading: RetryTracker;
  private readonly ended = new AbortController();
  /** Aborted to wake both loops, and then replaced. */
  private wakeUp = new AbortController();
  private counted: { snapshot: Snapshot; counts: PartitionCounts } | undefined;
  private lastSeen = "";
  private readonly lastPassAtMs = new Map<RetryTracker, number>();

  constructor(env: Environment, events: EventLog, options: ServiceOptions) {
    this.service = new ServiceContext(
      { ...env, signal: AbortSignal.any([env.signal, this.ended.signal]) },
      events,
      options,
    );
    this.leaseLoop = new LeaseLoop(this.service);
    const [sampler, scheduler] = [new Sampler(this.service), new TaskScheduler(this.service, this.leaseLoop)];
    this.scheduler = scheduler;
    const permissions = new Permissions(this.service.env);
    this.watchLoop = new WatchLoop(this.service, sampler, scheduler, permissions);
    this.publisher = new StatusPublisher(this.service, scheduler, [sampler, permissions]);
    this.notifier = options.webhook && new Notifier(this.service, options.webhook);
    this.watching = new RetryTracker(env.clock, events, "Watching the cluster");
    this.leading = new RetryTracker(env.clock, events, "The state topic");
  }

  /** Writes the first line. Whatever goes wrong here goes wrong again in the first cycle, which reports it. */
  async announce(): Promise<void> {
    const { clock, signal } = this.service.env;
    const timeout = deadline(clock, FIRST_LINE_WITHIN_MS, signal);
    await Promise.race([
      this.watchLoop.readState().catch(() => undefined),
      clock.sleep(FIRST_LINE_WITHIN_MS, timeout.signal),
    ]);
    timeout.clear();
    this.publisher.announce();
  }

  /** Until told to stop. Only a bug ends it otherwise. */
  async run(): Promise<void> {
    this.service.env.signal.addEventListener("abort", () => this.wakeUp.abort());
    const loops = [
      this.repeat(this.watching, WATCH_CYCLE_MS, () => this.watchLoop.cycle()),
      this.repeat(this.leading, LEASE_CYCLE_MS, () => this.leaseCycle()).finally(() => this.resign()),
      this.keepClocks(),
    ];
    for (const outcome of await Promise.allSettled(loops)) if (outcome.status === "rejected") throw outcome.reason;
  }

  /** After the last event. */
  async close(): Promise<void> {
    await this.notifier?.close();
  }

  view(): BalancerView {
    const { state, watch, options, leads, running, env } = this.service;
    const isStuck = [...this.lastPassAtMs.values()].some((atMs) => env.clock.monotonicMs() - atMs > STUCK_AFTER_MS);
    return {
      ...this.publisher.report,
      clusterId: watch.clusterId,
      leads,
      dryRun: options.dryRun,
      alive: !env.signal.aborted && !isStuck,
      checkedAt: watch.observation?.at,
      checkMs: this.watchLoop.checkMs,
      brokers: watch.observation?.brokers ?? [],
      balance: watch.observation?.balance,
      partitions: this.partitionCounts,
      demoted: state.demoted.map((brokerId) => ({ brokerId, backByMs: state.backByMs[brokerId] })),
      running: running && operationStatusOf(state),
      tasks: historyOf(state).map(listedTask),
      removals: Object.values(state.removals),
      exclusions: exclusionsOf(state),
      settings: settingsInForce({ file: options.file, live: state.settings }).inForce,
    };
  }

  removeBrokers(leaving: readonly BrokerId[], { shutDown }: { shutDown: boolean }, origin?: Origin): Promise<void> {
    const { options } = this.service;
    const limits: Limits = { ...options.limits, shutdown: shutDown ? "operator" : "none" };
    const request = requestFor({ kind: "removal", brokerIds: leaving, limits });
    return this.change(origin, async (env) => handOver(env, request, await proposeRun(env, request)));
  }

  exclude(ids: readonly BrokerId[], reason: string, origin?: Origin): Promise<void> {
    return this.change(origin, (env) => excludeBrokers(env, ids, reason, { settings: this.service.settings }));
  }

  include(ids: readonly BrokerId[], origin?: Origin): Promise<void> {
    return this.change(origin, (env) => includeBrokers(env, ids));
  }

  alterSettings(changes: SettingChanges, origin?: Origin): Promise<void> {
    const { log, settings } = this.service;
    return this.change(origin, (env) => alterLiveSettings(env, log, changes, settings));
  }

  private async change(origin: Origin | undefined, request: (env: Environment) => Promise<unknown>): Promise<void> {
    if (this.service.options.dryRun) {
      throw new OperatorError({
        code: "DRY_RUN",
        message: "This service runs with --dry-run, and changes nothing.",
        next: "Start it again without that flag.",
      });
    }
    // Nobody would carry out what is asked in a state topic that has replaced ours.
    await retryBriefly(this.service.env, () => this.service.log.refresh());
    await request({ ...this.service.env, origin });
    await this.service.log.refresh();
    this.publisher.update(this.error);
  }

  /** Counted once for each scan, since a scrape asks for the view many times. */
  private get partitionCounts(): PartitionCounts | undefined {
    const snapshot = this.service.watch.observation?.snapshot;
    if (snapshot && snapshot !== this.counted?.snapshot)
      this.counted = {
        snapshot,
        counts: partitionCountsOf({ snapshot, minIsrOf: (topic) => snapshot.minIsrs?.get(topic) }, true),
      };
    return this.counted?.counts;
  }

  private get error(): Finding | undefined {
    return this.service.log.loss?.findings[0] ?? this.watching.finding ?? this.leading.finding;
  }

  private async leaseCycle(): Promise<void> {
    const { log, watch, options } = this.service;
    if (!watch.observation) return;
    await log.refresh().catch(async (error: unknown) => {
      if (log.loss) await this.leaseLoop.resign();
      throw error;
    });
    if (options.dryRun || !this.watchLoop.isReady) return;
    await this.leaseLoop.cycle(watch.observation, (isTakingOn) => this.scheduler.stopIfUnwanted(isTakingOn));
    await this.publisher.publish({ stopped: false });
  }

  private async resign(): Promise<void> {
    const { options, events } = this.service;
    const beforeRelease = (): Promise<unknown> =>
      this.leading.attempt(() => this.publisher.publish({ stopped: true }), this.ended.signal);
    await this.leaseLoop.resign(this.watchLoop.isReady && !options.dryRun ? beforeRelease : undefined);
    const running = options.dryRun || this.service.standsBy ? undefined : this.service.running;
    const rest = running ? ` The next service to lead carries on with the ${operationPhrase(running.spec)}.` : "";
    events.event("info", { code: "STOPPED", message: `Stopped.${rest}` });
  }

  private async keepClocks(): Promise<void> {
    const { clock, signal } = this.service.env;
    try {
      for (; !signal.aborted; await clock.sleep(LOOK_EVERY_MS, signal)) await this.watchLoop.keepClocks();
    } finally {
      this.ended.abort();
    }
  }

  /** Each loop waits for the other's steps: the state topic, the lease, a task. */
  private wakeOnChange(): void {
    const seen = `${this.watchLoop.isReady} ${this.service.leads} ${this.service.running?.id}`;
    if (seen === this.lastSeen) return;
    this.lastSeen = seen;
    this.wakeUp.abort();
    this.wakeUp = new AbortController();
  }

  private async repeat(retries: RetryTracker, everyMs: number, pass: () => Promise<void>): Promise<void> {
    const { clock, signal } = this.service.env;
    try {
      while (!signal.aborted) {
        this.lastPassAtMs.set(retries, clock.monotonicMs());
        const { wakeUp } = this;
        const retryMs = await retries.attempt(pass, signal);
        this.publisher.update(this.error);
        this.notifier?.noteStatus(this.error);
        this.wakeOnChange();
        await clock.sleep(retryMs ?? everyMs, retryMs === undefined ? wakeUp.signal : signal);
      }
    } finally {
      this.ended.abort();
    }
  }
}

function listedTask(operation: PastOperation): Task {
  const { spec } = operation;
  const kind = spec.kind === "removal" ? "remove" : "other";
  return {
    ...operation,
    ...(taskOf(spec) ?? {
      kind,
      brokerIds: leavingOf(spec),
      reason: operation.origin?.reason ?? "An operator asked for it.",
    }),
  };
}
