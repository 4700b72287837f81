import type { Rejection } from "../../model/cluster/cluster.ts";
import { byPartitionName } from "../../model/cluster/partition.ts";
import { groupBy, sameMembers, unique, without } from "../../model/collections.ts";
import {
  type ConfigChange,
  type ConfigRef,
  changeTo,
  configName,
  EVERY_REPLICA,
  LOG_DIR_RATE_KEY,
} from "../../model/config/keys.ts";
import { splitList } from "../../model/config/settings.ts";
import type { ClusterError, Finding } from "../../model/errors.ts";
import type { Move } from "../../model/operation/plan.ts";
import type { Undo } from "../../state/records.ts";
import type { ConfigMemory, Effect, Observation, Run } from "../run.ts";
import { METADATA_LAG_MS } from "../stages.ts";
import { rateFor, type ThrottleConfig, throttlesOf } from "./required.ts";

/** Policies and ACLs change, so a config that was refused is tried again after this long. */
const RETRY_REFUSED_AFTER_MS = 10_000;

/** What brings the throttles to where the moves need them. `saved` must be journalled before any change is made. */
export interface ThrottleWork {
  readonly saved: Undo[];
  readonly settled: string[];
  readonly unthrottle: ConfigChange[];
  readonly throttle: ConfigChange[];
  readonly warnings: Finding[];
  readonly memory: Map<string, NonNullable<ReturnType<ConfigMemory["get"]>>>;
  /** Whether something that is no longer needed has yet to be seen gone. */
  cleaning: boolean;
  /**
   * Whether what brokers show is the outcome of our last write. If not, a throttle that looks gone may only not have
   * arrived yet, and must stay in the journal, or the next driver would take it for the operator's.
   */
  readonly viewsAreFresh: boolean;
  /** Whether a throttle has been removed, and only a fresh view is needed to confirm that. */
  unproven: boolean;
}

/**
 * Compares the throttles that `throttled` need with those observed, so it also puts back what something erased.
 * Rates, and the saved lists of topics, are kept while `upcoming` moves will want them again.
 */
export function reconcileThrottles(
  throttled: readonly Move[],
  upcoming: readonly Move[],
  seen: Observation,
  memory: ConfigMemory,
  { nowMs, viewsAreFresh }: { nowMs: number; viewsAreFresh: boolean },
  configsOf = throttlesOf,
): ThrottleWork {
  const work: ThrottleWork = {
    saved: [],
    settled: [],
    unthrottle: [],
    throttle: [],
    warnings: [],
    memory: new Map(memory),
    cleaning: false,
    viewsAreFresh,
    unproven: false,
  };
  // A list that was appended to after the subtraction may look empty only because that is not shown yet.
  for (const name of seen.results.unthrottled.map(configName))
    if (work.memory.get(name) !== "unproven") work.memory.set(name, "restored");
  for (const { item, error } of [...seen.results.rejectedThrottles, ...seen.results.rejectedRestores])
    if (!error.retriable) work.memory.set(configName(item), { refusedAtMs: nowMs });

  const configs = new Map<string, { ref: ConfigRef; undo?: Undo; needs: ThrottleConfig[] }>(
    seen.undo.map((undo) => [configName(undo), { ref: undo, undo, needs: [] }]),
  );
  for (const need of throttled.flatMap((move) => configsOf(move, seen.liveBrokers))) {
    const config = configs.get(configName(need)) ?? { ref: need, needs: [] };
    config.needs.push(need);
    configs.set(configName(need), config);
  }
  const ours = byPartitionName(throttled);
  const busyForOthers = new Set(
    [...seen.reassignments].flatMap(([name, { replicas }]) => (ours.has(name) ? [] : replicas.map(String))),
  );
  const upcomingTopics = new Set(upcoming.map(({ topic }) => topic));
  for (const [name, { ref: config, undo, needs }] of configs) {
    const { resource, key } = config;
    const ref = { resource, key };
    const views = [...(seen.configs.get(name)?.values() ?? [])];
    const known = work.memory.get(name);
    if (resource.type === "topic" && seen.deletedTopics.has(resource.name) && undo && needs.length === 0) {
      work.settled.push(name);
    } else if (typeof known === "object") {
      if (undo && needs.length === 0) settleIfUntouched(work, undo, views, nowMs - known.refusedAtMs);
      if (nowMs - known.refusedAtMs >= RETRY_REFUSED_AFTER_MS) work.memory.delete(name);
    } else if (resource.type === "topic") {
      const wanted = needs.flatMap(({ entry }) => entry ?? []);
      reconcileList(work, ref, undo, views, wanted, upcomingTopics.has(resource.name));
    } else if (seen.liveBrokers.has(Number(resource.name))) {
      const [current] = views;
      const isHeld = known === "confirmed" || known === "unproven";
      const keep = needs.length > 0 || (upcoming.length > 0 && isHeld);
      if (current === undefined) work.cleaning ||= !keep;
      else if (!undo && busyForOthers.has(resource.name) && Number(current ?? Infinity) < rateFor(ref, seen))
        keepTheirs(
          work,
          name,
          `Someone else's move is throttled by ${name}, at ${current}; keeping that lower rate while it runs.`,
        );
      else if (keep) holdRate(work, ref, undo, current, seen);
      else if (undo && known !== "theirs" && known !== "restored" && mayChangeDirsUnseen(undo, seen)) {
        // Once the rate is no longer held, the next observation lists all of that broker's replicas.
        work.memory.delete(name);
        work.cleaning = true;
      } else if (undo && known !== "theirs") restoreRate(work, undo, current);
      else if (upcoming.length === 0) work.settled.push(name);
    }
  }
  return work;
}

/** A broker that was down goes on with the copies between its disks that could not be cancelled. */
function mayChangeDirsUnseen({ key, resource }: Undo, { whollyListed }: Observation): boolean {
  return key === LOG_DIR_RATE_KEY && !whollyListed.includes(Number(resource.name));
}

/** The journal comes first, so that no config changes without a record of how to put it back. */
export function throttleEffects({ saved, settled, unthrottle, throttle }: ThrottleWork, started: string[]): Effect[] {
  const effects: Effect[] = [];
  if (started.length + saved.length + settled.length > 0) effects.push({ kind: "journal", started, saved, settled });
  if (unthrottle.length > 0) effects.push({ kind: "unthrottle", changes: unthrottle });
  if (throttle.length > 0) effects.push({ kind: "throttle", changes: throttle });
  return effects;
}

/** A policy that refused our value may refuse putting back the old one too, which is then still in place. */
function settleIfUntouched(
  work: ThrottleWork,
  undo: Undo,
  views: readonly (string | null)[],
  refusedForMs: number,
): void {
  const showsOurs = (view: string | null): boolean =>
    view !== undo.before && splitList(view ?? "").some((value) => undo.ours.includes(value));
  if (views.length === 0 || views.some(showsOurs)) return;
  // What was refused may have been the repeat of a write that was accepted, and that no broker shows yet.
  if (work.viewsAreFresh && refusedForMs >= METADATA_LAG_MS) work.settled.push(configName(undo));
  else work.unproven = true;
}

function holdRate(
  work: ThrottleWork,
  ref: ConfigRef,
  undo: Undo | undefined,
  current: string | null,
  seen: Observation,
): void {
  const [name, rate] = [configName(ref), String(rateFor(ref, seen))];
  const known = work.memory.get(name);
  const isNewRate = undo?.ours.at(-1) !== rate;
  const changedByOthers =
    undo &&
    current !== null &&
    !undo.ours.includes(current) &&
    (current !== undo.before || known === "confirmed" || known === "theirs");
  // A rate that an operator gives us afterwards is the last word, and theirs is put back at the end.
  if (changedByOthers && (!isNewRate || seen.autoThrottle)) {
    keepTheirs(work, name, changedMessage(name, current));
    return;
  }
  if (isNewRate)
    work.saved.push({
      ...ref,
      before: undo && !changedByOthers ? undo.before : current,
      ours: [...without(undo?.ours ?? [], [rate]), rate],
    });
  if (current === rate) {
    work.memory.set(name, work.viewsAreFresh || known === "confirmed" ? "confirmed" : "unproven");
    return;
  }
  if (known === "confirmed" && current === null) work.warnings.push(erased(name));
  work.memory.set(name, "unproven");
  work.throttle.push(changeTo(ref, rate));
}

function restoreRate(work: ThrottleWork, undo: Undo, current: string | null): void {
  const name = configName(undo);
  if (current !== null && current !== undo.before && !undo.ours.includes(current)) {
    work.warnings.push({ code: "THROTTLE_CHANGED", message: changedMessage(name, current) });
    work.settled.push(name);
    return;
  }
  // Restore once even if it looks untouched: our write may not have reached the broker's view yet.
  if (current === undo.before && work.memory.get(name) === "restored") {
    work.unproven ||= !work.viewsAreFresh;
    if (!work.viewsAreFresh) return;
    work.settled.push(name);
    work.memory.delete(name);
    return;
  }
  if (work.memory.get(name) !== "restored") work.memory.delete(name);
  work.unthrottle.push(changeTo(undo, undo.before));
  work.cleaning = true;
}

/** Appends and subtracts, which Kafka does atomically, so that other people's entries are never touched. */
function reconcileList(
  work: ThrottleWork,
  ref: ConfigRef,
  undo: Undo | undefined,
  views: readonly (string | null)[],
  wanted: readonly string[],
  neededLater: boolean,
): void {
  const name = configName(ref);
  const ours = undo?.ours ?? [];
  // Brokers agree again once we have written. Before that one may differ for good: a restarted broker can show the
  // list of a deleted topic of the same name.
  const [current] = views.toSorted((a, b) => (a?.length ?? -1) - (b?.length ?? -1));
  if (current === undefined || (ours.length > 0 && views.some((view) => view !== current))) {
    work.cleaning ||= without(ours, wanted).length > 0;
    return;
  }
  if (current?.trim() === EVERY_REPLICA) {
    if (undo) work.settled.push(name);
    return;
  }
  const present = splitList(current ?? "");
  const missing = unique(without(wanted, present));
  const stale = without(ours, wanted);
  const before = undo ? undo.before : current;
  // Subtracting from a list that someone has just deleted leaves an empty one.
  const isLeftEmpty = current === "" && before === null && wanted.length === 0;
  const wasRestored = work.memory.get(name) === "restored";
  const looksGone = wasRestored && without(stale, present).length === stale.length && !isLeftEmpty;
  const staleGone = looksGone && work.viewsAreFresh;
  const seenSet = work.memory.get(name) === "confirmed";
  const nowOurs = unique([...(staleGone ? without(ours, stale) : ours), ...missing]);
  work.memory.delete(name);

  if (stale.length > 0 && looksGone && !staleGone) {
    work.memory.set(name, "restored");
    work.unproven = true;
  } else if (stale.length > 0 && !looksGone) {
    // A topic that was made again under its name never had the old list, and subtracting would leave it an empty one.
    const restored = current === null ? null : before;
    const isAllOurs = wanted.length === 0 && sameMembers(without(present, stale), splitList(restored ?? ""));
    // We may have just deleted the list ourselves, so a repeat waits until it has been appended to.
    if (!wasRestored || missing.length === 0)
      work.unthrottle.push(
        isAllOurs ? changeTo(ref, restored) : { ...ref, operation: "subtract", value: stale.join() },
      );
    work.cleaning = true;
  }
  if (seenSet && missing.some((entry) => ours.includes(entry))) work.warnings.push(erased(name));
  else if (wanted.length > 0 && missing.length === 0 && stale.length === 0) work.memory.set(name, "confirmed");
  if (missing.length > 0) {
    work.memory.set(name, "unproven");
    work.throttle.push({ ...ref, operation: "append", value: missing.join() });
  }
  if (undo && nowOurs.length === 0 && wanted.length === 0 && !neededLater) work.settled.push(name);
  else if (!sameMembers(nowOurs, ours)) work.saved.push({ ...ref, before, ours: nowOurs });
}

function erased(name: string): Finding {
  return { code: "THROTTLE_ERASED", message: `Something deleted ${name}; setting it again.` };
}

function keepTheirs(work: ThrottleWork, name: string, message: string): void {
  if (work.memory.get(name) !== "theirs") work.warnings.push({ code: "THROTTLE_CHANGED", message });
  work.memory.set(name, "theirs");
}

function changedMessage(name: string, value: string): string {
  return `Someone changed ${name} to ${value}; keeping their value.`;
}

const UNTHROTTLED_RUN = "If this cluster allows no throttles, --throttle none copies at full speed.";

export function throttleRefusals(rejections: readonly Rejection<ConfigChange>[]): Finding[] {
  const errors = rejections.map(({ error }) => error).filter(({ retriable }) => !retriable);
  return findingsOf(errors).map((finding) => ({ ...finding, next: finding.next ?? UNTHROTTLED_RUN }));
}

/** A refusal no longer counts once a later try is accepted, or the config is seen to be as it was. */
export function unrestoredAfter(
  earlier: Run["unrestored"],
  { results }: Observation,
  settled: readonly string[],
): Run["unrestored"] {
  const refused = results.rejectedRestores.filter(({ error }) => !error.retriable);
  const all = [...earlier, ...refused.map(({ item, error }) => [configName(item), error] as const)];
  const mended = new Set([...settled, ...results.unthrottled.map(configName)]);
  return new Map(all.filter(([name]) => !mended.has(name)));
}

export function findingsOf(errors: Iterable<ClusterError>): Finding[] {
  return distinctFindings([...errors].flatMap(({ findings }) => findings));
}

/** Kafka refuses each broker's config by itself, and often in the same words. */
export function distinctFindings(findings: readonly Finding[]): Finding[] {
  return [...groupBy(findings, ({ message }) => message).values()].flatMap((same) => same.slice(0, 1));
}
