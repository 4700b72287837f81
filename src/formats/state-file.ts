import { createReadStream } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import type { LogRead, LogRecord, RecordLog } from "../model/cluster/record-log.ts";
import { tryJson } from "./text/json.ts";
import { badFile, fileError, type Source } from "./text/text-file.ts";

const MARK = '{"kafka_ballast_state":1,';

/**
 * The state log as a file of JSON lines, under a heading that names the cluster. Each append is one write that opens
 * with a line break, so a line torn by a crash spoils no other. Offsets count the lines that are not blank, so that
 * line endings do not matter.
 */
export class StateFile implements RecordLog {
  private readonly source: Source;
  private readonly heading: string;
  private cursor = { offset: 0, byte: 0 };
  /** The record before the cursor, with which the state log begins each read. */
  private newest: LogRecord | undefined;

  constructor(path: string, clusterId: string) {
    this.source = { flag: "--state-file", path };
    this.heading = `${MARK}"cluster_id":${JSON.stringify(clusterId)}}`;
  }

  /** Read first: that is what proves the file to be ours. */
  async append(value: string): Promise<void> {
    // Two first writers may each add a heading; readers pass over the second.
    const text = `${this.cursor.offset === 0 ? this.heading : ""}\n${value}\n`;
    try {
      const file = await open(this.source.path, "a");
      await writeWhole(file, Buffer.from(text)).finally(() => file.close());
    } catch (error) {
      throw fileError("write", this.source, error);
    }
  }

  async read(fromOffset: number): Promise<LogRead> {
    const known = this.newest?.offset === fromOffset ? [this.newest] : [];
    const start = fromOffset + known.length === this.cursor.offset ? this.cursor : { offset: 0, byte: 0 };
    const bytes = await buffer(createReadStream(this.source.path, { start: start.byte })).catch(
      (error: NodeJS.ErrnoException) => {
        if (error.code === "ENOENT" && start.byte === 0) return Buffer.alloc(0);
        throw fileError("read", this.source, error);
      },
    );
    if (start.offset === 0) this.checkHeading(bytes.toString("utf8", 0, 1000).trim());
    // What follows the last line break may still be being written, unless it is a whole record.
    const lastLine = bytes.lastIndexOf("\n") + 1;
    const isWhole = typeof tryJson(bytes.toString("utf8", lastLine), 1) === "object";
    const complete = isWhole ? bytes : bytes.subarray(0, lastLine);
    const lines = complete
      .toString()
      .split("\n")
      .filter((line) => line.trim() !== "");
    this.cursor = { offset: start.offset + lines.length, byte: start.byte + complete.length };
    const records = [...known, ...lines.map((value, index) => ({ offset: start.offset + index, value }))];
    this.newest = records.at(-1) ?? this.newest;
    return { records, startOffset: start.offset - known.length, nextOffset: this.cursor.offset };
  }

  /** Rewriting the file would race with other writers, and it grows by only a few megabytes a day while driven. */
  async trim(): Promise<void> {}

  private checkHeading(opening: string): void {
    const hasBareCr = /\r[^\r\n]/.test(opening);
    if (opening === "" || (opening.startsWith(this.heading) && !hasBareCr)) return;
    const problem =
      opening.startsWith(MARK) && !hasBareCr
        ? "it holds the state of another cluster"
        : "it is not a state file, or has been saved in another form";
    throw badFile(this.source, problem, "Give --state-file the file of an earlier run on this cluster, or a new path.");
  }
}

/** A disk that fills up takes part of a write and reports no error, and the record would pass for saved. */
async function writeWhole(file: FileHandle, bytes: Buffer): Promise<void> {
  const { bytesWritten } = await file.write(bytes);
  if (bytesWritten < bytes.length) throw new Error("only part of a record fitted, as on a full disk");
  await file.sync();
}
