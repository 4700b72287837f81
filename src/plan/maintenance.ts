import { sameOrder } from "../model/collections.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import type { Maintenance } from "../model/marks.ts";
import { type BrokerId, isOwnTopic } from "../model/partition.ts";
import { isMoving, type Partition, type Snapshot } from "../model/snapshot.ts";
import { brokersPhrase, counted, linesByTopic } from "../model/words.ts";
import { chooseLeaders } from "./choose-leaders.ts";
import { demotedLast, heirOf, ledBy } from "./demoted.ts";
import type { Plan } from "./planner.ts";
import { Site } from "./site.ts";
import { movesOf, type Targets } from "./targets.ts";

/**
 * Takes leadership off brokers, or gives it back, by reordering replica lists, so that Kafka's own rebalancing of
 * leaders agrees. A move whose list stays as it is stands for an election. Excluded topics take part: no replica moves.
 */
export function planMaintenance(site: Site, { variant, brokerIds }: Maintenance): Plan {
  const { targets, warnings, leftBehind } =
    variant === "demotion" ? planDemotion(site, brokerIds) : planRestoration(site, brokerIds);
  const lost = variant === "recovery" ? lostFindings(site, brokerIds) : [];
  return { site, targets, moves: movesOf(targets), warnings: [...warnings, ...lost], leftBehind };
}

/** Whether there is work besides the plan's moves: a mark to set or lift, an order to put back, or a broker to wait for. */
export function isMaintenanceDue({ brokers, partitions }: Snapshot, maintenance: Maintenance | undefined): boolean {
  if (!maintenance) return false;
  const subjects = brokers.filter(({ id }) => maintenance.brokerIds.includes(id));
  if (maintenance.variant === "demotion") return subjects.some(({ demoted }) => !demoted);
  const awaits = (id: BrokerId, { replicas, isr, leader, orderBefore = replicas }: Partition): boolean =>
    leader !== null && replicas.includes(id) && (!isr.includes(id) || (orderBefore[0] === id && replicas[0] !== id));
  return subjects.some(({ id, live, demoted }) => demoted || !live || partitions.some((one) => awaits(id, one)));
}

type Reordering = Pick<Plan, "targets" | "warnings" | "leftBehind">;

function planDemotion(site: Site, ids: readonly BrokerId[]): Reordering {
  if (site.staying.every(({ id }) => site.isDemoted(id))) {
    throw new OperatorError({
      code: "NO_LEADER_LEFT",
      message: "That would leave no live broker to lead.",
      next: "Demote fewer brokers, or first give others their leadership back with --restore.",
    });
  }
  const held = site.snapshot.partitions.filter(({ replicas, leader }) =>
    [...replicas, leader ?? -1].some((id) => site.isDemoted(id)),
  );
  const targets = new Map<Partition, readonly BrokerId[]>();
  const orphans = new Map<Partition, readonly BrokerId[]>();
  for (const partition of held.filter((one) => one.leader !== null && !isMoving(one))) {
    const { replicas, leader } = partition;
    const [preferred = -1] = replicas;
    const isLed = site.isDemoted(leader ?? -1);
    const heir = isLed || site.isDemoted(preferred) ? heirOf(site, partition, replicas) : undefined;
    const list = isFrozen(site, partition) ? replicas : demotedLast(site, ledBy(replicas, heir ?? preferred));
    if (!sameOrder(list, replicas) || (isLed && heir === preferred)) targets.set(partition, list);
    if (list[0] === heir && heir !== preferred && !isOwnTopic(partition.topic)) orphans.set(partition, list);
  }
  for (const [partition, list] of spreadLeaders(site, orphans)) targets.set(partition, list);

  const staysLed = (partition: Partition): boolean =>
    ids.includes(partition.leader ?? -1) &&
    targets.get(partition)?.[0] !== (heirOf(site, partition, targets.get(partition) ?? []) ?? -1);
  const offline = held.filter(({ leader, replicas }) => leader === null && replicas.some((id) => ids.includes(id)));
  const warnings = [
    ...unmovedFindings(site, held.filter(staysLed)),
    ...findingFor(
      offline,
      "OFFLINE_PARTITIONS",
      "without a leader, and left as they are.",
      "Run this again once they have one.",
    ),
  ];
  return { targets, warnings, leftBehind: [] };
}

/** A broker that is closed to new replicas may still lead. */
function spreadLeaders({ snapshot, options }: Site, orphans: Targets): Targets {
  const brokers = snapshot.brokers.map((broker) => ({ ...broker, excluded: false }));
  const site = new Site({ ...snapshot, brokers }, { ...options, goals: ["leaders", "network-out"] });
  return orphans.size > 0 ? chooseLeaders(site, orphans) : orphans;
}

/** Kafka refuses a list that names a cordoned or unregistered broker, and a new list would redirect a move. */
function isFrozen(site: Site, partition: Partition, returning: readonly BrokerId[] = []): boolean {
  const isRefused = (id: BrokerId): boolean =>
    Boolean(site.broker(id).cordoned || (site.broker(id).unregistered && !returning.includes(id)));
  return isMoving(partition) || partition.replicas.some(isRefused);
}

function unmovedFindings(site: Site, unmoved: readonly Partition[]): Finding[] {
  const causeOf = (partition: Partition): string => {
    if (partition.replicas.length === 1 && !isMoving(partition)) return "sole";
    if (partition.isr.length <= 1) return "lagging";
    return heirOf(site, partition, partition.isr) === undefined ? "demoted" : "frozen";
  };
  const withCause = (cause: string): Partition[] => unmoved.filter((partition) => causeOf(partition) === cause);
  return [
    ...findingFor(
      withCause("sole"),
      "SOLE_REPLICA",
      "with no other replica to lead. A restart takes them offline until the broker is back.",
      "If that matters, first add a replica: kafka-reassign-partitions --generate --replication-factor.",
    ),
    ...findingFor(
      withCause("lagging"),
      "NO_REPLICA_IN_SYNC",
      "with no other replica in sync. A restart now takes them offline until the broker is back.",
      "Let the other replicas catch up, and run this again before the restart.",
    ),
    ...findingFor(
      withCause("demoted"),
      "ALL_REPLICAS_DEMOTED",
      "in sync only on demoted brokers. They stay online only while one of those is up.",
      "Restart these brokers one at a time, and let each catch up.",
    ),
    ...findingFor(
      withCause("frozen"),
      "CANNOT_REORDER",
      "in mid-move, or also on a cordoned or unregistered broker. At a restart, Kafka itself elects another leader.",
      "To move them beforehand, run this again once that has passed.",
    ),
  ];
}

/** Planned as if the brokers had caught up, which the operation waits for. */
function planRestoration(site: Site, ids: readonly BrokerId[]): Reordering {
  const targets = new Map<Partition, readonly BrokerId[]>();
  const frozen: Partition[] = [];
  for (const partition of site.snapshot.partitions) {
    const { replicas, leader, orderBefore = replicas } = partition;
    if (leader === null || !replicas.some((id) => ids.includes(id))) continue;
    const [rightful = -1] = orderBefore;
    // The stand-in for a broker that stays demoted was chosen for evenness, and stays too.
    const standIn =
      ids.includes(rightful) || !site.isDemoted(rightful) || site.isDemoted(replicas[0] ?? -1) ? rightful : replicas[0];
    const list = demotedLast(site, ledBy(orderBefore, standIn ?? rightful));
    const isUnchanged = sameOrder(list, replicas);
    if (!isUnchanged && isFrozen(site, partition, ids)) frozen.push(partition);
    else if (!isUnchanged || (ids.includes(list[0] ?? -1) && leader !== list[0] && !isMoving(partition)))
      targets.set(partition, list);
  }
  const leftBehind = findingFor(
    frozen,
    "CANNOT_REORDER",
    "in mid-move, or on a cordoned or unregistered broker, so their order cannot be put back.",
    "Once that has passed, run this again.",
  );
  return { targets, warnings: [], leftBehind };
}

function lostFindings({ snapshot }: Site, ids: readonly BrokerId[]): Finding[] {
  const lost = snapshot.partitions.filter(
    ({ replicas, leader }) =>
      replicas.every((id) => ids.includes(id)) || (leader === null && replicas.some((id) => ids.includes(id))),
  );
  return findingFor(
    lost,
    "NOTHING_TO_COPY_FROM",
    `with no leader to copy from. What only ${brokersPhrase(ids)} held is lost with the disk.`,
    "If another replica is down, start that broker first: a leader that comes back empty makes its followers drop their data.",
  );
}

function findingFor(partitions: readonly Partition[], code: string, predicate: string, next: string): Finding[] {
  if (partitions.length === 0) return [];
  const message = `${counted(partitions.length, "partition")} ${predicate}`;
  return [{ code, message, details: linesByTopic(partitions), next }];
}
