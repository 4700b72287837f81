import { pollUntil } from "../../model/clock.ts";
import type { PartitionState } from "../../model/cluster/cluster.ts";
import { groupBy } from "../../model/collections.ts";
import { unlessRefused } from "../../model/errors.ts";
import type { Environment } from "../environment.ts";

const EVERY_MS = 5;
const WITHIN_MS = 3000;

/**
 * Brokers learn of a change a moment after the controller, and with no JVM to start, the next line of a script could be
 * quicker. The change is made, so nothing here can fail, or wait on a connection that a quota holds back.
 */
export async function untilShown(
  { cluster, clock }: Environment,
  topics: readonly string[],
  isShown: (partitionsByTopic: ReadonlyMap<string, readonly PartitionState[]>) => boolean,
): Promise<void> {
  if (topics.length === 0) return;
  const done = new AbortController();
  const polling = pollUntil(clock, { everyMs: EVERY_MS, signal: done.signal }, async () => {
    const listing = await unlessRefused(cluster.describeTopics(topics));
    return !listing || listing.deniedTopics.length > 0 || isShown(groupBy(listing.partitions, ({ topic }) => topic));
  });
  await Promise.race([polling, clock.sleep(WITHIN_MS, done.signal)]).finally(() => done.abort());
}
