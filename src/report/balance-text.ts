import type { Balance, BalanceReport, GoalLevels, Level } from "../model/plan.ts";
import { formatGoalLoad } from "../model/units.ts";
import { counted, listed } from "../model/words.ts";
import { renderDirs } from "./log-dirs-text.ts";
import { renderTable } from "./table.ts";
import { bar, paragraph, printable, type Style } from "./text.ts";

const BAR_WIDTH = 24;

/** `--report`: for each goal, every broker's load as a bar, with its fair share marked. */
export function renderReport(report: BalanceReport, style: Style): string {
  const { paint } = style;
  const racks = new Map(report.brokers.map(({ id, rack }) => [id, rack]));
  const hasRacks = report.brokers.some(({ rack }) => rack !== undefined);
  const sections = brokerLevels(report).map(({ goal, brokers }) => {
    const most = Math.max(...brokers.flatMap(({ before, share }) => [before.load, share]));
    const rows = brokers.map(({ id, share, before }) => {
      const cells = [...bar(before.load / most, BAR_WIDTH)];
      cells.splice(Math.round((BAR_WIDTH * share) / most), 0, "|");
      const row = [
        String(id),
        ...(hasRacks ? [printable(racks.get(id) ?? "-")] : []),
        cells.join(""),
        formatGoalLoad(goal, before.load),
        formatGoalLoad(goal, share),
        deviationOf(before.load, share),
        before.inBand ? "" : before.load > share ? "over" : "under",
      ];
      return before.inBand ? row : row.map((cell) => paint.yellow(cell));
    });
    const heading = `${paint.bold(goal)}: ${goalVerdict({ goal, brokers }, report)}`;
    return `${heading}\n${renderTable(["broker", ...(hasRacks ? ["rack"] : []), "| is the fair share", ">load", ">share", ">off by", ""], rows, style)}`;
  });
  const title = paint.bold(printable(reportTitle(report)));
  return [`${title}\n`, ...sections, dirsSection(report, style), missingDataLine(report, style)]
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

export function goalVerdict({ goal, brokers }: GoalLevels, { tolerancePercent }: Balance): string {
  const outside = outsideCount(brokers, "before");
  const band = `within ${goal === "replicas" || goal === "leaders" ? "one" : `${tolerancePercent}%`} of their share`;
  if (goal === "log-dirs")
    return outside === 0
      ? `all disks are ${band}`
      : `${outside} of ${counted(brokers.length, "broker")} with disks not ${band}`;
  return outside === 0 ? `all brokers are ${band}` : `${outside} of ${counted(brokers.length, "broker")} not ${band}`;
}

/** For a plan: how each goal stands before and after. */
export function renderGoals(balance: Balance, style: Style): string {
  const rows = goalRows(balance);
  return (
    (rows.length > 0
      ? renderTable(["goal", ">brokers outside the band", ">furthest from fair share"], rows, style)
      : "") + missingDataLine(balance, style)
  );
}

export function goalRows({ levels }: Balance): string[][] {
  return levels.map(({ goal, brokers }) => [
    goal,
    `${outsideCount(brokers, "before")} → ${outsideCount(brokers, "after")}`,
    `${formatPercent(worstDeviation(brokers, "before"))} → ${formatPercent(worstDeviation(brokers, "after"))}`,
  ]);
}

export function outsideCount(brokers: GoalLevels["brokers"], when: "before" | "after"): number {
  return brokers.filter((broker) => !broker[when].inBand).length;
}

function worstDeviation(brokers: GoalLevels["brokers"], when: "before" | "after"): number {
  const deviation = ({ load }: Level, share: number): number => (share > 0 ? Math.abs(load / share - 1) : 0);
  return Math.max(...brokers.map((broker) => deviation(broker[when], broker.share)));
}

function missingDataLine(balance: Balance, style: Style): string {
  const missing = missingData(balance);
  return missing === undefined ? "" : paragraph(missing, style);
}

export function missingData({ goalsWithoutData }: Balance): string | undefined {
  if (goalsWithoutData.length === 0) return undefined;
  const hint = goalsWithoutData.some((goal) => goal.startsWith("network"))
    ? " On a cluster with traffic, --sample 30s measures it."
    : "";
  return `Left out, for lack of data: ${listed(goalsWithoutData)}.${hint}`;
}

export function deviationOf(load: number, share: number): string {
  const text = formatPercent(share > 0 ? Math.abs(load / share - 1) : 0);
  return text === "0%" ? text : `${load > share ? "+" : "-"}${text}`;
}

function formatPercent(fraction: number): string {
  return `${Number((100 * fraction).toFixed(fraction < 0.2 ? 1 : 0))}%`;
}
