import { sum, Tally } from "../model/collections.ts";
import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/partition.ts";
import type { BrokerRole } from "../model/service.ts";
import type { Broker, Snapshot } from "../model/snapshot.ts";

/** Tells a broker that is empty because it is new from one that somebody has emptied. Pure. */

export type Roles = Readonly<Record<string, BrokerRole>>;

export interface Sighting {
  readonly snapshot: Snapshot;
  readonly previous?: Snapshot;
  /** Those whose replicas are being rebuilt elsewhere. */
  readonly healing: readonly BrokerId[];
  /** Those that the latest operation has unregistered. */
  readonly removed: readonly BrokerId[];
  /** Those that hold less than their band of replicas or of data. */
  readonly short: readonly BrokerId[];
}

/** A few new topics may land on a broker before it is looked at, or after it has been drained. */
const NEARLY_EMPTY_FRACTION = 0.5;

/**
 * An empty broker that is not listed keeps its role, since Kafka 3 does not list it while it restarts. One that was
 * in use, or was removed, has left the cluster, and the next broker with its id is new.
 */
export function nextRoles(roles: Roles, { snapshot, previous, healing, removed, short }: Sighting): Roles {
  const counts = new Tally<BrokerId>();
  for (const { topic, replicas } of snapshot.partitions)
    if (!isOwnTopic(topic)) for (const id of replicas) counts.add(id);
  const live = snapshot.brokers.filter(({ live }) => live);
  const meanCount = sum(live, ({ id }) => counts.of(id)) / live.length;
  const isFirstSight = Object.keys(roles).length === 0;

  const roleOf = ({ id, live, excluded, cordoned, demoted }: Broker): BrokerRole => {
    const [role, isEmpty] = [roles[id], counts.of(id) === 0];
    const isNearlyEmpty = counts.of(id) < NEARLY_EMPTY_FRACTION * meanCount;
    if (role === "drained") return isNearlyEmpty || isEmpty ? role : "used";
    if (counts.most === 0) return "unused";
    // Whoever lifts an exclusion, or brings a healed broker back, wants it used again.
    if (healing.includes(id) || (isEmpty && (excluded || !live))) return "new";
    if (role === undefined) return isEmpty || (isNearlyEmpty && !isFirstSight && live) ? "new" : "used";
    if (role === "new") return !live || excluded || cordoned || demoted || short.includes(id) ? role : "used";
    if (!isEmpty) return "used";
    return role === "used" && !lostOnlyDeletedTopics(id, snapshot, previous) ? "drained" : "unused";
  };
  const listed = Object.fromEntries(snapshot.brokers.map((broker) => [broker.id, roleOf(broker)]));
  const hasLeft = (id: BrokerId): boolean =>
    removed.includes(id) ? !live.some((broker) => broker.id === id) : roles[id] === "used" && !(id in listed);
  const vacant = Object.keys(roles).map(Number).filter(hasLeft);
  return { ...roles, ...listed, ...Object.fromEntries(vacant.map((id) => [id, "new"])) };
}

/** Once they have had all that a plan can give them. */
export function withFilled(roles: Roles, ids: readonly BrokerId[]): Roles {
  return { ...roles, ...Object.fromEntries(ids.filter((id) => roles[id] === "new").map((id) => [id, "unused"])) };
}

function lostOnlyDeletedTopics(id: BrokerId, { partitions }: Snapshot, previous: Snapshot | undefined): boolean {
  const existing = byPartitionName(partitions);
  const held = previous?.partitions.filter(({ topic, replicas }) => !isOwnTopic(topic) && replicas.includes(id));
  return held?.every((partition) => !existing.has(partitionName(partition))) ?? false;
}
