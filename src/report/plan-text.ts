import Table from "cli-table3";
import type { BrokerChange, BrokerLoad, PlanSummary } from "../model/plan.ts";
import { formatBytes, formatDuration, formatRate } from "../model/units.ts";
import { brokersPhrase, counted, formatCount } from "../model/words.ts";
import { bar, paragraph, printable, type Style } from "./text.ts";

const BAR_WIDTH = 7;
const NO_BORDERS = Object.fromEntries(
  [
    "top",
    "top-mid",
    "top-left",
    "top-right",
    "bottom",
    "bottom-mid",
    "bottom-left",
    "bottom-right",
    "left",
    "left-mid",
    "mid",
    "mid-mid",
    "right",
    "right-mid",
  ].map((part) => [part, ""]),
);

export function renderPlan(summary: PlanSummary, style: Style): string {
  const { moves, bytesToCopy, leastBytes, unsizedMoves, throttleBytesPerSec, clusterId } = summary;
  const leaving = summary.brokers.filter((broker) => broker.leaving).map(({ id }) => id);
  const title = style.paint.bold(
    printable(`Remove ${brokersPhrase(leaving)}${clusterId ? ` from cluster ${clusterId}` : ""}`),
  );
  if (moves.length === 0) return `${title}: nothing to move.\n`;

  const sizesKnown = unsizedMoves < moves.length;
  const bound = bytesToCopy === leastBytes ? "the least possible" : `the least possible is ${formatBytes(leastBytes)}`;
  const unsized = unsizedMoves > 0 ? `, plus ${counted(unsizedMoves, "partition")} of unknown size` : "";
  const facts = [
    `  Moves:     ${counted(summary.replicasMoved, "replica")} of ${counted(moves.length, "partition")}; ${counted(summary.leadersChanged, "preferred leader")} to change`,
    `  To copy:   ${sizesKnown ? `${formatBytes(bytesToCopy)} (${bound})${unsized}` : "unknown, since no sizes are known"}`,
    `  Throttle:  ${formatRate(throttleBytesPerSec)} per broker (${formatCount(throttleBytesPerSec)} bytes a second)`,
    `  Time:      ${sizesKnown ? `about ${formatDuration(summary.expectedMs)}` : "unknown"}`,
  ];
  return `${title}\n${facts.map((fact) => paragraph(fact, style, " ".repeat(13))).join("")}\n${brokerTable(summary.brokers, style)}`;
}

function brokerTable(brokers: readonly BrokerChange[], { paint }: Style): string {
  const gauge = gaugeFor(brokers);
  const hasRacks = brokers.some(({ rack }) => rack !== undefined);
  const change = (field: keyof BrokerLoad, { before, after }: BrokerChange): string => {
    const width = Math.max(...brokers.map((broker) => String(broker.after[field]).length));
    return `${before[field]} → ${String(after[field]).padStart(width)}`;
  };
  const table = new Table({
    chars: { ...NO_BORDERS, middle: "  " },
    style: { head: [], border: [], "padding-left": 0, "padding-right": 0 },
    colAligns: ["left", ...(hasRacks ? (["left"] as const) : []), "left", "left", "right", "right"],
  });
  table.push(
    [
      "broker",
      ...(hasRacks ? ["rack"] : []),
      `${gauge.title} before`,
      `${gauge.title} after`,
      "replicas",
      "leaders",
    ].map((title) => paint.dim(title)),
  );
  for (const broker of brokers) {
    const cells = [
      [broker.id, markOf(broker)].filter((part) => part !== "").join(" "),
      ...(hasRacks ? [printable(broker.rack ?? "-")] : []),
      gauge.show(broker, broker.before),
      gauge.show(broker, broker.after),
      change("replicas", broker),
      change("leaders", broker),
    ];
    table.push(broker.leaving ? cells.map((cell) => paint.yellow(cell)) : cells);
  }
  return `${table.toString()}\n`;
}

function markOf({ leaving, live, excluded }: BrokerChange): string {
  if (leaving) return live ? "leaving" : "down, leaving";
  if (!live) return "down";
  return excluded ? "excluded" : "";
}

/** Bars show how full the disks are. Where that is unknown or too little to see, they compare bytes, or else counts. */
function gaugeFor(brokers: readonly BrokerChange[]): {
  title: string;
  show(broker: BrokerChange, load: BrokerLoad): string;
} {
  const most = (field: keyof BrokerLoad): number =>
    Math.max(...brokers.flatMap(({ before, after }) => [before[field], after[field]]));
  const [mostBytes, mostReplicas] = [most("bytes"), most("replicas")];
  if (mostBytes === 0) return { title: "count", show: (_, { replicas }) => bar(replicas / mostReplicas, 12) };

  const staying = brokers.filter(({ live, leaving }) => live && !leaving);
  const fullness = ({ diskBytes = Number.NaN, otherBytes }: BrokerChange, { bytes }: BrokerLoad): number =>
    (bytes + otherBytes) / diskBytes;
  const showsDisks =
    staying.every(({ diskBytes }) => diskBytes) && staying.some((broker) => fullness(broker, broker.after) >= 0.05);
  if (!showsDisks)
    return {
      title: "data",
      show: (_, { bytes }) => `${bar(bytes / mostBytes, BAR_WIDTH)} ${formatBytes(bytes).padStart(8)}`,
    };
  return {
    title: "disk",
    show: (broker, load) =>
      broker.diskBytes
        ? `${bar(fullness(broker, load), 10)} ${String(Math.round(100 * fullness(broker, load))).padStart(3)}%`
        : formatBytes(load.bytes),
  };
}
