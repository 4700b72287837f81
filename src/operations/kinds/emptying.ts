import type { LogDir } from "../../model/cluster/cluster.ts";
import { type DirRef, dirName, isSameDir } from "../../model/cluster/log-dirs.ts";
import { type BrokerId, byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import type { Broker } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import { splitList } from "../../model/config/settings.ts";
import { OperatorError, unlessUnavailable } from "../../model/errors.ts";
import { type DirStatus, isEmpty, type Outcome, type RemainingReplicas } from "../../model/operation/operation.ts";
import { operationCommand, operationPhrase } from "../../model/words.ts";
import { heldIn } from "../../plan/log-dirs/emptying.ts";
import { closedPathsOf } from "../../state/marks.ts";
import type { State } from "../../state/records.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { areCordoned } from "../read/cordoned.ts";
import { remainingReplicasOf, type Scan, scanCluster } from "../read/scan.ts";
import { openState } from "../store/open.ts";

/** What is particular to emptying one log directory. The moves are a drain's like any other. */

/**
 * The value of `cordoned.log.dirs` that closes ours, or none if we have none. What someone else has cordoned stays so,
 * also in server.properties, which a dynamic value would hide.
 */
export function dirCordonOf(
  state: State,
  brokerId: BrokerId,
  dirs: readonly LogDir[],
  theirs: string | null,
  current: string | null,
): string | undefined {
  const ours = closedPathsOf(state, brokerId).filter((closed) => dirs.some(({ path }) => path === closed));
  if (ours.length === 0 || theirs === "*") return undefined;
  const others = dirs.filter(
    ({ path, cordoned }) => cordoned && current !== "*" && !state.dirRemovals[dirName({ brokerId, path })],
  );
  return unique([...splitList(theirs ?? ""), ...others.map(({ path }) => path), ...ours])
    .sort()
    .join();
}

/** What keeps a directory from being empty, by the broker's own listing of it. Throws if it does not exist. */
export function remainingInDir(scan: Scan, ref: DirRef): RemainingReplicas {
  // Only its own listing tells the directories apart, so all that a broker holds counts while it is down.
  const whole = remainingReplicasOf(scan, ref.brokerId);
  if (!scan.logDirs.has(ref.brokerId) && !isEmpty(whole)) return whole;
  const brokers = scan.brokers.map(({ id, live }): Broker => {
    const dirs = scan.logDirs.get(id) ?? [];
    const offlineLogDirs = dirs.filter(({ offline }) => offline).map(({ path }) => path);
    return { id, live, offlineLogDirs, logDirs: dirs.flatMap(({ path, offline }) => (offline ? [] : { path })) };
  });
  const replicas = heldIn({ brokers, partitions: scan.partitions }, ref);
  const dir = scan.logDirs.get(ref.brokerId)?.find(({ path }) => path === ref.path);
  const stored = byPartitionName(dir?.replicas ?? []);
  const { unassigned, hiddenTopics } = whole;
  return {
    brokerId: ref.brokerId,
    replicas,
    unassigned: unassigned.filter((replica) => stored.has(partitionName(replica))),
    hiddenTopics: hiddenTopics.filter((hidden) => dir?.offline || dir?.replicas.some(({ topic }) => topic === hidden)),
  };
}

export async function dirOutcomeOf(env: Environment, state: State, logDir: DirRef): Promise<Outcome> {
  // An older release may have ended the operation, knowing nothing of directories.
  if (!state.dirRemovals[dirName(logDir)]?.emptied) return { kind: "unfinished" };
  return { kind: "emptied", cordoned: (await unlessUnavailable(areCordoned(env, [logDir.brokerId]))) ?? false };
}

/** The removals of directories on record: that of `logDir`, or else of these brokers, or else all. */
export async function dirStatusesOf(
  env: Environment,
  states: readonly State[],
  { named, logDir, check }: { named: readonly BrokerId[]; logDir?: DirRef; check: boolean },
): Promise<DirStatus[]> {
  const removals = states.flatMap(({ dirRemovals }) => Object.values(dirRemovals));
  if (!logDir)
    return removals
      .filter(({ brokerId }) => named.length === 0 || named.includes(brokerId))
      .map((removal) => ({ brokerId: removal.brokerId, path: removal.path, removal }));
  const removal = removals.find((other) => isSameDir(other, logDir));
  // Without a record, a look at the broker tells a typo from a directory that nobody has touched.
  if (removal && !check) return [{ ...logDir, removal }];
  const scan = await retryBriefly(env, () => scanCluster(env.cluster, [logDir.brokerId]));
  return [{ ...logDir, removal, remaining: remainingInDir(scan, logDir) }];
}

/** Steering acts on the operation on record, so that must be the one that the command line names. */
export async function refuseOtherOperation(env: Environment, logDir: DirRef): Promise<void> {
  const { operation } = (await openState(env)).log.state;
  if (!operation || isSameDir(operation.logDir, logDir) || isSameDir(operation.reopensDir, logDir)) return;
  throw new OperatorError({
    code: "NOT_THE_LAST_OPERATION",
    message: `The latest operation is the ${operationPhrase(operation)}, and not the ${operationPhrase({ brokerIds: [], logDir })}.`,
    next: `To act on that one, name no broker and no directory. To empty this directory: ${operationCommand({ brokerIds: [], logDir }, "run")}.`,
  });
}
