import { type BrokerId, type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import type { Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { ascending, firstRepeated, sameMembers, sameOrder, without } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { MOST_REPLICAS } from "../text/documents.ts";
import { badFile, nameOf, type Source } from "../text/text-file.ts";
import { cutOff, SAVE_AGAIN } from "./printed-records.ts";

export interface ListedPartition extends PartitionRef {
  readonly line: number;
  /** As printed: mid-move, the target and then the leavers. */
  readonly holders: readonly BrokerId[];
  readonly leader: BrokerId | null;
  readonly isr: readonly BrokerId[];
  readonly adding?: readonly BrokerId[];
  readonly removing?: readonly BrokerId[];
  /** Confluent's. */
  readonly observers?: readonly BrokerId[];
  readonly offline?: readonly BrokerId[];
}

export interface ListedTopic {
  readonly partitions: Map<number, ListedPartition>;
  heading?: { readonly line: number; readonly partitionCount: number };
  minIsr?: number;
  isRackBound?: boolean;
  isBeingDeleted?: boolean;
}

const LARGEST_ID = 2 ** 31 - 1;
const ONE_LISTING = "Keep only one listing of each topic.";

/** What `kafka-topics --describe` or `kcat -L` printed, checked as it is collected. */
export class Listing {
  readonly topics = new Map<string, ListedTopic>();
  readonly warnings: Finding[] = [];
  /** Only kcat says. */
  liveBrokers?: Set<BrokerId>;
  isPartial = false;
  private last?: ListedPartition;

  constructor(readonly source: Source) {}

  topic(name: string): ListedTopic {
    const topic = this.topics.get(name) ?? { partitions: new Map() };
    this.topics.set(name, topic);
    return topic;
  }

  *partitions(): Generator<ListedPartition> {
    for (const { partitions } of this.topics.values()) yield* partitions.values();
  }

  addLiveBroker(id: BrokerId): void {
    this.liveBrokers = (this.liveBrokers ?? new Set<BrokerId>()).add(id);
  }

  addHeading(name: string, partitionCount: number, line: number): ListedTopic {
    const topic = this.topic(name);
    const earlier = topic.heading ?? { line, partitionCount };
    if (earlier.partitionCount !== partitionCount)
      throw badFile(
        this.source,
        `lines ${earlier.line} and ${line} give ${name} different partition counts`,
        ONE_LISTING,
      );
    topic.heading = earlier;
    return topic;
  }

  /** The same partition twice is one, as where two pastes overlap. */
  addPartition(partition: ListedPartition): void {
    const fault = faultOf(partition);
    if (fault) throw badFile(this.source, `line ${partition.line}: ${partitionName(partition)} ${fault}`, SAVE_AGAIN);
    const { partitions } = this.topic(partition.topic);
    const earlier = partitions.get(partition.partition);
    if (earlier && !isSame(earlier, partition)) {
      const problem = `lines ${earlier.line} and ${partition.line} disagree about ${partitionName(partition)}`;
      throw badFile(this.source, problem, ONE_LISTING);
    }
    if (!earlier) partitions.set(partition.partition, partition);
    this.last = earlier ?? partition;
  }

  /** Each topic has the partitions that its heading counts. With no heading at all, the listing is a filtered one. */
  checkComplete(): void {
    if (!this.last)
      throw badFile(this.source, "it lists no partition", "Save the output again, with every topic and no filter.");
    if (![...this.topics.values()].some(({ heading }) => heading)) {
      this.isPartial = true;
      return;
    }
    for (const [name, { heading, partitions }] of this.topics) {
      for (const { line, partition } of partitions.values()) {
        if (!heading) throw cutOff(this.source, `line ${line} is a partition of ${name}, which has no heading line`);
        if (partition < heading.partitionCount) continue;
        const problem = `line ${line} is partition ${partition} of ${name}, which line ${heading.line} says has only ${heading.partitionCount}`;
        throw badFile(this.source, problem, SAVE_AGAIN);
      }
      if (!heading || partitions.size === heading.partitionCount) continue;
      let missing = 0;
      while (partitions.has(missing)) missing++;
      throw cutOff(
        this.source,
        `line ${heading.line} says that ${name} has ${counted(heading.partitionCount, "partition")}, but partition ${missing} is missing`,
      );
    }
  }

  /**
   * For a last line that ends in its ISR. A list that was cut short is still a list, and the fields of a move may have
   * gone with it. It gives itself away by lacking a broker that lags nowhere else.
   */
  checkLastIsr(hasLineBreak: boolean): void {
    const { last } = this;
    if (!last || last.leader === null) return;
    const where = `line ${last.line}, the last,`;
    if (!last.isr.includes(last.leader)) throw cutOff(this.source, `${where} has an ISR without its leader`);
    const end = last.isr.at(-1) ?? -1;
    if (!last.holders.includes(end) && outOfSyncReplicas(last).some((id) => String(id).startsWith(String(end))))
      throw cutOff(
        this.source,
        `line ${last.line}: ${partitionName(last)} has broker ${end} in its ISR but not in its replicas`,
      );
    const unexplained = new Set(outOfSyncReplicas(last));
    if (unexplained.size === 0 || this.isPartial) return;
    for (const other of this.partitions())
      if (other !== last) for (const id of outOfSyncReplicas(other)) unexplained.delete(id);
    for (const id of unexplained) if (this.liveBrokers?.has(id) === false) unexplained.delete(id);
    if (unexplained.size === 0) return;
    if (!hasLineBreak) throw cutOff(this.source, `${where} has a short ISR and no line break`, END_THE_LINE);
    this.warnings.push({
      code: "MAY_BE_CUT_OFF",
      message: `${nameOf(this.source)} may be cut off: ${where} has a broker missing from its ISR that is in sync everywhere else.`,
      next: "Compare that line with what the tool printed.",
    });
  }
}

export const END_THE_LINE = `${SAVE_AGAIN} If that line is whole, end it with a line break.`;

/** A regular expression for broker ids with commas between them, or for none. */
export const IDS = String.raw`(?:\d+(?:,\d+)*)?`;

export function idsOf(text = ""): BrokerId[] {
  return text === "" ? [] : text.split(",").map(Number);
}

/** Replicas that should be in sync and are not. */
export function outOfSyncReplicas({ holders, isr, adding = [], observers = [] }: ListedPartition): BrokerId[] {
  return holders.filter((id) => !isr.includes(id) && !adding.includes(id) && !observers.includes(id));
}

function faultOf({ partition, holders, leader, isr, adding = [], removing = [] }: ListedPartition): string | undefined {
  if (holders.length === 0) return "has no replicas";
  if ([holders, isr, adding, removing].some(({ length }) => length > MOST_REPLICAS))
    return `has more than the limit of ${MOST_REPLICAS} replicas`;
  if (partition > LARGEST_ID || holders.some((id) => id > LARGEST_ID)) return "has a number too large for Kafka";
  const roles = {
    leader: leader === null ? [] : [leader],
    ISR: isr,
    "adding replicas": adding,
    "removing replicas": removing,
  };
  for (const [role, ids] of Object.entries({ replicas: holders, ...roles })) {
    const stranger = role === "ISR" ? undefined : ids.find((id) => !holders.includes(id));
    if (stranger !== undefined) return `has broker ${stranger} in its ${role} but not in its replicas, as if cut off`;
    const repeated = ids.length > 1 ? firstRepeated(ids) : undefined;
    if (repeated !== undefined) return `has broker ${repeated} twice in its ${role}`;
  }
  return removing.length === holders.length ? "is losing every replica" : undefined;
}

function isSame(a: ListedPartition, b: ListedPartition): boolean {
  return (
    sameOrder(a.holders, b.holders) &&
    a.leader === b.leader &&
    (["isr", "adding", "removing"] as const).every((key) => sameMembers(a[key] ?? [], b[key] ?? []))
  );
}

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
      message: `${brokersThat(down, "is", "are")} in the ISR of no partition that has a leader in ${name}, and so taken to be down.`,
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
  const stale = listed.filter(({ holders, isr }) => isr.some((id) => !holders.includes(id)));
  if (stale.length > 0) {
    warnings.push({
      code: "ISR_OUTSIDE_REPLICAS",
      message: `In ${name}, the ISR of ${counted(stale.length, "partition")} has a broker that is not one of its replicas, which is ignored. Clusters with ZooKeeper show this as a move ends:`,
      details: linesByTopic(stale),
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
  observers,
}: ListedPartition): Partition {
  const [replicas, inSync] = [without(holders, removing), isr.filter((id) => holders.includes(id))];
  return { topic, partition, replicas, leader, isr: inSync, adding, removing, ...(observers?.length && { observers }) };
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
    if (leader !== null) for (const id of [leader, ...isr]) if (holders.includes(id)) up.add(id);
    if (listing.topic(topic).isBeingDeleted) continue;
    const mayBeMoving = isMarkedMoving(partition) || overwide.has(partition);
    const lagging = leader === null ? holders : mayBeMoving ? [] : outOfSyncReplicas(partition);
    for (const id of [...lagging, ...offline]) suspects.add(id);
  }
  for (const id of up) suspects.delete(id);
  return suspects;
}
