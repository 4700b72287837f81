import type { LogRecord } from "../../model/cluster/record-log.ts";
import { kafkajs } from "../kafkajs-private.ts";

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
export async function decodeBatches(
  bytes: Buffer,
  fromOffset: number,
): Promise<{ records: LogRecord[]; nextOffset: number }> {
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
