import type { ConsumerGroup } from "../model/cluster/cluster.ts";
import { type PartitionRef, partitionName } from "../model/cluster/partition.ts";
import { addTo, groupBy, sameMembers, unique, without } from "../model/collections.ts";
import { formatDuration } from "../model/units.ts";
import { counted, formatCount, listed } from "../model/words.ts";
import { type ClusterFacts, needsSample, type OffsetReading, type Sample } from "./cluster-facts.ts";
import { commandLine } from "./commands.ts";
import { faultIf, type Rule } from "./rule.ts";

const MOST_TOPICS_PER_GROUP = 50;
const MANY_REBALANCES = 3;
const LONG_REBALANCE_MS = 60_000;
/** Twice the default `auto.commit.interval.ms`. */
const FIRST_COMMIT_MS = 10_000;
/** By default Kafka Streams commits every 30 s, and Kafka Connect every 60 s. */
const SLOWEST_COMMIT_MS = 90_000;

/** A transaction's marker takes an offset, so a consumer that has read everything can be one behind. */
const MARKER_LAG = 1;
/** One commit may have been on its way before the records came. A second shows a consumer that has gone on since. */
const LEAST_COMMITS = 2;

interface Position {
  readonly atMs: number;
  readonly endOffset: number;
  readonly offset: number;
}

/** One group on one partition, over a sample. */
interface CommitHistory extends PartitionRef {
  readonly group: string;
  readonly positions: readonly Position[];
}

/** A commit that never moved, from when records were first seen waiting behind it. */
interface StalledCommit extends CommitHistory {
  readonly from: Position;
  readonly to: Position;
}

/** By group. */
function historiesOf(partitions: readonly PartitionRef[], { offsets }: Sample): Map<string, CommitHistory[]> {
  const histories = new Map<string, CommitHistory[]>();
  for (const { topic, partition } of partitions) {
    const readings = offsets.get(partitionName({ topic, partition })) ?? [];
    for (const [group, positions] of positionsOf(readings))
      addTo(histories, group, { group, topic, partition, positions });
  }
  return histories;
}

function positionsOf(readings: readonly OffsetReading[]): Map<string, Position[]> {
  const byGroup = new Map<string, Position[]>();
  for (const { atMs, endOffset, committed } of readings)
    for (const [group, offset] of committed) addTo(byGroup, group, { atMs, endOffset, offset });
  return byGroup;
}

export function hasMoved({ positions }: CommitHistory): boolean {
  return positions.some(({ offset }) => offset !== positions[0]?.offset);
}

/** Undefined unless the lag grew. */
function stalledCommitOf(history: CommitHistory): StalledCommit | undefined {
  const from = history.positions.find(({ offset, endOffset }) => endOffset - offset > MARKER_LAG);
  const to = history.positions.at(-1);
  return from && to && to.endOffset > from.endOffset && !hasMoved(history) ? { ...history, from, to } : undefined;
}

/**
 * Of one group's partitions, those that stand still while others of the topic advance. A consumer with a backlog works
 * through one partition at a time, so the others count only if one keeps up with its writes, or they are the majority.
 */
function stuckAmong(histories: readonly CommitHistory[]): StalledCommit[] {
  return [...groupBy(histories, ({ topic }) => topic).values()].flatMap((neighbours) => {
    const standing = neighbours.flatMap((history) => stalledCommitOf(history) ?? []);
    const moving = neighbours.filter(hasMoved);
    return [...groupBy(standing, ({ from }) => from.atMs)].flatMap(([sinceMs, alike]) => {
      const advancing = moving
        .map(({ positions }) => positions.filter(({ atMs }) => atMs >= sinceMs))
        .filter((positions) => advances(positions) >= LEAST_COMMITS);
      return advancing.length > standing.length || advancing.some(keepsUp) ? alike : [];
    });
  });
}

function advances(positions: readonly Position[]): number {
  return positions.filter(({ offset }, at) => offset > (positions[at - 1]?.offset ?? offset)).length;
}

function keepsUp(positions: readonly Position[]): boolean {
  return (positions.at(-1)?.offset ?? 0) > (positions[0]?.endOffset ?? Infinity);
}

const historyCache = new WeakMap<Sample, Map<string, CommitHistory[]>>();

function historiesByGroup({ snapshot, sample }: ClusterFacts): ReadonlyMap<string, readonly CommitHistory[]> {
  if (!sample) return new Map();
  const histories = historyCache.get(sample) ?? historiesOf(snapshot.partitions, sample);
  historyCache.set(sample, histories);
  return histories;
}

/** Members that only come, or only go, are a group being scaled, and count as no rebalance. */
function rebalancesIn(readings: readonly ConsumerGroup[]): number {
  const steps = readings.slice(1).map((now, at) => {
    const before = readings[at] ?? now;
    const [joined, left] = [without(now.members, before.members), without(before.members, now.members)];
    const began = before.rebalancing
      ? joined.length > 0 && left.length > 0
      : now.rebalancing || !sameMembers(before.members, now.members) || now.epoch !== before.epoch;
    return { began, joined: joined.length > 0, left: left.length > 0 };
  });
  const isScaling = steps.some(({ joined }) => joined) !== steps.some(({ left }) => left);
  return isScaling ? 0 : steps.filter(({ began }) => began).length;
}

/** Groups that held partitions all along while records came, and committed nothing. Undecided without evidence. */
function silentGroups(facts: ClusterFacts): { name: string; evidence?: string }[] {
  const { sample } = facts;
  if (!sample) return [];
  const isWritten = (partition: PartitionRef): boolean => {
    const readings = sample.offsets.get(partitionName(partition)) ?? [];
    return (readings[readings.length >> 1]?.endOffset ?? 0) > (readings[0]?.endOffset ?? 0);
  };
  return [...sample.groups].flatMap(([name, readings]) => {
    const histories = historiesByGroup(facts).get(name) ?? [];
    const committed = new Set(histories.map(partitionName));
    const written = readings.at(-1)?.assigned.filter(isWritten) ?? [];
    if (written.length === 0 || histories.some(hasMoved) || readings.some(({ assigned }) => assigned.length === 0))
      return [];
    if (!written.some((partition) => committed.has(partitionName(partition)))) {
      const evidence = `group ${name}: no offset at all for ${listed(written.map(partitionName), 3)}`;
      return { name, evidence: sample.lengthMs >= FIRST_COMMIT_MS ? evidence : undefined };
    }
    const held = new Set(written.map(partitionName));
    const waiting = histories
      .filter((history) => held.has(partitionName(history)))
      .flatMap((one) => stalledCommitOf(one) ?? []);
    const longest = waiting.find(({ from, to }) => to.atMs - from.atMs >= SLOWEST_COMMIT_MS);
    if (!longest) return waiting.length > 0 ? { name } : [];
    return { name, evidence: `group ${name}: no commit for ${formatDuration(longest.to.atMs - longest.from.atMs)}` };
  });
}

export const GROUP_RULES: readonly Rule<ClusterFacts>[] = [
  {
    id: "CONSUMER_STUCK",
    severity: "critical",
    gap: needsSample,
    check(facts) {
      const stuck = [...historiesByGroup(facts)].flatMap(([group, histories]) => {
        // Without members, consumers assign partitions to themselves, and Kafka cannot say which.
        const held = new Set(facts.sample?.groups.get(group)?.flatMap(({ assigned }) => assigned.map(partitionName)));
        return stuckAmong(histories).filter((history) => held.size === 0 || held.has(partitionName(history)));
      });
      return faultIf(
        stuck.map(({ from, to, ...history }) => {
          const lags = [from, to].map(({ endOffset, offset }) => formatCount(endOffset - offset));
          return `group ${history.group} on ${partitionName(history)}: offset ${to.offset} for ${formatDuration(to.atMs - from.atMs)}, lag ${lags.join(" to ")}`;
        }),
        {
          message: `Consumers stand still on ${counted(stuck.length, "partition")} while the lag grows and the topic's other partitions advance.`,
          fix: "Read the consumer's log. If it fails on the record at that offset, stop the whole group, skip the record, which it will then never process, and start the group again:",
          commands: stuck.map(({ group, topic, partition, to }) =>
            commandLine(
              facts.repeated,
              "kafka-consumer-groups",
              ...["--group", group, "--topic", `${topic}:${partition}`],
              ...["--reset-offsets", "--to-offset", to.offset + 1, "--execute"],
            ),
          ),
        },
      );
    },
  },
  {
    id: "GROUP_NOT_COMMITTING",
    severity: "warning",
    gap(facts) {
      const undecided = silentGroups(facts).flatMap(({ name, evidence }) => (evidence ? [] : name));
      if (undecided.length === 0) return needsSample(facts);
      return `No commit was seen from ${listed(undecided, 5)}, which may only commit seldom. To find out, use --sample 2m.`;
    },
    check(facts) {
      const lines = silentGroups(facts).flatMap(({ evidence }) => evidence ?? []);
      return faultIf(lines, {
        message: `Records arrive for ${counted(lines.length, "group")} with running members and no commits. After a restart they would repeat or skip records.`,
        fix: "Unless the consumers hang, or keep their offsets elsewhere, call commitSync() after processing, or set:",
        settings: ["enable.auto.commit=true"],
      });
    },
  },
  {
    id: "GROUP_REBALANCING",
    severity: "warning",
    gap: needsSample,
    check({ sample }) {
      if (!sample) return undefined;
      const length = formatDuration(sample.lengthMs);
      const lines = [...sample.groups].flatMap(([name, readings]) => {
        const count = rebalancesIn(readings);
        if (count >= MANY_REBALANCES) return `group ${name}: at least ${count} rebalances in ${length}`;
        const neverSettles = readings.length > MANY_REBALANCES && readings.every(({ rebalancing }) => rebalancing);
        return neverSettles && sample.lengthMs >= LONG_REBALANCE_MS
          ? `group ${name}: rebalancing for all ${length}`
          : [];
      });
      return faultIf(lines, {
        message: `Rebalances keep interrupting ${counted(lines.length, "group")}.`,
        fix: "Unless a deployment is under way, look for members that crash, or that take longer than max.poll.interval.ms over a batch: lower max.poll.records. A group.instance.id for each member lets it restart without a rebalance.",
      });
    },
  },
  {
    id: "GROUP_TOO_WIDE",
    severity: "warning",
    gap: needsSample,
    check({ sample }) {
      const lines = [...(sample?.groups ?? [])].flatMap(([name, readings]) => {
        const topics = unique(readings.flatMap(({ assigned }) => assigned.map(({ topic }) => topic)));
        return topics.length > MOST_TOPICS_PER_GROUP ? `group ${name}: ${counted(topics.length, "topic")}` : [];
      });
      return faultIf(lines, {
        message: `More than ${MOST_TOPICS_PER_GROUP} topics are read by one group, whose every rebalance involves them all.`,
        fix: "Give each application, or each set of related topics, a group.id of its own.",
      });
    },
  },
];
