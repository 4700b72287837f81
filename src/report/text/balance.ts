import { sum } from "../../model/collections.ts";
import type { Balance, BalanceReport, GoalLevels, Level } from "../../model/operation/plan.ts";
import { isLevel } from "../../model/operation/plan.ts";
import { formatGoalLoad } from "../../model/units.ts";
import { brokersPhrase, counted, listed } from "../../model/words.ts";
import { isLedOtherwise, readingsOf, showsActual } from "../readings.ts";
import type { Fact } from "../review/review.ts";
import { renderDirs } from "./log-dirs.ts";
import { bar, labelled, paragraph, printable, type Style } from "./style.ts";
import { renderTable } from "./table.ts";

const BAR_WIDTH = 24;
/** Leaves room for one more column. */
const NARROW_BAR_WIDTH = 18;
const POOL_WIDTH = 7;

/** `--report`: for each goal, every broker's load as a bar, with its fair share marked. */
export function renderReport(report: BalanceReport, style: Style): string {
  const { paint } = style;
  const hasRacks = report.brokers.some(({ rack }) => rack !== undefined);
  const sections = brokerLevels(report).map((levels) => {
    const { goal } = levels;
    const readings = readingsOf(levels, report.brokers);
    const hasActual = showsActual(levels);
    const hasPools = readings.some(({ pool }) => pool !== undefined);
    const width = (hasActual ? NARROW_BAR_WIDTH : BAR_WIDTH) - (hasPools ? POOL_WIDTH : 0);
    const most = Math.max(...readings.flatMap(({ load, share = 0 }) => [load, share])) || 1;
    const rows = readings.map(({ id, rack, pool, load, actual = 0, share, remark, flagged }) => {
      const cells = [...bar(load / most, width)];
      if (share !== undefined) cells.splice(Math.round((width * share) / most), 0, "|");
      const row = [
        String(id),
        ...(hasRacks ? [printable(rack ?? "-")] : []),
        ...(hasPools ? [printable(pool ?? "-")] : []),
        cells.join(""),
        ...(hasActual ? [formatGoalLoad(goal, actual)] : []),
        formatGoalLoad(goal, load),
        ...(share === undefined || goal === "topics"
          ? ["-", "-"]
          : [formatGoalLoad(goal, share), deviationOf(load, share)]),
        remark,
      ];
      return flagged ? row.map((cell) => paint.yellow(cell)) : row;
    });
    const loads = hasActual ? [">actual", ">preferred"] : [">load"];
    const titles = [
      "broker",
      ...(hasRacks ? ["rack"] : []),
      ...(hasPools ? ["pool", "| fair share"] : ["| is the fair share"]),
      ...loads,
      ">share",
      ">off by",
      "",
    ];
    return `${paint.bold(goal)}: ${goalVerdict(levels, report)}\n${renderTable(titles, rows, style)}`;
  });
  const title = paint.bold(printable(reportTitle(labelled(report, style))));
  return [
    `${title}\n${healthFacts(report)
      .map(([label, text]) => paragraph(`  ${label}: ${text}`, style, "    "))
      .join("")}`,
    ...sections,
    dirsSection(report, style),
    notesOf(report, style),
  ]
    .filter(Boolean)
    .join("\n");
}

/** The goals that set brokers against each other. */
export function brokerLevels({ levels }: Balance): GoalLevels[] {
  return levels.filter(({ goal }) => goal !== "log-dirs");
}

function dirsSection(report: BalanceReport, style: Style): string {
  if (!report.dirs) return "";
  const levels = report.levels.find(({ goal }) => goal === "log-dirs");
  return `${style.paint.bold("log-dirs")}${levels ? `: ${goalVerdict(levels, report)}` : ""}\n${renderDirs(report.dirs, style)}`;
}

export function reportTitle({ clusterId }: BalanceReport): string {
  return clusterId ? `Balance of cluster ${clusterId}` : "Balance";
}

export function displacedCount({ leaders = [] }: Balance): number {
  return sum(leaders, ({ displaced }) => displaced);
}

/** What the loads do not show, since they count replica lists. */
export function healthFacts(report: Omit<BalanceReport, "clusterId">): Fact[] {
  const down = report.brokers.filter(({ live }) => !live).map(({ id }) => id);
  const [offline, displaced] = [report.offlinePartitions ?? 0, displacedCount(report)];
  const facts: Fact[] = [];
  if (down.length > 0) facts.push(["Down", brokersPhrase(down)]);
  if (offline > 0) facts.push(["Offline", `${counted(offline, "partition")} without a leader`]);
  if (displaced > 0) facts.push(["Displaced", `${counted(displaced, "partition")} not led by the preferred replica`]);
  return facts;
}

export function goalVerdict(levels: GoalLevels, { tolerancePercent }: Balance): string {
  const { goal, brokers, unlevelled = [], setAside } = levels;
  const uneven = brokers.filter(({ before }) => !before.nearBand).length;
  const some = `${uneven} of ${counted(brokers.length, "broker")}`;
  if (goal === "topics")
    return uneven === 0
      ? "every topic is spread evenly"
      : `${some} with too many or too few of a topic's replicas or leaders`;
  if (setAside && isLevel(levels))
    return `as level as these partitions allow: ${listed(
      setAside.map(({ name }) => name),
      5,
    )}`;
  if (levels.isSettled) return `${some} outside the band, which is as level as the heaviest partitions allow`;
  const near = uneven === 0 && outsideCount(brokers, "before") > 0 ? ", or near enough" : "";
  const band = `within ${goal === "replicas" || goal === "leaders" ? "one" : `${tolerancePercent}%`} of their share${near}`;
  if (goal === "log-dirs") return uneven === 0 ? `all disks are ${band}` : `${some} with disks not ${band}`;
  const all = unlevelled.length > 0 ? "all levelled brokers" : "all brokers";
  const verdict = uneven === 0 ? `${all} are ${band}` : `${some} not ${band}`;
  return isLedOtherwise(levels) ? `as preferred, ${verdict}` : verdict;
}

/** For a plan: how each goal stands before and after. */
export function renderGoals(balance: Balance, style: Style): string {
  const rows = goalRows(balance);
  return (
    (rows.length > 0
      ? renderTable(["goal", ">brokers outside the band", ">furthest from fair share"], rows, style)
      : "") + notesOf(balance, style)
  );
}

export function goalRows({ levels }: Balance): string[][] {
  return levels.map(({ goal, brokers }) => [
    goal,
    `${outsideCount(brokers, "before")} → ${outsideCount(brokers, "after")}`,
    goal === "topics"
      ? "-"
      : `${formatPercent(worstDeviation(brokers, "before"))} → ${formatPercent(worstDeviation(brokers, "after"))}`,
  ]);
}

export function outsideCount(brokers: GoalLevels["brokers"], when: "before" | "after"): number {
  return brokers.filter((broker) => !broker[when].inBand).length;
}

function worstDeviation(brokers: GoalLevels["brokers"], when: "before" | "after"): number {
  const deviation = ({ load, band: { share } }: Level): number => (share > 0 ? Math.abs(load / share - 1) : 0);
  return Math.max(...brokers.map((broker) => deviation(broker[when])));
}

function notesOf(balance: Balance, style: Style): string {
  return [uncounted(balance), missingData(balance)].map((note) => (note ? paragraph(note, style) : "")).join("");
}

/** Why a broker has fewer replicas here than in other tables. */
export function uncounted(balance: Balance): string | undefined {
  const { ownReplicas = 0 } = balance;
  if (ownReplicas === 0 || brokerLevels(balance).length === 0) return undefined;
  return `Goals leave out the ${counted(ownReplicas, "replica")} of _ballast_* topics, which other tables count.`;
}

export function missingData({ goalsWithoutData }: Balance): string | undefined {
  if (goalsWithoutData.length === 0) return undefined;
  if (goalsWithoutData.includes("log-dirs"))
    return "Left out: log-dirs, since no broker is known to have two open disks to balance.";
  const hint = goalsWithoutData.some((goal) => goal.startsWith("network"))
    ? " On a cluster with traffic, --sample 30s measures it."
    : "";
  const cpuHint = goalsWithoutData.includes("cpu") ? " --prometheus URL measures CPU." : "";
  return `Left out, for lack of data: ${listed(goalsWithoutData)}.${hint}${cpuHint}`;
}

export function deviationOf(load: number, share: number): string {
  const text = formatPercent(share > 0 ? Math.abs(load / share - 1) : 0);
  return text === "0%" ? text : `${load > share ? "+" : "-"}${text}`;
}

function formatPercent(fraction: number): string {
  return `${Number((100 * fraction).toFixed(fraction < 0.2 ? 1 : 0))}%`;
}
