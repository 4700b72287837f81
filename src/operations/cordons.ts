import { pollUntil } from "../model/clock.ts";
import type { LogDir } from "../model/cluster/cluster.ts";
import { liveIds } from "../model/cluster/cluster.ts";
import { dirName } from "../model/cluster/log-dirs.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import { unique, without } from "../model/collections.ts";
import { brokerResource, CORDON_KEY, changeTo, configName } from "../model/config/keys.ts";
import { splitList } from "../model/config/settings.ts";
import { ClusterError, OperatorError } from "../model/errors.ts";
import { brokersOf, droppedBy, handsOverFirst } from "../model/operation/plan.ts";
import { leavingOf } from "../model/operation/spec.ts";
import { runningOperation } from "../state/fold.ts";
import type { Journal } from "../state/lease.ts";
import { areCordonsDue, closedPathsOf } from "../state/marks.ts";
import type { State, Undo } from "../state/records.ts";
import type { Environment } from "./environment.ts";
import { readCordon } from "./read/cordoned.ts";

const EVERY_DIRECTORY = "*";
const READ_BACK = { everyMs: 30, withinMs: 5000 };
const WATCH_MS = 1000;

const lastSync = new WeakMap<Journal, Promise<unknown>>();
const refusedByPolicy = new WeakMap<Journal, readonly BrokerId[]>();

/** The brokers to cordon, where Kafka can. */
export function wantedCordons(state: State): BrokerId[] {
  const operation = runningOperation(state);
  // A broker that is down cannot be uncordoned, so that is done just before it is stopped.
  const stopping = operation?.phase === "stopping" ? leavingOf(operation.spec) : [];
  // Maintenance reorders the lists that still name a leaving broker.
  const reordered = leavingOf((state.next ? operation : state.suspended)?.spec);
  const byOperator = Object.keys(state.excludedByOperator).map(Number);
  // Kafka refuses every replica list that names a cordoned broker, so an exclusion would even block a repair.
  const inTheWay = byOperator.length > 0 ? unique(operation?.rounds.at(-1)?.flatMap(brokersOf) ?? []) : [];
  return without(unique([...state.excludedByRemoval, ...without(byOperator, inTheWay)]), [
    ...stopping,
    ...reordered,
    ...leavingSenders(state),
  ]);
}

/** The brokers that are named in lists on the way to leaving them. Kafka refuses a list with a cordoned broker. */
export function leavingSenders(state: State): BrokerId[] {
  const moves = runningOperation(state)?.rounds.at(-1) ?? [];
  return unique(moves.filter((move) => move.via ?? handsOverFirst(move)).flatMap(droppedBy));
}

/** Runs a lease holder's work, and meanwhile follows the exclusions that others ask for. */
export async function keepingCordons<T>(env: Environment, journal: Journal, work: () => Promise<T>): Promise<T> {
  const done = new AbortController();
  let lastMessage: string | undefined;
  const syncIfDue = async (): Promise<void> => {
    try {
      if (areCordonsDue(journal.state)) await syncCordons(env, journal);
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      if (error.message !== lastMessage)
        env.reporter.warn({ code: "CORDONS_NOT_SET", message: `The cordons are not up to date. ${error.message}` });
      lastMessage = error.message;
    }
  };
  const watch = async (): Promise<void> => {
    while (!done.signal.aborted) {
      await env.clock.sleep(WATCH_MS, done.signal);
      await syncIfDue();
    }
  };
  const watching = watch();
  // A failure is thrown below, once the work has ended.
  watching.catch(() => undefined);
  try {
    return await work();
  } finally {
    done.abort();
    await watching;
  }
}

/**
 * Makes the live brokers' cordons match the exclusions on record. That covers setting one, lifting it, and clearing
 * one that an id has inherited from a broker that was stopped while cordoned.
 */
export function syncCordons(env: Environment, journal: Journal): Promise<void> {
  // One at a time, or the second could take our cordon for the operator's.
  const synced = (lastSync.get(journal) ?? Promise.resolve()).then(() => syncNow(env, journal));
  lastSync.set(
    journal,
    synced.catch(() => undefined),
  );
  return synced;
}

async function syncNow(env: Environment, journal: Journal): Promise<void> {
  const { state } = journal;
  const asked = state.cordonsAsked;
  const canCordon = await env.cluster.canCordon();
  const wanted = canCordon ? wantedCordons(state) : [];
  const ours = Object.values(state.undo).filter(({ key }) => key === CORDON_KEY);
  const live = liveIds(await env.cluster.describeBrokers());
  const withClosedDirs = canCordon ? live.filter((id) => closedPathsOf(state, id).length > 0) : [];
  const ids = unique([...wanted, ...withClosedDirs, ...ours.map(({ resource }) => Number(resource.name))]);

  for (const id of ids.filter((id) => live.includes(id))) {
    const ref = { resource: brokerResource(id), key: CORDON_KEY };
    const undo = state.undo[configName(ref)];
    const settle = (): Promise<void> =>
      journal.write({ type: "intent", started: [], saved: [], settled: [configName(ref)] });
    const current = await readCordon(env, id);
    const before = theirCordon(current, undo);
    let value = wanted.includes(id) ? EVERY_DIRECTORY : undefined;
    if (withClosedDirs.includes(id))
      value ??= dirCordonOf(state, id, await env.cluster.describeLogDirs(id, []), before, current);
    if (value !== undefined) {
      if (current === value || refusedByPolicy.get(journal)?.includes(id)) continue;
      const saved = [{ ...ref, before, ours: unique([...(undo?.ours ?? []), value]) }];
      await journal.write({ type: "intent", started: [], saved, settled: [] });
      const refusal = await writeCordon(env, journal, id, value);
      if (!refusal) continue;
      if (current === before) await settle();
      if (refusal.code !== "POLICY_VIOLATION") throw refusal;
      noteRefusal(env, journal, id, refusal);
    } else if (undo) {
      // Also if it looks untouched: our write may not have reached the broker's view yet.
      const refusal =
        current !== before || current === undo.before ? await writeCordon(env, journal, id, before) : undefined;
      if (refusal && current !== before) throw refusal;
      await settle();
    }
  }
  if (asked > state.cordonsSynced) await journal.write({ type: "cordons-synced", asked });
}

/** The cluster is then like one that cannot cordon: our plans and re-scans keep the broker empty. */
function noteRefusal({ reporter }: Environment, journal: Journal, id: BrokerId, refusal: ClusterError): void {
  refusedByPolicy.set(journal, [...(refusedByPolicy.get(journal) ?? []), id]);
  reporter.warn({ code: "CORDON_REFUSED", message: `${refusal.message} So Kafka may still place new topics there.` });
}

/** The value without what we have put there. Someone may have added a directory of their own to ours. */
function theirCordon(current: string | null, undo: Undo | undefined): string | null {
  if (!undo) return current;
  if (current === undo.before || undo.ours.includes(current ?? "")) return undo.before;
  const ours = without(undo.ours.flatMap(splitList), splitList(undo.before ?? ""));
  return without(splitList(current ?? ""), ours).join() || null;
}

/** Returns Kafka's refusal, if that is final. */
async function writeCordon(
  env: Environment,
  journal: Journal,
  id: BrokerId,
  value: string | null,
): Promise<ClusterError | undefined> {
  journal.confirm();
  const [rejection] = await env.cluster.alterConfigs([
    changeTo({ resource: brokerResource(id), key: CORDON_KEY }, value),
  ]);
  if (rejection?.error.retriable) throw rejection.error;
  if (rejection) return rejection.error;
  if (await pollUntil(env.clock, READ_BACK, async () => (await readCordon(env, id)) === value)) return undefined;
  throw new ClusterError(
    { code: "CONFIG_NOT_APPLIED", message: `Broker ${id} has not applied ${CORDON_KEY} yet.` },
    { retriable: true },
  );
}

/**
 * The value of `cordoned.log.dirs` that closes ours, or none if we have none. What someone else has cordoned stays so,
 * also in server.properties, which a dynamic value would hide.
 */
function dirCordonOf(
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
