import type { Member } from "../cluster/cluster.ts";

export const DEFAULT_SHUTDOWN_TIMEOUT_MS = 600_000;

/** Stops or restarts nodes, which Kafka's protocol cannot do. */
export interface Shutdown {
  /** How long the brokers may take to go, counted from the call of `stop`. */
  readonly timeoutMs: number;
  /** Resolves to what went wrong, such as "exited with status 3", or to undefined. Gives up when the signal aborts. */
  stop(nodes: readonly Member[], signal: AbortSignal): Promise<string | undefined>;
}
