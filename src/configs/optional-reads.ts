import type { Clock } from "../model/clock.ts";
import { ClusterError } from "../model/errors.ts";

const TIMEOUT_MS = 3000;

/** For what is only advice: neither a missing ACL nor a broker that is down may stop a change. */
export function ifReadable<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    if (error instanceof ClusterError) return undefined;
    throw error;
  });
}

/** Undefined too if it takes longer than advice is worth. */
export async function ifReadableSoon<T>(clock: Clock, read: Promise<T>): Promise<T | undefined> {
  const done = new AbortController();
  try {
    return await Promise.race([ifReadable(read), clock.sleep(TIMEOUT_MS, done.signal).then(() => undefined)]);
  } finally {
    done.abort();
  }
}
