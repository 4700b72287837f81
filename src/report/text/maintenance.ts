import { partitionName } from "../../model/cluster/partition.ts";
import type { PlacementPolicy } from "../../model/cluster/placement-policy.ts";
import { DEFAULT_POOL } from "../../model/cluster/placement-policy.ts";
import { sameOrder, without } from "../../model/collections.ts";
import { operationCommand } from "../../model/operation/kinds.ts";
import type { ExclusionChange, Maintenance, Marks } from "../../model/operation/marks.ts";
import type { Outcome } from "../../model/operation/operation.ts";
import type { MaintenanceSummary, PlanSummary } from "../../model/operation/plan.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { brokersNamedBy } from "../../model/operation/spec.ts";
import { formatBytes, formatDuration, formatRate } from "../../model/units.ts";
import { brokersPhrase, brokersThat, counted, formatCount, listed } from "../../model/words.ts";
import type { Fact } from "../review/review.ts";

/** The wording of demotions, recoveries and exclusions. */

const TITLES = { demotion: "Demote", restoration: "Restore", recovery: "Recover" };

export function maintenanceTitle({ variant, brokerIds }: Maintenance): string {
  return `${TITLES[variant]} ${brokersPhrase(brokerIds)}`;
}

/** In place of what a plan says of moves and bytes, as labels and their texts. */
export function maintenanceFacts(summary: PlanSummary, maintenance: MaintenanceSummary): Fact[] {
  const { moves, bytesToCopy, throttleBytesPerSec, expectedMs } = summary;
  const { variant, elections, replicasBehind } = maintenance;
  const reordered = moves.filter(({ from, replicas }) => !sameOrder(from, replicas)).length;
  const when = replicasBehind > 0 ? `, after waiting for ${counted(replicasBehind, "replica")} to catch up` : "";
  const leaders: Fact = [
    "Leaders",
    `${formatCount(elections)} to change, and ${counted(reordered, "replica list")} to reorder${when}`,
  ];
  if (variant !== "recovery") return [leaders, ["To copy", "nothing"]];
  const isSized = bytesToCopy > 0 || replicasBehind === 0;
  return [
    ["To copy", isSized ? `up to ${formatBytes(bytesToCopy)}` : "unknown, or nothing"],
    ["Throttle", formatRate(throttleBytesPerSec)],
    ["Time", isSized ? `about ${formatDuration(expectedMs)}, and longer while clients write` : "unknown"],
    leaders,
  ];
}

export function maintainedLines(
  { kind, already, leads }: Extract<Outcome, { leads: unknown }>,
  name: Intent,
): string[] {
  const ids = brokersNamedBy(name);
  const lead = `${ids.length === 1 ? "leads" : "lead"} ${leads.length === 0 ? "nothing" : counted(leads.length, "partition")}`;
  if (kind !== "demoted") {
    const is = `${brokersThat(ids, "is", "are")} ${already ? "up, in sync and not demoted" : kind}, and ${lead}.`;
    if (kind === "restored") return [already ? `${is} Nothing to do.` : is];
    return [
      already
        ? `${is} Nothing to do: to throttle a resync, run this once the broker is stopped.`
        : `${is} The throttle is lifted.`,
    ];
  }
  const still = leads.length > 0 ? `still ${lead}: ${listed(leads.map(partitionName), 5)}` : lead;
  return [
    `${brokersThat(ids, "is", "are")} demoted${already ? " already" : ""}, and ${still}.`,
    `Afterwards, give the leadership back with ${operationCommand({ kind: "restoration", brokerIds: ids }, "run")}.`,
  ];
}

/** `risks` are codes, each but these two of a warning that has been printed. */
export function restartVerdict({ brokerIds }: Maintenance, risks: readonly string[]): string {
  if (risks.length === 0) return `${brokersThat(brokerIds, "is", "are")} safe to stop.`;
  const reasons = [
    ...(risks.includes("NOT_DEMOTED") ? ["the demotion has work left"] : []),
    ...(risks.includes("STILL_LEADS") ? ["some leadership cannot be moved"] : []),
    ...(without(risks, ["NOT_DEMOTED", "STILL_LEADS"]).length > 0 ? ["the warnings say what it could cost"] : []),
  ];
  return `${brokersThat(brokerIds, "is", "are")} not safe to stop: ${reasons.join(", and ")}.`;
}

const AFTER_CANCEL = {
  demotion: "The brokers stay demoted, and leaders that have moved stay where they are. To undo both, use --restore.",
  restoration: "To finish it later, run --restore again.",
  recovery: "Its throttle is lifted, so Kafka copies what is left at full speed.",
};

export function afterCancelLine({ variant }: Maintenance): string {
  return AFTER_CANCEL[variant];
}

export function marksLines({ demoted, backByMs = {}, exclusions, placement }: Marks): string[] {
  return [
    ...(demoted.length > 0 ? [`Demoted: ${brokersPhrase(demoted)}`] : []),
    ...Object.entries(backByMs).map(([id, atMs]) => `Due back: broker ${id}, by ${new Date(atMs).toISOString()}`),
    ...exclusions.map(({ brokerId, reason }) => `Excluded from new replicas: broker ${brokerId} (${reason})`),
    ...(placement ? placementLines(placement) : []),
  ];
}

export function placementLines({ pools, topics }: PlacementPolicy): string[] {
  return [
    ...Object.entries(pools).map(
      ([name, ids]) =>
        `Pool ${name}: ${ids.length > 0 ? `${ids.length === 1 ? "broker" : "brokers"} ${ids.join(", ")}` : "no brokers"}`,
    ),
    ...topics.map(({ match, pool = DEFAULT_POOL, leaderRacks }) => {
      const led = leaderRacks ? `, led from ${leaderRacks.join(", else ")}` : "";
      return `Topics that match ${match}: in pool ${pool}${led}`;
    }),
  ];
}

export function exclusionLines(change: ExclusionChange, dryRun: boolean): string[] {
  const { action, brokerIds, changed, finished } = change;
  if (!finished && !dryRun)
    return ["That is on record, but the cordons are not up to date. Run the same command again."];
  const [unchanged, state] = [
    without(brokerIds, changed),
    action === "exclude" ? "excluded from new replicas" : "open to new replicas",
  ];
  const [is, are] = dryRun ? ["would be", "would be"] : ["is now", "are now"];
  return [
    ...(changed.length > 0 ? [`${brokersThat(changed, is, are)} ${state}.`] : []),
    ...(unchanged.length > 0
      ? [`${brokersThat(unchanged, "was", "were")} ${action === "exclude" ? "excluded already" : "not excluded"}.`]
      : []),
    ...cordonLines(change, dryRun),
  ];
}

function cordonLines(
  { action, brokerIds, changed, canCordon, down, deferred }: ExclusionChange,
  dryRun: boolean,
): string[] {
  const again = `${brokersThat(down, "is", "are")} down, so no cordon can be ${action === "exclude" ? "set" : "lifted"} there. Run this again once every broker that you named is up.`;
  if (action === "include") return canCordon && down.length > 0 && changed.length > 0 ? [again] : [];
  if (canCordon === undefined) return [];
  if (!canCordon)
    return [
      "The plans of kafka-ballast keep new replicas away. But this Kafka cannot cordon a broker, so it may still put new topics and partitions there, as may other tools.",
    ];
  const cordoned = without(brokerIds, [...down, ...deferred]);
  return [
    ...(cordoned.length > 0
      ? [`A cordon ${dryRun ? "would keep" : "keeps"} Kafka's own new topics off ${brokersPhrase(cordoned)} too.`]
      : []),
    ...(deferred.length > 0
      ? [
          `The cordon of ${brokersPhrase(deferred)} waits for the running operation, whose moves Kafka would refuse under it.`,
        ]
      : []),
    ...(down.length > 0 ? [again] : []),
  ];
}
