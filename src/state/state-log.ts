import { randomUUID } from "node:crypto";
import type { Clock } from "../model/clock.ts";
import { STATE_TOPIC } from "../model/cluster/partition.ts";
import type { LogRecord, RecordLog } from "../model/cluster/record-log.ts";
import { ClusterError, OperatorError } from "../model/errors.ts";
import type { Origin } from "../model/operation/history.ts";
import { ChunkAssembler, chunksOf } from "./chunks.ts";
import { decodeRecord, encodeRecord } from "./codec.ts";
import { emptyState, fold } from "./fold.ts";
import { StateLost } from "./loss.ts";
import type { Entry, Request, State } from "./records.ts";

/** About an hour and a half of renewals. */
const RECORDS_BETWEEN_CHECKPOINTS = 2000;
/** A broker that is behind may not know the topic, or its newest records, for a moment. */
const LOST_AFTER_MS = 15_000;

/** Keeps the place where the records are stored fit to hold them. */
export interface Upkeep {
  beforeFirstWrite(log: StateLog): Promise<void>;
  /** True if it has mended something, so that the write is worth another try. */
  afterFailedWrite(log: StateLog, error: ClusterError): Promise<boolean>;
}

/** The state, as the fold of a record log. */
export class StateLog {
  state: State = emptyState();
  /** Whether the log holds records that only a newer release understands. */
  hasUnknownRecords = false;
  /** Set for as long as the log is not the one that `state` is the fold of. */
  loss: StateLost | undefined;
  private nextOffset = 0;
  /** Read again each time: offsets alone cannot tell a log from one that has taken its place. */
  private newest: LogRecord | undefined;
  private missingSinceMs: number | undefined;
  private checkpointedToOffset = -1;
  private assembler = new ChunkAssembler();
  private lastRefresh: Promise<unknown> = Promise.resolve();
  private hasWritten = false;
  /** Appended, and not read back yet. */
  private readonly unread = new Set<{ readonly value: string }>();

  constructor(
    private readonly log: RecordLog,
    private readonly clock: Clock,
    private readonly upkeep?: Upkeep,
  ) {}

  get isEmpty(): boolean {
    return this.newest === undefined;
  }

  /** Whether the records that were read were gone at the last look, for good or for a moment. */
  get isMissing(): boolean {
    return this.missingSinceMs !== undefined;
  }

  /** Reads to the end of the log. Calls run one after another, so that no record is folded twice. */
  refresh(): Promise<State> {
    const refreshed = this.lastRefresh.then(() => this.readOn());
    this.lastRefresh = refreshed.catch(() => undefined);
    return refreshed;
  }

  /** Nothing may be changed on the strength of a state that another may have replaced. */
  throwIfMissing(): void {
    if (this.missingSinceMs !== undefined) throw this.loss ?? stateMissing();
  }

  /** Appends and reads back. Whether the entry counted shows in the state that is returned. */
  async append(entry: Entry): Promise<State> {
    if (this.missingSinceMs !== undefined) await this.refresh();
    if (!this.hasWritten) await this.upkeep?.beforeFirstWrite(this);
    this.hasWritten = true;
    return this.write(entry).catch(async (error: unknown) => {
      if (!(error instanceof ClusterError && (await this.upkeep?.afterFailedWrite(this, error)))) throw error;
      return this.write(entry);
    });
  }

  /** With an `origin`, the history shows the request and who made it. */
  request(request: Request, origin?: Origin): Promise<State> {
    return this.append({ type: "request", id: randomUUID(), request, origin });
  }

  /** Writes the state as one record and drops the records that it replaces, once there are enough of them. */
  async checkpointIfDue(epoch: number): Promise<void> {
    const lastOffset = this.nextOffset - 1;
    if (lastOffset - this.checkpointedToOffset < RECORDS_BETWEEN_CHECKPOINTS) return;
    if (this.hasUnknownRecords || this.assembler.waiting) return;
    const { lease } = await this.append({ type: "checkpoint", epoch, lastOffset, state: this.state });
    if (lease?.epoch === epoch && this.checkpointedToOffset === lastOffset) await this.log.trim(lastOffset + 1);
  }

  private async write(entry: Entry): Promise<State> {
    const text = this.encode(entry);
    const chunks = chunksOf(text, randomUUID()).map((chunk) => this.encode(chunk));
    const last = { value: chunks.at(-1) ?? text };
    this.unread.add(last);
    try {
      for (const value of chunks.length > 0 ? chunks : [text]) await this.noticingDeletion(this.log.append(value));
      await this.refresh();
      if (!this.unread.has(last)) return this.state;
      const message = `A record that was written to ${STATE_TOPIC} could not be read back.`;
      throw new ClusterError({ code: "NOT_RECORDED", message }, { retriable: true });
    } finally {
      this.unread.delete(last);
    }
  }

  private encode(entry: Entry): string {
    return encodeRecord({ at: new Date(this.clock.wallMs()).toISOString(), entry }, this.state);
  }

  private async readOn(): Promise<State> {
    const { records, startOffset, nextOffset } = await this.noticingDeletion(this.log.read(this.newest?.offset ?? 0));
    this.checkIsSameLog(records, startOffset);
    const foldFromOffset = startOffset <= this.nextOffset ? this.nextOffset : this.restart(records, startOffset);
    for (const logRecord of records.filter(({ offset }) => offset >= foldFromOffset)) {
      const record = assemble(this.assembler, logRecord);
      if (record === "unknown") this.hasUnknownRecords = true;
      if (typeof record === "string") continue;
      if (record.entry.type === "checkpoint")
        this.checkpointedToOffset = Math.max(this.checkpointedToOffset, record.entry.lastOffset);
      fold(this.state, record, logRecord.offset);
    }
    for (const written of this.unread)
      if (startOffset > this.nextOffset || records.some(({ value }) => value === written.value))
        this.unread.delete(written);
    this.nextOffset = nextOffset;
    this.newest = records.at(-1) ?? this.newest;
    return this.state;
  }

  private checkIsSameLog(records: readonly LogRecord[], startOffset: number): void {
    const { newest } = this;
    const isTrimmedAway = startOffset > (newest?.offset ?? 0) && this.missingSinceMs === undefined;
    const found = records.find(({ offset }) => offset === newest?.offset);
    if (newest && !isTrimmedAway && found?.value !== newest.value)
      throw this.missing({ isCertain: found !== undefined });
    [this.loss, this.missingSinceMs] = [undefined, undefined];
  }

  private noticingDeletion<T>(call: Promise<T>): Promise<T> {
    return call.catch((error: unknown) => {
      const isUnknown = error instanceof ClusterError && error.code === "UNKNOWN_TOPIC_OR_PARTITION";
      throw isUnknown && this.newest ? this.missing({ isCertain: false }) : error;
    });
  }

  private missing({ isCertain }: { isCertain: boolean }): OperatorError {
    const nowMs = this.clock.monotonicMs();
    this.missingSinceMs ??= nowMs;
    if (isCertain || nowMs - this.missingSinceMs >= LOST_AFTER_MS) this.loss ??= new StateLost(this.state);
    return this.loss ?? stateMissing();
  }

  /** The records that came next are gone. Takes up the state from a checkpoint, and returns the offset after it. */
  private restart(records: readonly LogRecord[], startOffset: number): number {
    this.assembler = new ChunkAssembler();
    const assembler = new ChunkAssembler();
    for (const logRecord of records) {
      const record = assemble(assembler, logRecord);
      // Any checkpoint will do, even a deposed holder's: it is the fold of the same records.
      if (typeof record === "string" || record.entry.type !== "checkpoint" || record.entry.lastOffset + 1 < startOffset)
        continue;
      this.state = record.entry.state;
      return record.entry.lastOffset + 1;
    }
    throw new OperatorError({
      code: "STATE_TRUNCATED",
      message: `The records of ${STATE_TOPIC} before offset ${startOffset} are gone, and no checkpoint that this release can read replaces them.`,
      next: `If a newer release has been used on this cluster, use that. Otherwise stop every kafka-balancer, check that no reassignment, throttle or cordon is left over, and delete topic ${STATE_TOPIC}. Live settings, exclusions and demotions go with it: set them again before a service starts.`,
    });
  }
}

function stateMissing(): ClusterError {
  const message = `Kafka no longer shows the records that were read from ${STATE_TOPIC}.`;
  return new ClusterError({ code: "STATE_MISSING", message }, { retriable: true });
}

function assemble(assembler: ChunkAssembler, { offset, value }: LogRecord): ReturnType<typeof decodeRecord> {
  assembler.forgetAbandoned(offset);
  const record = decodeRecord(value);
  if (typeof record === "string") return record;
  if (record.entry.type === "chunk") assembler.add(record.entry, offset);
  if (record.entry.type !== "commit") return record;
  const text = assembler.commit(record.entry);
  return text === undefined ? "noise" : decodeRecord(text);
}
