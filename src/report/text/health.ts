import type { Advice } from "../../model/advice.ts";
import { dirName } from "../../model/cluster/log-dirs.ts";
import type { Throttle } from "../../model/cluster/reassignment.ts";
import { ascending, unique, without } from "../../model/collections.ts";
import type { BrokerHealth, Health, PartitionCounts, QuorumHealth } from "../../model/health.ts";
import { formatRate } from "../../model/units.ts";
import { brokersPhrase, counted, formatCount, listed } from "../../model/words.ts";
import { fixLines } from "../audit.ts";
import { renderBrokers } from "./health-brokers.ts";
import { renderOperations } from "./status.ts";
import { firstLines, labelled, paragraph, printable, type Style } from "./style.ts";

/** The screen of `kafka-ballast status`. Its length does not grow with the cluster. */

const MOST_EVIDENCE = 3;
const LABEL_WIDTH = "Controllers: ".length;
const UNKNOWN = "unknown";
/** A flag with its value, which the shell may have had to quote. */
const FLAG_AND_VALUE = /(?:'[^']*'|\\.|[^ ]| (?!--))+/g;

export function renderHealth(health: Health, style: Style, { allBrokers = false } = {}): string {
  const { clusterId, takenAt, problems, gaps, brokers, operations } = labelled(health, style);
  const verdict =
    problems.length > 0 ? counted(problems.length, "problem") : `no problems${gaps.length > 0 ? " seen" : ""}`;
  const title = `${clusterId ? `Cluster ${clusterId}` : "The cluster"}${takenAt ? ` at ${takenAt.replace(/\.\d+Z$/, "Z")}` : ""}: ${verdict}`;
  const line = (label: string, text: string): string =>
    paragraph(`${label}:`.padEnd(LABEL_WIDTH) + text, style, " ".repeat(LABEL_WIDTH));
  return [
    `${style.paint.bold(paragraph(title, style).trimEnd())}\n`,
    ...problems.map((problem) => problemText(problem, style)),
    [
      line("Brokers", brokersLine(brokers)),
      line("Controllers", health.quorum ? quorumLine(health.quorum) : UNKNOWN),
      line("Partitions", partitionsLine(health.partitions)),
      line("Moves", movesLine(health.partitions)),
      line("Throttles", health.throttles ? throttlesLine(health.throttles) : UNKNOWN),
      line("Maintenance", marksLine(health)),
      ...gaps.map(({ reason }) => line("Not seen", reason)),
      operations ? renderOperations({ ...operations, marks: undefined }, style) : "",
    ].join(""),
    renderBrokers(brokers, style, allBrokers),
  ].join("\n");
}

function problemText(problem: Advice, style: Style): string {
  const { severity, message, evidence, fix } = problem;
  const label = `[${severity}]`;
  const colour = severity === "critical" ? style.paint.red.bold : style.paint.yellow;
  return [
    colour(label) + paragraph(`${label} ${message}`, style, "  ").slice(label.length),
    ...firstLines(evidence, MOST_EVIDENCE, (more) => `and ${more} more`).map((line) =>
      paragraph(`    ${line}`, style, "      "),
    ),
    paragraph(`  Fix: ${fix}`, style, "  "),
    ...fixLines(problem).map((command) => commandText(printable(command), style)),
  ].join("");
}

/** Broken with backslashes, so that it can still be pasted. */
function commandText(command: string, { columns = Number.POSITIVE_INFINITY }: Style): string {
  const [tool = "", ...flags] = command.startsWith("#") ? [command] : (command.match(FLAG_AND_VALUE) ?? []);
  const lines = [`    ${tool}`];
  for (const flag of flags) {
    const last = lines.pop() ?? "";
    lines.push(...(`${last} ${flag} \\`.length <= columns ? [`${last} ${flag}`] : [`${last} \\`, `      ${flag}`]));
  }
  return `${lines.join("\n")}\n`;
}

function brokersLine(brokers: readonly BrokerHealth[]): string {
  const idsIn = (wanted: BrokerHealth["state"]): number[] =>
    brokers.flatMap(({ id, state }) => (state === wanted ? id : []));
  const others = (["down", "unreachable"] as const).flatMap((state) =>
    idsIn(state).length > 0 ? `${idsIn(state).length} ${state} (${listed(idsIn(state))})` : [],
  );
  const racks = unique(brokers.flatMap(({ rack }) => rack ?? [])).length;
  return [`${idsIn("up").length} up`, ...others, racks > 0 ? `in ${counted(racks, "rack")}` : "no racks"].join(", ");
}

function quorumLine({ voters, behind, leaderId, isDynamic }: QuorumHealth): string {
  if (voters.length === 0) return "no quorum, since the cluster uses ZooKeeper";
  return [
    `${voters.length === 1 ? "voter" : "voters"} ${listed(voters)}`,
    behind.length > 0 ? `${listed(behind)} down or behind` : "all caught up",
    ...(leaderId === undefined ? [] : [`${leaderId} active`]),
    ...(isDynamic === undefined ? [] : [isDynamic ? "dynamic" : "static"]),
  ].join("; ");
}

function partitionsLine({ total, topics, offline, underMinIsr, underReplicated }: PartitionCounts): string {
  const below = underMinIsr === undefined ? "min ISR unknown" : `${formatCount(underMinIsr)} under min ISR`;
  return `${formatCount(total)} in ${counted(topics, "topic")}; ${formatCount(offline)} offline, ${below}, ${formatCount(underReplicated)} under-replicated`;
}

function movesLine({ moving, changingLogDir }: PartitionCounts): string {
  if (moving === undefined) return UNKNOWN;
  const parts = [
    ...(moving > 0 ? [`${counted(moving, "partition")} between brokers`] : []),
    ...(changingLogDir > 0 ? [`${counted(changingLogDir, "partition")} between log directories`] : []),
  ];
  return parts.join(", ") || "none";
}

function throttlesLine(throttles: readonly Throttle[]): string {
  const ownersOf = (wanted: string): string[] =>
    unique(throttles.flatMap(({ resource: { type, name } }) => (type === wanted ? name : [])));
  const [brokers, topics] = [ownersOf("broker"), ownersOf("topic")];
  const rates = ascending(
    unique(throttles.flatMap(({ resource, value }) => (resource.type === "broker" ? Number(value) : []))),
  );
  const range = unique([...rates.slice(0, 1), ...rates.slice(-1)].map(formatRate)).join(" to ");
  const parts = [
    ...(brokers.length > 0
      ? [`${range} on ${brokers.includes("") ? "every broker" : counted(brokers.length, "broker")}`]
      : []),
    ...(topics.length > 0 ? [`replicas listed in ${listed(topics, 3)}`] : []),
  ];
  return parts.join("; ") || "none";
}

function marksLine({ brokers, operations }: Health): string {
  const marked = (mark: "demoted" | "excluded" | "cordoned"): number[] =>
    brokers.flatMap((broker) => (broker[mark] ? broker.id : []));
  // The state also knows of a broker that Kafka 3 no longer lists.
  const { demoted = marked("demoted"), exclusions = [] } = operations?.marks ?? {};
  const excluded = operations ? exclusions.map(({ brokerId }) => brokerId) : marked("excluded");
  const reasons = exclusions.length > 0 ? ` (${listed(unique(exclusions.map(({ reason }) => reason)), 2)})` : "";
  const cordoned = without(marked("cordoned"), excluded);
  const closed = (operations?.dirs ?? []).filter(({ removal }) => removal?.closed).map(dirName);
  const parts = [
    ...(demoted.length > 0 ? [`${brokersPhrase(demoted)} demoted`] : []),
    ...(excluded.length > 0 ? [`${brokersPhrase(excluded)} excluded${reasons}`] : []),
    ...(cordoned.length > 0 ? [`${brokersPhrase(cordoned)} cordoned`] : []),
    ...(closed.length > 0 ? [`${listed(closed, 3)} closed to new replicas`] : []),
  ];
  return parts.join("; ") || (operations ? "none" : "none seen");
}
