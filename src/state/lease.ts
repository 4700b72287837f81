import type { Clock, Instant } from "../model/clock.ts";
import { instant, msSince } from "../model/clock.ts";
import { ClusterError, OperatorError, unlessRefused } from "../model/errors.ts";
import type { LeaseHolder } from "../model/operation/operation.ts";
import type { Progress } from "../model/operation/progress.ts";
import { REMARKS_KEPT } from "./fold.ts";
import type { Change, Entry, State, Undo } from "./records.ts";
import type { Remark } from "./service-record.ts";
import type { StateLog } from "./state-log.ts";

const RENEW_EVERY_MS = 3000;
/** The gap between these two is the time that a request sent at the last moment has to land. */
export const ACT_WITHIN_MS = 8000;
export const CLAIM_AFTER_SILENCE_MS = 15_000;

/** The right to change the cluster, and the place to write down beforehand what will be changed. */
export interface Journal {
  readonly state: State;
  /** Resolves once the change has been read back as valid. */
  write(change: Change): Promise<void>;
  /** Throws unless the cluster may be changed at this moment; retriably, if that may come back. */
  confirm(): void;
  /** To be told when a change to these configs has been answered, or has failed. */
  noteWritten?(configs: readonly Undo[]): void;
  /** Shares progress with other machines. */
  publish(progress: Progress): void;
}

export class LeaseLost extends OperatorError {
  constructor({ lease }: State) {
    const successor = lease ? `process ${lease.holder.pid} on ${lease.holder.host}` : "another process";
    super({
      code: "LEASE_LOST",
      message: `This command lost touch with the cluster for too long, and ${successor} has taken over.`,
      next: "See the operation's progress with --describe, or run the same command again to follow it.",
    });
  }
}

/** Claims the lease when it is free, or when its holder has been silent for long enough by our own clock. */
export class LeaseCandidate {
  private lastSign: { offset: number; seenAtMs: number } | undefined;

  constructor(
    private readonly log: StateLog,
    private readonly clock: Clock,
    private readonly holder: LeaseHolder,
  ) {}

  /** Judges by the state as last read, so refresh it first. */
  async tryClaim(): Promise<Lease | undefined> {
    const { lease, lastHolderOffset } = this.log.state;
    const nowMs = this.clock.monotonicMs();
    if (this.lastSign?.offset !== lastHolderOffset) this.lastSign = { offset: lastHolderOffset, seenAtMs: nowMs };
    // The lease is ours already if an earlier claim landed and its reply was lost.
    const taken = lease !== null && lease.holder.id !== this.holder.id;
    if (taken && nowMs - this.lastSign.seenAtMs < CLAIM_AFTER_SILENCE_MS) return undefined;

    const sentAt = instant(this.clock);
    const state = await this.log.append({ type: "claim", holder: this.holder, afterOffset: lastHolderOffset });
    // An older lease of ours will not do: it has used up the numbers of its changes.
    if (state.lease?.holder.id !== this.holder.id || state.lease.epoch <= lastHolderOffset) return undefined;
    return new Lease(this.log, this.clock, state.lease.epoch, this.holder, sentAt);
  }
}

/** What goes out with the next record. A service's lease outlasts an operation, so it says whose it is. */
interface Outbox {
  readonly operationId?: string;
  progress?: Progress;
  remarks?: Remark[];
}

/** A held lease. It renews itself until it is released. */
export class Lease implements Journal {
  private readonly released = new AbortController();
  private readonly renewing: Promise<void>;
  private changesWritten = 0;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private unsent: Outbox = {};
  private renewalError: unknown;
  /** Perhaps changed after a successor had put them back. */
  private writtenLate: Undo[] = [];

  constructor(
    private readonly log: StateLog,
    private readonly clock: Clock,
    private readonly epoch: number,
    private readonly holder: LeaseHolder,
    /** When the newest record that has been read back was sent. */
    private provenAt: Instant,
  ) {
    this.renewing = this.keepRenewing();
  }

  get state(): State {
    return this.log.state;
  }

  /** One after another, since the fold takes a change that was overtaken for a repeat. */
  write(change: Change): Promise<void> {
    const written = this.lastWrite.then(() => this.writeNow(change));
    this.lastWrite = written.catch(() => undefined);
    return written;
  }

  confirm(): void {
    this.log.throwIfMissing();
    if (!this.held) throw new LeaseLost(this.state);
    if (this.isProven) return;
    if (this.renewalError instanceof OperatorError) throw this.renewalError;
    throw new ClusterError(
      {
        code: "LEASE_UNCONFIRMED",
        message:
          "This process has not been able to write to _ballast_state for some seconds, and changes nothing until it can.",
      },
      { retriable: true },
    );
  }

  noteWritten(configs: readonly Undo[]): void {
    if (!this.isProven) this.writtenLate.push(...configs);
  }

  publish(progress: Progress): void {
    this.outbox.progress = progress;
  }

  /** Shares a step or a warning with other machines. It is not sent again if its record fails. */
  relay(remark: Remark): void {
    this.outbox.remarks = [...(this.outbox.remarks ?? []), remark].slice(-REMARKS_KEPT);
  }

  /** Never fails: a lease that cannot be released runs out by itself. */
  async release(): Promise<void> {
    this.released.abort();
    await this.renewing;
    if (this.writtenLate.length > 0) await unlessRefused(this.log.request({ type: "adopt", saved: this.writtenLate }));
    if (!this.held) return;
    try {
      if (this.outbox.progress) await this.renew();
      await this.log.append({ type: "release", epoch: this.epoch });
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
    }
  }

  private get held(): boolean {
    return this.state.lease?.epoch === this.epoch;
  }

  private get isProven(): boolean {
    return msSince(this.provenAt, this.clock) <= ACT_WITHIN_MS;
  }

  private get outbox(): Outbox {
    const operationId = this.state.operation?.id;
    if (this.unsent.operationId !== operationId) this.unsent = { operationId };
    return this.unsent;
  }

  private take<Key extends "progress" | "remarks">(key: Key): Outbox[Key] {
    const value = this.outbox[key];
    this.outbox[key] = undefined;
    return value;
  }

  private async writeNow(change: Change): Promise<void> {
    const number = ++this.changesWritten;
    await this.append({ type: "change", epoch: this.epoch, number, change, remarks: this.take("remarks") });
    if (this.state.lease?.lastChange === number) return;
    throw new ClusterError(
      { code: "NOT_RECORDED", message: "A step could not be saved in _ballast_state, so it has not been taken." },
      { retriable: true },
    );
  }

  private async append(entry: Entry): Promise<void> {
    const sentAt = instant(this.clock);
    await this.log.append(entry);
    if (!this.held) throw new LeaseLost(this.state);
    this.writtenLate = [];
    if (sentAt.monotonicMs >= this.provenAt.monotonicMs) this.provenAt = sentAt;
  }

  private renew(): Promise<void> {
    const [progress, remarks] = [this.take("progress"), this.take("remarks")];
    return this.append({ type: "renew", epoch: this.epoch, service: this.holder.service, progress, remarks });
  }

  private async keepRenewing(): Promise<void> {
    const { signal } = this.released;
    while (this.held) {
      await this.clock.sleep(this.renewalError ? RENEW_EVERY_MS / 6 : RENEW_EVERY_MS, signal);
      if (signal.aborted) return;
      try {
        await this.renew();
        this.renewalError = undefined;
        await this.log.checkpointIfDue(this.epoch);
      } catch (error) {
        // A failed checkpoint harms nothing, so it must not speed up the renewals.
        if (this.clock.monotonicMs() - this.provenAt.monotonicMs >= RENEW_EVERY_MS) this.renewalError = error;
      }
    }
  }
}
