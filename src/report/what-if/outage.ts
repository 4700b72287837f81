import { partitionName } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { MIN_ISR_KEY } from "../../model/config/keys.ts";
import type { GoalName } from "../../model/operation/plan.ts";
import { formatBytes, formatGoalLoad } from "../../model/units.ts";
import { type Change, fractionOf, isPastLimit, type Outage, type Survivor } from "../../model/what-if.ts";
import { brokersPhrase, counted, formatCount } from "../../model/words.ts";
import { findingsJson, type Json } from "../json/findings.ts";
import { NO_RACK } from "../readings.ts";
import { change, rackCell } from "../review/loads.ts";
import type { Chart, Section } from "../review/review.ts";
import { costJson, costPhrase, wholeTable } from "./parts.ts";

const TITLES: Partial<Record<GoalName, string>> = {
  leaders: "Leaders",
  "network-in": "Network in",
  "network-out": "Network out",
  cpu: "CPU",
};

export function outageTitle({ name, racks, lostIds }: Outage, clusterId: string | undefined): string {
  const brokers = racks.length > 0 ? ` (${brokersPhrase(lostIds)})` : "";
  return `If ${clusterId ? `cluster ${clusterId}` : "the cluster"} lost ${name}${brokers}`;
}

export function outageLines(outage: Outage): string[] {
  const {
    offline,
    belowMinIsr,
    unknownMinIsrs,
    newLeaders,
    healing: { plan },
    partitions,
  } = outage;
  const some = (count: number): string => (count > 0 ? formatCount(count) : "none");
  const known = some(belowMinIsr.length);
  const below = unknownMinIsrs === 0 ? known : belowMinIsr.length > 0 ? `at least ${known}` : "an unknown number";
  const harm = `${some(offline.length)} would be offline, and ${below} below ${MIN_ISR_KEY}`;
  const except = offline.length > 0 ? ", but for the partitions that are offline" : "";
  const healed = plan?.moves.length
    ? `The cluster could heal${except}: that ${costPhrase(plan)}.`
    : `There would be nothing to heal${except}.`;
  return [
    `Of ${counted(partitions.length, "partition")}, ${some(newLeaders)} would get a new leader, ${harm}.`,
    plan ? healed : "The cluster could not heal.",
  ];
}

export function outageSections({ survivors, usage, healing }: Outage): Section[] {
  const changesOf = ({ leaders, traffic }: Survivor): (Change & { goal: GoalName })[] => [
    { goal: "leaders", ...leaders },
    ...traffic,
  ];
  const [first] = survivors;
  if (!first) return [];
  const hasRacks = survivors.some(({ broker }) => broker.rack !== undefined);
  const goals = changesOf(first).map(({ goal }) => goal);
  const isPast = (id: number, goal?: GoalName): boolean =>
    usage.some((one) => one.broker.id === id && (goal ?? one.goal) === one.goal && isPastLimit(fractionOf(one)));
  const healed = new Map(healing.plan?.bytesToCopy ? healing.plan.brokers.map((broker) => [broker.id, broker]) : []);
  const diskCell = (id: number): string[] => {
    const broker = healed.get(id);
    if (!broker) return [];
    const { before, after, diskBytes, otherBytes } = broker;
    const format = (bytes: number): string =>
      diskBytes ? `${Math.round((100 * (bytes + otherBytes)) / diskBytes)}%` : formatBytes(bytes);
    return [change(before.bytes, after.bytes, format)];
  };
  const mostLed = Math.max(1, ...survivors.map(({ leaders }) => leaders.after));
  const rows = survivors.map((survivor) => {
    const { broker, leaders, traffic } = survivor;
    return {
      cells: [
        `${broker.id}${broker.added ? " new" : ""}`,
        ...(hasRacks ? [rackCell(broker.rack)] : []),
        { fraction: leaders.after / mostLed, label: change(leaders.before, leaders.after) },
        ...traffic.map(({ goal, before, after }) => change(before, after, (load) => formatGoalLoad(goal, load))),
        ...diskCell(broker.id),
      ],
      weight: leaders.after - leaders.before,
      flagged: isPast(broker.id),
    };
  });
  const charts = goals.map((goal, at): Chart => {
    const loadOf = (survivor: Survivor, when: keyof Change): number => changesOf(survivor)[at]?.[when] ?? 0;
    const limits = new Map(usage.filter((one) => one.goal === goal).map(({ broker, limit }) => [broker.id, limit]));
    const top =
      Math.max(...limits.values(), ...survivors.flatMap((one) => [loadOf(one, "before"), loadOf(one, "after")])) || 1;
    const panel = (title: string, when: keyof Change): Chart["panels"][number] => ({
      title,
      columns: survivors.map((survivor) => {
        const { id, rack = NO_RACK } = survivor.broker;
        const [load, limit] = [loadOf(survivor, when), limits.get(id)];
        return {
          ...{ name: String(id), group: hasRacks ? rack : undefined, label: formatGoalLoad(goal, load) },
          ...{ fraction: load / top, mark: limit && limit / top, past: when === "before" },
          flagged: when === "after" && isPast(id, goal),
        };
      }),
    });
    const panels = [panel("Now", "before"), panel("After the failover", "after")];
    return { title: TITLES[goal] ?? goal, top: formatGoalLoad(goal, top), panels };
  });
  const titles = [
    ...["Broker", ...(hasRacks ? ["Rack"] : []), ...goals.map((goal, at) => `${at > 0 ? ">" : ""}${TITLES[goal]}`)],
    ...(healed.size > 0 ? [">Disk, once healed"] : []),
  ];
  const legend = usage.length > 0 ? "The line is a broker's limit. One that is past it is orange." : undefined;
  return [{ heading: "The brokers that are left", legend, charts, table: wholeTable("broker", titles, rows) }];
}

export function outageJson(outage: Outage): Json {
  const { lostIds, racks, quorumLoss, offline, belowMinIsr, newLeaders, survivors, healing } = outage;
  const names = (partitions: readonly Partition[]): string[] => partitions.map(partitionName);
  const field = (goal: GoalName): string => (goal === "cpu" ? "cpu_cores" : `${goal.replace("-", "_")}_bytes_per_sec`);
  return {
    broker_ids: lostIds,
    racks,
    loses_quorum: quorumLoss !== undefined,
    offline: names(offline),
    below_min_isr: names(belowMinIsr),
    new_leaders: newLeaders,
    survivors: survivors.map(({ broker, leaders, traffic }) => ({
      id: broker.id,
      rack: broker.rack ?? null,
      leaders,
      ...Object.fromEntries(traffic.map(({ goal, before, after }) => [field(goal), { before, after }])),
    })),
    heal: {
      possible: healing.plan !== undefined,
      ...(healing.plan && costJson(healing.plan)),
      refusals: findingsJson(healing.refusals),
    },
  };
}
