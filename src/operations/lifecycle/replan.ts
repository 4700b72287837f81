import { withBrokerFacts } from "../../model/cluster/broker-facts.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { isOfEarlierTopic } from "../../model/cluster/topic-ids.ts";
import { isRetriable, OperatorError } from "../../model/errors.ts";
import { asIfMoving, type Move } from "../../model/operation/plan.ts";
import { withTrafficOf } from "../../plan/traffic.ts";
import { type Scan, scanCluster } from "../read/scan.ts";
import { snapshotOf } from "../read/snapshot.ts";
import { type Job, operationOf } from "./job.ts";
import { planRound } from "./planning.ts";
import { levellingOptions, withTerms } from "./terms.ts";

/** The cluster as a running operation's request sees it now, with the traffic that was sampled at the start. */
export async function currentSnapshot({ env, journal, request, shared, snapshot }: Job, scan: Scan): Promise<Snapshot> {
  const states = shared ? [journal.state, shared] : [journal.state];
  const { terms } = operationOf(journal);
  const read = await snapshotOf(env.cluster, scan, states, { ...request.planning, rebalance: terms?.levelling && {} });
  const current = withBrokerFacts(withTerms(read, terms), request.facts);
  return withTrafficOf(snapshot, current);
}

/**
 * Moves in place of those that a dead destination has stopped. The `kept` ones go on as they were, and `spent` is
 * everything that counts against a budget. Where no plan is possible, it says why and gives none.
 */
export async function planAround(job: Job, kept: readonly Move[], spent: readonly Move[]): Promise<readonly Move[]> {
  const snapshot = await currentSnapshot(job, await scanCluster(job.env.cluster));
  const now = byPartitionName(snapshot.partitions);
  const keptByName = byPartitionName(kept.filter((move) => !isOfEarlierTopic(move, now.get(partitionName(move)))));
  const partitions = snapshot.partitions.map((partition) =>
    asIfMoving(partition, keptByName.get(partitionName(partition))),
  );
  const options = levellingOptions(job.request.planning, operationOf(job.journal).terms, spent, liveIds(snapshot));
  if (options.fill?.length === 0) return [];
  try {
    const { moves } = await planRound(job, { ...snapshot, partitions }, options);
    return moves.filter((move) => !keptByName.has(partitionName(move)));
  } catch (error) {
    if (!(error instanceof OperatorError) || isRetriable(error)) throw error;
    for (const finding of error.findings) job.env.reporter.warn(finding);
    return [];
  }
}
