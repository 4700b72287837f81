import { sameMembers, unique, without } from "../model/collections.ts";
import {
  brokerResource,
  type ConfigChange,
  type ConfigRef,
  changeTo,
  configName,
  EVERY_REPLICA,
  FOLLOWER_LIST_KEY,
  LEADER_LIST_KEY,
  RATE_KEYS,
  topicResource,
} from "../model/configs.ts";
import type { Finding } from "../model/errors.ts";
import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../model/partition.ts";
import { addedBy, brokersOf, type Move, moveUnderWay } from "../model/plan.ts";
import { splitList } from "../model/settings.ts";
import type { Undo } from "../state/records.ts";
import type { ConfigMemory, Observation } from "./run.ts";

/** One part of a move's throttle: a broker's rate, or with `entry` that broker's place in a topic's list. */
interface Need extends ConfigRef {
  readonly broker: BrokerId;
  readonly entry?: string;
}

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
  readonly trustsViews: boolean;
  /** Whether something is taken away, and only waits for that trust. */
  unproven: boolean;
}

/** A new replica may become leader while another still copies, so every replica counts as a sender. */
export function needsOf(move: Move, liveBrokers: ReadonlySet<BrokerId>): Need[] {
  const added = addedBy(move);
  if (added.length === 0 || isOwnTopic(move.topic)) return [];
  const resource = topicResource(move.topic);
  const listed = (key: string, broker: BrokerId): Need => ({
    resource,
    key,
    broker,
    entry: `${move.partition}:${broker}`,
  });
  return [
    ...brokersOf(move).map((broker) => listed(LEADER_LIST_KEY, broker)),
    ...added.map((broker) => listed(FOLLOWER_LIST_KEY, broker)),
    ...brokersOf(move)
      .filter((broker) => liveBrokers.has(broker))
      .flatMap((broker) => RATE_KEYS.map((key) => ({ resource: brokerResource(broker), key, broker }))),
  ];
}

/** Moves that we throttled and have since had to leave running. They keep their throttles until they end. */
export function strayMoves({ undo, reassignments }: Observation, tracked: readonly Move[]): Move[] {
  const listed = undo
    .filter(({ key }) => key === FOLLOWER_LIST_KEY)
    .flatMap(({ resource, ours }) => ours.map((entry) => ({ topic: resource.name, entry })));
  const trackedNames = byPartitionName(tracked);
  return listed.flatMap(({ topic, entry }) => {
    const [partition = -1, broker = -1] = entry.split(":").map(Number);
    const reassignment = reassignments.get(partitionName({ topic, partition }));
    if (!reassignment?.adding.includes(broker) || trackedNames.has(partitionName(reassignment))) return [];
    return moveUnderWay(reassignment);
  });
}

/** Tells whether every live broker of a move has itself shown us its part of the throttle. */
export function throttleCheck(seen: Observation, memory: ConfigMemory): (move: Move) => boolean {
  const lists = new Map<string, ReadonlySet<string>>();
  const isMet = (need: Need): boolean => {
    if (!seen.liveBrokers.has(need.broker)) return true;
    const value = seen.configs.get(configName(need))?.get(need.broker);
    if (typeof value !== "string") return false;
    if (need.entry === undefined)
      return value === String(seen.throttleBytesPerSec) || memory.get(configName(need)) === "theirs";
    const entries = lists.get(value) ?? new Set(splitList(value));
    lists.set(value, entries);
    return entries.has(EVERY_REPLICA) || entries.has(need.entry);
  };
  return (move) => needsOf(move, seen.liveBrokers).every(isMet);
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
  trustsViews: boolean,
): ThrottleWork {
  const work: ThrottleWork = {
    saved: [],
    settled: [],
    unthrottle: [],
    throttle: [],
    warnings: [],
    memory: new Map(memory),
    cleaning: false,
    trustsViews,
    unproven: false,
  };
  for (const change of seen.results.unthrottled) work.memory.set(configName(change), "restored");
  for (const { item, error } of seen.results.rejectedConfigs)
    if (!error.retriable) work.memory.set(configName(item), "denied");

  const configs = new Map<string, { ref: ConfigRef; undo?: Undo; needs: Need[] }>(
    seen.undo.map((undo) => [configName(undo), { ref: undo, undo, needs: [] }]),
  );
  for (const need of throttled.flatMap((move) => needsOf(move, seen.liveBrokers))) {
    const config = configs.get(configName(need)) ?? { ref: need, needs: [] };
    config.needs.push(need);
    configs.set(configName(need), config);
  }
  const upcomingTopics = new Set(upcoming.map(({ topic }) => topic));
  for (const [name, { ref: config, undo, needs }] of configs) {
    const { resource, key } = config;
    if (work.memory.get(name) === "denied") continue;
    const ref = { resource, key };
    const views = [...(seen.configs.get(name)?.values() ?? [])];
    if (resource.type === "topic") {
      const wanted = needs.flatMap(({ entry }) => entry ?? []);
      if (seen.deletedTopics.has(resource.name) && undo && wanted.length === 0) work.settled.push(name);
      else reconcileList(work, ref, undo, views, wanted, upcomingTopics.has(resource.name));
    } else if (seen.liveBrokers.has(Number(resource.name))) {
      const [current] = views;
      const isHeld = work.memory.get(name) === "confirmed" || work.memory.get(name) === "unproven";
      const keep = needs.length > 0 || (upcoming.length > 0 && isHeld);
      if (current === undefined) work.cleaning ||= !keep;
      else if (keep) holdRate(work, ref, undo, current, String(seen.throttleBytesPerSec));
      else if (undo && work.memory.get(name) !== "theirs") restoreRate(work, undo, current);
      else if (upcoming.length === 0) work.settled.push(name);
    }
  }
  return work;
}

function holdRate(
  work: ThrottleWork,
  ref: ConfigRef,
  undo: Undo | undefined,
  current: string | null,
  rate: string,
): void {
  const name = configName(ref);
  const known = work.memory.get(name);
  const changedByOthers =
    undo &&
    current !== null &&
    !undo.ours.includes(current) &&
    (current !== undo.before || known === "confirmed" || known === "theirs");
  if (changedByOthers) {
    if (known !== "theirs") work.warnings.push(keptTheirs(name, current));
    work.memory.set(name, "theirs");
    return;
  }
  if (!undo?.ours.includes(rate))
    work.saved.push({ ...ref, before: undo ? undo.before : current, ours: [...(undo?.ours ?? []), rate] });
  if (current === rate) {
    work.memory.set(name, work.trustsViews || known === "confirmed" ? "confirmed" : "unproven");
    return;
  }
  if (known === "confirmed" && current === null) work.warnings.push(erased(name));
  work.memory.set(name, "unproven");
  work.throttle.push(changeTo(ref, rate));
}

function restoreRate(work: ThrottleWork, undo: Undo, current: string | null): void {
  const name = configName(undo);
  if (current !== null && current !== undo.before && !undo.ours.includes(current)) {
    work.warnings.push(keptTheirs(name, current));
    work.settled.push(name);
    return;
  }
  // Restore once even if it looks untouched: our write may not have reached the broker's view yet.
  if (current === undo.before && work.memory.get(name) === "restored") {
    work.unproven ||= !work.trustsViews;
    if (!work.trustsViews) return;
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
  const looksGone = work.memory.get(name) === "restored" && without(stale, present).length === stale.length;
  const staleGone = looksGone && work.trustsViews;
  const seenSet = work.memory.get(name) === "confirmed";
  const before = undo ? undo.before : current;
  const nowOurs = unique([...(staleGone ? without(ours, stale) : ours), ...missing]);
  work.memory.delete(name);

  if (stale.length > 0 && looksGone && !staleGone) {
    work.memory.set(name, "restored");
    work.unproven = true;
  } else if (stale.length > 0 && !looksGone) {
    const backToBefore = wanted.length === 0 && sameMembers(without(present, stale), splitList(before ?? ""));
    work.unthrottle.push(backToBefore ? changeTo(ref, before) : { ...ref, operation: "subtract", value: stale.join() });
    work.cleaning = true;
  }
  if (seenSet && missing.some((entry) => ours.includes(entry))) work.warnings.push(erased(name));
  else if (wanted.length > 0 && missing.length === 0 && stale.length === 0) work.memory.set(name, "confirmed");
  if (missing.length > 0) work.throttle.push({ ...ref, operation: "append", value: missing.join() });
  if (undo && nowOurs.length === 0 && wanted.length === 0 && !neededLater) work.settled.push(name);
  else if (!sameMembers(nowOurs, ours)) work.saved.push({ ...ref, before, ours: nowOurs });
}

function erased(name: string): Finding {
  return { code: "THROTTLE_ERASED", message: `Something deleted ${name}; setting it again.` };
}

function keptTheirs(name: string, value: string): Finding {
  return { code: "THROTTLE_CHANGED", message: `Someone changed ${name} to ${value}; keeping their value.` };
}
