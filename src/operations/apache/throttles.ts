import { BROKER_THROTTLE_KEYS, brokerRates, listEntries } from "../../execute/throttle/required.ts";
import { type Reassignment, throwIfRejected } from "../../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName } from "../../model/cluster/partition.ts";
import type { Throttle } from "../../model/cluster/reassignment.ts";
import { groupBy, unique } from "../../model/collections.ts";
import {
  brokerResource,
  type ConfigChange,
  type ConfigRef,
  changeTo,
  configName,
  EVERY_REPLICA,
  LIST_KEYS,
  LOG_DIR_RATE_KEY,
  RATE_KEYS,
  topicResource,
} from "../../model/config/keys.ts";
import { splitList } from "../../model/config/settings.ts";
import { OperatorError } from "../../model/errors.ts";
import { brokersOf, type Move, moveUnderWay } from "../../model/operation/plan.ts";
import { ScriptError } from "../../model/script-error.ts";
import { runningOperation } from "../../state/fold.ts";
import type { Undo } from "../../state/records.ts";
import { Disks } from "../read/log-dirs.ts";
import type { Session } from "./session.ts";

/**
 * The throttles of plain `--execute`, and their clearing. Where the state topic exists it holds a note for each: the
 * value from before, and what we wrote. The note of a standing value outlives the move, with nothing written, so that
 * a second `--verify` does not delete what the first put back.
 */

export interface Scope {
  readonly brokers: readonly BrokerId[];
  readonly topics: readonly string[];
}

export interface Setting extends ConfigRef {
  readonly value: string | null;
}

const LONGEST_CONFIG_VALUE = 32_767;

/** The throttles of Apache's `--execute --throttle`: for these moves, and for every other that is running. */
export function replicationThrottles(
  moves: readonly Move[],
  running: readonly Reassignment[],
  bytesPerSec: bigint,
): ConfigChange[] {
  const all = [...byPartitionName([...running.map(moveUnderWay), ...moves]).values()];
  const lists = [...groupBy(all, ({ topic }) => topic)].flatMap(([topic, members]) => {
    // Apache lists only the original replicas as senders.
    const entries = members.flatMap((move) => listEntries(move, move.from));
    return LIST_KEYS.map((key) => {
      const list = entries.flatMap((entry) => (entry.key === key ? entry.entry : [])).sort();
      if (list.join().length > LONGEST_CONFIG_VALUE) throw listTooLong(topic, members.length);
      return changeTo({ resource: topicResource(topic), key }, list.join());
    });
  });
  return [...lists, ...rateThrottles(all.flatMap(brokersOf), RATE_KEYS, bytesPerSec)];
}

export function rateThrottles(brokers: readonly BrokerId[], keys: readonly string[], rate: bigint): ConfigChange[] {
  return brokerRates(unique(brokers), keys).map((config) => changeTo(config, String(rate)));
}

function listTooLong(topic: string, partitions: number): ScriptError {
  return new ScriptError(
    "THROTTLE_LIST_TOO_LONG",
    `The throttle list for ${partitions} partitions of ${topic} is longer than Kafka can store. Nothing has changed.`,
    { next: "Add --wait, which throttles and moves batch by batch, or split the plan." },
  );
}

/** Every throttle config of these brokers and topics, set or not. */
export async function readSettings({ env, live, viaController }: Session, scope: Scope): Promise<Setting[]> {
  const refs = [
    ...scope.brokers.flatMap((id) => BROKER_THROTTLE_KEYS.map((key) => ({ resource: brokerResource(id), key }))),
    ...scope.topics.flatMap((topic) => LIST_KEYS.map((key) => ({ resource: topicResource(topic), key }))),
  ];
  const described = viaController
    ? []
    : await Promise.all([
        ...scope.brokers.map((id) => env.cluster.describeConfigs(id, [brokerResource(id)], BROKER_THROTTLE_KEYS)),
        ...live.slice(0, 1).map((id) => env.cluster.describeConfigs(id, scope.topics.map(topicResource), LIST_KEYS)),
      ]);
  const own = described.flat().flatMap(({ entries }) => entries.filter(({ own }) => own));
  const values = new Map(own.map((entry) => [configName(entry), entry.value]));
  return refs.map((ref) => ({ ...ref, value: values.get(configName(ref)) ?? null }));
}

/** Notes the values that `wanted` will replace and the standing ones beside them, or warns that it cannot. */
export async function saveEarlierValues(
  session: Session,
  settings: readonly Setting[],
  wanted: readonly ConfigChange[],
  running: readonly Reassignment[],
): Promise<void> {
  const written = new Map(wanted.map((change) => [configName(change), change.value]));
  const notes = settings.flatMap((setting): Undo[] => {
    const { resource, key } = setting;
    const [ours, before] = [written.get(configName(setting)), standingValue(session, setting, running)];
    if (typeof ours === "string") return [{ resource, key, before, ours: [ours] }];
    return before !== null && before === setting.value ? [{ resource, key, before, ours: [] }] : [];
  });
  if (await note(session, notes, [])) return;
  const lost = notes.filter(({ before, ours: [ours] }) => before && ours !== undefined && ours !== before);
  if (lost.length === 0) return;
  session.env.reporter.warn({
    code: "THROTTLES_REPLACED",
    message: "These throttles are replaced, and there is no state topic to save them in, so --verify will delete them:",
    details: lost.map((undo) => `${configName(undo)} was ${undo.before}`),
    next: "If they were meant to stay, set them again afterwards with kafka-configs.",
  });
}

/** What a config was before any move throttled it. Mid-move, a value that we have no note of is that move's. */
function standingValue({ log }: Session, setting: Setting, running: readonly Reassignment[]): string | null {
  const { value } = setting;
  const [scripts, operations] = [log?.state.scriptUndo[configName(setting)], log?.state.undo[configName(setting)]];
  if (value === null) return null;
  const earlier = scripts ?? operations;
  if (earlier && (earlier.ours.length > 0 || running.length > 0)) return earlier.before;
  return running.length === 0 || value.trim() === EVERY_REPLICA ? value : null;
}

/** Says of each config who still has a use for it, and so what clearing leaves. */
export async function judgeThrottles(
  session: Session,
  scope: Scope,
  running: readonly Reassignment[],
): Promise<Throttle[]> {
  const settings = await readSettings(session, scope);
  const withDirRate = settings.filter(({ key, value }) => key === LOG_DIR_RATE_KEY && value !== null);
  const disks = await Disks.read(
    session.env.cluster,
    withDirRate.map(({ resource }) => Number(resource.name)),
  );
  const changingDirs = new Set(disks.leaving().map(({ broker }) => String(broker)));
  const copying = new Set(running.flatMap(({ replicas }) => replicas.map(String)));
  const movingByTopic = groupBy(running, ({ topic }) => topic);
  const state = session.log?.state;

  return settings.map((setting): Throttle => {
    const { resource, key, value } = setting;
    // A controller can neither show nor cancel a move between log directories.
    if (session.viaController && key === LOG_DIR_RATE_KEY) return { ...setting, use: "move", after: value };
    if (state && runningOperation(state) && state.undo[configName(setting)])
      return { ...setting, use: "operation", after: value };
    const before = noteOf(session, setting)?.before ?? null;
    if (value !== null && value === before) return { ...setting, use: "standing", after: value };
    const moving = resource.type === "topic" ? movingByTopic.get(resource.name) : undefined;
    if (moving) return { ...setting, use: "move", after: value && entriesInUse(value, moving, before) };
    if (resource.type === "broker" && (key === LOG_DIR_RATE_KEY ? changingDirs : copying).has(resource.name))
      return { ...setting, use: "move", after: value };
    return { ...setting, use: "leftover", after: value === null ? null : before };
  });
}

function entriesInUse(list: string, moving: readonly Reassignment[], before: string | null): string {
  const partitions = new Set(moving.map(({ partition }) => String(partition)));
  const standing = new Set([EVERY_REPLICA, ...splitList(before ?? "")]);
  return splitList(list)
    .filter((entry) => standing.has(entry) || partitions.has(entry.split(":")[0] ?? ""))
    .join();
}

/** A leftover is deleted even if it looks unset, since a broker's view may lag. */
export function clearingChanges(throttles: readonly Throttle[]): ConfigChange[] {
  return throttles.flatMap((throttle): ConfigChange[] => {
    const { resource, key, use, value, after } = throttle;
    if (use === "leftover") return [changeTo(throttle, after)];
    // Subtracting is atomic, so an entry that someone adds meanwhile survives.
    const kept = new Set(splitList(after ?? ""));
    const unused = splitList(value ?? "").filter((entry) => !kept.has(entry));
    return unused.length > 0 ? [{ resource, key, operation: "subtract", value: unused.join() }] : [];
  });
}

export async function clearThrottles(session: Session, throttles: readonly Throttle[]): Promise<void> {
  const rejections = await session.env.cluster.alterConfigs(clearingChanges(throttles));
  const failed = new Set(rejections.map(({ item }) => configName(item)));
  const cleared = throttles.filter(
    (throttle) => throttle.use === "leftover" && noteOf(session, throttle) && !failed.has(configName(throttle)),
  );
  await note(
    session,
    cleared.flatMap(({ resource, key, after }) => (after === null ? [] : { resource, key, before: after, ours: [] })),
    cleared.filter(({ after }) => after === null).map(configName),
  );
  throwIfRejected(rejections);
}

/**
 * The values that clearing will lose although this plan's `--execute` did not write them. Without a note that shows
 * in the throttles themselves: neither tool writes `*`, or a rate on a broker that no list or log directory names.
 */
export function foreignThrottles(
  session: Session,
  throttles: readonly Throttle[],
  withLogDirs: readonly BrokerId[],
): Throttle[] {
  const lists = throttles.filter(({ resource }) => resource.type === "topic");
  const inLists = unique(
    lists.flatMap(({ value }) => splitList(value ?? "").map((entry) => Number(entry.split(":")[1]))),
  );
  return throttles.filter((throttle) => {
    const { resource, key, use, value } = throttle;
    if (use !== "leftover" || value === null) return false;
    if (resource.type === "topic") return value.trim() === EVERY_REPLICA;
    if (noteOf(session, throttle)?.ours.includes(value)) return false;
    return !(key === LOG_DIR_RATE_KEY ? withLogDirs : inLists).includes(Number(resource.name));
  });
}

function noteOf({ log }: Session, ref: ConfigRef): Undo | undefined {
  return log?.state.scriptUndo[configName(ref)] ?? log?.state.undo[configName(ref)];
}

/** Whether it is on record. A state topic that cannot be written must not stop what Apache's script would do. */
async function note({ env, log }: Session, saved: readonly Undo[], settled: readonly string[]): Promise<boolean> {
  if (!log) return false;
  try {
    if (saved.length + settled.length > 0) await log.request({ type: "note-throttles", saved, settled });
    return true;
  } catch (error) {
    if (!(error instanceof OperatorError)) throw error;
    env.reporter.warn({
      code: "STATE_UNWRITABLE",
      message: `${error.message} The throttles are not on record.`,
      next: "Note any earlier throttle values yourself: --verify will not put them back.",
    });
    return false;
  }
}
