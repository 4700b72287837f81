import { type Finding, OperatorError, withDetails } from "../errors.ts";
import { formatBytes } from "../units.ts";
import { brokersThat } from "../words.ts";
import type { BrokerId } from "./partition.ts";
import type { Broker, Snapshot } from "./snapshot.ts";

/** Brokers that a dry run plans with, and that do not exist. */

/** By id, the rack of each, if it is to have one. */
export type AddedBrokers = ReadonlyMap<BrokerId, string | undefined>;

export function addedIdsOf({ brokers }: Pick<Snapshot, "brokers">): BrokerId[] {
  return brokers.filter(({ added }) => added).map(({ id }) => id);
}

export function checkAddedBrokers(added: AddedBrokers | undefined, knownIds: readonly BrokerId[]): void {
  const taken = knownIds.filter((id) => added?.has(id));
  if (taken.length === 0) return;
  throw new OperatorError({
    code: "BROKER_EXISTS",
    message: `${brokersThat(taken, "is", "are")} in the cluster already, and --add-brokers is for those that are not.`,
    next: `Leave ${taken.length === 1 ? "it" : "them"} out of --add-brokers, or choose ids from ${Math.max(...knownIds) + 1} on.`,
  });
}

/** An empty broker with the disks and cores of the middle one in its rack, or else in the first of `peers` that tells. */
export function addedBroker(id: BrokerId, rack: string | undefined, ...peers: (readonly Broker[])[]): Broker {
  const middle = (size: "diskBytes" | "cpuCores"): Broker | undefined => {
    const sized = peers
      .flatMap((some) => [some.filter((one) => one.rack === rack), some])
      .map((some) => some.filter((one) => one[size] !== undefined && !one.offlineLogDirs?.length))
      .find(({ length }) => length > 0);
    const sorted = sized?.toSorted((a, b) => (a[size] ?? 0) - (b[size] ?? 0) || a.id - b.id) ?? [];
    return sorted[(sorted.length - 1) >> 1];
  };
  // What is in use and no replica is mostly the file system's own, which a new disk has too.
  const { diskBytes, otherBytes, logDirs } = middle("diskBytes") ?? {};
  return {
    ...{ id, rack, live: true, added: true, diskBytes, otherBytes },
    cpuCores: middle("cpuCores")?.cpuCores,
    logDirs: logDirs?.map(({ cordoned, excluded, ...dir }) => dir),
  };
}

/** For a snapshot whose CPU was measured after they were added. */
export function withAddedCores(snapshot: Snapshot): Snapshot {
  const { brokers } = snapshot;
  const coresOf = ({ id, rack }: Broker): number | undefined => addedBroker(id, rack, brokers).cpuCores;
  return { ...snapshot, brokers: brokers.map((one) => (one.added ? { ...one, cpuCores: coresOf(one) } : one)) };
}

/** Says what was assumed, since a mistyped rack would be planned as a new one. */
export function addedBrokerWarnings(snapshot: Pick<Snapshot, "brokers">): Finding[] {
  const { brokers } = snapshot;
  const details = brokers.flatMap(({ id, rack, added, diskBytes }) => {
    if (!added) return [];
    const isNew = !brokers.some((other) => !other.added && other.rack === rack);
    const where = rack === undefined ? "no rack" : `rack ${rack}${isNew ? ", where the cluster has no broker" : ""}`;
    return `broker ${id}: ${where}; ${diskBytes === undefined ? "disk size unknown" : `${formatBytes(diskBytes)} of disk`}`;
  });
  return withDetails({
    code: "BROKERS_ADDED",
    message: `${brokersThat(addedIdsOf(snapshot), "does not exist, and is", "do not exist, and are")} taken to be up and empty:`,
    details,
  });
}
