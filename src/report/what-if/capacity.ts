import { sum } from "../../model/collections.ts";
import type { GoalName } from "../../model/operation/plan.ts";
import { formatBytes, formatDuration, formatGoalLoad } from "../../model/units.ts";
import {
  type BrokerCount,
  busiestOf,
  type Capacity,
  type DiskOutlook,
  fractionOf,
  isPastLimit,
  type Usage,
} from "../../model/what-if.ts";
import { counted, formatCount } from "../../model/words.ts";
import type { Json } from "../json/findings.ts";
import { NO_RACK } from "../readings.ts";
import { rackCell } from "../review/loads.ts";
import type { Cell, Chart, Section } from "../review/review.ts";
import { costJson, costPhrase, wholeTable } from "./parts.ts";

const SURVIVING = {
  none: "",
  broker: ", also after any one broker is healed away",
  rack: ", also after leaders fail over from any one rack",
};

function totalOf({ racks }: Capacity, when: "now" | "needed"): number {
  return sum(racks, (rack) => rack[when]);
}

export function capacityTitle(capacity: Capacity, clusterId: string | undefined): string {
  const [needed, now] = [totalOf(capacity, "needed"), totalOf(capacity, "now")];
  return `${clusterId ? `Cluster ${clusterId}` : "The cluster"} needs ${counted(needed, "broker")}, and has ${formatCount(now)}`;
}

export function capacityLines(capacity: Capacity, outlook: DiskOutlook | undefined): string[] {
  const { growthPercent, survive, cause, pools, plan, unprotected } = capacity;
  const load = growthPercent > 0 ? `today's load plus ${growthPercent}%` : "today's load";
  const causes =
    pools.length === 0
      ? [`The number is set by ${cause.goal}: with one broker fewer, ${cause.reason}.`]
      : pools.map(({ pool, needed, cause }) =>
          cause
            ? `Pool ${pool} needs ${formatCount(needed)}, set by ${cause.goal}: with one broker fewer, ${cause.reason}.`
            : `Pool ${pool} has no topics of its own, and keeps its brokers.`,
        );
  return [
    `That is the fewest found to hold ${load} within the limits${SURVIVING[survive]}.`,
    ...causes,
    plan
      ? `The plan that gets there ${costPhrase(plan.summary)}.`
      : "The cluster does so as it is, and nothing needs to move.",
    ...(unprotected > 0
      ? [
          `However many brokers there are, losing one ${survive} takes up to ${counted(unprotected, "partition")} offline, with no replica elsewhere.`,
        ]
      : []),
    outlookLine(outlook),
  ];
}

function outlookLine(outlook: DiskOutlook | undefined): string {
  if (!outlook) return "The growth of the disks was not measured. Give an earlier snapshot with --earlier FILE.";
  const { measuredOverMs, first } = outlook;
  const period = measuredOverMs === undefined ? undefined : `the last ${formatDuration(measuredOverMs)}`;
  if (!first) return period ? `No disk has grown in ${period}.` : "Nothing was being written, so no disk grows.";
  const { brokerId, path, bytesPerDay, daysToLimit, daysToFull } = first;
  const days = (count: number): string => (count < 1 ? "less than a day" : counted(Math.floor(count), "day"));
  const disk = `${path === undefined ? "" : `${path} on `}broker ${brokerId}`;
  const filling = `be full in ${days(daysToFull)}, at ${formatBytes(bytesPerDay)} a day`;
  if (!period)
    return `If retention deleted nothing, ${disk} would ${filling}. For the real growth, give an earlier snapshot with --earlier FILE.`;
  const limit = daysToLimit > 0 ? `It reaches disk.max.load in ${days(daysToLimit)}` : "It is past disk.max.load now";
  return `At the growth of ${period}, ${disk} will ${filling}. ${limit}.`;
}

export function capacitySections(capacity: Capacity): Section[] {
  return [countSection(capacity), limitSection(capacity), ...removalSections(capacity)];
}

function countSection({ racks, pools }: Capacity): Section {
  const most = Math.max(...racks.flatMap(({ now, needed }) => [now, needed]));
  const bar = (count: number, past: boolean): Cell => ({ fraction: count / most, label: formatCount(count), past });
  const rows = racks.map(({ pool, rack, now, needed }) => ({
    cells: [
      ...(pool === undefined ? [] : [{ name: pool }]),
      ...[rackCell(rack), bar(now, true), bar(needed, false)],
      needed === now ? "none" : `${needed > now ? "add" : "remove"} ${formatCount(Math.abs(needed - now))}`,
    ],
    weight: Math.abs(needed - now),
  }));
  const titles = [...(pools.length > 0 ? ["Pool"] : []), "Rack", "Now", "Needed", "Change"];
  return { heading: "Brokers", table: wholeTable("rack", titles, rows) };
}

function limitSection(capacity: Capacity): Section {
  const { limits, usage, survive, growthPercent, cause } = capacity;
  const stages = [
    ["Today", usage.today],
    [growthPercent > 0 ? `Planned, +${growthPercent}%` : "Planned", usage.planned],
    ...(survive === "none" ? [] : [[`One ${survive} lost`, usage.failed] as const]),
  ] as const;
  const of = (goal: GoalName, all: readonly Usage[]): Usage[] => all.filter((one) => one.goal === goal);
  const rows = limits.map(({ goal, leastBrokers }) => {
    const busiest = stages.map(([, all]) => busiestOf(of(goal, all)));
    const bars = busiest.map((one, at): Cell => {
      const fraction = one ? fractionOf(one) : 0;
      return { fraction, label: percentOf(fraction), past: at === 0 };
    });
    const limit = formatGoalLoad(goal, busiest[1]?.limit ?? 0);
    return { cells: [goal, limit, formatCount(leastBrokers), ...bars], weight: 0 };
  });
  const decidingFirst = limits.toSorted((a, b) => Number(b.goal === cause.goal) - Number(a.goal === cause.goal));
  const charts = decidingFirst.map(({ goal }): Chart => {
    const top = Math.max(1.1, ...stages.flatMap(([, all]) => of(goal, all).map(fractionOf)));
    const panels = stages.map(([title, all], at) => ({
      title,
      columns: of(goal, all).map((one) => ({
        name: one.broker.added ? "+" : String(one.broker.id),
        group: capacity.racks.some(({ rack }) => rack !== undefined) ? (one.broker.rack ?? NO_RACK) : undefined,
        fraction: fractionOf(one) / top,
        mark: 1 / top,
        label: `${formatGoalLoad(goal, one.load)}, ${percentOf(fractionOf(one))} of the limit${one.lost ? `, without ${one.lost}` : ""}`,
        past: at === 0,
        flagged: isPastLimit(fractionOf(one)),
      })),
    }));
    return { title: goal, top: `${percentOf(top)} of the limit`, panels };
  });
  return {
    heading: "Limits",
    note: 'The table shows the busiest broker against its limit. "Needs" is the number of brokers for that limit alone, if partitions could be split.',
    legend: `In the charts, each column is a broker${capacity.adding.length > 0 ? " (+ is a new one)" : ""}, and the line is its limit. One that is past it is orange.${survive === "none" ? "" : ` The last panel shows each broker after the loss that is worst for it.`}`,
    charts,
    table: wholeTable("limit", ["Goal", ">Limit", ">Needs", ...stages.map(([title]) => title)], rows),
  };
}

/** What is past a limit never reads as 100%. */
function percentOf(fraction: number): string {
  return `${formatCount(Math.max(Math.round(100 * fraction), isPastLimit(fraction) ? 101 : 0))}%`;
}

function removalSections({ removing }: Capacity): Section[] {
  const rows = removing.map(({ broker, replicas, bytes, why }) => ({
    cells: [`${broker.id} ${why ?? ""}`.trim(), rackCell(broker.rack), formatCount(replicas), formatBytes(bytes)],
    weight: -bytes,
  }));
  const table = wholeTable("broker", ["Broker", "Rack", ">Replicas", ">Data"], rows);
  return rows.length > 0
    ? [{ heading: "The cheapest brokers to remove", table: { ...table, chosenAs: "emptiest" } }]
    : [];
}

export function capacityJson(capacity: Capacity, outlook: DiskOutlook | undefined, commands: readonly string[]): Json {
  const { growthPercent, survive, cause, pools, racks, limits, usage, adding, removing, plan } = capacity;
  const countJson = ({ now, needed }: BrokerCount): Json => ({ brokers_now: now, brokers_needed: needed });
  const busiestJson = (goal: GoalName, all: readonly Usage[]): Json | null => {
    const busiest = busiestOf(all.filter((one) => one.goal === goal));
    return busiest ? { broker_id: busiest.broker.id, load: busiest.load, limit: busiest.limit } : null;
  };
  const first = outlook?.first;
  return {
    brokers_needed: totalOf(capacity, "needed"),
    brokers_now: totalOf(capacity, "now"),
    set_by: cause.goal,
    growth_percent: growthPercent,
    survive,
    pools: pools.map((pool) => ({ name: pool.pool, ...countJson(pool), set_by: pool.cause?.goal ?? null })),
    racks: racks.map((rack) => ({ pool: rack.pool ?? null, rack: rack.rack ?? null, ...countJson(rack) })),
    limits: limits.map(({ goal, leastBrokers }) => ({
      goal,
      least_brokers: leastBrokers,
      today: busiestJson(goal, usage.today),
      planned: busiestJson(goal, usage.planned),
      after_failure: busiestJson(goal, usage.failed),
    })),
    add: adding.map(({ id, rack, diskBytes }) => ({ id, rack: rack ?? null, disk_bytes: diskBytes })),
    remove: removing.map(({ broker, replicas, bytes }) => ({
      id: broker.id,
      rack: broker.rack ?? null,
      replicas,
      bytes,
    })),
    ...costJson(plan?.summary),
    commands,
    days_until_full: first?.daysToFull ?? null,
    disk_growth: outlook
      ? {
          measured_by: outlook.measuredOverMs === undefined ? "writes" : "snapshots",
          broker_id: first?.brokerId ?? null,
          log_dir: first?.path ?? null,
          bytes_per_day: Math.round(first?.bytesPerDay ?? 0),
          days_until_limit: first?.daysToLimit ?? null,
        }
      : null,
  };
}
