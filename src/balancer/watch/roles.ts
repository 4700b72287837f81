import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { type Broker, holdersOf, isMoving, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { sum, Tally } from "../../model/collections.ts";
import type { BrokerRole } from "../../model/operation/service.ts";
import type { KnownBrokers } from "../../state/service-record.ts";
import type { BrokerChanges } from "./broker-changes.ts";

/** Tells a broker that is empty because it is new from one that somebody has emptied. Pure. */

export type Roles = KnownBrokers["roles"];

export interface BrokerObservation {
  readonly snapshot: Snapshot;
  readonly previous?: Snapshot;
  readonly changes: BrokerChanges;
  /** Of those that the snapshot lacks, the ones that Kafka confirms it does not know. */
  readonly unregistered: readonly BrokerId[];
  /** Those that hold less than their band of replicas or of data. */
  readonly short: readonly BrokerId[];
}

/** A few new topics may land on a broker before it is looked at, or after it has been drained. */
const NEARLY_EMPTY_FRACTION = 0.5;

/**
 * A broker that was seen in use becomes new only by being healed, unregistered or given back. Being down or unlisted
 * proves none of these: Kafka 3 does not list an empty broker while it restarts.
 */
export function nextKnownBrokers(
  knownBrokers: KnownBrokers,
  { snapshot, previous, changes, unregistered, short }: BrokerObservation,
): KnownBrokers {
  const [now, before] = [new Occupancy(snapshot), previous && new Occupancy(previous)];
  const isFirstScan = Object.keys(knownBrokers.roles).length === 0;
  const roles = { ...knownBrokers.roles };
  const newInUse = new Set(knownBrokers.newInUse);
  for (const [id, hasReceived] of changes.filled) if (roles[id] === "new") roles[id] = hasReceived ? "used" : "unused";
  const renewed = [
    ...changes.healed.filter((id) => roles[id] !== "drained"),
    ...changes.givenBack,
    ...changes.removed,
    ...unregistered,
  ];
  for (const id of renewed) roles[id] = "new";

  /** Whether what it held at the last scan is gone because the topics are. */
  const lostOnlyDeletedTopics = (id: BrokerId): boolean => {
    const held = before?.heldBy(id) ?? [];
    return held.length > 0 && held.every((partition) => !now.find(partition));
  };
  const wasDrained = (id: BrokerId): boolean => {
    if (!before || before.isNearlyEmpty(id)) return now.isEmpty(id);
    if (!now.isNearlyEmpty(id) || lostOnlyDeletedTopics(id)) return false;
    return before.heldBy(id).every((partition) => !now.find(partition)?.replicas.includes(id));
  };
  const roleOf = ({ id, live, excluded, cordoned, demoted }: Broker): BrokerRole => {
    const [role, isEmpty] = [roles[id], now.isEmpty(id)];
    if (renewed.includes(id)) return "new";
    if (role === "drained") return now.isNearlyEmpty(id) ? role : "used";
    if (now.hasNoTopics) return "unused";
    // How the removal ends says what the broker is.
    if (changes.leaving.includes(id)) return role ?? "used";
    // Whoever lifts an exclusion wants the broker used again.
    if (isEmpty && excluded && !now.isLosing(id)) return "new";
    if (role === undefined) return isEmpty || (now.isNearlyEmpty(id) && !isFirstScan && live) ? "new" : "used";
    if (role === "new") {
      if (isEmpty && newInUse.has(id) && !excluded && !lostOnlyDeletedTopics(id)) return "drained";
      if (!live || excluded || cordoned || demoted || short.includes(id) || !now.isSettled) return role;
      return isEmpty ? "unused" : "used";
    }
    if (role === "used" && !excluded && wasDrained(id)) return "drained";
    return isEmpty && !excluded ? "unused" : "used";
  };

  const unlisted = Object.keys(roles)
    .map(Number)
    .filter((id) => !snapshot.brokers.some((broker) => broker.id === id))
    .map((id): Broker => ({ id, live: false }));
  const brokers = [...snapshot.brokers, ...unlisted];
  const next = Object.fromEntries(brokers.map((broker) => [broker.id, roleOf(broker)]));
  // For a moment after a move is taken back, metadata still shows its replica, and nothing marks that as arriving.
  const serves = (id: BrokerId): boolean => now.serves(id) && (!changes.isOperating || (before?.serves(id) ?? false));
  const isNewInUse = (id: BrokerId): boolean =>
    next[id] === "new" && !renewed.includes(id) && !now.isEmpty(id) && (newInUse.has(id) || serves(id));
  return { roles: next, newInUse: brokers.map(({ id }) => id).filter(isNewInUse), heeded: changes.heeded };
}

/** Of new brokers to which no plan can give anything. */
export function withFilled(knownBrokers: KnownBrokers, ids: readonly BrokerId[]): KnownBrokers {
  const { roles, newInUse = [] } = knownBrokers;
  const filled = ids.filter((id) => roles[id] === "new").map((id) => [id, newInUse.includes(id) ? "used" : "unused"]);
  return { ...knownBrokers, roles: { ...roles, ...Object.fromEntries(filled) } };
}

/** What brokers hold once the moves in flight have ended, our own topics aside. */
class Occupancy {
  private readonly partitions: readonly Partition[];
  private readonly counts = new Tally<BrokerId>();
  private readonly live: readonly BrokerId[];
  private readonly meanCount: number;
  private byName: ReadonlyMap<string, Partition> | undefined;

  constructor({ partitions, brokers }: Snapshot) {
    this.partitions = partitions.filter(({ topic }) => !isOwnTopic(topic));
    for (const { replicas } of this.partitions) for (const id of replicas) this.counts.add(id);
    this.live = brokers.filter(({ live }) => live).map(({ id }) => id);
    this.meanCount = sum(this.live, (id) => this.counts.of(id)) / this.live.length;
  }

  get hasNoTopics(): boolean {
    return this.partitions.length === 0;
  }

  /** Fair shares say little while a broker is down, and a move in flight may yet be cancelled. */
  get isSettled(): boolean {
    return this.partitions.every((one) => !isMoving(one) && one.replicas.every((id) => this.live.includes(id)));
  }

  isEmpty(id: BrokerId): boolean {
    return this.counts.of(id) === 0;
  }

  isNearlyEmpty(id: BrokerId): boolean {
    return this.isEmpty(id) || this.counts.of(id) < NEARLY_EMPTY_FRACTION * this.meanCount;
  }

  /** Of an empty broker: a move off it is in flight, and may yet be cancelled. */
  isLosing(id: BrokerId): boolean {
    return this.partitions.some((partition) => holdersOf(partition).includes(id));
  }

  /** A replica that is still arriving does not count, since a cancel takes it away again. */
  serves(id: BrokerId): boolean {
    return this.heldBy(id).some(({ isr, adding }) => isr.includes(id) && !adding.includes(id));
  }

  heldBy(id: BrokerId): Partition[] {
    return this.partitions.filter(({ replicas }) => replicas.includes(id));
  }

  find(partition: Partition): Partition | undefined {
    this.byName ??= byPartitionName(this.partitions);
    return this.byName.get(partitionName(partition));
  }
}
