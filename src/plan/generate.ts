import type { BrokerId } from "../model/cluster/partition.ts";
import type { Directory } from "../model/cluster/snapshot.ts";
import { type Broker, holdersOf, isMoving, type Partition, type Snapshot } from "../model/cluster/snapshot.ts";
import { Tally, unique, without } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { withDetails } from "../model/errors.ts";
import { ScriptError } from "../model/script-error.ts";
import { counted, linesByTopic } from "../model/words.ts";
import { PlanningContext, type PlanningOptions } from "./context.ts";
import { offlineFinding, refuse, whyClosed } from "./findings/obstacles.ts";
import { poolObstacles, poolWarnings } from "./findings/placement.ts";
import { shortfallsOf } from "./findings/shortfalls.ts";
import { measureGoals } from "./goals/measure.ts";
import type { Volume } from "./log-dirs/volumes.ts";
import { volumesByBroker } from "./log-dirs/volumes.ts";
import { planMoves } from "./planner.ts";
import { movesLosingRacks } from "./rules/check-moves.ts";
import { PlacementRules } from "./rules/placement.ts";
import type { PlanResult } from "./targets.ts";

/** The planner's other warnings speak of removing brokers. */
export const DISK_WARNINGS = ["DISK_SIZE_UNKNOWN", "SHARED_VOLUME", "BROKERS_PASSED_OVER"];

/**
 * `--generate`: puts these topics on the listed brokers and balances them there, copying the least. To the planner the
 * cluster holds only these topics, and every other broker is leaving; other topics count as disk in use.
 */
export function generatePlan(
  cluster: Snapshot,
  topics: ReadonlySet<string>,
  listed: readonly BrokerId[],
  options: PlanningOptions,
): { plan: PlanResult; warnings: Finding[] } {
  const context = new PlanningContext(cluster, { ...options, leaving: [] });
  const ids = new PlacementRules(context).eligibleBrokers().filter((id) => listed.includes(id));
  const usable = cluster.brokers.filter(({ id }) => ids.includes(id));
  const unusedIds = cluster.brokers.map(({ id }) => id).filter((id) => !ids.includes(id));
  const dropped = without(listed, ids).map((id) => whyClosed(context, id));
  const named = cluster.partitions.filter(({ topic }) => topics.has(topic));
  checkRacks(usable, options);
  const factor = named.reduce((most, { replicas }) => Math.max(most, replicas.length), 1);
  if (factor > usable.length) {
    const tooWide = named.filter(({ replicas }) => replicas.length > usable.length);
    const atFault = unique(tooWide.map(({ topic, replicas }) => `${topic}: replication factor ${replicas.length}`));
    throw tooFewBrokers(factor, usable.length, [...dropped, ...atFault]);
  }
  const factors = [...(context.pools?.topics ?? [])].filter(([topic]) => topics.has(topic));
  refuse(poolObstacles(context, new Map(factors.map(([topic, place]) => [topic, place.factor])), ids));

  const others = { ...cluster, partitions: cluster.partitions.filter(({ topic }) => !topics.has(topic)) };
  const otherBytes = new Tally<BrokerId>();
  for (const partition of others.partitions)
    for (const id of holdersOf(partition)) otherBytes.add(id, partition.sizeBytes ?? 0);
  const disks = volumesByBroker(others, options);
  const brokers = cluster.brokers.map((broker) => ({
    ...broker,
    otherBytes: (broker.otherBytes ?? 0) + otherBytes.of(broker.id),
    logDirs: disks.get(broker.id)?.volumes.flatMap(asOtherData) ?? broker.logDirs,
  }));
  const plan = planMoves(
    { ...cluster, brokers, partitions: named.map(asIfFinished) },
    { ...options, leaving: unusedIds, allowFewerRacks: true, skipOffline: true, keepsLeaders: true, keepsDirs: true },
  );
  return { plan, warnings: [...droppedWarnings(dropped), ...movingWarnings(named), ...planWarnings(plan)] };
}

export function checkRacks(usable: readonly Broker[], { rackAware }: PlanningOptions): void {
  const rackless = usable.filter(({ rack }) => rack === undefined);
  if (rackAware && rackless.length > 0 && rackless.length < usable.length) {
    throw new ScriptError(
      "PARTIAL_RACKS",
      "Not all brokers have rack information. Add --disable-rack-aware in command line to make replica assignment without rack information.",
      { next: `Or give the racks with --racks ${rackless.map(({ id }) => `${id}=RACK`)}.` },
    );
  }
}

export function tooFewBrokers(
  factor: number,
  usable: number,
  details: readonly string[],
  next = "Name more brokers in --broker-list.",
): ScriptError {
  return new ScriptError(
    "REPLICATION_FACTOR",
    `The target replication factor of ${factor} cannot be reached because only ${usable} broker(s) are registered or some brokers have all their log directories cordoned.`,
    { details, next },
  );
}

function asOtherData({ dirs, otherBytes, bytes }: Volume): Directory[] {
  return dirs.map((dir) => ({ ...dir, otherBytes: otherBytes + bytes }));
}

/** A move under way counts as made. */
function asIfFinished(partition: Partition): Partition {
  if (!isMoving(partition)) return partition;
  const { replicas, adding, leader } = partition;
  const isr = replicas.filter((id) => partition.isr.includes(id) || adding.includes(id));
  const stays = leader === null || replicas.includes(leader);
  return { ...partition, adding: [], removing: [], isr, leader: stays ? leader : (isr[0] ?? leader) };
}

function droppedWarnings(details: readonly string[]): Finding[] {
  const message = "The proposal leaves out some brokers of --broker-list, and moves these topics off them:";
  return withDetails({ code: "BROKERS_DROPPED", message, details });
}

function movingWarnings(partitions: readonly Partition[]): Finding[] {
  const moving = partitions.filter(isMoving);
  return withDetails({
    code: "MOVES_UNDER_WAY",
    message: `The proposal counts ${counted(moving.length, "move")} under way as made. The current assignment lists old and new replicas together, so it cannot serve as a rollback:`,
    details: linesByTopic(moving),
  });
}

function planWarnings(plan: PlanResult): Finding[] {
  const { context, moves, targets } = plan;
  const offline = context.snapshot.partitions.filter(({ leader }) => leader === null);
  const losing = movesLosingRacks(context, moves);
  const fewerRacks = {
    code: "FEWER_RACKS",
    message: `${counted(losing.length, "partition")} will be on fewer racks, since the listed brokers have no more:`,
    details: linesByTopic(losing),
  };
  return [
    ...withDetails(offlineFinding(offline, plan.context.snapshot), fewerRacks),
    ...plan.warnings.filter(({ code }) => DISK_WARNINGS.includes(code)),
    ...poolWarnings(context, moves),
    ...shortfallsOf(plan, measureGoals(context, targets)).filter(({ code }) => code !== "PARTITIONS_LEFT_ALONE"),
  ];
}
