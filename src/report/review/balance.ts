import type { Broker } from "../../model/cluster/snapshot.ts";
import { groupBy, sum } from "../../model/collections.ts";
import type { BalanceReport, GoalLevels, GoalName } from "../../model/operation/plan.ts";
import { formatGoalLoad } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { NO_RACK, type Reading, readingsOf, showsActual } from "../readings.ts";
import {
  brokerLevels,
  deviationOf,
  goalVerdict,
  healthFacts,
  missingData,
  reportTitle,
  uncounted,
} from "../text/balance.ts";
import { rackCell } from "./loads.ts";
import { dirSections } from "./log-dirs.ts";
import type { Bar, Chart, Fact, Section, Subject } from "./review.ts";

/** A broker's or a rack's load for one goal. */
type Amount = Pick<Reading, "name" | "group" | "load" | "share"> & { readonly flagged?: boolean };

const SHARE_LEGEND = "The line is the fair share.";

/** `--report`: a section for each goal, and one for the racks. */
export function reportSubject(report: BalanceReport): Subject {
  const hasRacks = report.brokers.some(({ rack }) => rack !== undefined);
  const missing = missingData(report);
  const own = uncounted(report);
  const between = brokerLevels(report);
  return {
    title: reportTitle(report),
    facts: [
      ...healthFacts(report),
      ...report.levels.map((levels): Fact => [levels.goal, goalVerdict(levels, report)]),
      ...(own === undefined ? [] : [["Not counted", own] as const]),
      ...(missing === undefined ? [] : [["Other goals", missing] as const]),
    ],
    sections: [
      ...between.map((levels) => goalSection(levels, report.brokers, hasRacks)),
      ...(hasRacks && between.length > 0 ? [rackSection(between, report.brokers)] : []),
      ...dirSections(report.dirs ?? [], false),
    ],
  };
}

function goalSection(levels: GoalLevels, brokers: readonly Broker[], hasRacks: boolean): Section {
  const { goal } = levels;
  const readings = readingsOf(levels, brokers);
  const hasActual = showsActual(levels);
  const hasPools = readings.some(({ pool }) => pool !== undefined);
  const { chart, barOf } = scaled(goal, "broker", readings);
  const rows = readings.map((reading) => {
    const { name, rack, pool = "", load, actual = load, share, remark, flagged } = reading;
    return {
      cells: [
        name,
        ...(hasRacks ? [rackCell(rack)] : []),
        ...(hasPools ? [pool] : []),
        barOf(reading),
        ...(hasActual ? [formatGoalLoad(goal, actual)] : []),
        ...(share === undefined || goal === "topics"
          ? ["none", ""]
          : [formatGoalLoad(goal, share), deviationOf(load, share)]),
        remark,
      ],
      weight:
        Number(flagged) + (share === undefined ? 1 : (Math.abs(load - share) + Math.abs(load - actual)) / (share || 1)),
      flagged,
    };
  });
  const loads = hasActual ? ["Preferred", ">Actual"] : ["Load"];
  const titles = [
    "Broker",
    ...(hasRacks ? ["Rack"] : []),
    ...(hasPools ? ["Pool"] : []),
    ...loads,
    ">Fair share",
    ">Off by",
    "Band",
  ];
  return {
    heading: `Goal: ${goal}`,
    legend: `${SHARE_LEGEND} A broker that is down or outside its band is orange.`,
    charts: [chart],
    table: { titles, rows, noun: "broker", chosenAs: "least level", mostRows: rows.length },
  };
}

function rackSection(levels: readonly GoalLevels[], brokers: readonly Broker[]): Section {
  const byRack = (goalLevels: GoalLevels): [string | undefined, Reading[]][] => [
    ...groupBy(readingsOf(goalLevels, brokers), ({ rack }) => rack),
  ];
  const goals = levels.map((goalLevels) => {
    const readings = byRack(goalLevels).map(([rack, members]) => ({
      name: rack ?? NO_RACK,
      load: sum(members, ({ load }) => load),
      // A broker without a share keeps what it has.
      share: sum(members, ({ load, share = load }) => share),
    }));
    const { chart, barOf } = scaled(goalLevels.goal, "rack", readings);
    return { chart, bars: readings.map(barOf) };
  });
  const rows = levels
    .slice(0, 1)
    .flatMap(byRack)
    .map(([rack, members], at) => {
      const down = members.filter(({ remark }) => remark === "down").length;
      const count = `${formatCount(members.length)}${down > 0 ? ` (${formatCount(down)} down)` : ""}`;
      return { cells: [rackCell(rack), count, ...goals.map(({ bars }) => bars[at] ?? "")], weight: members.length };
    });
  const titles = ["Rack", ">Brokers", ...levels.map(({ goal }) => goal)];
  return {
    heading: "Racks",
    legend: SHARE_LEGEND,
    charts: goals.map(({ chart }) => chart),
    table: { titles, rows, noun: "rack", chosenAs: "largest", mostRows: rows.length },
  };
}

export function scaled(
  goal: GoalName,
  noun: string,
  readings: readonly Amount[],
): { chart: Chart; barOf(reading: Amount): Bar } {
  const most = Math.max(...readings.flatMap(({ load, share = 0 }) => [load, share])) || 1;
  const barOf = ({ load, share }: Amount): Bar => ({
    fraction: load / most,
    mark: share === undefined ? undefined : share / most,
    label: formatGoalLoad(goal, load),
  });
  const columns = readings.map((reading) => ({ ...reading, ...barOf(reading) }));
  const chart = { title: `${goal} per ${noun}`, top: formatGoalLoad(goal, most), panels: [{ title: "", columns }] };
  return { chart, barOf };
}
