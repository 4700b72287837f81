import { type Reassignment, type Rejection, targetOf, throwIfRejected } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { byPartitionName, comparePartitions, type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import { ANY_DIR, type Placement, placementsOf } from "../../model/cluster/reassignment.ts";
import { holdersOf, isMoving, type Partition } from "../../model/cluster/snapshot.ts";
import { replicaBytesIn } from "../../model/cluster/volumes.ts";
import { sameMembers, sum, Tally, unique, without } from "../../model/collections.ts";
import {
  brokerResource,
  type ConfigChange,
  type ConfigResource,
  changeTo,
  configName,
  LOG_DIR_RATE_KEY,
  MIN_ISR_KEY,
} from "../../model/config/keys.ts";
import { ENABLE_KEY, OTHER_BALANCER } from "../../model/config/other-balancer.ts";
import { ClusterError, type Finding, type OperatorError, unlessRefused } from "../../model/errors.ts";
import { addedBy, type Move, type SavedPlan } from "../../model/operation/plan.ts";
import { ScriptError, TerseError } from "../../model/script-error.ts";
import { formatBytes } from "../../model/units.ts";
import { brokersThat, counted, linesByTopic, listed } from "../../model/words.ts";
import { factorChanges, type Preflight } from "../../plan/findings/given-plan.ts";
import { checkPlanCluster, remainingTargets } from "../../plan/saved-plan.ts";
import { isExcluded } from "../../state/marks.ts";
import { ACCEPT_DATA_LOSS, dropLines, riskyShrinks } from "../checks/drops.ts";
import { traitsOf } from "../read/broker-traits.ts";
import { capacitiesOf } from "../read/capacity.ts";
import { Disks } from "../read/log-dirs.ts";
import { readMinIsrs } from "../read/min-isrs.ts";
import { checkTopicsExist, describeVisible, notFound, type Session } from "./session.ts";
import { rateThrottles, readSettings, replicationThrottles, type Setting, saveEarlierValues } from "./throttles.ts";

/** Apache's `--execute`: everything is submitted at once, and nothing is waited for. */

export interface Rates {
  readonly replication?: bigint;
  readonly logDirs?: bigint;
}

/** A plan file against the cluster. `moves` has every partition of the file, sorted, each from its true original. */
export interface Inspection extends Preflight {
  readonly running: readonly Reassignment[];
  readonly placements: readonly Placement[];
  readonly disks: Disks;
}

/** For a broker's metadata to show that a move has ended. */
const SETTLE_MS = 1000;

/** Only reads, and refuses whatever can be seen to fail. */
export async function inspectPlan(session: Session, plan: SavedPlan, additional: boolean): Promise<Inspection> {
  const { clock, signal } = session.env;
  const inspection = await inspectOnce(session, plan, additional);
  // Just after the controller has ended a move, a broker still lists the old replicas beside the new ones.
  if (!inspection.moves.some(({ from, replicas }) => replicas.length < from.length)) return inspection;
  await clock.sleep(SETTLE_MS, signal);
  return inspectOnce(session, plan, additional);
}

async function inspectOnce(session: Session, plan: SavedPlan, additional: boolean): Promise<Inspection> {
  const { env, membership, live } = session;
  checkPlanCluster(plan, membership.clusterId);
  const running = await env.cluster.listReassignments();
  if (running.length > 0 && !additional) throw existingAssignment(running);
  const unknown = plan.moves.flatMap(({ replicas }) => replicas).find((id) => !live.includes(id));
  if (unknown !== undefined)
    throw new ScriptError("UNKNOWN_BROKER", `Unknown broker id ${unknown}`, {
      next: `The brokers that are up are ${listed(live, 20)}.`,
    });

  const topics = unique(plan.moves.map(({ topic }) => topic));
  const states = await describeVisible(env.cluster, topics);
  checkTopicsExist(topics, states);
  const [existing, moving] = [byPartitionName(states), byPartitionName(running)];
  const missing = plan.moves.map(partitionName).filter((name) => !existing.has(name));
  if (missing.length > 0) throw notFound(`Unable to find partition: ${missing.join(", ")}`);
  const pairs = plan.moves.toSorted(comparePartitions).flatMap((wanted) => {
    const [state, move] = [existing.get(partitionName(wanted)), moving.get(partitionName(wanted))];
    if (!state) return [];
    const { adding = [], removing = [] } = move ?? {};
    const partition: Partition = { ...state, replicas: move ? targetOf(move) : state.replicas, adding, removing };
    return { wanted, partition };
  });

  const involved = pairs.flatMap(({ wanted, partition }) => [...wanted.replicas, ...holdersOf(partition)]);
  const [disks, minIsrs] = await Promise.all([
    Disks.read(
      env.cluster,
      live.filter((id) => involved.includes(id)),
      plan.moves,
    ),
    readMinIsrs(env, live, topics),
  ]);
  const partitions = pairs.map(({ partition }) => partition);
  const capacities = capacitiesOf({ ...membership, logDirs: disks.dirsByBroker });
  const marked = session.log?.state;
  const brokers = membership.brokers.map((broker) => ({
    ...broker,
    ...capacities.get(broker.id),
    ...(marked && { excluded: isExcluded(marked, broker.id), demoted: marked.demoted.includes(broker.id) }),
  }));
  const snapshot = {
    ...membership,
    brokers,
    partitions,
    minIsrs,
    rackBoundTopics: [],
    factorSettings: {},
    liveSettings: session.log?.state.settings,
    placement: marked?.placement,
  };
  remainingTargets(snapshot, plan);
  const placements = placementsOf(plan.moves);
  disks.checkPaths(placements);

  const moves = pairs.map(({ wanted, partition }): Move => {
    const source = partition.leader ?? -1;
    const held = without(holdersOf(partition), partition.adding);
    // Mid-move Kafka has lost the original order, which only the plan may know.
    const from = isMoving(partition) && wanted.from && sameMembers(wanted.from, held) ? wanted.from : held;
    // A replica that is in its directory already is not copied there.
    const logDirs = wanted.logDirs?.map((dir, at) =>
      disks.copyOf({ ...wanted, broker: wanted.replicas[at] ?? -1 })?.dir === dir ? ANY_DIR : dir,
    );
    return { ...wanted, logDirs, from, source, sizeBytes: disks.copyOf({ ...wanted, broker: source })?.sizeBytes ?? 0 };
  });
  const storedBytes = new Map([...disks.dirsByBroker].map(([id, dirs]) => [id, replicaBytesIn(dirs)]));
  return { snapshot, moves, running, placements, disks, storedBytes };
}

/** Only a warning, since Apache's script goes ahead. */
export async function otherBalancerWarnings({ env, live: [id] }: Session): Promise<Finding[]> {
  if (id === undefined) return [];
  const [described] = (await unlessRefused(env.cluster.describeConfigs(id, [brokerResource(id)], [ENABLE_KEY]))) ?? [];
  return traitsOf(described?.entries ?? []).selfBalancing ? [OTHER_BALANCER] : [];
}

/** Here and not in the controller, so that it works before Kafka 4.1, and no part of the plan starts. */
export function refuseFactorChanges({ snapshot, moves }: Pick<Inspection, "snapshot" | "moves">): void {
  const lines = factorChanges(snapshot, moves).map(
    ({ name, before, after }) => `${name}: The replication factor is changed from ${before} to ${after}`,
  );
  if (lines.length > 0) throw rejected(lines, { next: "Nothing has changed." });
}

export function refuseRiskyShrinks({ snapshot, moves, disks }: Inspection): void {
  const lines = dropLines(riskyShrinks(snapshot, moves, disks));
  const next = `Nothing has changed. Keep more replicas that are in sync, or lower ${MIN_ISR_KEY} first. ${ACCEPT_DATA_LOSS} goes ahead anyway.`;
  if (lines.length > 0) throw rejected(lines, { next });
}

/** Every copy begins at once, nothing watches them, and Kafka shuts down a broker whose disk is full. */
export function refuseOverflow({ moves, disks }: Inspection): void {
  const arriving = new Tally<BrokerId>();
  for (const move of moves)
    for (const broker of addedBy(move))
      arriving.add(broker, move.sizeBytes - (disks.copyOf({ ...move, broker })?.sizeBytes ?? 0));
  const lines = [...disks.dirsByBroker].flatMap(([id, dirs]) => {
    const freeBytes = sum(dirs, ({ volume, offline }) => (offline ? 0 : (volume?.usableBytes ?? Infinity)));
    return arriving.of(id) > freeBytes
      ? `broker ${id}: ${formatBytes(arriving.of(id))} would not fit in the ${formatBytes(freeBytes)} that are free`
      : [];
  });
  const next =
    "Nothing has changed. Make room, or use --wait, which moves replicas off a full broker before it moves others on.";
  if (lines.length > 0) throw rejected(lines, { next });
}

/** For a dry run. Kafka 4.4 refuses every replica list that names a broker whose directories are all cordoned. */
export function refuseCordoned({ moves, disks }: Inspection): void {
  const isCordoned = (id: BrokerId): boolean => disks.dirsByBroker.get(id)?.every(({ cordoned }) => cordoned) ?? false;
  const lines = moves.flatMap((move) => {
    const id = move.replicas.find(isCordoned);
    return id === undefined ? [] : `${partitionName(move)}: broker ${id} is cordoned`;
  });
  if (lines.length > 0) throw rejected(lines, { next: "Leave that broker out of the plan, or lift its cordon first." });
}

/** The configs to write, less those of brokers that are down. */
export function throttlesFor(
  { live }: Session,
  { moves, running, placements }: Pick<Inspection, "moves" | "running" | "placements">,
  { replication, logDirs }: Rates,
): { changes: ConfigChange[]; warnings: Finding[] } {
  const changingDirs = placements.map(({ broker }) => broker);
  const all = [
    ...(replication === undefined ? [] : replicationThrottles(moves, running, replication)),
    ...(logDirs === undefined ? [] : rateThrottles(changingDirs, [LOG_DIR_RATE_KEY], logDirs)),
  ];
  const down = without(namesIn(all, "broker").map(Number), live);
  const otherTopics = without(namesIn(all, "topic"), unique(moves.map(({ topic }) => topic)));
  const warnings: Finding[] = [];
  if (down.length > 0) {
    warnings.push({
      code: "BROKERS_SKIPPED",
      message: `${brokersThat(down, "is", "are")} down, so no throttle is set there.`,
      next: "If one returns before the move has ended, run this again with --additional.",
    });
  }
  if (otherTopics.length > 0) {
    warnings.push({
      code: "OTHER_TOPICS_THROTTLED",
      message: "The throttle also goes on other topics that are moving, which --verify of this file will not clear:",
      details: otherTopics,
      next: "Verify their own plan too, or use --clear-throttles.",
    });
  }
  const isDown = ({ resource }: ConfigChange): boolean =>
    resource.type === "broker" && down.includes(Number(resource.name));
  return { changes: all.filter((change) => !isDown(change)), warnings };
}

function namesIn(changes: readonly ConfigChange[], type: ConfigResource["type"]): string[] {
  return unique(changes.filter(({ resource }) => resource.type === type).map(({ resource }) => resource.name));
}

/** Returns what the throttles were. If any cannot be set, none stays. */
export async function setThrottles(
  session: Session,
  { moves, running }: Pick<Inspection, "moves" | "running">,
  changes: readonly ConfigChange[],
): Promise<Setting[]> {
  if (changes.length === 0 && !session.log) return [];
  const topics = unique([...moves.map(({ topic }) => topic), ...namesIn(changes, "topic")]);
  // With the state topic, the standing rates of other brokers are noted too, since --verify would delete them.
  const brokers = session.log ? session.live : namesIn(changes, "broker").map(Number);
  const earlier = await readSettings(session, { brokers, topics }).catch((error: unknown) => {
    if (changes.length > 0 || !(error instanceof ClusterError)) throw error;
    return [];
  });
  await saveEarlierValues(session, earlier, changes, running);
  const rejections = await session.env.cluster.alterConfigs(changes);
  const refused = new Set(rejections.map(({ item }) => item));
  if (refused.size > 0) {
    const written = changes.filter((change) => !refused.has(change));
    await revertThrottles(session, written, [], earlier);
  }
  throwIfRejected(rejections);
  return earlier;
}

/** Submits every move. If Kafka refuses some, their throttles are reverted, and the error says what did start. */
export async function submitMoves(
  session: Session,
  inspection: Inspection,
  rates: Rates,
  earlier: readonly Setting[],
): Promise<void> {
  const { cluster } = session.env;
  const { moves, running } = inspection;
  const keepThrottlesOf = async (started: readonly Move[]): Promise<void> => {
    const needed = throttlesFor(session, { moves: started, running, placements: [] }, rates).changes;
    await revertThrottles(
      session,
      throttlesFor(session, inspection, rates).changes,
      started.length > 0 ? needed : [],
      earlier,
    );
  };
  const rejections = await cluster.reassign(moves).catch(async (error: unknown) => {
    // After a time-out the moves may yet start, and so keep their throttles.
    if (!(error instanceof ClusterError) || error.retriable) throw error;
    const [before, now] = [byPartitionName(running), await cluster.listReassignments()];
    const begun = byPartitionName(now.filter((move) => !before.has(partitionName(move))));
    await keepThrottlesOf(moves.filter((move) => begun.has(partitionName(move))));
    throw error;
  });
  if (rejections.length === 0) return;
  const refused = byPartitionName(rejections.map(({ item }) => item));
  const started = moves.filter((move) => !refused.has(partitionName(move)));
  await keepThrottlesOf(started);
  throw rejected(
    rejectionLines(rejections),
    started.length === 0
      ? { next: "Nothing has started, and no throttle is left." }
      : {
          details: linesByTopic(started).map((line) => `started: ${line}`),
          next: `Only the throttles of ${counted(started.length, "partition")} that started are left. Follow with --verify, or stop with --cancel.`,
        },
  );
}

export function rejectionLines(rejections: readonly Rejection<PartitionRef>[]): string[] {
  return rejections
    .toSorted((a, b) => comparePartitions(a.item, b.item))
    .map(({ item, error }) => `${partitionName(item)}: ${(error.exception ?? error).message}`);
}

async function revertThrottles(
  { env }: Session,
  written: readonly ConfigChange[],
  needed: readonly ConfigChange[],
  earlier: readonly Setting[],
): Promise<void> {
  const values = new Map([...earlier, ...needed].map((setting) => [configName(setting), setting.value]));
  const rejections = await env.cluster.alterConfigs(
    written.map((change) => changeTo(change, values.get(configName(change)) ?? null)),
  );
  if (rejections.length === 0) return;
  env.reporter.warn({
    code: "THROTTLES_LEFT",
    message: "Some throttles could not be taken back:",
    details: rejections.map(({ item }) => configName(item)),
    next: "Remove them with --clear-throttles.",
  });
}

function rejected(lines: readonly string[], advice: Pick<Finding, "details" | "next">): OperatorError {
  return new TerseError("REASSIGNMENT_REJECTED", ["Error reassigning partition(s):", ...lines], advice);
}

function existingAssignment(running: readonly Reassignment[]): OperatorError {
  return new TerseError(
    "REASSIGNMENT_RUNNING",
    "Cannot execute because there is an existing partition assignment.  Use --additional to override this and create a new partition assignment in addition to the existing one. The --additional flag can also be used to change the throttle by resubmitting the current reassignment.",
    { next: `--list shows the ${counted(running.length, "move")} under way.` },
  );
}
