import { type BrokerId, byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { isMoving, type Snapshot } from "../../model/cluster/snapshot.ts";
import { sameMembers, sum, Tally } from "../../model/collections.ts";
import { LOWEST_ACCURATE_THROTTLE, MIN_ISR_KEY } from "../../model/config/keys.ts";
import { settingsInForce } from "../../model/config/setting-layers.ts";
import { DEFAULT_SETTINGS } from "../../model/config/settings.ts";
import type { Finding } from "../../model/errors.ts";
import { addedBy, bytesCopiedBy, type Move } from "../../model/operation/plan.ts";
import { formatBytes, formatRate } from "../../model/units.ts";
import { counted, linesByTopic } from "../../model/words.ts";
import { PlanningContext, plainOptions } from "../context.ts";
import { breaksRackRule } from "../rules/racks.ts";
import { poolWarnings } from "./placement.ts";

/** What plain `--execute` is about to do. Apache's script would do it all, so these are warnings and never refusals. */
export interface Preflight {
  /** Of the plan's partitions only. */
  readonly snapshot: Snapshot;
  readonly moves: readonly Move[];
  /** What a broker holds of those partitions now. */
  readonly storedBytes: ReadonlyMap<BrokerId, number>;
  readonly throttleBytesPerSec?: number;
}

type Check<Facts = Preflight> = (facts: Facts) => Finding | undefined;
type Layout = Pick<Preflight, "snapshot" | "moves">;

const throttle: Check = ({ moves, throttleBytesPerSec }) => {
  const copying = moves.filter((move) => addedBy(move).length > 0);
  if (copying.length === 0) return undefined;
  if (throttleBytesPerSec === undefined) {
    const bytes = formatBytes(sum(copying, bytesCopiedBy));
    return {
      code: "UNTHROTTLED",
      message: `No --throttle is given for copying ${counted(copying.length, "partition")} (${bytes}) at once, which can starve clients.`,
      next: "To slow it, run this again with --additional --throttle RATE. --wait moves a throttled batch at a time.",
    };
  }
  if (throttleBytesPerSec >= LOWEST_ACCURATE_THROTTLE) return undefined;
  return {
    code: "LOW_THROTTLE",
    message: `The throttle is only ${formatRate(throttleBytesPerSec)}. A move never finishes while writes outrun it.`,
    next: "A bare number is bytes a second. To change it, run this again with --additional --throttle 10MB.",
  };
};

const factors: Check<Layout> = ({ snapshot, moves }) => {
  const changes = factorChanges(snapshot, moves);
  if (changes.length === 0) return undefined;
  return {
    code: "FACTOR_CHANGES",
    message: `The plan changes the replication factor of ${counted(changes.length, "partition")}:`,
    details: changes.map(({ name, before, after }) => `${name}: from ${before} to ${after}`),
    next: "To have such a plan refused, add --disallow-replication-factor-change.",
  };
};

const belowMinIsr: Check<Layout> = ({ snapshot: { minIsrs }, moves }) => {
  const short = moves.filter(({ topic, replicas }) => replicas.length < (minIsrs?.get(topic) ?? 1));
  if (short.length === 0) return undefined;
  return {
    code: "BELOW_MIN_ISR",
    message: `The plan leaves ${counted(short.length, "partition")} with fewer replicas than ${MIN_ISR_KEY}:`,
    details: short.map(
      (move) => `${partitionName(move)}: ${move.replicas.length}, against ${minIsrs?.get(move.topic)}`,
    ),
    next: `Writes with acks=all may be refused. Lower ${MIN_ISR_KEY} first, or keep more replicas.`,
  };
};

const racks: Check<Layout> = ({ snapshot, moves }) => {
  if (snapshot.brokers.some(({ live, rack }) => live && rack === undefined)) return undefined;
  const context = new PlanningContext(snapshot, plainOptions(DEFAULT_SETTINGS));
  const crowded = moves.filter(
    ({ topic, from, replicas }) => !sameMembers(from, replicas) && breaksRackRule(context, topic, replicas),
  );
  if (crowded.length === 0) return undefined;
  return {
    code: "RACK_SPREAD",
    message: `The plan spreads ${counted(crowded.length, "partition")} over the racks less evenly than it could:`,
    details: crowded.map(
      (move) => `${partitionName(move)}: ${move.replicas.map((id) => context.rackOf(id)).join(", ")}`,
    ),
    next: "Losing one rack would take more of their replicas than necessary. --generate makes rack-aware plans.",
  };
};

/** Replicas that leave are not set against those that arrive, since every copy begins at once. */
const disks: Check = ({ snapshot, moves, storedBytes }) => {
  const partitions = byPartitionName(snapshot.partitions);
  const { maxDiskLoad } = settingsInForce({ live: snapshot.liveSettings }).settings;
  const arriving = new Tally<BrokerId>();
  for (const move of moves) {
    const underWay = partitions.get(partitionName(move))?.adding ?? [];
    for (const id of addedBy(move)) if (!underWay.includes(id)) arriving.add(id, move.sizeBytes);
  }
  const details = snapshot.brokers.flatMap(({ id, diskBytes, otherBytes = 0 }) => {
    const load = (otherBytes + (storedBytes.get(id) ?? 0) + arriving.of(id)) / (diskBytes ?? Infinity);
    if (arriving.of(id) === 0 || load <= maxDiskLoad) return [];
    return `broker ${id}: ${Math.round(100 * load)}% full with ${formatBytes(arriving.of(id))} more`;
  });
  if (details.length === 0) return undefined;
  return {
    code: "DISK_FILLS",
    message: "The plan may fill disks:",
    details,
    next: "--wait checks the room first, and moves replicas off a full broker before it moves others on.",
  };
};

const leaderless: Check = ({ moves }) => {
  const stuck = moves.filter((move) => move.source < 0 && addedBy(move).length > 0);
  if (stuck.length === 0) return undefined;
  return {
    code: "OFFLINE_PARTITIONS",
    message: `There is no leader to copy ${counted(stuck.length, "partition")} from:`,
    details: linesByTopic(stuck),
    next: "Such a move can neither finish nor be cancelled until one of its brokers is back.",
  };
};

const midMove: Check = ({ snapshot }) => {
  const widened = snapshot.partitions.filter(isMoving);
  if (widened.length === 0) return undefined;
  return {
    code: "WIDENED_ROLLBACK",
    message: `The current assignment cannot serve as a rollback for ${counted(widened.length, "partition")} in mid-move: it lists old and new replicas together.`,
    details: linesByTopic(widened),
    next: "To save the replicas that they had before, add --rollback-file FILE to --execute.",
  };
};

const marks: Check = ({ snapshot, moves }) => {
  const markedAs = (mark: "demoted" | "excluded"): BrokerId[] =>
    snapshot.brokers.filter((broker) => broker[mark]).map(({ id }) => id);
  const [demoted, excluded] = [markedAs("demoted"), markedAs("excluded")];
  const details = moves.flatMap((move) => {
    const [preferred = -1] = move.replicas;
    const closed = addedBy(move).find((id) => excluded.includes(id));
    if (closed !== undefined) return `${partitionName(move)}: broker ${closed} is excluded from new replicas`;
    const isPromoted = demoted.includes(preferred) && !move.replicas.every((id) => demoted.includes(id));
    return isPromoted ? `${partitionName(move)}: broker ${preferred} is demoted, and would lead it` : [];
  });
  if (details.length === 0) return undefined;
  return {
    code: "MARKS_IGNORED",
    message: `The plan goes against a demotion or an exclusion in ${counted(details.length, "partition")}:`,
    details,
    next: "--generate makes a plan that honours them.",
  };
};

const pools: Check = ({ snapshot, moves }) =>
  poolWarnings(new PlanningContext(snapshot, plainOptions(DEFAULT_SETTINGS)), moves).find(
    ({ code }) => code === "LEAVES_POOL",
  );

export function preflightWarnings(preflight: Preflight): Finding[] {
  return [throttle, factors, belowMinIsr, racks, disks, leaderless, midMove, marks, pools].flatMap(
    (check) => check(preflight) ?? [],
  );
}

/** Those that need only a snapshot, for a plan file that goes through the executor. */
export function layoutWarnings(layout: Layout): Finding[] {
  return [belowMinIsr, factors, racks].flatMap((check) => check(layout) ?? []);
}

/** Mid-move, the factor is that of the running target, as Kafka's own guard counts it. */
export function factorChanges(
  { partitions }: Snapshot,
  moves: readonly Move[],
): { name: string; before: number; after: number }[] {
  const current = byPartitionName(partitions);
  return moves
    .map((move) => {
      const name = partitionName(move);
      return { name, before: current.get(name)?.replicas.length ?? 0, after: move.replicas.length };
    })
    .filter(({ before, after }) => before !== after);
}
