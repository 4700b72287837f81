import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../model/cluster/snapshot.ts";
import { sum, unique, without } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { addedBy, bytesCopiedBy } from "../model/operation/plan.ts";
import { PlanningContext, type PlanningOptions, type SearchOptions, sortedSnapshot, withOnlyOpen } from "./context.ts";
import { balanceKeptReplicas, someKeptReplicas } from "./drain/drop-replicas.ts";
import { placeReplicas } from "./drain/place-replicas.ts";
import { factorChangeObstacles, factorChangeWarnings } from "./findings/factor.ts";
import { keptBrokerObstacles, refuse, roomObstacles, whyClosed } from "./findings/obstacles.ts";
import { poolObstacles } from "./findings/placement.ts";
import { planWarnings } from "./findings/warnings.ts";
import { checkRacks, DISK_WARNINGS, tooFewBrokers } from "./generate.ts";
import { planWithDirs } from "./log-dirs/plan-with-dirs.ts";
import { checkedMoves } from "./rules/check-moves.ts";
import { withDemotedLast } from "./rules/demoted.ts";
import { PlacementRules } from "./rules/placement.ts";
import type { PlanResult, Targets } from "./targets.ts";

export interface FactorChange {
  readonly topics: ReadonlySet<string>;
  readonly factor: number;
  /** The only brokers that may be given replicas, if not all. */
  readonly listed?: readonly BrokerId[];
}

/**
 * `--generate --replication-factor`: each partition only gains replicas or only loses some, so no plan can copy less.
 * As in any `--generate`, the named topics are balanced among themselves, and the others only take up room.
 */
export function planFactorChange(
  cluster: Snapshot,
  change: FactorChange,
  given: PlanningOptions,
): { plan: PlanResult; warnings: Finding[] } {
  const options = { ...given, rebalance: undefined, balancedTopics: change.topics };
  const plan = planWithDirs(cluster, options, undefined, (snapshot, limited) => planFactor(snapshot, change, limited));
  return { plan, warnings: [...plan.warnings] };
}

function planFactor(cluster: Snapshot, change: FactorChange, options: SearchOptions): PlanResult {
  const { topics, factor, listed } = change;
  const snapshot = sortedSnapshot(cluster);
  const context = new PlanningContext(snapshot, options);
  const narrowed = new PlanningContext(withOnlyOpen(snapshot, listed), options);
  checkRacks(narrowed.destinations, options);

  const differing = snapshot.partitions.filter(
    ({ topic, replicas }) => topics.has(topic) && replicas.length !== factor,
  );
  const exempt = differing.filter(({ topic }) => isOwnTopic(topic) || context.isExcludedTopic(topic));
  const offline = without(differing, exempt).filter(({ leader }) => leader === null);
  const changing = without(differing, [...exempt, ...offline]);
  const rules = new PlacementRules(narrowed);
  const open = rules.eligibleBrokers();
  const unused = without(listed ?? context.brokers.map(({ id }) => id), open).map((id) => whyClosed(context, id));
  if (changing.some(({ replicas }) => unique([...replicas, ...open]).length < factor))
    throw tooFewBrokers(factor, open.length, unused, listed ? undefined : "Add brokers, or choose a lower factor.");
  const homeless = changing.filter(
    ({ topic, replicas }) =>
      unique([...replicas, ...open.filter((id) => !context.pools?.isOutside(topic, id))]).length < factor,
  );
  refuse(poolObstacles(context, new Map(homeless.map(({ topic }) => [topic, factor])), open));
  refuse(factorChangeObstacles(context, changing, factor));

  const targets = withDemotedLast(context, chooseReplicas(narrowed, changing, factor));
  refuse(keptBrokerObstacles(context, withReplicas(changing, targets)));
  const moves = checkedMoves(new PlanningContext(snapshot, { ...options, asGiven: true }), targets);
  const copies = moves.some((move) => addedBy(move).length > 0);
  const warnings = [
    ...factorChangeWarnings(context, { ...change, targets, exempt, offline, unused: listed ? unused : [] }),
    ...(copies ? planWarnings(context, moves).filter(({ code }) => DISK_WARNINGS.includes(code)) : []),
  ];
  return { context, targets, moves, leastBytes: sum(moves, bytesCopiedBy), warnings, leftBehind: [] };
}

/** A replica that is lacking is put on a placeholder broker, which is then drained as any other would be. */
function chooseReplicas(context: PlanningContext, changing: readonly Partition[], factor: number): Targets {
  if (changing.length === 0) return new Map();
  const placeholders = Array.from({ length: factor }, (_, position) => -1 - position);
  const contextWith = (targets: Targets): PlanningContext =>
    new PlanningContext(
      { ...context.snapshot, partitions: withReplicas(context.snapshot.partitions, targets) },
      { ...context.options, leaving: placeholders },
    );
  const padded = changing
    .filter(({ replicas }) => replicas.length < factor)
    .map(
      (partition) => [partition, [...partition.replicas, ...placeholders.slice(partition.replicas.length)]] as const,
    );
  const trimmed = changing
    .filter(({ replicas }) => replicas.length > factor)
    .map((partition) => [partition, someKeptReplicas(context, partition, factor)] as const);
  const lowered = balanceKeptReplicas(contextWith(new Map([...padded, ...trimmed])), new Map(trimmed));

  const filling = contextWith(new Map([...padded, ...lowered]));
  const lacking = filling.balancedPartitions.filter(({ replicas }) => replicas.some((id) => filling.isLeaving(id)));
  const { targets, unplaced } = placeReplicas(filling, lacking, { evenOut: true });
  refuse(roomObstacles(filling, unplaced));
  const placed = byPartitionName(withReplicas(lacking, targets));
  const raised = padded.map(
    ([partition]) => [partition, placed.get(partitionName(partition))?.replicas ?? []] as const,
  );
  return new Map([...lowered, ...raised]);
}

function withReplicas(partitions: readonly Partition[], targets: Targets): Partition[] {
  return partitions.map((partition) => {
    const replicas = targets.get(partition);
    return replicas ? { ...partition, replicas } : partition;
  });
}
