export interface LogRecord {
  readonly offset: number;
  readonly value: string;
}

export interface LogRead {
  readonly records: readonly LogRecord[];
  /** Where `records` begin: the offset asked for, or the log's first if that one is no longer there. */
  readonly startOffset: number;
  readonly nextOffset: number;
}

/** An ordered, durable list of text records that several processes share. */
export interface RecordLog {
  /** Once this resolves, reads include the record. A failed append may still land, even twice. */
  append(value: string): Promise<void>;
  /** Reads to the end. A log that does not exist yet is empty. */
  read(fromOffset: number): Promise<LogRead>;
  /** Allows the log to drop the records before `offset`. */
  trim(offset: number): Promise<void>;
}
