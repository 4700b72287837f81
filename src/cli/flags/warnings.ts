import type { Member } from "../../model/cluster/cluster.ts";
import { type Address, formatAddress } from "../../model/cluster/connection.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { LOWEST_ACCURATE_THROTTLE } from "../../model/config/keys.ts";
import type { Finding } from "../../model/errors.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import { formatDuration, formatRate } from "../../model/units.ts";
import type { CommonFlags } from "./common.ts";

/** Flags that are valid, and probably not what their author meant. */

export function lowThrottleWarnings(bytesPerSec: number): Finding[] {
  if (bytesPerSec >= LOWEST_ACCURATE_THROTTLE) return [];
  return [
    {
      code: "LOW_THROTTLE",
      message: `The throttle is only ${formatRate(bytesPerSec)}, which Kafka cannot keep to, and which writes may outrun.`,
      next: "A bare number is bytes a second. For megabytes, write --throttle 10MB.",
    },
  ];
}

export function pacingWarnings(
  { bytesToCopy, throttleBytesPerSec, expectedMs }: PlanSummary,
  { waitTimeout = Infinity }: CommonFlags,
): Finding[] {
  const findings = bytesToCopy > 0 ? lowThrottleWarnings(throttleBytesPerSec) : [];
  if (expectedMs > waitTimeout) {
    findings.push({
      code: "LONGER_THAN_TIMEOUT",
      message: `This should take about ${formatDuration(expectedMs)}, longer than --wait-timeout.`,
      next: "The command will then exit 3; run it again to resume.",
    });
  }
  return findings;
}

export function unmatchedTopicWarnings(
  { partitions }: Snapshot,
  { topics = [], excludeTopics = [] }: CommonFlags,
): Finding[] {
  return Object.entries({ "--topics": topics, "--exclude-topics": excludeTopics }).flatMap(([flag, patterns]) =>
    patterns
      .filter((pattern) => !partitions.some(({ topic }) => pattern.test(topic)))
      .map(({ source }) => ({
        code: "NO_SUCH_TOPIC",
        message: `${flag} names ${source.replace(/^\^\(\?:|\)\$$/g, "")}, which matches no topic.`,
        next: "Check the spelling. A pattern must match the whole name, as in orders.*",
      })),
  );
}

/** For `--report`, which a reader would take for one about the chosen topics alone. */
export function unfilteredWarnings({ topics, excludeTopics }: CommonFlags): Finding[] {
  const given = [...(topics ? ["--topics"] : []), ...(excludeTopics ? ["--exclude-topics"] : [])];
  return given.map((flag) => ({
    code: "LOADS_NOT_FILTERED",
    message: `The loads count every topic. ${flag} only limits the topics whose leaders, racks and spread are checked.`,
    next: "To judge how evenly each of those topics is spread, use --goals topics.",
  }));
}

/** "Run the same command again" cannot work once the only broker that it connects to has been stopped. */
export function bootstrapWarnings(
  members: readonly Member[],
  leaving: readonly BrokerId[],
  bootstrap: readonly Address[],
): Finding[] {
  const hostOf = ({ host }: Address): string =>
    /^(localhost|127\.0\.0\.1|::1)$/.test(host) ? "localhost" : host.toLowerCase();
  const isLeaver = (address: Address): boolean =>
    members.some(
      (member) => leaving.includes(member.id) && member.port === address.port && hostOf(member) === hostOf(address),
    );
  const staying = members.find(({ id, live }) => live && !leaving.includes(id));
  if (!staying || !bootstrap.every(isLeaver)) return [];
  return [
    {
      code: "BOOTSTRAP_LEAVES",
      message: "--bootstrap-server, or bootstrap.servers, names only brokers that are leaving.",
      next: `Once they are stopped, connect to one that stays, such as ${formatAddress(staying)}.`,
    },
  ];
}
