import { dirName, isSameDir } from "../../model/cluster/log-dirs.ts";
import { descriptionOf, operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import {
  type BrokerStatus,
  type DirStatus,
  isEmpty,
  isRunningPhase,
  type OperationStatus,
  type Phase,
  type RemainingReplicas,
  type Status,
} from "../../model/operation/operation.ts";
import type { ServiceStatus } from "../../model/operation/service.ts";
import { isMaintenance, leavingOf, logDirOf, maintenanceOf } from "../../model/operation/spec.ts";
import { formatRate, formatThrottle } from "../../model/units.ts";
import { brokerFlag, counted, dirFlags, listed } from "../../model/words.ts";
import { taskStatusOf } from "../task-status.ts";
import { marksLines } from "./maintenance.ts";
import { movingNames, progressLine } from "./progress.ts";
import { restartLines } from "./restart.ts";
import { renderUnevenLoad } from "./service.ts";
import { paragraph, type Style } from "./style.ts";

/** Confluent's five lines for each broker, then our own. */
export function renderStatus({ brokers, dirs = [], operation, suspended }: Status, style: Style): string {
  const running = operation && isRunningPhase(operation.phase) ? operation : undefined;
  if (brokers.length + dirs.length === 0) return "No broker removal is on record.\n";
  const waits = suspended && running ? [`Suspended until the ${operationPhrase(running.spec)} has ended.`] : [];
  const ofDirs = dirs.map((dir) =>
    [...dirLines(dir, running), ...(isSameDir(logDirOf(suspended?.spec), dir) ? waits : [])]
      .map((line, at) => paragraph(at === 0 ? line : `  ${line}`, style, "    "))
      .join(""),
  );
  return brokers
    .map((broker) => {
      const ours = [
        ...(running && leavingOf(running.spec).includes(broker.brokerId) ? runningLines(running) : []),
        ...(leavingOf(suspended?.spec).includes(broker.brokerId) ? waits : []),
        ...brokerLines(broker),
      ];
      return [
        ...confluentLines(broker).map((line) => `${line}\n`),
        ...ours.map((line) => paragraph(`  ${line}`, style, "    ")),
      ].join("");
    })
    .concat(ofDirs)
    .join("\n");
}

export const PHASE_WORDS: Readonly<Record<Phase, string>> = {
  submitted: "starting",
  moving: "moving replicas",
  stopping: "stopping the brokers",
  "awaiting-shutdown": "waiting for the brokers to be stopped",
  drained: "drained",
  removed: "finished",
  rebalanced: "finished",
  failed: "failed",
  cancelled: "cancelled",
};

/** Maintenance has the phases of any operation, but moves no replica. */
export function phasePhrase({ phase, spec }: Pick<OperationStatus, "phase" | "spec">): string {
  return isMaintenance(spec) && isRunningPhase(phase) ? "under way" : PHASE_WORDS[phase];
}

/** Confluent's lines, which speak of balancing that starts by itself, and then the operation that someone started. */
export function renderBalancerStatus(status: Status, service: ServiceStatus, style: Style): string {
  return renderUnevenLoad(service, style) + renderOperations(status, style);
}

/** The running operation or else the last one, any that is suspended, and the marks. */
export function renderOperations({ operation, suspended, marks }: Status, style: Style): string {
  const marked = (marks ? marksLines(marks) : []).map((line) => paragraph(line, style, "    ")).join("");
  if (!operation) return `No operation is running.\n${marked}`;
  const { phase, updatedAt, error } = operation;
  const isRunning = isRunningPhase(phase);
  const heading = `${isRunning ? "Running" : "No operation is running. Last"}: ${operationPhrase(operation.spec)}, ${phasePhrase(operation)} (${isRunning ? "since" : "at"} ${updatedAt})`;
  const details = [...(isRunning ? runningLines(operation) : []), ...(error === undefined ? [] : [`Error: ${error}`])];
  const waiting = suspended
    ? [
        `Suspended: ${operationPhrase(suspended.spec)}, which ${suspended.paused ? "stays paused" : "goes on"} afterwards`,
      ]
    : [];
  const lines = [heading, ...details.map((line) => `  ${line}`), ...waiting];
  return lines.map((line) => paragraph(line, style, "    ")).join("") + marked;
}

/** What `--throttle`, `--pause` or `--resume` has changed. */
export function steeringLines(
  operation: OperationStatus,
  changed: { rate: boolean; pause: boolean },
  dryRun: boolean,
): string[] {
  const { paused, phase, driver } = operation;
  const subject = `The ${operationPhrase(operation.spec)}`;
  if (!isRunningPhase(phase)) return [`${subject} ended meanwhile: ${PHASE_WORDS[phase]}.`];
  const is = dryRun ? "would be" : "is";
  const ofMoves = maintenanceOf(operation.spec)
    ? "Kafka goes on copying, but no more leaders change"
    : "moves in flight finish, and no more start";
  const effect =
    operation.spec.kind === "restart" ? "a restart command that is running finishes, and no more start" : ofMoves;
  const pauseLine = paused
    ? `${subject} ${is} paused: ${effect} until ${operationCommand(operation.spec, "resume")}.`
    : `${subject} ${is} no longer paused.`;
  return [
    ...(changed.rate ? [`${subject} ${is} throttled to ${throttlePhrase(operation)}.`] : []),
    ...(changed.pause ? [pauseLine] : []),
    ...(driver
      ? []
      : [
          `No process is working on it${operation.spec.kind === "restart" ? "" : ", so the throttles of its last moves stay"}. To carry on, run ${operationCommand(operation.spec, "run")} as before.`,
        ]),
  ];
}

export function throttlePhrase({ throttleBytesPerSec, autoThrottle }: OperationStatus): string {
  return `${formatThrottle(throttleBytesPerSec)}${autoThrottle ? ` (auto, up to ${formatRate(autoThrottle.mostBytesPerSec)})` : ""}`;
}

function confluentLines({ brokerId, removal }: BrokerStatus): string[] {
  if (!removal) return [`Broker ${brokerId} has no removal on record.`];
  const status = taskStatusOf(removal);
  return [
    `Broker ${brokerId} removal status - ${status.task}. Sub-task statuses:`,
    `  Broker Replica Exclusion: ${status.exclusion}`,
    `  Partition Reassignment: ${status.reassignment}`,
    `  Broker Shutdown: ${status.shutdown}`,
    `  Shutdown Scheduled: ${status.shutdownScheduled}`,
  ];
}

function runningLines(operation: OperationStatus): string[] {
  const { spec, driver, cancelRequested, paused } = operation;
  // Of a restart's own progress, only the catching up and the reason for a wait say anything.
  const isIdle =
    spec.kind === "restart" && !(operation.progress?.catchingUp && operation.restart?.step?.stage === "restoring");
  const [progress, waitingFor] = isIdle ? [undefined, operation.progress?.waitingFor] : [operation.progress];
  const resume = operationCommand(operation.spec, cancelRequested ? "cancel" : "run");
  return [
    ...(spec.kind === "restart" ? restartLines(spec.brokerIds, operation.restart) : []),
    ...(waitingFor && driver && !paused ? [`Waiting: ${waitingFor}`] : []),
    ...(progress
      ? [
          `Progress: ${progressLine(driver ? progress : { ...progress, bytesPerSec: undefined, remainingMs: undefined })}`,
        ]
      : []),
    ...(descriptionOf(operation.spec).copiesData ? [`Throttle: ${throttlePhrase(operation)}`] : []),
    ...(progress?.movingNames?.length ? [`In flight${driver ? "" : " when last driven"}${movingNames(progress)}`] : []),
    ...(paused
      ? [
          `Paused: no new ${spec.kind === "restart" ? "restart" : "move"} starts until ${operationCommand(operation.spec, "resume")}`,
        ]
      : []),
    ...(cancelRequested ? ["A cancel has been asked for."] : []),
    driver
      ? `Driven by: process ${driver.pid} on ${driver.host}, last heard at ${driver.renewedAt} (if that is long ago, resume with ${resume})`
      : `Driven by: nobody; resume with ${resume}`,
  ];
}

function brokerLines({ brokerId, removal, unrestoredKeys, remaining }: BrokerStatus): string[] {
  const flag = brokerFlag([brokerId]);
  const next =
    remaining && !isEmpty(remaining)
      ? `do not stop it; drain it again with ${flag} --delete`
      : `stop the broker, then finish with ${flag} --delete`;
  return [
    ...(removal?.error === undefined ? [] : [`Error: ${removal.error}`]),
    ...(removal?.phase === "awaiting-shutdown" ? [`Next: ${next}`] : []),
    ...(unrestoredKeys.length > 0
      ? [`Still set by us: ${listed(unrestoredKeys)} (once a broker with this id is up, clear with ${flag} --cancel)`]
      : []),
    ...(remaining ? [`Now: ${remainingPhrase(remaining)}`] : []),
  ];
}

function dirLines(dir: DirStatus, running: OperationStatus | undefined): string[] {
  const { removal, remaining } = dir;
  const isEmptied = removal?.phase === "rebalanced" && removal.emptied;
  const stands = removal
    ? `${isEmptied ? "emptied" : PHASE_WORDS[removal.phase]} (${removal.updatedAt})`
    : "no emptying on record";
  const next =
    remaining && !isEmpty(remaining)
      ? `do not take the disk away; run ${dirFlags(dir)} --delete again`
      : `it takes no new replicas until ${dirFlags(dir)} --cancel`;
  return [
    `Log directory ${dirName(dir)}: ${stands}`,
    ...(running && isSameDir(logDirOf(running.spec), dir) ? runningLines(running) : []),
    ...(removal?.error === undefined ? [] : [`Error: ${removal.error}`]),
    ...(remaining ? [`Now: ${remainingPhrase(remaining)}`] : []),
    ...(removal?.closed && !isRunningPhase(removal.phase) ? [`Next: ${next}`] : []),
  ];
}

function remainingPhrase(remaining: RemainingReplicas): string {
  if (isEmpty(remaining)) return "empty";
  const { replicas, unassigned, hiddenTopics } = remaining;
  const parts = [
    ...(replicas.length > 0 ? [`holds ${counted(replicas.length, "replica")}`] : []),
    ...(unassigned.length > 0 ? [`has ${counted(unassigned.length, "unassigned replica")} on disk`] : []),
    ...(hiddenTopics.length > 0 ? [`may hold topics that ACLs hide: ${listed(hiddenTopics)}`] : []),
  ];
  return `not empty; it ${parts.join(", and ")}`;
}
