import { liveIds } from "../../model/cluster/cluster.ts";
import { type BrokerId, partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { holdersOf, type Partition } from "../../model/cluster/snapshot.ts";
import { groupBy, unique, without } from "../../model/collections.ts";
import { SETTING_PREFIX } from "../../model/config/settings.ts";
import { type Finding, OperatorError, withDetails } from "../../model/errors.ts";
import { formatBytes } from "../../model/units.ts";
import { brokerFlag, brokersPhrase, brokersThat, counted, linesByTopic, listed } from "../../model/words.ts";
import type { PlanningContext } from "../context.ts";
import type { Unplaced } from "../drain/place-replicas.ts";

/** The reasons why a plan cannot work. Each check gives no finding, or one that names the way out. */

export function refuse(findings: readonly Finding[]): void {
  if (findings.length > 0) throw new OperatorError(findings);
}

export function brokerObstacles(context: PlanningContext): Finding[] {
  if (context.destinations.length === 0) {
    return [
      {
        code: "NO_BROKERS_LEFT",
        message: "No live broker that can take replicas would be left.",
        details: closedBrokerLines(context),
        next: "Add a broker first, or remove fewer.",
      },
    ];
  }
  const rackless = context.staying.filter(({ rack }) => rack === undefined).map(({ id }) => id);
  if (!context.usesRacks || rackless.length === 0 || context.options.asGiven) return [];
  return [
    {
      code: "PARTIAL_RACKS",
      message: `${brokersThat(rackless, "has", "have")} no rack, while other brokers that stay have one.`,
      next: `Give the racks with --racks ${rackless.map((id) => `${id}=RACK`).join(",")}, or ignore racks with --disable-rack-aware.`,
    },
  ];
}

export function fillObstacles(context: PlanningContext): Finding[] {
  const closed = (context.options.fill ?? []).filter((id) => !context.isDestination(id));
  const open = context.destinations.map(({ id }) => id);
  return withDetails({
    code: "CANNOT_FILL",
    message: `--fill names ${brokersPhrase(closed)}, which cannot take replicas.`,
    details: closed.map((id) => whyClosed(context, id)),
    next: `Name only live brokers that are open to replicas: ${listed(open, 20)}.`,
  });
}

/** Why a broker takes no replicas, with the way to lift that. */
export function whyClosed(context: PlanningContext, id: BrokerId): string {
  const { live, excluded } = context.broker(id);
  if (!context.indexOf.has(id)) return `broker ${id} is not in the cluster`;
  if (!live) return `broker ${id} is down`;
  if (excluded)
    return `broker ${id} is excluded; lift that with kafka-rebalance-cluster --include ${id}, or for a removal with kafka-remove-brokers ${brokerFlag([id])} --cancel`;
  return `broker ${id} is cordoned; lift that with kafka-configs --alter --entity-type brokers --entity-name ${id} --delete-config cordoned.log.dirs`;
}

export function offlineFinding(offline: readonly Partition[], snapshot: Pick<Snapshot, "brokers">): Finding {
  const needed = unique(
    offline.flatMap((partition) => (partition.isr.length > 0 ? partition.isr : holdersOf(partition))),
  );
  const down = without(needed, liveIds(snapshot));
  const cure =
    down.length > 0
      ? `Bring back ${brokersPhrase(down)}`
      : `Look for a failed log directory on ${brokersPhrase(needed)}`;
  return {
    code: "OFFLINE_PARTITIONS",
    message: `${counted(offline.length, "partition")} cannot be moved: there is no leader to copy from.`,
    details: linesByTopic(offline),
    next: `${cure}, or delete the topics if their data is lost for good.`,
  };
}

/** What a saved plan leaves in a `place` that is to be emptied. */
export function unplannedFindings(unplanned: readonly Partition[], place: string): Finding[] {
  return withDetails({
    code: "NOT_IN_PLAN",
    message: `The saved plan leaves ${counted(unplanned.length, "partition")} ${place}.`,
    details: linesByTopic(unplanned),
    next: "Plan the rest with --dry-run --output FILE, or run --delete without --plan.",
  });
}

export function factorObstacles(context: PlanningContext, toMove: readonly Partition[]): Finding[] {
  const tooWide = toMove.filter(({ replicas }) => {
    const keptElsewhere = replicas.filter((id) => !context.isLeaving(id) && !context.isDestination(id));
    return replicas.length - keptElsewhere.length > context.destinations.length;
  });
  if (tooWide.length === 0) return [];
  const topics = [...groupBy(tooWide, ({ topic }) => topic)].map(
    ([topic, partitions]) =>
      `${topic}: replication factor ${Math.max(...unique(partitions.map(({ replicas }) => replicas.length)))}`,
  );
  return [
    {
      code: "REPLICATION_FACTOR",
      message: `Only ${counted(context.destinations.length, "broker")} would be left to take replicas, too few for ${counted(topics.length, "topic")}.`,
      details: [...closedBrokerLines(context), ...topics],
      next: "Add a broker, or first lower the replication factor of these topics with kafka-reassign-partitions.",
    },
  ];
}

/** Kafka refuses a replica list that names a cordoned or unregistered broker, even one that has the replica. */
export function keptBrokerObstacles(context: PlanningContext, toMove: readonly Partition[]): Finding[] {
  return (["cordoned", "unregistered"] as const).flatMap((mark) => {
    const isMarked = (id: BrokerId): boolean => !context.isLeaving(id) && context.broker(id)[mark] === true;
    const blocked = toMove.filter(({ replicas }) => replicas.some(isMarked));
    if (blocked.length === 0) return [];
    const ids = unique(blocked.flatMap(({ replicas }) => replicas.filter(isMarked)));
    const together = `${context.options.leaving.length > 0 ? "Remove them together" : "Remove those first"}, with kafka-remove-brokers ${brokerFlag([...context.options.leaving, ...ids])} --delete`;
    return {
      code: `${mark.toUpperCase()}_REPLICA`,
      message: `${brokersThat(ids, "is", "are")} ${mark}, and Kafka refuses to move a partition that keeps a replica there.`,
      details: linesByTopic(blocked),
      next: mark === "cordoned" ? `${together}, or lift the cordon first.` : `${together}.`,
    };
  });
}

/** We wait for other people's moves and never redirect them, so one that cannot finish would hold us for ever. */
export function hungMoveObstacles(context: PlanningContext): Finding[] {
  const isDown = (id: BrokerId): boolean => !context.broker(id).live;
  const hung = context.snapshot.partitions.filter(
    (partition) => partition.adding.some(isDown) && holdersOf(partition).some((id) => context.isLeaving(id)),
  );
  const down = unique(hung.flatMap(({ adding }) => adding.filter(isDown)));
  return withDetails({
    code: "HUNG_REASSIGNMENT",
    message: `Reassignments already under way cannot finish: ${brokersPhrase(down)}, where they lead, cannot be reached.`,
    details: linesByTopic(hung),
    next: "Cancel them with kafka-reassign-partitions --cancel, or bring that broker back.",
  });
}

export function roomObstacles(context: PlanningContext, unplaced: readonly Unplaced[]): Finding[] {
  const causeOf = ({ partition: { topic }, blockers }: Unplaced): keyof typeof ROOM_FINDINGS =>
    (["offline-log-dir", "disk", "replicas"] as const).find((cause) =>
      blockers.some(({ shortage }) => shortage === cause),
    ) ?? (context.pools?.ofTopic(topic) === undefined || context.rackBoundTopics.has(topic) ? "rack" : "pool");
  return [...groupBy(unplaced, causeOf)].map(([cause, group]) => {
    const ids = unique(
      group.flatMap(({ blockers }) => blockers.filter(({ shortage }) => shortage === cause).map(({ id }) => id)),
    );
    const finding = ROOM_FINDINGS[cause](context, counted(group.length, "replica"), ids);
    const example = cause === "disk" ? group.slice(0, 1).map(diskExample) : [];
    const pools = unique(group.flatMap(({ partition }) => context.pools?.ofTopic(partition.topic) ?? []));
    if (pools.length > 0) example.unshift(`(the placement policy keeps these topics in pool ${listed(pools)})`);
    return {
      ...finding,
      details: [...example, ...(finding.details ?? []), ...linesByTopic(group.map(({ partition }) => partition))],
    };
  });
}

const ROOM_FINDINGS = {
  "offline-log-dir": (context: PlanningContext, replicas: string, ids: readonly BrokerId[]): Finding => ({
    code: "OFFLINE_LOG_DIR",
    message: `${replicas} can only go to a broker that has an offline log directory.`,
    details: ids.map((id) => `broker ${id}: ${listed(context.broker(id).offlineLogDirs ?? [])}`),
    next: "Repair that disk, or take it out of log.dirs, and restart the broker; or add a broker to its rack.",
  }),
  disk: ({ options }: PlanningContext, replicas: string, ids: readonly BrokerId[]): Finding => ({
    code: "NO_DISK_ROOM",
    message: `No disk room for ${replicas}: ${brokersPhrase(ids)} would be more than ${Number((100 * options.settings.maxDiskLoad).toFixed(1))}% full.`,
    next: `Add a broker or disk, or shorten retention. To allow fuller disks: --override ${SETTING_PREFIX}disk.max.load=FRACTION. If the disk sizes are wrong: --disk-size.`,
  }),
  replicas: ({ options }: PlanningContext, replicas: string, ids: readonly BrokerId[]): Finding => ({
    code: "TOO_MANY_REPLICAS",
    message: `No room for ${replicas}: ${brokersPhrase(ids)} would hold more than ${counted(options.settings.maxReplicasPerBroker, "replica")}.`,
    next: `Add a broker, or raise ${SETTING_PREFIX}disk.max.replicas (10,000 at most).`,
  }),
  pool: (_context: PlanningContext, replicas: string): Finding => ({
    code: "POOL_TOO_SMALL",
    message: `No broker in the topic's pool would be left to take ${replicas}.`,
    next: "Add a broker to the pool with kafka-rebalance-cluster --set-placement, or name one in --replace-with.",
  }),
  rack: (_context: PlanningContext, replicas: string): Finding => ({
    code: "PLACEMENT_CONSTRAINTS",
    message: `${replicas} must stay in the same rack (confluent.placement.constraints), where no broker is free.`,
    next: "Add a broker to that rack, or change the constraints. Give a dead broker's rack with --racks.",
  }),
};

function diskExample({ partition, blockers }: Unplaced): string {
  const mostFreeBytes = Math.max(
    0,
    ...blockers.filter(({ shortage }) => shortage === "disk").map(({ freeBytes }) => freeBytes),
  );
  return `${partitionName(partition)} needs ${formatBytes(partition.sizeBytes ?? 0)}; at most ${formatBytes(mostFreeBytes)} is left where it may go`;
}

function closedBrokerLines(context: PlanningContext): string[] {
  return context.brokers.filter(({ id }) => context.isClosed(id)).map(({ id }) => `(${whyClosed(context, id)})`);
}
