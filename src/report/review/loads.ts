import { groupBy, sum } from "../../model/collections.ts";
import type { BrokerChange, BrokerLoad, NetworkLoad } from "../../model/operation/plan.ts";
import { formatBytes, formatRate } from "../../model/units.ts";
import { formatCount } from "../../model/words.ts";
import { NO_RACK } from "../readings.ts";
import { leadsOtherwise, markOf } from "../text/plan.ts";
import type { Bar, Cell, Chart, Section } from "./review.ts";

/** What each broker and rack holds, before a plan and after it. */

type When = "before" | "after";
type Loads = BrokerLoad & NetworkLoad & { readonly actualLeaders: number };
type Load = keyof Loads;

interface Holder extends Record<When, Loads> {
  readonly name: string;
  readonly group?: string;
  readonly leaving: boolean;
  readonly cells: readonly Cell[];
  /** Set where the size of its disks is known. */
  readonly fullness?: string;
}

const MEASURES = {
  bytes: { title: "Data", format: formatBytes },
  replicas: { title: "Replicas", format: formatCount },
  leaders: { title: "Preferred leaders", format: formatCount },
  actualLeaders: { title: "Actual leaders", format: formatCount },
  inBytesPerSec: { title: "Network in", format: formatRate },
  outBytesPerSec: { title: "Network out", format: formatRate },
} as const;

export function loadSections(brokers: readonly BrokerChange[], wanted: readonly Load[]): Section[] {
  const loads = leadsOtherwise(brokers) ? [...wanted, "actualLeaders" as const] : wanted;
  const hasRacks = brokers.some(({ rack }) => rack !== undefined);
  const each = brokers.map((broker) => ({
    ...broker,
    before: totalOf([broker], "before"),
    after: totalOf([broker], "after"),
    name: String(broker.id),
    group: hasRacks ? (broker.rack ?? NO_RACK) : undefined,
    cells: [`${broker.id} ${markOf(broker)}`.trim(), ...(hasRacks ? [rackCell(broker.rack)] : [])],
    fullness: fullnessOf([broker]),
  }));
  if (!hasRacks) return [sectionOf("broker", ["Broker"], each, loads)];
  const racks = [...groupBy(brokers, ({ rack }) => rack)].map(([rack, members]) => ({
    name: rack ?? NO_RACK,
    leaving: members.every(({ leaving }) => leaving),
    cells: [rackCell(rack), change(members.length, members.filter(({ leaving }) => !leaving).length)],
    before: totalOf(members, "before"),
    after: totalOf(members, "after"),
    fullness: fullnessOf(members),
  }));
  return [sectionOf("broker", ["Broker", "Rack"], each, loads), sectionOf("rack", ["Rack", ">Brokers"], racks, loads)];
}

export function rackCell(rack: string | undefined): Cell {
  return rack === undefined ? NO_RACK : { name: rack };
}

/** An amount that stays is written once, so that those which change stand out. */
export function change(before: number, after: number, format: (amount: number) => string = formatCount): string {
  return format(before) === format(after) ? format(after) : `${format(before)} → ${format(after)}`;
}

function sectionOf(
  noun: string,
  titles: readonly string[],
  holders: readonly Holder[],
  loads: readonly Load[],
): Section {
  const mostOf = (field: Load): number =>
    Math.max(0, ...holders.flatMap(({ before, after }) => [before[field], after[field]]));
  const fields = loads.filter((field) => mostOf(field) > 0);
  const barsOf = (field: Load): ((holder: Holder, when: When) => Bar) => {
    const most = mostOf(field) || 1;
    return (holder, when) => ({
      fraction: holder[when][field] / most,
      label: MEASURES[field].format(holder[when][field]),
      past: when === "before",
    });
  };
  const charts = fields.map((field): Chart => {
    const barOf = barsOf(field);
    const panel = (title: string, when: When): Chart["panels"][number] => ({
      title,
      columns: holders.map((holder) => {
        const { name, group, leaving } = holder;
        return { ...barOf(holder, when), name, group, flagged: leaving };
      }),
    });
    const { title, format } = MEASURES[field];
    return {
      title: `${title} per ${noun}`,
      top: format(mostOf(field)),
      panels: [panel("Before", "before"), panel("After", "after")],
    };
  });

  const [main = "replicas", ...others] = fields;
  const barOf = barsOf(main);
  const hasDisks = main === "bytes" && holders.some(({ fullness }) => fullness);
  const rows = holders.map((holder) => ({
    cells: [
      ...holder.cells,
      barOf(holder, "before"),
      barOf(holder, "after"),
      ...(hasDisks ? [holder.fullness ?? "unknown"] : []),
      ...others.map((field) => change(holder.before[field], holder.after[field], MEASURES[field].format)),
    ],
    weight: sum(fields, (field) => Math.abs(holder.after[field] - holder.before[field]) / mostOf(field)),
    flagged: holder.leaving,
  }));
  const allTitles = [
    ...titles,
    `${MEASURES[main].title} before`,
    `${MEASURES[main].title} after`,
    ...(hasDisks ? [">Disk used"] : []),
    ...others.map((field) => `>${MEASURES[field].title}`),
  ];
  return {
    heading: `${titles[0]}s`,
    legend: holders.some(({ leaving }) => leaving) ? `A ${noun} that leaves is orange.` : undefined,
    charts,
    table: { titles: allTitles, rows, noun, chosenAs: "most changed", mostRows: rows.length },
  };
}

function totalOf(brokers: readonly BrokerChange[], when: When): Loads {
  const actualLeaders = sum(brokers, (broker) => broker.actualLeaders[when]);
  const total = (field: keyof BrokerLoad): number => sum(brokers, (broker) => broker[when][field]);
  const rate = (field: keyof NetworkLoad): number => sum(brokers, ({ network }) => network?.[when][field] ?? 0);
  return {
    ...{ replicas: total("replicas"), leaders: total("leaders"), bytes: total("bytes"), actualLeaders },
    ...{ inBytesPerSec: rate("inBytesPerSec"), outBytesPerSec: rate("outBytesPerSec") },
  };
}

/** Afterwards, the disks of brokers that leave no longer count. */
function fullnessOf(brokers: readonly BrokerChange[]): string | undefined {
  if (!brokers.every(({ diskBytes }) => diskBytes)) return undefined;
  const percent = (counting: readonly BrokerChange[], when: When): number =>
    Math.round(
      (100 * sum(counting, (broker) => broker[when].bytes + broker.otherBytes)) /
        sum(counting, ({ diskBytes = 0 }) => diskBytes),
    );
  const staying = brokers.filter(({ leaving }) => !leaving);
  return change(
    percent(brokers, "before"),
    percent(staying.length > 0 ? staying : brokers, "after"),
    (amount) => `${amount}%`,
  );
}
