import { firstRepeated, groupBy, without } from "../model/collections.ts";
import type { Finding } from "../model/errors.ts";
import { isOwnTopic, partitionName } from "../model/partition.ts";
import { addedBy, droppedBy, type Move } from "../model/plan.ts";
import { counted, linesByTopic } from "../model/words.ts";
import { liveRackCount, rackLegalBrokers } from "./racks.ts";
import { Room, type Shortage } from "./room.ts";
import type { Site } from "./site.ts";

const SHORTAGE_WORDS: Readonly<Record<Shortage, string>> = {
  "offline-log-dir": "has an offline log directory",
  disk: "has no disk room for it",
  replicas: "holds too many replicas already",
};

/** Holds moves against the placement rules. Our own plans pass through here as strictly as saved ones. */
export function ruleViolations(site: Site, moves: readonly Move[]): Finding[] {
  const room = new Room(site);
  const faults = moves.flatMap((move) => {
    const fault = listFault(site, move) ?? (isOwnTopic(move.topic) ? undefined : placementFault(site, room, move));
    return fault === undefined ? [] : `${partitionName(move)} to [${move.replicas}]: ${fault}`;
  });
  if (faults.length === 0) return fewerRacksViolations(site, moves);
  return [
    {
      code: "PLAN_BREAKS_RULES",
      message: `The plan breaks the placement rules in ${counted(faults.length, "partition")}.`,
      details: faults,
      next: "Plan again, against the cluster as it is now.",
    },
  ];
}

export function movesLosingRacks(site: Site, moves: readonly Move[]): Move[] {
  return moves.filter(
    (move) => !isOwnTopic(move.topic) && liveRackCount(site, move.replicas) < liveRackCount(site, move.from),
  );
}

function listFault(site: Site, move: Move): string | undefined {
  const { replicas, from, topic } = move;
  const repeated = firstRepeated(replicas);
  if (repeated !== undefined) return `broker ${repeated} is listed twice`;
  const mayShrink = isOwnTopic(topic) && replicas.length > 0 && replicas.length < from.length;
  if (replicas.length !== from.length && !mayShrink) {
    return `the replication factor would change from ${from.length} to ${replicas.length}`;
  }
  const leaver = replicas.find((id) => site.isLeaving(id));
  if (leaver !== undefined) return `broker ${leaver} is leaving`;
  const closed = addedBy(move).find((id) => !site.isDestination(id));
  if (closed === undefined) return undefined;
  return `broker ${closed} is ${site.broker(closed).live ? "excluded or cordoned" : "down or unknown"}`;
}

function placementFault(site: Site, room: Room, move: Move): string | undefined {
  const added = addedBy(move);
  for (const id of added) {
    const shortage = room.shortage(id, move.sizeBytes);
    if (shortage) return `broker ${id} ${SHORTAGE_WORDS[shortage]}`;
    room.take(id, move.sizeBytes);
  }
  if (site.rackBoundTopics.has(move.topic)) {
    const dropped = groupBy(droppedBy(move), (id) => site.broker(id).rack);
    const changesRack = [...groupBy(added, (id) => site.broker(id).rack)].some(
      ([rack, ids]) => dropped.get(rack)?.length !== ids.length,
    );
    return changesRack ? "its placement constraints keep each replica in its rack" : undefined;
  }
  const crowding = added.find((id) => !rackLegalBrokers(site, without(move.replicas, [id])).includes(id));
  return crowding === undefined
    ? undefined
    : `broker ${crowding} crowds rack ${site.rackOf(crowding)} while another rack holds fewer replicas`;
}

function fewerRacksViolations(site: Site, moves: readonly Move[]): Finding[] {
  const losing = site.options.allowFewerRacks ? [] : movesLosingRacks(site, moves);
  if (losing.length === 0) return [];
  return [
    {
      code: "FEWER_RACKS",
      message: `${counted(losing.length, "partition")} would end up on fewer racks, so that losing one rack would cost more.`,
      details: linesByTopic(losing),
      next: "Add a broker to the rack that is being emptied, or accept this with --allow-fewer-racks.",
    },
  ];
}
