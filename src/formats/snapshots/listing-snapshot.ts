import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { ascending, without } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { nameOf } from "../text/text-file.ts";
import { type ListedPartition, type ListedTopic, type Listing, laggardsOf } from "./listing.ts";

/** A listing as a snapshot, with what had to be guessed. `answering` are brokers that are known to be up. */
export function snapshotOfListing(
  listing: Listing,
  answering: readonly BrokerId[],
): { snapshot: Snapshot; warnings: Finding[] } {
  const listed = [...listing.partitions()];
  const ids = new Set(listing.liveBrokers);
  for (const { holders } of listed) for (const id of holders) ids.add(id);
  const overwide = new Set([...listing.topics.values()].flatMap(overwidePartitions));
  const seemDown = listing.liveBrokers ? new Set() : brokersThatSeemDown(listing, overwide, answering);
  const topicsThat = (mark: keyof ListedTopic): string[] =>
    [...listing.topics].filter(([, topic]) => topic[mark]).map(([name]) => name);
  const minIsrs = new Map([...listing.topics].flatMap(([name, { minIsr }]) => (minIsr ? [[name, minIsr]] : [])));
  const snapshot = {
    partial: listing.isPartial || undefined,
    brokers: ascending(ids).map((id) => ({ id, live: listing.liveBrokers?.has(id) ?? !seemDown.has(id) })),
    partitions: listed.map(toPartition),
    rackBoundTopics: topicsThat("isRackBound"),
    minIsrs: minIsrs.size > 0 ? minIsrs : undefined,
    factorSettings: {},
  };

  const warnings = [...listing.warnings];
  const name = nameOf(listing.source);
  const down = [...ids].filter((id) => seemDown.has(id));
  if (down.length > 0) {
    warnings.push({
      code: "BROKERS_SEEM_DOWN",
      message: `${brokersThat(down, "is", "are")} in sync with no leader in ${name}, and so taken to be down.`,
      next: answering.length > 0 ? undefined : "If that is wrong, add --log-dirs: a broker that answers there is up.",
    });
  }
  if (overwide.size > 0) {
    warnings.push({
      code: "UNEVEN_REPLICA_COUNTS",
      message: `In ${name}, ${counted(overwide.size, "partition")} ${overwide.size === 1 ? "has" : "have"} more replicas than others of the topic. A reassignment may be running, whose extra replicas count here as permanent:`,
      details: linesByTopic([...overwide]),
      next: "Save the listing again when no reassignment is running.",
    });
  }
  const deleted = topicsThat("isBeingDeleted");
  if (deleted.length > 0) {
    warnings.push({
      code: "TOPICS_BEING_DELETED",
      message: `${name} has topics that are marked for deletion, which Kafka will not move:`,
      details: deleted,
    });
  }
  return { snapshot, warnings };
}

function toPartition({
  topic,
  partition,
  holders,
  leader,
  isr,
  adding = [],
  removing = [],
}: ListedPartition): Partition {
  return { topic, partition, replicas: without(holders, removing), leader, isr, adding, removing };
}

const isMarkedMoving = ({ adding, removing }: ListedPartition): boolean => Boolean(adding?.length || removing?.length);

/** kcat, and kafka-topics before 2.6, show a move only as a longer list. */
function overwidePartitions({ partitions }: ListedTopic): ListedPartition[] {
  const unmarked = [...partitions.values()].filter((partition) => !isMarkedMoving(partition));
  const fewest = unmarked.reduce((least, { holders }) => Math.min(least, holders.length), Infinity);
  return unmarked.filter(({ holders }) => holders.length > fewest);
}

/** Those that lag or are offline somewhere, and are in sync nowhere. To lag in a move says little. */
function brokersThatSeemDown(
  listing: Listing,
  overwide: ReadonlySet<ListedPartition>,
  answering: readonly BrokerId[],
): Set<BrokerId> {
  const [suspects, up] = [new Set<BrokerId>(), new Set(answering)];
  for (const partition of listing.partitions()) {
    const { topic, holders, leader, isr, offline = [] } = partition;
    if (leader !== null) for (const id of [leader, ...isr]) up.add(id);
    if (listing.topic(topic).isBeingDeleted) continue;
    const mayBeMoving = isMarkedMoving(partition) || overwide.has(partition);
    const lagging = leader === null ? holders : mayBeMoving ? [] : laggardsOf(partition);
    for (const id of [...lagging, ...offline]) suspects.add(id);
  }
  for (const id of up) suspects.delete(id);
  return suspects;
}
