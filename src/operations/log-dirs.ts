import type { Cluster, LogDir } from "../model/cluster.ts";
import { groupBy, unique } from "../model/collections.ts";
import { unlessUnavailable } from "../model/errors.ts";
import type { BrokerId, PartitionRef } from "../model/partition.ts";
import type { SavedMove } from "../model/plan.ts";
import { ANY_DIR, compareReplicas, type Placement, type ReplicaRef, replicaName } from "../model/reassignment.ts";
import { ScriptError, TerseError } from "../model/script-error.ts";
import { listed } from "../model/words.ts";
import type { Environment } from "./environment.ts";

const RETRY_PAUSE_MS = 100;

export interface Copy extends Placement {
  readonly sizeBytes: number;
}

/** Where some brokers keep their replicas. A broker that does not answer shows none. */
export class Disks {
  private readonly current = new Map<string, Copy>();
  private readonly future = new Map<string, Copy>();

  constructor(readonly dirsByBroker: ReadonlyMap<BrokerId, readonly LogDir[]>) {
    for (const [broker, dirs] of dirsByBroker) {
      for (const { path, replicas } of dirs) {
        for (const { future, ...replica } of replicas) {
          const copy = { ...replica, broker, dir: path };
          (future ? this.future : this.current).set(replicaName(copy), copy);
        }
      }
    }
  }

  static async read(cluster: Cluster, brokers: readonly BrokerId[], only?: readonly PartitionRef[]): Promise<Disks> {
    const answers = await Promise.all(
      unique(brokers).map(async (id) => {
        const dirs = await unlessUnavailable(cluster.describeLogDirs(id, only));
        return dirs ? [[id, dirs] as const] : [];
      }),
    );
    return new Disks(new Map(answers.flat()));
  }

  copyOf(replica: ReplicaRef): Copy | undefined {
    return this.current.get(replicaName(replica));
  }

  /** The second copy of a replica that is on its way to another directory. */
  futureOf(replica: ReplicaRef): Copy | undefined {
    return this.future.get(replicaName(replica));
  }

  /** The replicas that are changing directory, each where it is now. */
  leaving(): Copy[] {
    return [...this.future.values()].flatMap((future) => this.copyOf(future) ?? []).sort(compareReplicas);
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
