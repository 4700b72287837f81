import type { BrokerId } from "../model/cluster/partition.ts";
import type { LogRead, LogRecord, RecordLog } from "../model/cluster/record-log.ts";
import { ClusterError, messageOf } from "../model/errors.ts";
import { brokersPhrase } from "../model/words.ts";
import { EARLIEST, LATEST, listOffsets, NOT_A_REPLICA } from "./admin/offsets.ts";
import { MOST_QUOTA_WAIT_MS, overQuota } from "./connection/failures.ts";
import type { Link } from "./connection/link.ts";
import type { Metadata, Router } from "./connection/router.ts";
import { kafkajs } from "./kafkajs-private.ts";
import { type Attempt, CODE, check, protocolError, sole } from "./protocol/error-codes.ts";
import * as apis from "./protocol/record-apis.ts";

const FETCH_BYTES = 4 * 1024 ** 2;
const LEAST_FETCH_BYTES = 64 * 1024;
const REPLICATION_TIMEOUT_MS = 5000;
const ALL_IN_SYNC_REPLICAS = -1;

interface Page {
  readonly records: LogRecord[];
  readonly nextOffset: number;
}

/** Partition 0 of a topic, read and written without a consumer group or a producer id. */
export class TopicLog implements RecordLog {
  private leader: BrokerId | undefined;
  /** Just past our newest append. A new leader's high watermark can trail it for a moment. */
  private appendedToOffset = 0;
  private fetchBytes = FETCH_BYTES;
  /** The connection on which the last read has found the log's end. */
  private readOn: Link | undefined;

  constructor(
    private readonly router: Router,
    private readonly topic: string,
  ) {}

  async append(value: string): Promise<void> {
    const records = await encodeBatch(value);
    await this.onLeader(async (link) => {
      const response = await link.send(apis.produce, {
        transactionalId: null,
        acks: ALL_IN_SYNC_REPLICAS,
        timeoutMs: REPLICATION_TIMEOUT_MS,
        topics: this.partition({ records }),
      });
      const { errorCode, baseOffset } = sole(sole(response.topics).partitions);
      check({ errorCode }, this.attempt("write to", "Write"));
      this.appendedToOffset = baseOffset + 1;
    });
  }

  async read(fromOffset: number): Promise<LogRead> {
    const neverSeen = this.leader === undefined && fromOffset === 0 && this.appendedToOffset === 0;
    if (neverSeen && (await this.describeTopic()).errorCode === CODE.UNKNOWN_TOPIC_OR_PARTITION) {
      return { records: [], startOffset: 0, nextOffset: 0 };
    }
    return this.onLeader(async (link) => {
      // Only ListOffsets is refused by a new leader whose high watermark trails, so each connection begins with that.
      const isSameLeader = link === this.readOn;
      this.readOn = undefined;
      const page = isSameLeader ? await this.fetchWithinQuota(link, fromOffset) : undefined;
      if (page && page.nextOffset > fromOffset && page.nextOffset >= Math.max(page.endOffset, this.appendedToOffset)) {
        this.readOn = link;
        return { records: page.records, startOffset: fromOffset, nextOffset: page.nextOffset };
      }
      const [firstOffset, endOffset] = [await this.offsetAt(link, EARLIEST), await this.offsetAt(link, LATEST)];
      // A log that lacks even what was read before may be a new topic, which is for the caller to judge.
      if (fromOffset <= endOffset && endOffset < this.appendedToOffset) throw this.notYetReadable();
      const startOffset = fromOffset < firstOffset || fromOffset > endOffset ? firstOffset : fromOffset;
      const pages: LogRecord[][] = [];
      let nextOffset = startOffset;
      while (nextOffset < endOffset) {
        const page = await this.fetchWithinQuota(link, nextOffset);
        if (page.nextOffset === nextOffset) throw this.notYetReadable();
        pages.push(page.records);
        nextOffset = page.nextOffset;
      }
      this.readOn = link;
      return { records: pages.flat(), startOffset, nextOffset };
    });
  }

  trim(offset: number): Promise<void> {
    return this.onLeader(async (link) => {
      const request = { topics: this.partition({ offset }), timeoutMs: REPLICATION_TIMEOUT_MS };
      const response = await link.send(apis.deleteRecords, request);
      check(sole(sole(response.topics).partitions), this.attempt("delete old records of", "Delete"));
    });
  }

  private async offsetAt(link: Link, timestamp: number): Promise<number> {
    const response = await listOffsets(link, [{ topic: this.topic, partition: 0 }], timestamp);
    const answer = sole(sole(response.topics).partitions);
    check(answer, this.attempt("read", "Read"));
    return answer.offset;
  }

  /** A fetch that would exceed a consumer quota comes back empty, so a smaller one follows. */
  private async fetchWithinQuota(link: Link, offset: number): Promise<Page & { endOffset: number }> {
    const startedAtMs = performance.now();
    for (;;) {
      const { throttleMs, ...page } = await this.fetch(link, offset);
      if (page.nextOffset > offset || throttleMs === 0) return page;
      this.fetchBytes = Math.max(LEAST_FETCH_BYTES, this.fetchBytes / 4);
      const waitMs = performance.now() - startedAtMs + throttleMs;
      if (waitMs > MOST_QUOTA_WAIT_MS) throw overQuota(link.address, waitMs);
    }
  }

  private async fetch(link: Link, offset: number): Promise<Page & { endOffset: number; throttleMs: number }> {
    const response = await link.send(apis.fetch, {
      replicaId: NOT_A_REPLICA,
      maxWaitMs: 0,
      minBytes: 0,
      maxBytes: this.fetchBytes,
      isolationLevel: 0,
      sessionId: 0,
      sessionEpoch: -1,
      topics: this.partition({ leaderEpoch: -1, offset, startOffset: -1, maxBytes: this.fetchBytes }),
      forgottenTopics: [],
    });
    check(response, this.attempt("read", "Read"));
    const { throttleMs } = response;
    if (throttleMs > 0 && response.topics.length === 0)
      return { records: [], nextOffset: offset, endOffset: Infinity, throttleMs };
    const answer = sole(sole(response.topics).partitions);
    // Out of range means trimmed since we asked for the first offset; the next try starts from the new one.
    check(answer, this.attempt("read", "Read"), CODE.OFFSET_OUT_OF_RANGE);
    const page = await decodeBatches(answer.records ?? Buffer.alloc(0), offset).catch((cause: unknown) => {
      throw new ClusterError(
        {
          code: "STATE_UNREADABLE",
          message: `Cannot decode ${this.topic} from offset ${offset}: ${messageOf(cause)}.`,
          next: "Only kafka-ballast may write to that topic. Delete it, and set exclusions, demotions and live settings again.",
        },
        { retriable: false, cause },
      );
    });
    return { ...page, endOffset: answer.highWatermark, throttleMs };
  }

  private onLeader<T>(call: (link: Link) => Promise<T>): Promise<T> {
    return this.router.retrying(async () => {
      try {
        this.leader ??= await this.findLeader();
        return await this.router.broker(this.leader, call);
      } catch (error) {
        this.leader = undefined;
        throw error;
      }
    });
  }

  private async findLeader(): Promise<BrokerId> {
    const topic = await this.describeTopic();
    const partition = topic.partitions.find(({ index }) => index === 0);
    if (!partition) throw protocolError(topic, this.attempt("find", "Describe"));
    if (partition.leader >= 0) return partition.leader;
    throw new ClusterError(
      {
        code: "STATE_OFFLINE",
        message: `Topic ${this.topic} has no leader.`,
        next: `Its replicas are on ${brokersPhrase(partition.replicas)}: start what is down there. If they are lost for good, delete the topic and run this again; exclusions, demotions and live settings go with it.`,
      },
      { retriable: true },
    );
  }

  private async describeTopic(): Promise<Metadata["topics"][number]> {
    return sole((await this.router.metadata([this.topic])).topics);
  }

  private partition<T>(fields: T): { name: string; partitions: (T & { index: number })[] }[] {
    return [{ name: this.topic, partitions: [{ index: 0, ...fields }] }];
  }

  private attempt(verb: string, permission: string): Attempt {
    return { action: `${verb} topic ${this.topic}`, acl: `${permission} on topic ${this.topic}` };
  }

  private notYetReadable(): ClusterError {
    return protocolError({ errorCode: CODE.OFFSET_NOT_AVAILABLE }, this.attempt("read", "Read"));
  }
}

const LENGTH_AT = 8;
const BYTES_BEFORE_BODY = 12;
const ATTRIBUTES_AT = 21;
const LAST_OFFSET_DELTA_AT = 23;
const CODEC_BITS = 0b111;
/** kafkajs reads these two. */
const READABLE_CODECS = { none: 0, gzip: 1 };

export async function encodeBatch(value: string): Promise<Buffer> {
  const record = kafkajs["protocol/recordBatch/record/v0"]({ key: null, value });
  return (await kafkajs["protocol/recordBatch/v0"].RecordBatch({ records: [record] })).buffer;
}

/**
 * Advances by batch headers, so that a batch without records cannot stall a reader. The last batch may be cut off.
 * One in another codec is passed over: if it was ours, its writer could not read it back, and so never acted on it.
 */
export async function decodeBatches(bytes: Buffer, fromOffset: number): Promise<Page> {
  const records: LogRecord[] = [];
  let nextOffset = fromOffset;
  for (let rest = bytes; rest.length >= BYTES_BEFORE_BODY; ) {
    const size = BYTES_BEFORE_BODY + rest.readUInt32BE(LENGTH_AT);
    if (size > rest.length) break;
    nextOffset = Number(rest.readBigInt64BE()) + rest.readInt32BE(LAST_OFFSET_DELTA_AT) + 1;
    const encoded = rest.subarray(0, size);
    rest = rest.subarray(size);
    if (!Object.values(READABLE_CODECS).includes(encoded.readInt16BE(ATTRIBUTES_AT) & CODEC_BITS)) continue;
    const batch = await kafkajs["protocol/recordBatch/v0/decoder"](new kafkajs["protocol/decoder"](encoded));
    for (const { offset, value } of batch.isControlBatch ? [] : batch.records) {
      if (value && Number(offset) >= fromOffset) records.push({ offset: Number(offset), value: value.toString() });
    }
  }
  return { records, nextOffset };
}
