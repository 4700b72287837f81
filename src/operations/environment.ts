import type { Clock } from "../model/clock.ts";
import type { Cluster } from "../model/cluster/cluster.ts";
import type { RecordLog } from "../model/cluster/record-log.ts";
import { isRetriable, withAdvice } from "../model/errors.ts";
import type { Origin } from "../model/operation/history.ts";
import type { LeaseHolder } from "../model/operation/operation.ts";
import type { Reporter } from "../model/operation/progress.ts";
import type { Proposer } from "./lifecycle/request.ts";

/** What every operation is handed. It opens nothing itself. */
export interface Environment {
  readonly cluster: Cluster;
  readonly clock: Clock;
  readonly reporter: Reporter;
  /** Asks the operation to start nothing new, tidy up and return. */
  readonly signal: AbortSignal;
  readonly self: LeaseHolder;
  /** Who is asking, for the history. */
  readonly origin?: Origin;
  /** Plans off the main thread. Left out, planning holds up everything else. */
  readonly propose?: Proposer;
  /** Stands in for the state topic. */
  readonly openStateFile?: (clusterId: string) => RecordLog;
}

/** A broker that has just died is listed as live for 9 s by default. An unreachable cluster must fail within 15 s. */
const PATIENCE_MS = 12_000;
const PAUSE_MS = 500;

/** Repeats a call for as long as Kafka may need to notice that a broker has died. */
export async function retryBriefly<T>({ clock, signal }: Environment, call: () => Promise<T>): Promise<T> {
  const giveUpAtMs = clock.monotonicMs() + PATIENCE_MS;
  for (;;) {
    const startedAtMs = clock.monotonicMs();
    try {
      return await call();
    } catch (error) {
      const nextTryEndsAtMs = 2 * clock.monotonicMs() - startedAtMs + PAUSE_MS;
      if (!isRetriable(error) || signal.aborted || nextTryEndsAtMs > giveUpAtMs) throw error;
      await clock.sleep(PAUSE_MS, signal);
    }
  }
}

/** Repeats a call until it succeeds, saying why it waits. Resolves to undefined if told to stop first. */
export async function retryUntilStopped<T>(
  { clock, signal, reporter }: Environment,
  call: () => Promise<T>,
): Promise<T | undefined> {
  let lastMessage: string | undefined;
  do {
    try {
      return await call();
    } catch (error) {
      if (!isRetriable(error)) throw error;
      if (error.message !== lastMessage && !signal.aborted) reporter.note(`${withAdvice(error)} Trying again.`);
      lastMessage = error.message;
      await clock.sleep(2 * PAUSE_MS, signal);
    }
  } while (!signal.aborted);
  return undefined;
}
