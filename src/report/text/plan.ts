import { stripVTControlCharacters } from "node:util";
import { dirName } from "../../model/cluster/log-dirs.ts";
import { unique } from "../../model/collections.ts";
import type { BrokerChange, BrokerLoad, GoalLevels, PlanSummary } from "../../model/operation/plan.ts";
import { isLevel } from "../../model/operation/plan.ts";
import { formatBytes, formatDuration, formatRate } from "../../model/units.ts";
import { brokersPhrase, counted, formatCount, listed } from "../../model/words.ts";
import type { Fact } from "../review/review.ts";
import { outsideCount, renderGoals } from "./balance.ts";
import { dirMoveCount, renderDirChanges } from "./log-dirs.ts";
import { maintenanceFacts, maintenanceTitle } from "./maintenance.ts";
import { bar, labelled, paragraph, printable, type Style } from "./style.ts";
import { renderTable } from "./table.ts";

const BAR_WIDTH = 7;
const MOST_PAIRS_IN_TITLE = 3;
const TITLES = { rebalance: "Rebalance", reassignment: "Reassign partitions", rollback: "Roll back" };

export function renderPlan(summary: PlanSummary, style: Style): string {
  const { balance } = summary;
  const title = planTitle(labelled(summary, style));
  const goals = balance ? `\n${renderGoals(balance, style)}` : "";
  if (isEmptyPlan(summary)) {
    return heading(title, `: nothing to move${levelPhrase(balance?.levels ?? [])}.`, style) + goals;
  }
  const facts = planFacts(summary).map(([label, value]) =>
    paragraph(`  ${`${label}:`.padEnd(10)} ${value}`, style, " ".repeat(13)),
  );
  return `${heading(title, "", style)}${facts.join("")}\n${brokerTable(summary.brokers, style)}${networkTable(summary.brokers, style)}${renderDirChanges(summary.dirs ?? [], style)}${goals}`;
}

function levelPhrase(levels: readonly GoalLevels[]): string {
  if (levels.length === 0 || !levels.every(isLevel)) return "";
  const heavy = unique(levels.flatMap(({ setAside = [] }) => setAside.map(({ name }) => name)));
  if (heavy.length > 0) return `; the brokers are as level as these partitions allow: ${listed(heavy, 5)}`;
  const isInside = levels.every(({ brokers }) => outsideCount(brokers, "before") === 0);
  return `; these goals are ${isInside ? "in" : "in or near"} their bands`;
}

function heading(title: string, rest: string, style: Style): string {
  const text = paragraph(title + rest, style);
  const { length } = printable(title);
  return style.paint.bold(text.slice(0, length)) + text.slice(length);
}

export function isEmptyPlan({ moves, maintenance }: PlanSummary): boolean {
  return moves.length === 0 && !maintenance?.replicasBehind;
}

function pairsOf(brokers: readonly BrokerChange[]): string[] {
  return brokers.flatMap(({ id, replacedBy }) => (replacedBy === undefined ? [] : `${id} with ${replacedBy}`));
}

export function planTitle({ brokers, balance, variant, maintenance, emptying, clusterId }: PlanSummary): string {
  if (emptying) return `Empty ${dirName(emptying)}${clusterId ? ` of cluster ${clusterId}` : ""}`;
  if (maintenance) return maintenanceTitle(maintenance) + (clusterId ? ` of cluster ${clusterId}` : "");
  const leaving = brokers.filter((broker) => broker.leaving).map(({ id }) => id);
  const pairs = pairsOf(brokers);
  const replaced = pairs.length > MOST_PAIRS_IN_TITLE ? counted(pairs.length, "broker") : `broker ${listed(pairs)}`;
  if (pairs.length > 0) return `Replace ${replaced}${clusterId ? ` on cluster ${clusterId}` : ""}`;
  const action =
    leaving.length > 0
      ? `Remove ${brokersPhrase(leaving)}${balance ? " and rebalance" : ""}`
      : TITLES[variant ?? "rebalance"];
  const preposition = leaving.length > 0 && !balance ? "from " : variant ? "on " : "";
  return clusterId ? `${action} ${preposition}cluster ${clusterId}` : action;
}

/** An infinite rate is no throttle. */
export function planFacts(summary: PlanSummary, { withBound = true } = {}): Fact[] {
  if (summary.maintenance) return maintenanceFacts(summary, summary.maintenance);
  const { moves, bytesToCopy, unsizedMoves, throttleBytesPerSec, autoThrottle, variant } = summary;
  const dirMoves = dirMoveCount(summary);
  const copies =
    dirMoves > 0
      ? `${counted(dirMoves, "replica")} to move between disks, ${formatCount(summary.replicasMoved)} to copy to another broker`
      : `${counted(summary.replicasMoved, "replica")} to copy`;
  const sizesKnown = unsizedMoves < moves.length || summary.replicasMoved + dirMoves === 0;
  const isThrottled = Number.isFinite(throttleBytesPerSec);
  const bound = variant || !withBound ? "" : ` (${boundPhrase(summary)})`;
  const ceiling = autoThrottle
    ? `, rising to at most ${formatRate(autoThrottle.mostBytesPerSec)} while replicas keep up`
    : "";
  const unsized = unsizedMoves > 0 ? `, plus ${counted(unsizedMoves, "partition")} of unknown size` : "";
  const rate = `${formatRate(throttleBytesPerSec)} per broker (${formatCount(throttleBytesPerSec)} bytes a second)${ceiling}`;
  const time = `about ${formatDuration(summary.expectedMs)}${autoThrottle ? " at the starting rate" : ""}`;
  const pairs = pairsOf(summary.brokers);
  const elections = summary.elections > 0 ? `, ${counted(summary.elections, "displaced leader")} to elect` : "";
  return [
    [
      "Moves",
      `${counted(moves.length, "partition")}: ${copies}, ${counted(summary.leadersChanged, "preferred leader")} to change${elections}`,
    ],
    ["To copy", sizesKnown ? `${formatBytes(bytesToCopy)}${bound}${unsized}` : "unknown, since no sizes are known"],
    ...(sizesKnown ? (summary.pools ?? []) : []).map(
      (pool): Fact => ["Pool", `${pool.name}: ${formatBytes(pool.bytesToCopy)} (${boundPhrase(pool)})`],
    ),
    ...(sizesKnown ? costFacts(summary, isThrottled && throttleBytesPerSec > 0) : []),
    ["Throttle", isThrottled ? rate : "none"],
    ["Time", sizesKnown && isThrottled && throttleBytesPerSec > 0 ? time : "unknown"],
    ...(pairs.length > MOST_PAIRS_IN_TITLE ? [["Replace", pairs.join(", ")] as const] : []),
  ];
}

function costFacts({ crossRack, tiered, bytesToCopy }: PlanSummary, isTimed: boolean): Fact[] {
  const facts: Fact[] = [];
  if (crossRack && bytesToCopy > 0) {
    const { bytes, otherwise, extraElections = 0 } = crossRack;
    const crossing = `${formatBytes(bytes)} crosses racks (${Math.round((100 * bytes) / bytesToCopy)}%)`;
    const time = otherwise && isTimed ? `; without it, the time is about ${formatDuration(otherwise.expectedMs)}` : "";
    const saving = otherwise
      ? `. --copy-within-rack saves ${formatBytes(Math.max(0, otherwise.bytes - bytes))}, for ${counted(Math.max(0, extraElections), "more election")}${time}`
      : "";
    facts.push(["Racks", crossing + saving]);
  }
  if (tiered) {
    const { replicas, localBytes, diskBytes } = tiered;
    const copy = `at most ${formatBytes(localBytes)} of local log for ${counted(replicas, "replica")}`;
    facts.push(["Tiered", `${copy}, which will need ${formatBytes(diskBytes)} of disk`]);
  }
  return facts;
}

function boundPhrase({ bytesToCopy, leastBytes }: Pick<PlanSummary, "bytesToCopy" | "leastBytes">): string {
  if (bytesToCopy === leastBytes) return "the least possible";
  if (leastBytes === 0) return "no lower bound above zero is proven for this plan";
  const bound = `proven lower bound: ${formatBytes(leastBytes)}`;
  return leastBytes < bytesToCopy / 2
    ? bound
    : `${bound}, so within ${excessPercent(bytesToCopy, leastBytes)}% of the least possible`;
}

export function excessPercent(bytesToCopy: number, leastBytes: number): number {
  return Math.ceil(1000 * (bytesToCopy / leastBytes - 1)) / 10;
}

function brokerTable(brokers: readonly BrokerChange[], style: Style): string {
  const gauge = gaugeFor(brokers);
  const hasRacks = brokers.some(({ rack }) => rack !== undefined);
  const change = (field: keyof BrokerLoad, { before, after }: BrokerChange): string => {
    const width = Math.max(...brokers.map((broker) => String(broker.after[field]).length));
    return `${before[field]} → ${String(after[field]).padStart(width)}`;
  };
  const hasActual = leadsOtherwise(brokers);
  const actualWidth = Math.max(...brokers.map(({ actualLeaders }) => String(actualLeaders.after).length));
  const rows = brokers.map((broker) => {
    const cells = [
      [broker.id, markOf(broker)].filter((part) => part !== "").join(" "),
      ...(hasRacks ? [printable(broker.rack ?? "-")] : []),
      gauge.show(broker, broker.before),
      gauge.show(broker, broker.after),
      change("replicas", broker),
      change("leaders", broker),
      ...(hasActual
        ? [`${broker.actualLeaders.before} → ${String(broker.actualLeaders.after).padStart(actualWidth)}`]
        : []),
    ];
    return broker.leaving ? cells.map((cell) => style.paint.yellow(cell)) : cells;
  });
  const before = `${gauge.title} before`;
  const titles = [
    "broker",
    ...(hasRacks ? ["rack"] : []),
    before,
    `${gauge.title} after`,
    ">replicas",
    ...(hasActual ? [">preferred", ">leading"] : [">leaders"]),
  ];
  const table = renderTable(titles, rows, style);
  const [head = ""] = stripVTControlCharacters(table).split("\n");
  if (head.length <= (style.columns ?? Infinity)) return table;
  // Wrapped rows are unreadable, and the counts still tell how things were.
  const narrowed = (cells: string[]): string[] => cells.toSpliced(titles.indexOf(before), 1);
  return renderTable(narrowed(titles), rows.map(narrowed), style);
}

function networkTable(brokers: readonly BrokerChange[], style: Style): string {
  const rows = brokers.flatMap((broker) => {
    if (!broker.network) return [];
    const { before, after } = broker.network;
    const rates = [before.inBytesPerSec, after.inBytesPerSec, before.outBytesPerSec, after.outBytesPerSec];
    const cells = [`${broker.id} ${markOf(broker)}`.trim(), ...rates.map(formatRate)];
    return [broker.leaving ? cells.map((cell) => style.paint.yellow(cell)) : cells];
  });
  const titles = ["broker", ">network in", ">after", ">network out", ">after"];
  return rows.length > 0 ? `\n${renderTable(titles, rows, style)}` : "";
}

/** Whether any broker leads more or fewer partitions than prefer it. */
export function leadsOtherwise(brokers: readonly BrokerChange[]): boolean {
  return brokers.some(
    ({ before, after, actualLeaders }) =>
      actualLeaders.before !== before.leaders || actualLeaders.after !== after.leaders,
  );
}

export function markOf({ leaving, live, added, excluded, demoted }: BrokerChange): string {
  if (added) return "new";
  if (leaving) return live ? "leaving" : "down, leaving";
  if (!live) return "down";
  if (demoted) return excluded ? "demoted, excluded" : "demoted";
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
        : "-",
  };
}
