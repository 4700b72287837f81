import { dirName } from "../../model/cluster/log-dirs.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import type { Cancellation, LeftoverBrokerConfigs, Outcome, Refill } from "../../model/operation/operation.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { isMaintenance, leavingOf, logDirOf, maintenanceOf } from "../../model/operation/spec.ts";
import { brokerFlag, brokersPhrase, brokersThat, counted, listed } from "../../model/words.ts";
import { emptiedLines } from "./log-dirs.ts";
import { afterCancelLine, maintainedLines } from "./maintenance.ts";
import { movingNames, progressLine } from "./progress.ts";

/** The closing sentences of a command, a paragraph each. */

export function outcomeLines(outcome: Outcome, name: Intent): string[] {
  const [ids, logDir] = [leavingOf(name), logDirOf(name)];
  const maintenance = maintenanceOf(name);
  switch (outcome.kind) {
    case "removed":
      return [
        outcome.already ? `${brokersThat(ids, "was", "were")} removed already. Nothing to do.` : removedLine(ids),
        ...outcome.inherited.flatMap(leftoverConfigLines),
      ];
    case "awaiting-shutdown": {
      const { stillUp, quorumRisk, inherited, cordoned } = outcome;
      const them = stillUp.length === 1 ? "it" : "them";
      const advice = quorumRisk
        ? [
            `${brokersThat(stillUp, "is", "are")} empty, but must not be stopped. ${quorumRisk.message}`,
            quorumRisk.next ?? "",
          ]
        : [
            `${brokersThat(stillUp, "is", "are")} empty and safe to stop.`,
            `Stop ${them}, then run the same command again to unregister ${them}.`,
            exclusionLine(stillUp, cordoned),
          ];
      return [
        ...(inherited.length > 0 ? [removedLine(inherited.map(({ brokerId }) => brokerId))] : []),
        ...inherited.flatMap(leftoverConfigLines),
        ...advice,
      ];
    }
    case "drained":
      return [
        `${brokersThat(ids, "is", "are")} empty, and still registered.`,
        exclusionLine(ids, outcome.cordoned),
        `To finish the removal, run this again without --no-shutdown. To lift the exclusion, use ${brokerFlag(ids)} --cancel.`,
      ];
    case "emptied":
      return logDir ? emptiedLines(logDir, outcome.cordoned) : [];
    case "rebalanced":
      return outcome.already ? [] : [`The ${operationPhrase(name)} is finished.`];
    case "demoted":
    case "restored":
    case "recovered":
      return maintainedLines(outcome, name);
    case "restarted":
      return [`The ${operationPhrase(name)} is finished.`];
    case "cancelled":
      if (name.kind === "restart") return [`The ${operationPhrase(name)} was cancelled.`];
      if (maintenance) return [`The ${operationPhrase(name)} was cancelled. ${afterCancelLine(maintenance)}`];
      return [
        `The ${operationPhrase(name)} was cancelled. Finished moves stay${ids.length > 0 ? ", and the exclusion is lifted" : logDir ? ", and the directory is open again" : ""}.`,
        ...(outcome.shutdownRan ? [`The shutdown command had already run, so ${brokersPhrase(ids)} may be down.`] : []),
      ];
    case "handed-over":
      return [`The service has taken on the ${operationPhrase(name)}. Watch it with --describe.`];
    case "unfinished":
      return unfinishedLines(outcome, name);
  }
}

function unfinishedLines({ progress, withService }: Extract<Outcome, { kind: "unfinished" }>, name: Intent): string[] {
  const state =
    progress &&
    name.kind !== "restart" &&
    progressLine({ ...progress, bytesPerSec: undefined, remainingMs: undefined });
  const notFinished = `The ${operationPhrase(name)} is not finished${state ? `: ${state}` : ""}.`;
  const cancel = operationCommand(name, "cancel");
  if (withService && name.kind !== "restart") {
    const next = `To follow it, run the same command again. To stop it, use ${cancel}.`;
    return [notFinished, `The kafka-balancer service carries on with it. ${next}`];
  }
  if (isMaintenance(name)) {
    const goesOn = name.kind === "recovery" ? " Kafka carries on with the resync, still throttled." : "";
    return [notFinished + goesOn, `To resume, run the same command again. To give it up, use ${cancel}.`];
  }
  return [
    notFinished,
    ...(progress?.partitionsMoving
      ? [
          `Kafka carries on with ${counted(progress.partitionsMoving, "move")} in flight, still throttled${movingNames(progress)}.`,
        ]
      : []),
    `To resume, run the same command again. To undo what is in flight, use ${cancel}.`,
  ];
}

export function cancellationLines(cancellation: Cancellation, dryRun: boolean): string[] {
  const { intent, wasRunning, included, opened, cleared, finished } = cancellation;
  const [brokerIds, logDir, maintenance] = [leavingOf(intent), logDirOf(intent), maintenanceOf(intent)];
  const effect = maintenance
    ? `. ${afterCancelLine(maintenance)}`
    : intent.kind === "restart"
      ? "."
      : ": moves in flight go back, and finished ones stay.";
  const steps = [
    ...(wasRunning ? [["Cancelled", "cancel", `the ${operationPhrase(intent)}${effect}`]] : []),
    ...(included.length > 0
      ? [["Lifted", "lift", `the exclusion of ${brokersPhrase(included)} from new replicas.`]]
      : []),
    ...(opened ? [["Opened", "open", `${dirName(opened)} to new replicas again.`]] : []),
    ...(cleared.length > 0
      ? [["Cleared", "clear", `the configs that an earlier operation left on ${brokersPhrase(cleared)}.`]]
      : []),
  ];
  if (steps.length === 0 && logDir)
    return [`Nothing to cancel: ${dirName(logDir)} is not being emptied or kept empty.`];
  if (steps.length === 0) {
    return [
      `Nothing to cancel: no operation is running${brokerIds.length > 0 ? `, and no exclusion holds for ${brokersPhrase(brokerIds)}` : ""}.`,
    ];
  }
  if (!finished && !dryRun) return ["The cancel is not finished. Run the same command again."];
  return steps.map(([did, would, what]) => `${dryRun ? `Would ${would}` : did} ${what}`);
}

export function refillLine({ brokerIds, awaits }: Refill, dryRun: boolean): string {
  const when = awaits ? `, once the service is ${awaits === "enable" ? "switched on" : "running again"}` : "";
  const filled = `${dryRun ? "would" : "will"} be filled`;
  return `${brokersThat(brokerIds, filled, filled)} by the kafka-balancer service${when}. To prevent that, run kafka-rebalance-cluster --exclude ${brokerIds}.`;
}

function exclusionLine(ids: readonly BrokerId[], cordoned: boolean): string {
  if (cordoned) return "Meanwhile a cordon keeps new replicas away.";
  return `The plans of kafka-ballast will keep replicas away, but this Kafka cannot cordon, and may still place a new topic there. Just before stopping, confirm with ${brokerFlag(ids)} --describe --check.`;
}

function removedLine(ids: readonly BrokerId[]): string {
  return `${brokersThat(ids, "is", "are")} removed: empty, down and unregistered.`;
}

function leftoverConfigLines({ brokerId, ourKeys, otherKeys }: LeftoverBrokerConfigs): string[] {
  const keys = [...new Set([...ourKeys, ...(otherKeys ?? [])])];
  const reuse = `A new broker with id ${brokerId} would inherit`;
  return [
    ...(keys.length > 0 ? [`${reuse} ${listed(keys, 50)}.`] : []),
    ...(ourKeys.length > 0
      ? [
          `If a broker with that id starts, the next operation clears the configs that kafka-ballast set, as does ${brokerFlag([brokerId])} --cancel.`,
        ]
      : []),
    ...(otherKeys ? [] : [`${reuse} any dynamic configs of the old one; they cannot be read while it is down.`]),
  ];
}
