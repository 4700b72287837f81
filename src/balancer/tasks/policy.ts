import { type DirRef, dirName } from "../../model/cluster/log-dirs.ts";
import { lateReplicas } from "../../model/cluster/observers.ts";
import { type BrokerId, isOwnTopic, STATE_TOPIC } from "../../model/cluster/partition.ts";
import { type Broker, holdersOf, isMoving, type Partition, type Snapshot } from "../../model/cluster/snapshot.ts";
import { groupBy, Tally, unique, without } from "../../model/collections.ts";
import { otherBalancerRefusal } from "../../model/config/other-balancer.ts";
import { excludesTopic, SETTING_PREFIX, type Settings } from "../../model/config/settings.ts";
import type { Finding } from "../../model/errors.ts";
import { operationPhrase, taskPhrase } from "../../model/operation/kinds.ts";
import { addedBy } from "../../model/operation/plan.ts";
import type { OwnTask, TaskKind } from "../../model/operation/spec.ts";
import { taskOf } from "../../model/operation/spec.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersPhrase, brokersThat, linesByTopic, listed } from "../../model/words.ts";
import { plainOptions } from "../../plan/context.ts";
import { offlineFinding } from "../../plan/findings/obstacles.ts";
import { volumesByBroker } from "../../plan/log-dirs/volumes.ts";
import type { Operation } from "../../state/records.ts";
import { type Imbalance, imbalancePhrase } from "../watch/imbalance.ts";
import type { Roles } from "../watch/roles.ts";
import { isOpen, type Window } from "./window.ts";

/** What the service does next. Pure: all that it has watched, and the time, arrive as arguments. */

/** What the last scan shows, worked out once, since the policy is asked far more often. */
export interface ClusterHealth {
  /** Drained and demoted brokers count as excluded here. */
  readonly snapshot: Snapshot;
  /** Down, and named in a replica list. */
  readonly gone: readonly BrokerId[];
  /** Those of them that have a replica which can be copied from elsewhere. */
  readonly healable: readonly BrokerId[];
  readonly full: readonly BrokerId[];
  /** Past the limit on a broker that as a whole is not. */
  readonly fullDirs: readonly DirRef[];
  readonly offline?: Finding;
  readonly moving: boolean;
  readonly underReplicated: boolean;
}

export interface PolicyInput {
  readonly health: ClusterHealth;
  readonly settings: Settings;
  readonly roles: Roles;
  readonly goneForMs: Readonly<Record<string, number>>;
  /** Those that are down for maintenance, with time left. */
  readonly awaited?: readonly BrokerId[];
  /** Since a broker that holds replicas last came back. */
  readonly sinceReturnMs: number;
  readonly imbalances: readonly (Imbalance & { readonly lastedMs: number })[];
  /** How long an imbalance must last. */
  readonly unevenForMs: number;
  readonly window?: Window;
  readonly wallMs: number;
  readonly running?: Operation;
  /** Not to be tried now, after a failure or a cancel. */
  readonly heldBack: readonly TaskKind[];
}

export type Action =
  | { readonly kind: "wait" }
  | { readonly kind: "stop"; readonly reason: string }
  /** "displace" stops the running task for this one, and "join" adds brokers to the running fill. */
  | { readonly kind: "start" | "displace" | "join"; readonly task: OwnTask };

export interface Decision {
  readonly action: Action;
  /** What it sees and does not act on. */
  readonly findings: readonly Finding[];
}

interface Demand {
  readonly task?: OwnTask;
  readonly findings: readonly Finding[];
}

const RANKS: Readonly<Record<TaskKind, number>> = { heal: 2, fill: 1, relieve: 1, balance: 0 };
/** Of `unevenForMs`: the wait after a broker's return, in case the next one is about to restart. */
const AFTER_RETURN_FRACTION = 0.2;
const MINUTE_MS = 60_000;
const NO_NEED: Demand = { findings: [] };
const WAIT: Action = { kind: "wait" };

/** `lingering` are the bytes that each broker may be about to delete. */
export function healthOf(snapshot: Snapshot, settings: Settings, lingering = new Tally<BrokerId>()): ClusterHealth {
  const { maxDiskLoad } = settings;
  const down = snapshot.brokers.filter(({ live }) => !live).map(({ id }) => id);
  const [bytes, gone, healable] = [new Tally<BrokerId>(), new Set<BrokerId>(), new Set<BrokerId>()];
  // Samples that are lost with their broker cannot be healed, and must hold nothing up.
  const partitions = snapshot.partitions.filter(
    ({ topic, leader }) => leader !== null || !isOwnTopic(topic) || topic === STATE_TOPIC,
  );
  for (const partition of partitions) {
    for (const id of holdersOf(partition)) {
      bytes.add(id, partition.sizeBytes ?? 0);
      if (!down.includes(id)) continue;
      gone.add(id);
      if (partition.leader !== null && partition.replicas.includes(id)) healable.add(id);
    }
  }
  const isFull = ({ id, live, diskBytes = Infinity, otherBytes = 0 }: Broker): boolean =>
    live && bytes.of(id) + Math.max(0, otherBytes - lingering.of(id)) > maxDiskLoad * diskBytes;
  const offline = snapshot.partitions.filter(({ topic, leader }) => leader === null && !isOwnTopic(topic));
  const fullDirs = [...volumesByBroker({ ...snapshot, liveSettings: undefined }, plainOptions(settings)).values()]
    .filter(({ broker }) => !isFull(broker))
    .flatMap(({ broker, volumes }) =>
      volumes.flatMap(({ dirs, bytes, otherBytes, limitBytes }) =>
        bytes > limitBytes + Math.min(otherBytes, lingering.of(broker.id))
          ? dirs.map(({ path }) => ({ brokerId: broker.id, path }))
          : [],
      ),
    );
  return {
    snapshot,
    gone: down.filter((id) => gone.has(id)),
    healable: down.filter((id) => healable.has(id)),
    full: snapshot.brokers.filter(isFull).map(({ id }) => id),
    fullDirs,
    offline: gone.size > 0 && offline.length > 0 ? offlineFinding(offline, snapshot) : undefined,
    moving: snapshot.partitions.some(isChanging),
    underReplicated: partitions.some(
      (one) => one.isr.length < one.replicas.length && lateReplicas(snapshot, one).length > 0,
    ),
  };
}

function isChanging(partition: Partition): boolean {
  return isMoving(partition) || partition.futureDirs !== undefined;
}

/** Why loads say nothing about balance just now, if they do not. */
export function whyUnstable({ gone, moving, underReplicated }: ClusterHealth): string | undefined {
  if (gone.length > 0) return "a broker is down";
  if (moving) return "partitions are being moved";
  return underReplicated ? "some replicas are out of sync" : undefined;
}

export function decide(input: PolicyInput): Decision {
  const { settings, running, heldBack } = input;
  if (!settings.enabled) return { action: WAIT, findings: [] };
  const rival = otherBalancerRefusal(input.health.snapshot, settings);
  if (rival && !running) return { action: WAIT, findings: [rival] };

  const needs = [healing(input), filling(input), relief(input), balancing(input)];
  const findings = needs.flatMap(({ findings }) => findings);
  const tasks = needs.flatMap(({ task }) => (task && !heldBack.includes(task.kind) ? task : []));
  const [task] = tasks;
  if (!running) return { action: task ? { kind: "start", task } : WAIT, findings };
  if (task?.kind === "heal" && waitsInVain(input, running)) return { action: { kind: "displace", task }, findings };
  const runningTask = taskOf(running.spec);
  if (!runningTask || running.paused) {
    // No other operation of a person's is stopped, and a pause is a wish that nothing moves.
    const message = task && `The ${taskPhrase(task)} waits for the ${operationPhrase(running.spec)} to end.`;
    findings.push(...(message && task.kind !== runningTask?.kind ? [{ code: "TASK_WAITS", message }] : []));
  }
  if (!runningTask || running.cancelRequested) return { action: WAIT, findings };

  const reason = reasonToStop(input, running, runningTask);
  if (reason) return { action: { kind: "stop", reason }, findings };
  if (running.paused) return { action: WAIT, findings };
  if (task && RANKS[task.kind] > RANKS[runningTask.kind]) return { action: { kind: "displace", task }, findings };
  const fill = runningTask.kind === "fill" ? tasks.find(({ kind }) => kind === "fill") : undefined;
  const joins = fill && without(fill.brokerIds, runningTask.brokerIds).length > 0;
  return { action: joins ? { kind: "join", task: fill } : WAIT, findings };
}

/** A restoration or recovery whose broker stays down would hold healing back for good. */
function waitsInVain({ health, settings, goneForMs }: PolicyInput, running: Operation): boolean {
  const { spec, paused, cancelRequested } = running;
  // It would wait for ever for a safe moment, or for its own node.
  if (spec.kind === "restart") return !paused && !cancelRequested;
  if ((spec.kind !== "restoration" && spec.kind !== "recovery") || paused || cancelRequested) return false;
  // A broker that holds nothing has no failure clock.
  const isLost = (id: BrokerId): boolean =>
    !health.snapshot.brokers.some((broker) => broker.id === id && broker.live) &&
    (goneForMs[id] ?? Infinity) >= settings.brokerFailureThresholdMs;
  return spec.brokerIds.some(isLost);
}

function reasonToStop(
  { health, settings, window, wallMs }: PolicyInput,
  { rounds }: Operation,
  { kind, brokerIds }: OwnTask,
): string | undefined {
  const idsOf = (isSo: (broker: Broker) => unknown): BrokerId[] =>
    health.snapshot.brokers.filter(isSo).map(({ id }) => id);
  const closed = idsOf(({ id, excluded }) => excluded && rounds.at(-1)?.some((move) => addedBy(move).includes(id)));
  if (closed.length > 0) return `${brokersPhrase(closed)} may no longer be given replicas`;
  if (kind === "heal") {
    const back = idsOf(({ id, live }) => live && brokerIds.includes(id));
    if (back.length > 0) return `${brokersPhrase(back)} came back`;
    return settings.brokerFailureThresholdMs < 0 ? "healing was switched off" : undefined;
  }
  const topics = unique(rounds.at(-1)?.map(({ topic }) => topic) ?? []);
  const stayPut = topics.filter((topic) => !isOwnTopic(topic) && excludesTopic(settings, topic));
  if (stayPut.length > 0) return `${listed(stayPut)} may no longer be moved`;
  if (kind !== "balance") return undefined;
  if (settings.unevenLoadTrigger !== "ANY_UNEVEN_LOAD") return "the trigger is no longer ANY_UNEVEN_LOAD";
  if (health.gone.length > 0) return `${brokersPhrase(health.gone)} went down`;
  return window && !isOpen(window, wallMs) ? `the window ${window.text} has closed` : undefined;
}

function healing({ health, settings, goneForMs, awaited: inMaintenance = [] }: PolicyInput): Demand {
  const { gone, healable, offline, snapshot } = health;
  const thresholdMs = settings.brokerFailureThresholdMs;
  if (gone.length === 0) return NO_NEED;
  const findings = offline ? [offline] : [];
  const outage = outageOf(snapshot.brokers, gone);
  if (outage) return { findings: [outage, ...findings] };

  const spared = healable.filter((id) => inMaintenance.includes(id));
  if (spared.length > 0) {
    const message = `${brokersThat(spared, "is", "are")} down for maintenance. No replica is rebuilt elsewhere until the time given with --back-within has passed.`;
    findings.push({ code: "BROKER_IN_MAINTENANCE", message });
  }
  const overdue = without(healable, spared).filter((id) => thresholdMs >= 0 && (goneForMs[id] ?? 0) >= thresholdMs);
  const awaited = without(healable, [...overdue, ...spared]);
  const threshold = `${SETTING_PREFIX}heal.broker.failure.threshold.ms`;
  if (awaited.length > 0) {
    const then =
      thresholdMs < 0
        ? `Nothing will be rebuilt, since ${threshold} is -1.`
        : `Replicas are rebuilt elsewhere once a broker has been gone for ${formatDuration(thresholdMs)}.`;
    // In whole minutes, since each change is a new record.
    const details = awaited.flatMap((id) => {
      const minutes = Math.floor((goneForMs[id] ?? 0) / MINUTE_MS);
      return minutes > 0 && thresholdMs >= 0 ? `broker ${id}: gone for ${formatDuration(minutes * MINUTE_MS)}` : [];
    });
    findings.unshift({ code: "BROKER_DOWN", message: `${brokersThat(awaited, "is", "are")} down. ${then}`, details });
  }
  if (overdue.length === 0) return { findings };
  const reason = `${brokersThat(overdue, "has", "have")} been gone for more than ${formatDuration(thresholdMs)}.`;
  return { task: { kind: "heal", brokerIds: overdue, reason }, findings };
}

/** So much is more likely cut off than lost, and copying all of it would burden the brokers that are left. */
function outageOf(brokers: readonly Broker[], gone: readonly BrokerId[]): Finding | undefined {
  const counted = brokers.filter(({ id, live }) => live || gone.includes(id));
  const lostRacks = [...groupBy(counted, ({ rack }) => rack)].flatMap(([rack, members]) =>
    rack !== undefined && members.every(({ live }) => !live) ? rack : [],
  );
  const next = "Bring them back. If they are lost for good, add brokers and remove these with kafka-remove-brokers.";
  const down = `${brokersThat(gone, "is", "are")} down`;
  if (lostRacks.length > 0) {
    const racks = `${lostRacks.length === 1 ? "rack" : "racks"} ${listed(lostRacks)}`;
    return {
      code: "RACK_DOWN",
      message: `${down}, which leaves none in ${racks}, so no replica is rebuilt elsewhere.`,
      next,
    };
  }
  if (3 * gone.length <= counted.length) return undefined;
  return {
    code: "MANY_DOWN",
    message: `${down}, more than a third of ${counted.length}, so no replica is rebuilt elsewhere.`,
    next,
  };
}

function filling(input: PolicyInput): Demand {
  const { health, roles } = input;
  const open = health.snapshot.brokers.filter(({ live, cordoned }) => live && !cordoned);
  const drained = open.filter(({ id }) => roles[id] === "drained").map(({ id }) => id);
  const findings = (drained.length > 0 ? [drained] : []).map((ids) => ({
    code: "BROKER_DRAINED",
    message: `${brokersThat(ids, "was", "were")} emptied by somebody, and will not be refilled.`,
    next: `To fill ${ids.length === 1 ? "it" : "them"}: kafka-rebalance-cluster --rebalance --fill ${ids}`,
  }));
  const brokerIds = open.filter(({ id, excluded }) => roles[id] === "new" && !excluded).map(({ id }) => id);
  if (brokerIds.length === 0) return { findings };
  const reason = `${brokersThat(brokerIds, "has", "have")} joined with less than a fair share.`;
  const need = onceStable(input, { kind: "fill", brokerIds, reason });
  return { ...need, findings: [...findings, ...need.findings] };
}

function relief(input: PolicyInput): Demand {
  const { health, settings } = input;
  const { full, fullDirs } = health;
  if (full.length + fullDirs.length === 0) return NO_NEED;
  const past = `past disk.max.load (${settings.maxDiskLoad}).`;
  const dirsAre =
    fullDirs.length === 1
      ? `directory ${fullDirs.map(dirName)} is`
      : `directories ${listed(fullDirs.map(dirName))} are`;
  const reason = [
    ...(full.length > 0 ? [`${brokersThat(full, "is", "are")} ${past}`] : []),
    ...(fullDirs.length > 0 ? [`The log ${dirsAre} ${past}`] : []),
  ].join(" ");
  const brokerIds = unique([...full, ...fullDirs.map(({ brokerId }) => brokerId)]);
  return onceStable(input, { kind: "relieve", brokerIds, reason });
}

/** A broker that stays down must not hold these up for good, so only a recent loss or return does. */
function onceStable({ health, goneForMs, sinceReturnMs, unevenForMs, running }: PolicyInput, task: OwnTask): Demand {
  const waits = (why: string, details?: readonly string[]): Demand => ({
    findings: running ? [] : [{ code: "TASK_WAITS", message: `The ${taskPhrase(task)} waits: ${why}.`, details }],
  });
  const isRestarting =
    health.gone.some((id) => (goneForMs[id] ?? 0) < unevenForMs) || sinceReturnMs < AFTER_RETURN_FRACTION * unevenForMs;
  if (isRestarting) return waits("brokers seem to be restarting");
  if (outageOf(health.snapshot.brokers, health.gone)) return waits("too many brokers are down");
  if (health.moving && !running)
    return waits("something else is moving partitions", linesByTopic(health.snapshot.partitions.filter(isChanging)));
  return { task, findings: [] };
}

function balancing({ health, settings, imbalances, unevenForMs, window, wallMs, running }: PolicyInput): Demand {
  if (settings.unevenLoadTrigger !== "ANY_UNEVEN_LOAD" || imbalances.length === 0 || running) return NO_NEED;
  const waits = (until: string): Demand => ({
    findings: [
      { code: "UNEVEN_LOAD", message: `The load is uneven. ${until}`, details: imbalances.map(imbalancePhrase) },
    ],
  });
  const why = whyUnstable(health);
  if (why) return waits(`It is not balanced while ${why}.`);
  const lasting = imbalances.find(({ lastedMs }) => lastedMs >= unevenForMs);
  if (!lasting) return waits(`It is balanced once that has lasted ${formatDuration(unevenForMs)} (--uneven-for).`);
  if (window && !isOpen(window, wallMs)) return waits(`It is balanced within ${window.text} (--window).`);
  const reason = `The load has been uneven for ${formatDuration(unevenForMs)} or more: ${imbalancePhrase(lasting)}.`;
  return { task: { kind: "balance", brokerIds: [], reason }, findings: [] };
}
