import { liveIds } from "../model/cluster/cluster.ts";
import { type BrokerId, isOwnTopic, partitionName } from "../model/cluster/partition.ts";
import type { Partition } from "../model/cluster/snapshot.ts";
import { groupBy, sum, Tally, unique } from "../model/collections.ts";
import type { GoalName } from "../model/operation/plan.ts";
import { formatBytes, formatGoalLoad } from "../model/units.ts";
import { counted, formatCount, listed } from "../model/words.ts";
import { type ClusterFacts, needsCluster } from "./cluster-facts.ts";
import { addPartitionsCommand, rebalanceCommand } from "./commands.ts";
import { faultIf, type Rule } from "./rule.ts";
import { formatDecimalRate, KEYS_MOVE } from "./sizing.ts";

const ADVISED_REPLICAS_PER_BROKER = 4000;
/** Of the disk, below `disk.max.load`. */
const DISK_MARGIN = 0.05;
const ROUNDING_SLACK = 1e-9;

type Load = (partition: Partition) => number;
const one: Load = () => 1;
const size: Load = ({ sizeBytes = 0 }) => sizeBytes;
const STORED_LOADS: Partial<Record<GoalName, Load>> = { replicas: one, disk: size };

/** Once the moves under way have ended. */
function loadByBroker(partitions: readonly Partition[], loadOf: Load): Tally<BrokerId> {
  const loads = new Tally<BrokerId>();
  for (const partition of partitions) for (const id of partition.replicas) loads.add(id, loadOf(partition));
  return loads;
}

const percent = (fraction: number): string => `${Math.round(100 * fraction)}%`;
const nearLimit = (maxDiskLoad: number): number =>
  Math.max(maxDiskLoad - DISK_MARGIN, maxDiskLoad / 2) - ROUNDING_SLACK;

export const CAPACITY_RULES: readonly Rule<ClusterFacts>[] = [
  {
    id: "TOO_MANY_REPLICAS",
    severity: "warning",
    check({ snapshot, repeated }) {
      const counts = loadByBroker(snapshot.partitions, one);
      const crowded = snapshot.brokers.map(({ id }) => id).filter((id) => counts.of(id) > ADVISED_REPLICAS_PER_BROKER);
      const needed = Math.ceil(sum(snapshot.brokers, ({ id }) => counts.of(id)) / ADVISED_REPLICAS_PER_BROKER);
      const missing = needed - liveIds(snapshot).length;
      return faultIf(
        crowded
          .sort((a, b) => counts.of(b) - counts.of(a))
          .map((id) => `broker ${id}: ${counted(counts.of(id), "replica")}`),
        {
          message: `More than ${formatCount(ADVISED_REPLICAS_PER_BROKER)} replicas on ${counted(crowded.length, "broker")}, which slows restarts and recovery.`,
          fix: missing > 0 ? `Add at least ${counted(missing, "broker")}, then rebalance.` : "Level the brokers.",
          commands: [rebalanceCommand(repeated)],
        },
      );
    },
  },
  {
    id: "DISK_NEARLY_FULL",
    severity: "warning",
    gap({ snapshot: { brokers, partitions } }) {
      if (partitions.length > 0 && partitions.every(({ sizeBytes }) => sizeBytes === undefined))
        return "Partition sizes are unknown. Add --log-dirs FILE.";
      const isUnknown = brokers.some(({ live, diskBytes }) => live && diskBytes === undefined);
      return isUnknown ? "Not every disk's size is known. Add --disk-size." : undefined;
    },
    check({ snapshot, maxDiskLoad, repeated }) {
      const stored = loadByBroker(snapshot.partitions, size);
      const disks = snapshot.brokers.flatMap(({ id, live, diskBytes, otherBytes = 0 }) =>
        live && diskBytes ? { id, diskBytes, load: (stored.of(id) + otherBytes) / diskBytes } : [],
      );
      const near = nearLimit(maxDiskLoad);
      const full = disks.filter(({ load }) => load >= near).sort((a, b) => b.load - a.load);
      const hasRoom = sum(disks, ({ load, diskBytes }) => (load - near) * diskBytes) < 0;
      return faultIf(
        full.map(({ id, load, diskBytes }) => `broker ${id}: ${percent(load)} of ${formatBytes(diskBytes)}`),
        {
          message: `The disks of ${counted(full.length, "broker")} are near or past the limit of ${percent(maxDiskLoad)} (disk.max.load).`,
          fix: hasRoom
            ? "Other brokers have room, so rebalance the disks."
            : "The cluster as a whole is this full: add disks or brokers, or lower retention.ms on the largest topics.",
          commands: hasRoom ? [rebalanceCommand(repeated)] : [],
        },
      );
    },
  },
  {
    id: "LOG_DIR_NEARLY_FULL",
    severity: "warning",
    gap: needsCluster,
    check({ live, maxDiskLoad, repeated }) {
      const lines = [...(live?.logDirs ?? [])].flatMap(([id, dirs]) => {
        const disks = dirs.flatMap(({ path, offline, volume }) =>
          volume?.totalBytes && !offline ? { path, ...volume, load: 1 - volume.usableBytes / volume.totalBytes } : [],
        );
        const full = disks.filter(({ load }) => load >= nearLimit(maxDiskLoad));
        // A broker whose every disk is full is reported as that.
        if (full.length === disks.length) return [];
        return full.map(
          ({ path, load, totalBytes }) => `broker ${id}, ${path}: ${percent(load)} of ${formatBytes(totalBytes)}`,
        );
      });
      return faultIf(lines, {
        message: `The limit of ${percent(maxDiskLoad)} (disk.max.load) is near or past on ${counted(lines.length, "disk")}, while the same broker has another with room.`,
        fix: "Even out the disks within each broker.",
        commands: [rebalanceCommand(repeated, "--goals", "log-dirs")],
      });
    },
  },
  {
    id: "HOT_PARTITION",
    severity: "warning",
    gap({ snapshot, live, sample }) {
      if (sample || snapshot.partitions.some(({ bytesInPerSec }) => bytesInPerSec !== undefined)) return undefined;
      return live ? "Add --sample 30s." : "The snapshot has no write rates. Export it with --sample 30s.";
    },
    check({ snapshot, partitionBytesPerSec, repeated }) {
      const rateOf: Load = ({ bytesInPerSec = 0 }) => bytesInPerSec;
      const hot = snapshot.partitions.filter((partition) => rateOf(partition) > partitionBytesPerSec);
      if (hot.length === 0) return undefined;
      const all = groupBy(snapshot.partitions, ({ topic }) => topic);
      const byTopic = groupBy(
        hot.sort((a, b) => rateOf(b) - rateOf(a)),
        ({ topic }) => topic,
      );
      const topics = [...byTopic].map(([topic, members]) => {
        const partitions = all.get(topic) ?? [];
        const needed = Math.ceil(sum(partitions, rateOf) / partitionBytesPerSec);
        // Kafka finds a group or transaction by the partition count of its internal topics.
        return { topic, members, needed, mayGrow: needed > partitions.length && !topic.startsWith("__") };
      });
      const toGrow = topics.filter(({ mayGrow }) => mayGrow);
      return {
        message: `Writes to ${counted(hot.length, "partition")} are faster than ${formatDecimalRate(partitionBytesPerSec)} (--partition-rate).`,
        evidence: topics.map(({ members, needed, mayGrow }) => {
          const rates = members.map((member) => `${partitionName(member)} at ${formatDecimalRate(rateOf(member))}`);
          return `${listed(rates, 3)}; ${mayGrow ? `the topic needs ${needed} partitions` : "more partitions would not help"}`;
        }),
        fix: `Spread the producers' keys more evenly${toGrow.length > 0 ? `, and add partitions. ${KEYS_MOVE}` : "."}`,
        commands: toGrow.map(({ topic, needed }) => addPartitionsCommand(repeated, topic, needed)),
      };
    },
  },
  {
    id: "LEADERS_DISPLACED",
    severity: "warning",
    check({ planner, repeated }) {
      const leaders = planner.leaders();
      const total = sum(leaders, ({ displaced }) => displaced);
      if (total === 0) return undefined;
      return {
        message: `The preferred replica of ${counted(total, "partition")} is in sync, and another broker leads.`,
        evidence: leaders
          .filter(({ preferred, actual, displaced }) => displaced > 0 || actual !== preferred)
          .sort((a, b) => b.displaced - a.displaced)
          .map(
            ({ id, preferred, actual }) =>
              `broker ${id}: leads ${counted(actual, "partition")}, and is preferred for ${formatCount(preferred)}`,
          ),
        fix: "Elect the preferred replicas, which copies nothing. With auto.leader.rebalance.enable, Kafka does so itself within five minutes by default.",
        commands: [rebalanceCommand(repeated, "--goals", "leaders")],
      };
    },
  },
  {
    id: "EXCLUSIONS_BLOCK_BALANCE",
    severity: "warning",
    check({ snapshot, planner }) {
      const fixed = snapshot.partitions.filter(({ topic }) => planner.isExcluded(topic) && !isOwnTopic(topic));
      if (fixed.length === 0) return undefined;
      const lines = planner.levels().flatMap(({ goal, brokers }) => {
        const loadOf = STORED_LOADS[goal];
        if (!loadOf) return [];
        const pinned = loadByBroker(fixed, loadOf);
        // Even with no broker above its band, too little may be free to lift the others into theirs.
        const least = sum(brokers, ({ id, low }) => Math.max(low, pinned.of(id)));
        const starves = least > sum(brokers, ({ before }) => before.load) * (1 + ROUNDING_SLACK);
        return brokers
          .filter(({ id, share, high }) => pinned.of(id) > (starves ? share : high))
          .map(
            ({ id, share }) =>
              `broker ${id}, ${goal}: ${formatGoalLoad(goal, pinned.of(id))} may not move, against a fair share of ${formatGoalLoad(goal, share)}`,
          );
      });
      return faultIf(lines, {
        message: `No rebalance can even out the brokers while these topics are excluded: ${listed(unique(fixed.map(({ topic }) => topic)), 5)}.`,
        fix: "Name fewer in --exclude-topics, confluent.balancer.exclude.topic.names and confluent.balancer.exclude.topic.prefixes.",
      });
    },
  },
];
