import { liveIds } from "../model/cluster/cluster.ts";
import { CORDON_KEY } from "../model/config/keys.ts";
import { THROTTLE_KEY } from "../model/config/setting-layers.ts";
import { OperatorError } from "../model/errors.ts";
import { operationPhrase } from "../model/operation/kinds.ts";
import type { Reporter } from "../model/operation/progress.ts";
import { taskOf } from "../model/operation/spec.ts";
import { formatDuration, formatRate } from "../model/units.ts";
import { syncCordons } from "../operations/cordons.ts";
import type { Environment } from "../operations/environment.ts";
import { driveOperation } from "../operations/lifecycle/drive.ts";
import { putBackLeftovers } from "../operations/lifecycle/leftovers.ts";
import { refillLine } from "../report/text/outcome.ts";
import { awaitsItsCommand, runningOperation } from "../state/fold.ts";
import { CLAIM_AFTER_SILENCE_MS, type Journal, type Lease, LeaseCandidate } from "../state/lease.ts";
import { areCordonsDue } from "../state/marks.ts";
import type { Operation } from "../state/records.ts";
import type { ServiceContext } from "./context.ts";
import type { ClusterObservation } from "./watch/watch.ts";

/** A command that has asked for the lease looks twice a second. */
const STAND_BACK_MS = 3000;
const RETRY_MS = { first: 5000, longest: 300_000 };
const LEFTOVERS_EVERY_MS = 60_000;

/** Work under the lease, which runs beside the cycles. */
interface Work {
  /** Of the operation. Tidying up has none. */
  readonly id?: string;
  readonly stop: AbortController;
  readonly done: Promise<void>;
}

/** Holds the lease when it can, and then carries out whatever operation is running, whoever submitted it. */
export class LeaseLoop {
  private readonly candidate: LeaseCandidate;
  private lease: Lease | undefined;
  private work: Work | undefined;
  private bug: { error: unknown } | undefined;
  private interrupted = false;
  private failed: { key: string; count: number; retryAtMs: number } | undefined;
  private cleanedUp: { key: string; atMs: number } | undefined;
  private wantedSinceMs: number | undefined;
  private followedId: string | undefined;

  constructor(private readonly service: ServiceContext) {
    this.candidate = new LeaseCandidate(service.log, service.env.clock, service.env.self);
  }

  /** Judges by the state as last read. `beforeWork` may cancel the running operation before any more of it is begun. */
  async cycle(observation: ClusterObservation, beforeWork: (isTakingOn: boolean) => Promise<void>): Promise<void> {
    if (this.bug) throw this.bug.error;
    const { service } = this;
    if (this.lease && !service.leads) {
      await this.resign();
      service.events.warn({
        code: "LEASE_LOST",
        message: "This service lost touch with the cluster for too long, and is no longer the active one.",
      });
    }
    if (!this.lease) await this.claim();
    if (!service.standsBy) await this.passOnThrottle();
    if (!this.lease || this.interrupted) return;
    this.lease.confirm();
    await beforeWork(this.work?.id === undefined);

    const open = runningOperation(service.state);
    const running = open && awaitsItsCommand(open) ? undefined : open;
    if (this.work?.id !== undefined || (this.work && !running && !service.state.leaseWanted)) return;
    await this.stopWork();
    if (service.state.leaseWanted) {
      service.events.event("info", {
        code: "LEASE_LENT",
        message: "A command needs to change the cluster itself, so this service stands back for a moment.",
      });
      await this.resign();
    } else if (running) this.driveOn(this.lease, running, observation);
    else if (!open) this.cleanUp(this.lease, observation);
  }

  /** Holds the running operation still, its moves in flight going on, while `change` amends it. */
  async amend(change: (journal: Journal) => Promise<void>): Promise<void> {
    this.interrupted = true;
    try {
      await this.stopWork();
      if (this.lease) await change(this.lease);
    } finally {
      this.interrupted = false;
    }
  }

  /** Moves in flight keep their throttles, and the next holder carries on with them. */
  async resign(beforeRelease?: () => Promise<unknown>): Promise<void> {
    const { lease } = this;
    this.lease = undefined;
    await this.stopWork();
    await beforeRelease?.();
    await lease?.release();
  }

  private async claim(): Promise<void> {
    const { state, env, events } = this.service;
    const nowMs = env.clock.monotonicMs();
    this.wantedSinceMs = state.leaseWanted && !state.lease ? (this.wantedSinceMs ?? nowMs) : undefined;
    if (nowMs - (this.wantedSinceMs ?? -Infinity) < STAND_BACK_MS) return;
    this.lease = await this.candidate.tryClaim();
    const holder = this.service.state.lease?.holder;
    if (this.lease) events.event("info", { code: "LEADING", message: "This service leads." });
    else if (holder && holder.id !== this.followedId) {
      events.event("info", {
        code: "STANDING_BY",
        message: `Process ${holder.pid} on ${holder.host} is in charge. This service takes over when that ends, or is silent for ${formatDuration(CLAIM_AFTER_SILENCE_MS)}.`,
      });
    }
    this.followedId = holder?.id;
  }

  /** The later word wins: a rate that was typed after the setting changed stays. */
  private async passOnThrottle(): Promise<void> {
    const { state, settings, log, events } = this.service;
    const running = runningOperation(state);
    if (!running || running.liveThrottle === state.settings[THROTTLE_KEY]) return;
    await log.request({ type: "throttle", operationId: running.id, bytesPerSec: settings.throttleBytesPerSec });
    events.event("info", {
      code: "THROTTLE_CHANGED",
      message: `The ${operationPhrase(running.spec)} is now throttled to ${formatRate(settings.throttleBytesPerSec)} per broker.`,
    });
  }

  private driveOn(journal: Lease, operation: Operation, observation: ClusterObservation): void {
    const { options, events, watch, settings } = this.service;
    const { id, spec, phase } = operation;
    const task = taskOf(spec);
    // A cancel, or maintenance, is heard at once, however often the operation itself has failed.
    this.begin(id, `${id} ${operation.cancelRequested} ${this.service.state.next?.id}`, (env) => {
      if (!task || phase !== "submitted") {
        const verb = phase === "submitted" ? "Carrying out" : "Carrying on with";
        events.event(
          "info",
          {
            code: "OPERATION_TAKEN_ON",
            message: `${verb} the ${operationPhrase(operation.spec)}.`,
          },
          { id },
        );
      }
      // Whoever typed a shutdown command runs it, and the service then runs none.
      const stops = spec.limits.shutdown === "operator" ? (options.shutdown ?? "operator") : "operator";
      const shutdown = operation.shutdown === "none" ? "none" : stops;
      const reporter = task ? env.reporter : relaying(env.reporter, journal);
      const reopened = spec.kind === "rollback" ? spec.reopens : [];
      const brokerIds = reopened.filter((brokerId) => watch.knownBrokers.roles[brokerId] === "new");
      if (brokerIds.length > 0 && phase === "submitted")
        reporter.note(refillLine({ brokerIds, awaits: settings.enabled ? undefined : "enable" }, false));
      return driveOperation({
        env: { ...env, reporter },
        journal,
        shutdown,
        shared: undefined,
        snapshot: observation.snapshot,
      });
    });
  }

  /** Cordons, and the configs that a broker could not be given back while it was down. */
  private cleanUp(journal: Lease, { snapshot }: ClusterObservation): void {
    const { state, env, watch } = this.service;
    const nowMs = env.clock.monotonicMs();
    const key = `${state.lease?.epoch} ${state.operation?.id} ${liveIds(snapshot)}`;
    const owes = Object.values(state.undo).some(({ key }) => key !== CORDON_KEY);
    const isDue =
      areCordonsDue(state) ||
      key !== this.cleanedUp?.key ||
      (owes && nowMs - this.cleanedUp.atMs >= LEFTOVERS_EVERY_MS);
    if (!isDue) return;
    this.begin(undefined, "tidying", async (env) => {
      const racks = Object.fromEntries(Object.entries(watch.racks).filter(([id, rack]) => state.racks[id] !== rack));
      if (Object.keys(racks).length > 0) await journal.write({ type: "facts", racks, configKeys: {} });
      await (owes ? putBackLeftovers : syncCordons)(env, journal);
      if (!env.signal.aborted) this.cleanedUp = { key, atMs: nowMs };
    });
  }

  /** Work that has failed under this `key` waits twice as long each time. */
  private begin(id: string | undefined, key: string, perform: (env: Environment) => Promise<void>): void {
    const { env, events } = this.service;
    const failed = this.failed?.key === key ? this.failed : undefined;
    if (env.signal.aborted || env.clock.monotonicMs() < (failed?.retryAtMs ?? 0)) return;
    const stop = new AbortController();
    const stopToo = (): void => stop.abort();
    env.signal.addEventListener("abort", stopToo);
    const onFailure = (error: unknown): void => {
      if (!(error instanceof OperatorError)) this.bug = { error };
      else if (!stop.signal.aborted) for (const finding of error.findings) events.event("error", finding);
      const count = failed?.count ?? 0;
      const waitMs = Math.min(RETRY_MS.longest, RETRY_MS.first * 2 ** count);
      this.failed = { key, count: count + 1, retryAtMs: env.clock.monotonicMs() + waitMs };
    };
    const done = perform({ ...env, signal: stop.signal })
      .then(() => {
        this.failed = undefined;
      }, onFailure)
      .finally(() => {
        env.signal.removeEventListener("abort", stopToo);
        this.work = undefined;
      });
    this.work = { id, stop, done };
  }

  private async stopWork(): Promise<void> {
    this.work?.stop.abort();
    await this.work?.done;
  }
}

/** Whoever typed the operation must hear its steps and warnings, such as when to start a broker. */
function relaying(reporter: Reporter, lease: Lease): Reporter {
  return {
    note(message) {
      reporter.note(message);
      lease.relay(message);
    },
    warn(finding) {
      reporter.warn(finding);
      lease.relay(finding);
    },
    progress: (progress) => reporter.progress(progress),
  };
}
