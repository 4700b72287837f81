import { groupBy, sum } from "../model/collections.ts";
import type { BalanceReport, GoalLevels, GoalName } from "../model/plan.ts";
import { formatGoalLoad } from "../model/units.ts";
import { formatCount } from "../model/words.ts";
import { brokerLevels, deviationOf, goalVerdict, missingData, reportTitle } from "./balance-text.ts";
import type { Bar, Chart, Fact, Section, Subject } from "./review.ts";
import { dirSections } from "./review-dirs.ts";
import { NO_RACK, rackCell } from "./review-loads.ts";

/** A broker's or a rack's load for one goal. */
interface Reading {
  readonly name: string;
  readonly group?: string;
  readonly load: number;
  readonly share: number;
  readonly flagged?: boolean;
}

const SHARE_LEGEND = "The line is the fair share.";

/** `--report`: a section for each goal, and one for the racks. */
export function reportSubject(report: BalanceReport): Subject {
  const hasRacks = report.brokers.some(({ rack }) => rack !== undefined);
  const racks = hasRacks ? new Map(report.brokers.map(({ id, rack }) => [id, rack])) : undefined;
  const missing = missingData(report);
  const between = brokerLevels(report);
  return {
    title: reportTitle(report),
    facts: [
      ...report.levels.map((levels): Fact => [levels.goal, goalVerdict(levels, report)]),
      ...(missing === undefined ? [] : [["Other goals", missing] as const]),
    ],
    sections: [
      ...between.map((levels) => goalSection(levels, racks)),
      ...(racks && between.length > 0 ? [rackSection(between, racks)] : []),
      ...dirSections(report.dirs ?? [], false),
    ],
  };
}

type Racks = ReadonlyMap<number, string | undefined>;

export function readingsOf({ brokers }: GoalLevels, racks: Racks | undefined): (Reading & { id: number })[] {
  return brokers.map(({ id, share, before }) => ({
    id,
    name: String(id),
    group: racks && (racks.get(id) ?? NO_RACK),
    load: before.load,
    share,
    flagged: !before.inBand,
  }));
}

function goalSection(levels: GoalLevels, racks: Racks | undefined): Section {
  const { goal } = levels;
  const readings = readingsOf(levels, racks);
  const { chart, barOf } = scaled(goal, "broker", readings);
  const rows = readings.map((reading) => {
    const { id, name, load, share, flagged } = reading;
    return {
      cells: [
        name,
        ...(racks ? [rackCell(racks.get(id))] : []),
        barOf(reading),
        formatGoalLoad(goal, share),
        deviationOf(load, share),
        flagged ? (load > share ? "over" : "under") : "",
      ],
      weight: Number(flagged) + Math.abs(load - share) / (share || 1),
      flagged,
    };
  });
  const titles = ["Broker", ...(racks ? ["Rack"] : []), "Load", ">Fair share", ">Off by", "Band"];
  return {
    heading: `Goal: ${goal}`,
    legend: `${SHARE_LEGEND} A broker outside its band is orange.`,
    charts: [chart],
    table: { titles, rows, noun: "broker", chosenAs: "least level", mostRows: rows.length },
  };
}

function rackSection(levels: readonly GoalLevels[], racks: Racks): Section {
  const byRack = ({ brokers }: GoalLevels): [string | undefined, GoalLevels["brokers"]][] => [
    ...groupBy(brokers, ({ id }) => racks.get(id)),
  ];
  const goals = levels.map((goalLevels) => {
    const readings = byRack(goalLevels).map(([rack, members]) => ({
      name: rack ?? NO_RACK,
      load: sum(members, ({ before }) => before.load),
      share: sum(members, ({ share }) => share),
    }));
    const { chart, barOf } = scaled(goalLevels.goal, "rack", readings);
    return { chart, bars: readings.map(barOf) };
  });
  const rows = levels
    .slice(0, 1)
    .flatMap(byRack)
    .map(([rack, members], at) => ({
      cells: [rackCell(rack), formatCount(members.length), ...goals.map(({ bars }) => bars[at] ?? "")],
      weight: members.length,
    }));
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
  readings: readonly Reading[],
): { chart: Chart; barOf(reading: Reading): Bar } {
  const most = Math.max(...readings.flatMap(({ load, share }) => [load, share])) || 1;
  const barOf = ({ load, share }: Reading): Bar => ({
    fraction: load / most,
    mark: share / most,
    label: formatGoalLoad(goal, load),
  });
  const columns = readings.map((reading) => ({ ...reading, ...barOf(reading) }));
  const chart = { title: `${goal} per ${noun}`, top: formatGoalLoad(goal, most), panels: [{ title: "", columns }] };
  return { chart, barOf };
}
