import {
  type BrokerStatus,
  type Holdings,
  isEmpty,
  type RemovalStatus,
  type RunningRemoval,
} from "../model/removal.ts";
import { formatRate } from "../model/units.ts";
import { brokerFlag, counted, listed } from "../model/words.ts";
import { progressLine } from "./progress-text.ts";
import { taskStatusOf } from "./task-status.ts";
import { paragraph, type Style } from "./text.ts";

/** Confluent's five lines for each broker, then our own. */
export function renderStatus({ brokers, running }: RemovalStatus, style: Style): string {
  if (brokers.length === 0) return "No broker removal is on record.\n";
  return brokers
    .map((broker) => {
      const ours = [
        ...(running?.brokerIds.includes(broker.brokerId) ? runningLines(running) : []),
        ...brokerLines(broker),
      ];
      return [
        ...confluentLines(broker).map((line) => `${line}\n`),
        ...ours.map((line) => paragraph(`  ${line}`, style, "    ")),
      ].join("");
    })
    .join("\n");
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

function runningLines({ brokerIds, progress, throttleBytesPerSec, driver, cancelRequested }: RunningRemoval): string[] {
  const resume = `${brokerFlag(brokerIds)} ${cancelRequested ? "--cancel" : "--delete"}`;
  return [
    ...(progress
      ? [
          `Progress: ${progressLine(driver ? progress : { ...progress, bytesPerSec: undefined, remainingMs: undefined })}`,
        ]
      : []),
    `Throttle: ${formatRate(throttleBytesPerSec)} per broker`,
    ...(cancelRequested ? ["A cancel has been asked for."] : []),
    driver
      ? `Driven by: process ${driver.pid} on ${driver.host}, last heard at ${driver.renewedAt} (if that is long ago, resume with ${resume})`
      : `Driven by: nobody; resume with ${resume}`,
  ];
}

function brokerLines({ brokerId, removal, owedKeys, holdings }: BrokerStatus): string[] {
  const flag = brokerFlag([brokerId]);
  const ended = removal?.phase === "removed" || removal?.phase === "cancelled";
  return [
    ...(removal?.error === undefined ? [] : [`Error: ${removal.error}`]),
    ...(removal?.phase === "awaiting-shutdown" ? [`Next: stop the broker, then finish with ${flag} --delete`] : []),
    ...(ended && owedKeys.length > 0
      ? [`Still set by us: ${listed(owedKeys)} (once the id is up, clear with ${flag} --cancel)`]
      : []),
    ...(holdings ? [`Now: ${holdingsPhrase(holdings)}`] : []),
  ];
}

function holdingsPhrase(holdings: Holdings): string {
  if (isEmpty(holdings)) return "empty";
  const { replicas, unassigned, hiddenTopics } = holdings;
  const parts = [
    ...(replicas.length > 0 ? [`holds ${counted(replicas.length, "replica")}`] : []),
    ...(unassigned.length > 0 ? [`has ${counted(unassigned.length, "unassigned replica")} on disk`] : []),
    ...(hiddenTopics.length > 0 ? [`may hold topics that ACLs hide: ${listed(hiddenTopics)}`] : []),
  ];
  return `not empty; it ${parts.join(", and ")}`;
}
