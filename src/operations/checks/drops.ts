import type { Reassignment } from "../../model/cluster/cluster.ts";
import type { Copies } from "../../model/cluster/copies.ts";
import type { Drop } from "../../model/cluster/drop-guard.ts";
import { DROP_RISK_WORDS, riskOfDrop } from "../../model/cluster/drop-guard.ts";
import type { BrokerId, PartitionRef } from "../../model/cluster/partition.ts";
import { byPartitionName, comparePartitions, partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { holdersOf } from "../../model/cluster/snapshot.ts";
import { sameMembers, unique, without } from "../../model/collections.ts";
import { topicResource, UNCLEAN_ELECTION_KEY } from "../../model/config/keys.ts";
import { unlessRefused } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { Environment } from "../environment.ts";
import { Disks } from "../read/log-dirs.ts";
import { readMinIsrs } from "../read/min-isrs.ts";

/** Reads what the guard needs, for cancels and shorter lists that do not go through the executor, and for dry runs. */

export interface RiskyDrop extends PartitionRef {
  readonly reason: string;
}

export const ACCEPT_DATA_LOSS = "--accept-data-loss";

export async function riskyCancels(env: Environment, moves: readonly Reassignment[]): Promise<RiskyDrop[]> {
  if (moves.length === 0) return [];
  const { partitions, deniedTopics } = await env.cluster.describeTopics(unique(moves.map(({ topic }) => topic)));
  const states = byPartitionName(partitions);
  const isrOf = (move: PartitionRef): readonly BrokerId[] => states.get(partitionName(move))?.isr ?? [];
  const hidden = moves.filter(({ topic }) => deniedTopics.includes(topic));
  const doubtful = moves.filter(
    (move) =>
      states.has(partitionName(move)) &&
      riskOfDrop({ isr: isrOf(move), dropped: move.adding, arriving: 0, minIsr: 1, isUp: () => false }),
  );
  const up = [...(await Disks.read(env.cluster, doubtful.flatMap(isrOf), [])).dirsByBroker.keys()];
  const minIsrs = await readMinIsrs(env, up, up.length > 0 ? unique(doubtful.map(({ topic }) => topic)) : []);
  return [
    ...hidden.map(({ topic, partition }) => ({
      topic,
      partition,
      reason: "ACLs hide which of its replicas are in sync",
    })),
    ...doubtful.flatMap((move) => {
      const minIsr = minIsrs.get(move.topic) ?? 1;
      return judged(move, {
        isr: isrOf(move),
        dropped: move.adding,
        arriving: 0,
        minIsr,
        isUp: (id) => up.includes(id),
      });
    }),
  ];
}

/** A controller shows no ISR. It guards the last in-sync replica itself, unless the topic allows unclean elections. */
export async function riskyCancelsViaController(
  { cluster }: Environment,
  moves: readonly Reassignment[],
): Promise<RiskyDrop[]> {
  const resources = unique(moves.map(({ topic }) => topic)).map(topicResource);
  const described = (await unlessRefused(cluster.describeConfigs(-1, resources, [UNCLEAN_ELECTION_KEY]))) ?? [];
  const guarded = described.flatMap(({ resource, entries }) => (entries[0]?.value === "false" ? resource.name : []));
  const reason = "its topic may allow unclean elections, and only a broker shows which replicas are in sync";
  return moves.flatMap(({ topic, partition, adding }) =>
    adding.length === 0 || guarded.includes(topic) ? [] : { topic, partition, reason },
  );
}

/** Of moves that leave a partition with fewer replicas than it has now. */
export function riskyShrinks(
  { partitions, minIsrs }: Snapshot,
  moves: readonly Move[],
  { dirsByBroker }: Copies,
): RiskyDrop[] {
  const targets = byPartitionName(moves);
  return partitions.flatMap((partition) => {
    const { isr, adding, topic } = partition;
    const [holders, replicas] = [holdersOf(partition), targets.get(partitionName(partition))?.replicas];
    if (!replicas || replicas.length >= holders.length || sameMembers(replicas, partition.replicas)) return [];
    return judged(partition, {
      isr,
      dropped: without(holders, replicas),
      arriving: without(replicas, [...isr, ...without(holders, adding)]).length,
      minIsr: minIsrs?.get(topic) ?? 1,
      isUp: (id) => dirsByBroker.has(id),
    });
  });
}

function judged({ topic, partition }: PartitionRef, drop: Drop): RiskyDrop[] {
  const risk = riskOfDrop(drop);
  return risk ? [{ topic, partition, reason: DROP_RISK_WORDS[risk] }] : [];
}

export function dropLines(drops: readonly RiskyDrop[]): string[] {
  return drops.toSorted(comparePartitions).map((drop) => `${partitionName(drop)}: ${drop.reason}`);
}
