import type { Cluster } from "../../model/cluster/cluster.ts";
import { Copies } from "../../model/cluster/copies.ts";
import { type BrokerId, byPartitionName, type PartitionRef } from "../../model/cluster/partition.ts";
import type { SavedMove } from "../../model/cluster/reassignment.ts";
import {
  ANY_DIR,
  compareReplicas,
  type Placement,
  placementsOf,
  type ReplicaRef,
  replicaName,
} from "../../model/cluster/reassignment.ts";
import { groupBy, unique } from "../../model/collections.ts";
import { unlessUnavailable } from "../../model/errors.ts";
import { ScriptError, TerseError } from "../../model/script-error.ts";
import { listed } from "../../model/words.ts";
import type { Environment } from "../environment.ts";

const RETRY_PAUSE_MS = 100;

/** The copies of some brokers, as the drop-in script asks about them. */
export class Disks extends Copies {
  static async read(cluster: Cluster, brokers: readonly BrokerId[], only?: readonly PartitionRef[]): Promise<Disks> {
    const answers = await Promise.all(
      unique(brokers).map(async (id) => {
        const dirs = await unlessUnavailable(cluster.describeLogDirs(id, only));
        return dirs ? [[id, dirs] as const] : [];
      }),
    );
    return new Disks(new Map(answers.flat()));
  }

  /** These replicas, each with the directory that it is in. */
  located({ topic, partition }: PartitionRef, replicas: readonly BrokerId[]): SavedMove {
    const logDirs = replicas.map((broker) => this.copyOf({ topic, partition, broker })?.dir ?? ANY_DIR);
    return { topic, partition, replicas, logDirs };
  }

  /** Kafka would find a wrong path only after the replicas have begun to move. */
  checkPaths(placements: readonly Placement[]): void {
    for (const placement of placements) {
      const dirs = this.dirsByBroker.get(placement.broker)?.filter(({ offline }) => !offline);
      if (!dirs || dirs.some(({ path }) => path === placement.dir)) continue;
      throw failedToAlter(placement, {
        details: [`broker ${placement.broker} has no working log directory ${placement.dir}`],
        next: `Nothing has changed. Write "any" or one of: ${listed(dirs.map(({ path }) => path))}.`,
      });
    }
  }
}

/** The replicas that these moves are still copying to another directory of their broker. */
export async function dirMovesUnderWay(cluster: Cluster, moves: readonly SavedMove[]): Promise<Placement[]> {
  const placements = placementsOf(moves);
  const disks = await Disks.read(
    cluster,
    placements.map(({ broker }) => broker),
    [...byPartitionName(placements).values()],
  );
  return placements.filter((placement) => disks.futureOf(placement)?.dir === placement.dir);
}

/** A broker refuses until it has heard that it holds the replica, so this tries again until `timeoutMs`. */
export async function startLogDirMoves(
  { cluster, clock }: Environment,
  placements: readonly Placement[],
  timeoutMs: number,
  onStarted: (started: readonly Placement[]) => void,
): Promise<void> {
  const giveUpAtMs = clock.monotonicMs() + timeoutMs;
  let pending = placements;
  try {
    while (pending.length > 0) {
      const byBroker = [...groupBy(pending, ({ broker }) => broker)];
      const rejections = (await Promise.all(byBroker.map(([id, items]) => cluster.moveToLogDirs(id, items)))).flat();
      pending = rejections.map(({ item }) => item).sort(compareReplicas);
      const failure = rejections.find(({ error }) => error.code !== "REPLICA_NOT_AVAILABLE");
      if (failure) throw failedToAlter(failure.item, { details: [failure.error.message] });
      if (pending.length === 0) break;
      if (clock.monotonicMs() >= giveUpAtMs) {
        throw new TerseError(
          "LOG_DIR_TIMEOUT",
          `Timed out before log directory move${pending.length === 1 ? "" : "s"} could be started for: ${pending.map(replicaName)}`,
          { next: "Run this again with --additional and a longer --timeout." },
        );
      }
      await clock.sleep(RETRY_PAUSE_MS);
    }
  } finally {
    const unstarted = new Set(pending);
    onStarted(placements.filter((placement) => !unstarted.has(placement)));
  }
}

function failedToAlter(replica: ReplicaRef, advice: { details: string[]; next?: string }): ScriptError {
  return new ScriptError("LOG_DIR_REFUSED", `Failed to alter dir for ${replicaName(replica)}`, advice);
}
