import { DEFAULT_POOL } from "../model/cluster/placement-policy.ts";
import type { SavedSnapshot } from "../model/cluster/quorum.ts";
import type { Snapshot } from "../model/cluster/snapshot.ts";
import { sum, unique } from "../model/collections.ts";
import { MIN_ISR_KEY } from "../model/config/keys.ts";
import { DEFAULT_TOLERANCE_PERCENT } from "../model/operation/plan.ts";
import { formatGoalLoad } from "../model/units.ts";
import { type Capacity, fractionOf, isPastLimit, type Outage, type Usage } from "../model/what-if.ts";
import { brokerFlag, brokersPhrase, counted, formatCount, linesByTopic, listed } from "../model/words.ts";
import { commandLine, type Repeated, rebalanceCommand } from "./commands.ts";
import { type Fault, faultIf, type Rule } from "./rule.ts";

export interface CapacityFacts {
  readonly capacity: Capacity;
  readonly snapshot: SavedSnapshot;
  readonly repeated: Repeated;
}

export interface OutageFacts {
  readonly outage: Outage;
  readonly snapshot: Snapshot;
  /** Whether every controller is a broker too, so that their racks are known. Undefined if the quorum was not shown. */
  readonly knowsControllers?: boolean;
}

/** The dry run of the plan that confirmed the number, and then the command itself. */
export function capacityCommands({ capacity, repeated }: CapacityFacts): string[] {
  const { plan, adding, removing } = capacity;
  if (!plan) return [];
  const { tolerancePercent, goals } = plan;
  const leaving = removing.map(({ broker }) => broker.id);
  const command = (...words: string[]): string =>
    commandLine(
      repeated,
      leaving.length > 0 ? "kafka-remove-brokers" : "kafka-rebalance-cluster",
      ...repeated.planning,
      ...(leaving.length > 0 ? [...brokerFlag(leaving).split(" "), "--delete"] : []),
      "--rebalance",
      ...(tolerancePercent === DEFAULT_TOLERANCE_PERCENT ? [] : ["--tolerance", String(tolerancePercent)]),
      ...(goals ? ["--goals", goals.join()] : []),
      ...words,
    );
  if (adding.length === 0) return [command("--dry-run"), command()];
  const added = adding.map(({ id, rack }) => (rack === undefined ? id : `${id}=${rack}`)).join();
  return [...(needsNewPolicy(capacity) ? [] : [command("--dry-run", "--add-brokers", added)]), command()];
}

/** Brokers join any pool but the default one only by a policy that names their real ids. */
function needsNewPolicy({ racks }: Capacity): boolean {
  return racks.some(({ pool = DEFAULT_POOL, now, needed }) => pool !== DEFAULT_POOL && needed > now);
}

function changeOf(facts: CapacityFacts, message: string): Fault {
  const { racks, removing, adding, limits } = facts.capacity;
  const evidence = [
    ...racks.flatMap(({ pool, rack, now, needed }) => {
      const where = [pool === undefined ? [] : `pool ${pool}`, rack === undefined ? [] : `rack ${rack}`].flat();
      return needed > now
        ? [`add ${counted(needed - now, "broker")}`, ...where].join(where.length > 1 ? ", " : " in ")
        : [];
    }),
    ...removing.flatMap(({ broker, why }) =>
      why ? `broker ${broker.id} ${why}, so it is not counted, and is removed` : [],
    ),
  ];
  const commands = capacityCommands(facts);
  // The command repeats --placement, whose file counts instead of the stored policy.
  const policy = facts.repeated.planning.includes("--placement")
    ? "in the file of --placement"
    : "with kafka-rebalance-cluster --set-placement";
  const start = `Start the new ${adding.length > 1 ? "brokers" : "broker"}${needsNewPolicy(facts.capacity) ? `, and give the pools their ids ${policy}` : ""}.`;
  const steps = [
    removing.some(({ why }) => !why) &&
      !limits.some(({ goal }) => goal === "network-out") &&
      "The network was not judged, so first make sure that the others can carry the traffic.",
    commands.length > 1 && "Review the plan with the first command.",
    adding.length > 0 && start,
    commands.length > 1 ? "Then run the second." : "Then run this.",
    removing.some(({ why }) => why) && "If a broker that is not counted will be back, ask again once it is.",
  ];
  return { message, evidence, commands, fix: steps.filter(Boolean).join(" ") };
}

function surplusOf({ racks }: Capacity): number {
  return sum(racks, ({ now, needed }) => now - needed);
}

function trafficGap(judged: readonly string[], { partitions }: Snapshot): string | undefined {
  const hasTraffic = partitions.some(({ bytesInPerSec }) => bytesInPerSec !== undefined);
  const hasCpu = partitions.some(({ leaderCpuCores }) => leaderCpuCores !== undefined);
  const network = `The network is not judged: add ${hasTraffic ? "" : "--sample 30s and "}--network-capacity.`;
  const cpu = hasCpu
    ? "CPU is not judged, since the number of cores is not known of every broker."
    : "CPU is not judged: measure it with --prometheus.";
  const unmeasured = partitions.filter(({ bytesInPerSec }) => bytesInPerSec === undefined).length;
  const partly =
    unmeasured > 0 ? `The traffic of ${counted(unmeasured, "partition")} is unknown, and counts as nothing.` : [];
  const gaps = [judged.includes("network-out") ? partly : network, judged.includes("cpu") ? [] : cpu].flat();
  return gaps.length > 0 ? gaps.join(" ") : undefined;
}

function sizeGap({ partitions }: Snapshot): string | undefined {
  const unsized = partitions.filter(({ sizeBytes }) => sizeBytes === undefined).length;
  return unsized > 0 ? `The size of ${counted(unsized, "partition")} is unknown, and counts as nothing.` : undefined;
}

function joined(...gaps: (string | undefined)[]): string | undefined {
  return gaps.filter(Boolean).join(" ") || undefined;
}

export const BROKER_COUNT_RULES: readonly Rule<CapacityFacts>[] = [
  {
    id: "TOO_FEW_BROKERS",
    severity: "warning",
    gap: ({ capacity, snapshot }) =>
      joined(
        sizeGap(snapshot),
        trafficGap(
          capacity.limits.map(({ goal }) => goal),
          snapshot,
        ),
      ),
    check(facts) {
      const { adding } = facts.capacity;
      if (adding.length === 0) return undefined;
      const elsewhere = adding.length + surplusOf(facts.capacity);
      const spare = elsewhere > 0 ? `, and has ${formatCount(elsewhere)} to spare in other racks or pools` : "";
      return changeOf(facts, `The cluster needs ${counted(adding.length, "more broker")}${spare}.`);
    },
  },
  {
    id: "NEEDS_REBALANCE",
    severity: "warning",
    check(facts) {
      const { holdsNow, adding } = facts.capacity;
      if (holdsNow || adding.length > 0) return undefined;
      const fault = changeOf(facts, "The brokers are enough, but not with the replicas where they are now.");
      if (surplusOf(facts.capacity) === 0) return fault;
      const fix = "The commands of SPARE_BROKERS mend that too. To keep every broker, rebalance, and ask again.";
      return { ...fault, fix, commands: [rebalanceCommand(facts.repeated)] };
    },
  },
  {
    id: "SPARE_BROKERS",
    severity: "info",
    gap: ({ capacity: { removing }, snapshot: { quorum } }) =>
      quorum === "unknown" && removing.length > 0
        ? "The controller quorum could not be read, so check that no broker to be removed is a controller too."
        : undefined,
    check(facts) {
      const { adding, limits, removing } = facts.capacity;
      const spare = removing.flatMap(({ broker, why }) => (why ? [] : broker.id));
      if (adding.length > 0 || spare.length === 0) return undefined;
      const judged = listed(limits.map(({ goal }) => goal));
      return changeOf(facts, `Judged by ${judged}, the cluster could do without ${brokersPhrase(spare)}.`);
    },
  },
];

function ofWhich(already: number): string {
  return already > 0 ? `, of which ${formatCount(already)} ${already === 1 ? "is" : "are"} so already` : "";
}

function usageLine(usage: Usage): string {
  const { broker, goal, load, limit } = usage;
  return `broker ${broker.id}, ${goal}: ${formatGoalLoad(goal, load)}, and the limit is ${formatGoalLoad(goal, limit)}`;
}

export const OUTAGE_RULES: readonly Rule<OutageFacts>[] = [
  {
    id: "WOULD_LOSE_QUORUM",
    severity: "warning",
    gap({ outage, knowsControllers }) {
      if (knowsControllers === undefined) return "The controller quorum could not be read.";
      return knowsControllers || outage.racks.length === 0
        ? undefined
        : "Kafka does not tell the rack of a controller that is no broker, so those are taken to survive.";
    },
    check: ({ outage: { quorumLoss } }) =>
      quorumLoss && {
        message: `No leader would be elected, and writes with acks=all would fail wherever a lost broker is in the ISR.`,
        evidence: [quorumLoss.message],
        fix: "Spread the controllers so that a majority survives.",
      },
  },
  {
    id: "WOULD_GO_OFFLINE",
    severity: "warning",
    gap({ outage, snapshot: { brokers } }) {
      const rackless = brokers.filter(({ live, rack }) => live && rack === undefined).map(({ id }) => id);
      if (outage.racks.length === 0 || rackless.length === 0) return undefined;
      return `The rack of ${brokersPhrase(rackless)} is unknown, and is taken to be another. Add --racks.`;
    },
    check: ({ outage: { offline, already, quorumLoss } }) =>
      faultIf(linesByTopic(offline), {
        message: `${counted(offline.length, "partition")} would have no leader${ofWhich(already.offline)}. Nobody could read or write there until a lost broker returns.`,
        fix: quorumLoss
          ? "Spread the controllers first, and ask again."
          : "Give these topics replicas in sync on other brokers and racks; kafka-advisor --cluster prints the commands. An unclean election would bring back those with a replica out of sync, and lose records.",
      }),
  },
  {
    id: "WOULD_STOP_WRITES",
    severity: "warning",
    gap: ({ outage: { unknownMinIsrs } }) =>
      unknownMinIsrs > 0
        ? `${MIN_ISR_KEY} is unknown for ${counted(unknownMinIsrs, "topic")}. With --snapshot, add --min-isr N.`
        : undefined,
    check: ({ outage: { belowMinIsr, already } }) =>
      faultIf(linesByTopic(belowMinIsr), {
        message: `${counted(belowMinIsr.length, "partition")} would be below ${MIN_ISR_KEY}${ofWhich(already.belowMinIsr)}. Writes with acks=all would fail there.`,
        fix: "Give these topics more replicas in sync on other brokers and racks; kafka-advisor --cluster prints the commands.",
      }),
  },
  {
    id: "WOULD_OVERLOAD",
    severity: "warning",
    gap: ({ outage: { usage, survivors }, snapshot }) =>
      survivors.length === 0
        ? undefined
        : trafficGap(
            usage.map(({ goal }) => goal),
            snapshot,
          ),
    check({ outage: { usage } }) {
      const past = usage.filter((one) => isPastLimit(fractionOf(one))).sort((a, b) => fractionOf(b) - fractionOf(a));
      return faultIf(past.map(usageLine), {
        message: `After the failover, ${counted(unique(past.map(({ broker }) => broker.id)).length, "broker")} would be past a limit.`,
        fix: "kafka-advisor --capacity --survive rack tells how many brokers would carry it.",
      });
    },
  },
  {
    id: "COULD_NOT_HEAL",
    severity: "warning",
    gap({ snapshot }) {
      const isUnknown = snapshot.brokers.some(({ live, diskBytes }) => live && diskBytes === undefined);
      return joined(sizeGap(snapshot), isUnknown ? "Not every disk's size is known. Add --disk-size." : undefined);
    },
    check: ({ outage: { healing } }) =>
      faultIf(
        healing.refusals.flatMap(({ message, details = [] }) => [message, ...details]),
        {
          message: "The lost replicas could not be copied to the brokers that are left.",
          fix: unique(healing.refusals.flatMap(({ next }) => next ?? [])).join(" "),
        },
      ),
  },
];
