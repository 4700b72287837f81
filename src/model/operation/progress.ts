import type { Finding } from "../errors.ts";

export interface Progress {
  readonly partitionsDone: number;
  readonly partitionsMoving: number;
  readonly partitionsTotal: number;
  readonly bytesCopied: number;
  readonly bytesTotal: number;
  /** Measured, over all brokers together. */
  readonly bytesPerSec?: number;
  readonly remainingMs?: number;
  /** Why work is held up, when it is. */
  readonly waitingFor?: string;
  /** The first few partitions in flight. */
  readonly movingNames?: readonly string[];
  /** Nothing moves: replicas catch up where they are. */
  readonly catchingUp?: boolean;
}

export interface Reporter {
  /** A step, as it happens. */
  note(message: string): void;
  warn(finding: Finding): void;
  progress(progress: Progress): void;
}

/** For work whose steps would only distract from the command's own. */
export function warningsOnly(reporter: Reporter): Reporter {
  return { note: () => undefined, progress: () => undefined, warn: (finding) => reporter.warn(finding) };
}
