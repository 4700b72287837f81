import { dirName, hasSeveralDirs, isOpenDir, takesDir } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { type Placement, placementsOf } from "../../model/cluster/reassignment.ts";
import type { Broker, Partition } from "../../model/cluster/snapshot.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { brokersPhrase, counted, listed } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";

export type GivenDirs = ReadonlyMap<BrokerId, ReadonlyMap<Partition, string>>;

/**
 * The directories that a saved plan names and that its replicas are not in yet. Refuses those that cannot take them;
 * a rollback goes ahead, and chooses others.
 */
export function givenDirs(
  context: PlanningContext,
  saved: SavedPlan | undefined,
): { given: GivenDirs; warnings: Finding[] } {
  const placements = placementsOf(
    saved?.moves.filter(({ topic }) => context.options.asGiven || !isOwnTopic(topic)) ?? [],
  );
  const partitions = byPartitionName(placements.length > 0 ? context.snapshot.partitions : []);
  const given = new Map<BrokerId, Map<Partition, string>>();
  const [faults, unknown]: [string[], Placement[]] = [[], []];
  for (const placement of placements) {
    const [partition, broker] = [partitions.get(partitionName(placement)), context.broker(placement.broker)];
    const { id } = broker;
    if (!partition || (partition.dirs?.get(id) === placement.dir && !partition.futureDirs?.get(id))) continue;
    const holds = partition.replicas.includes(id);
    if (holds && !hasSeveralDirs(broker) && broker.logDirs?.[0]?.path === placement.dir) continue;
    const fault = faultOf(broker, placement) ?? (holds ? busyFault(partition, placement) : undefined);
    if (!broker.live || !broker.logDirs) unknown.push(placement);
    else if (fault !== undefined) faults.push(`${partitionName(placement)}: ${fault}`);
    else if (hasSeveralDirs(broker)) given.set(id, (given.get(id) ?? new Map()).set(partition, placement.dir));
  }
  const warnings = unknown.length > 0 ? [unknownDirsFinding(unknown)] : [];
  if (faults.length === 0) return { given, warnings };
  const message = `${counted(faults.length, "replica")} cannot go to the log directory that the plan names.`;
  const finding = { code: "LOG_DIR_REFUSED", message, details: faults };
  if (context.options.reopens)
    return { given, warnings: [...warnings, { ...finding, next: "The rest is rolled back." }] };
  throw new OperatorError({ ...finding, next: 'Plan again, or write "any" or another directory in log_dirs.' });
}

function faultOf({ id, logDirs = [], offlineLogDirs = [] }: Broker, placement: Placement): string | undefined {
  const path = placement.dir;
  const [dir, name] = [logDirs.find((other) => other.path === path), dirName({ brokerId: id, path })];
  if (offlineLogDirs.includes(path)) return `${name} is offline`;
  if (!dir) return `broker ${id} has no ${path}, only ${listed(logDirs.map((other) => other.path))}`;
  if (!takesDir(placement)) return "its topic's name is too long for Kafka to move it between directories";
  if (!isOpenDir(dir)) return `${name} is ${dir.excluded ? "being emptied" : "cordoned"}`;
  return offlineLogDirs.length > 0 ? `broker ${id} has an offline log directory` : undefined;
}

function busyFault({ leader, futureDirs }: Partition, { broker, dir }: Placement): string | undefined {
  const future = futureDirs?.get(broker);
  if (future !== undefined && future !== dir) return `something else is moving it to ${future} on broker ${broker}`;
  return leader === null ? "it has no leader" : undefined;
}

function unknownDirsFinding(unknown: readonly Placement[]): Finding {
  const brokers = brokersPhrase([...new Set(unknown.map(({ broker }) => broker))]);
  return {
    code: "LOG_DIRS_UNKNOWN",
    message: `The plan names the log directory of ${counted(unknown.length, "replica")} on ${brokers}, whose directories are not known, so that part is left out.`,
    next: "A broker that is down shows none. A snapshot has them from --export-snapshot or --log-dirs.",
  };
}
