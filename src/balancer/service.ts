import { deadline } from "../model/clock.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import { type SettingChanges, settingsInForce } from "../model/config/setting-layers.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import type { Balancer, BalancerView, Task } from "../model/operation/balancer.ts";
import { operationPhrase } from "../model/words.ts";
import { type Environment, patiently } from "../operations/environment.ts";
import { excludeBrokers, includeBrokers } from "../operations/exclusions.ts";
import { proposeRun } from "../operations/lifecycle/propose.ts";
import type { MoveRequest } from "../operations/lifecycle/request.ts";
import { handOver } from "../operations/lifecycle/run.ts";
import { operationStatusOf } from "../operations/read/status.ts";
import { alterLiveSettings } from "../operations/store/live-settings.ts";
import { historyOf } from "../state/history.ts";
import { exclusionsOf } from "../state/marks.ts";
import type { PastOperation } from "../state/records.ts";
import { Post } from "./context.ts";
import type { EventLog } from "./event-log.ts";
import { Leadership } from "./lease-loop.ts";
import type { ServiceOptions } from "./options.ts";
import { Permissions } from "./permissions.ts";
import { Trouble } from "./retry-tracker.ts";
import { Sampler } from "./samples/sampler.ts";
import { Bulletin } from "./status-publisher.ts";
import { Steward } from "./tasks/scheduler.ts";
import { LOOK_EVERY_MS, Rounds } from "./watch-loop.ts";

const TURN_EVERY_MS = 1000;
const ROUND_EVERY_MS = 2000;
/** The live settings decide what the first line says, but a silent cluster must not keep it back for long. */
const FIRST_LINE_WITHIN_MS = 3000;
/** Far longer than the largest plan and the slowest broker take. */
const STUCK_AFTER_MS = 900_000;

/**
 * The self-balancing service: two loops that meet in the state log. Rounds watch the cluster and submit tasks. Turns
 * hold the lease and carry out what is submitted, so a slow scan or plan delays no command.
 */
export class Service implements Balancer {
  private readonly post: Post;
  private readonly leadership: Leadership;
  private readonly steward: Steward;
  private readonly rounds: Rounds;
  private readonly bulletin: Bulletin;
  private readonly watching: Trouble;
  private readonly leading: Trouble;
  private readonly ended = new AbortController();
  /** Aborted to end both loops' rest, and then replaced. */
  private rest = new AbortController();
  private standing = "";
  private readonly lastPassAtMs = new Map<Trouble, number>();

  constructor(env: Environment, events: EventLog, options: ServiceOptions) {
    this.post = new Post({ ...env, signal: AbortSignal.any([env.signal, this.ended.signal]) }, events, options);
    this.leadership = new Leadership(this.post);
    const [sampler, steward] = [new Sampler(this.post), new Steward(this.post, this.leadership)];
    this.steward = steward;
    const permissions = new Permissions(this.post.env);
    this.rounds = new Rounds(this.post, sampler, steward, permissions);
    this.bulletin = new Bulletin(this.post, steward, [sampler, permissions]);
    this.watching = new Trouble(env.clock, events, "Watching the cluster");
    this.leading = new Trouble(env.clock, events, "The state topic");
  }

  /** Writes the first line. Whatever goes wrong here goes wrong again in the first round, which reports it. */
  async announce(): Promise<void> {
    const { clock, signal } = this.post.env;
    const timeout = deadline(clock, FIRST_LINE_WITHIN_MS, signal);
    await Promise.race([
      this.rounds.readState().catch(() => undefined),
      clock.sleep(FIRST_LINE_WITHIN_MS, timeout.signal),
    ]);
    timeout.clear();
    this.bulletin.announce();
  }

  /** Until told to stop. Only a bug ends it otherwise. */
  async run(): Promise<void> {
    this.post.env.signal.addEventListener("abort", () => this.rest.abort());
    const loops = [
      this.repeat(this.watching, ROUND_EVERY_MS, () => this.rounds.round()),
      this.repeat(this.leading, TURN_EVERY_MS, () => this.turn()).finally(() => this.resign()),
      this.keepClocks(),
    ];
    for (const outcome of await Promise.allSettled(loops)) if (outcome.status === "rejected") throw outcome.reason;
  }

  view(): BalancerView {
    const { state, watch, options, leads, running, env } = this.post;
    const isStuck = [...this.lastPassAtMs.values()].some((atMs) => env.clock.monotonicMs() - atMs > STUCK_AFTER_MS);
    return {
      ...this.bulletin.report,
      clusterId: watch.clusterId,
      leads,
      dryRun: options.dryRun,
      alive: !env.signal.aborted && !isStuck,
      checkedAt: watch.sight?.at,
      checkMs: this.rounds.checkMs,
      brokers: watch.sight?.brokers ?? [],
      balance: watch.sight?.balance,
      running: running && operationStatusOf(state),
      tasks: historyOf(state).map(taskOf),
      removals: Object.values(state.removals),
      exclusions: exclusionsOf(state),
      settings: settingsInForce({ file: options.file, live: state.settings }).inForce,
    };
  }

  removeBrokers(leaving: readonly BrokerId[], { shutDown }: { shutDown: boolean }): Promise<void> {
    const { env, watch, settings, options } = this.post;
    const { facts, maxMovesPerBroker, deadAfterMs } = options;
    const request: MoveRequest = {
      planning: { ...watch.planningOptions(settings), leaving },
      facts,
      maxMovesPerBroker,
      deadAfterMs,
      shutdown: shutDown ? "operator" : "none",
    };
    return this.change(async () => handOver(env, request, await proposeRun(env, request)));
  }

  exclude(ids: readonly BrokerId[], reason: string): Promise<void> {
    return this.change(() => excludeBrokers(this.post.env, ids, reason, { settings: this.post.settings }));
  }

  include(ids: readonly BrokerId[]): Promise<void> {
    return this.change(() => includeBrokers(this.post.env, ids));
  }

  alterSettings(changes: SettingChanges): Promise<void> {
    const { env, log, settings } = this.post;
    return this.change(() => alterLiveSettings(env, log, changes, settings));
  }

  private async change(request: () => Promise<unknown>): Promise<void> {
    if (this.post.options.dryRun) {
      throw new OperatorError({
        code: "DRY_RUN",
        message: "This service runs with --dry-run, and changes nothing.",
        next: "Start it again without that flag.",
      });
    }
    // Nobody would carry out what is asked in a state topic that has replaced ours.
    await patiently(this.post.env, () => this.post.log.refresh());
    await request();
    await this.post.log.refresh();
    this.bulletin.update(this.error);
  }

  private get error(): Finding | undefined {
    return this.post.log.loss?.findings[0] ?? this.watching.finding ?? this.leading.finding;
  }

  private async turn(): Promise<void> {
    const { log, watch, options } = this.post;
    if (!watch.sight) return;
    await log.refresh().catch(async (error: unknown) => {
      if (log.loss) await this.leadership.resign();
      throw error;
    });
    if (options.dryRun || !this.rounds.isReady) return;
    await this.leadership.turn(watch.sight, (isTakingOn) => this.steward.stopIfUnwanted(isTakingOn));
    await this.bulletin.publish({ stopped: false });
  }

  private async resign(): Promise<void> {
    const { options, events } = this.post;
    const lastWords = (): Promise<unknown> =>
      this.leading.attempt(() => this.bulletin.publish({ stopped: true }), this.ended.signal);
    await this.leadership.resign(this.rounds.isReady && !options.dryRun ? lastWords : undefined);
    const running = options.dryRun || this.post.standsBy ? undefined : this.post.running;
    const rest = running ? ` The next service to lead carries on with the ${operationPhrase(running)}.` : "";
    events.event("info", { code: "STOPPED", message: `Stopped.${rest}` });
  }

  private async keepClocks(): Promise<void> {
    const { clock, signal } = this.post.env;
    try {
      for (; !signal.aborted; await clock.sleep(LOOK_EVERY_MS, signal)) await this.rounds.keepClocks();
    } finally {
      this.ended.abort();
    }
  }

  /** Each loop waits for the other's steps: the state topic, the lease, a task. */
  private wakeOnChange(): void {
    const standing = `${this.rounds.isReady} ${this.post.leads} ${this.post.running?.id}`;
    if (standing === this.standing) return;
    this.standing = standing;
    this.rest.abort();
    this.rest = new AbortController();
  }

  private async repeat(trouble: Trouble, everyMs: number, pass: () => Promise<void>): Promise<void> {
    const { clock, signal } = this.post.env;
    try {
      while (!signal.aborted) {
        this.lastPassAtMs.set(trouble, clock.monotonicMs());
        const { rest } = this;
        const retryMs = await trouble.attempt(pass, signal);
        this.bulletin.update(this.error);
        this.wakeOnChange();
        await clock.sleep(retryMs ?? everyMs, retryMs === undefined ? rest.signal : signal);
      }
    } finally {
      this.ended.abort();
    }
  }
}

function taskOf(operation: PastOperation): Task {
  const { brokerIds, task, ...rest } = operation;
  const reason = "An operator asked for it.";
  return { ...rest, ...(task ?? { kind: brokerIds.length > 0 ? "remove" : "other", brokerIds, reason }) };
}
