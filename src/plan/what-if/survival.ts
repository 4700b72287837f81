import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Broker, Partition, Snapshot } from "../../model/cluster/snapshot.ts";
import { addTo, groupBy, sum, unique, without } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import { busiestOf, fractionOf, isPastLimit, type Usage } from "../../model/what-if.ts";
import { PlanningContext, type PlanningOptions } from "../context.ts";
import { dirChangesOf } from "../log-dirs/usage.ts";
import { planMoves } from "../planner.ts";
import type { Demand } from "./bound.ts";
import { usageOf } from "./limits.ts";
import { asServed, Loads } from "./loads.ts";
import { failedOver } from "./outage.ts";
import { QuickHeal } from "./quick-heal.ts";

/** How one layout stands up to its limits. */
export interface Verdict {
  readonly planned: readonly Usage[];
  /** Each broker's highest after any one failure. Empty if none is asked for, or the layout fails without. */
  readonly failed: readonly Usage[];
  /** Set where the planner would refuse to heal a broker away. */
  readonly refusal?: { readonly broker: Broker; readonly findings: readonly Finding[] };
}

/** The planner itself heals as many brokers as this many replicas pay for, since each plan reads the whole cluster. */
const REPLICAS_PLANNED = 30_000;

/** `layout` has only the brokers that stay, and every partition in sync and led by its first replica. */
export function judgeLayout(layout: Snapshot, planning: PlanningOptions, demand: Demand): Verdict {
  const judge = new Judge(withRoomToGrow(layout, planning, demand.scale), layout.brokers, demand);
  const planned = judge.usageOf(judge.loads);
  const overfull = [...planned, ...judge.overfullDirs()].filter((usage) => isPastLimit(fractionOf(usage)));
  if (overfull.length > 0) return { planned: overfull, failed: [] };
  if (demand.survive === "none") return { planned, failed: [] };
  const { failures, refusal } = demand.survive === "rack" ? { failures: judge.rackFailures() } : judge.brokerFailures();
  const byBroker = groupBy(failures.flat(), ({ goal, broker }) => `${goal} ${broker.id}`);
  const failed = planned.map((usage) => busiestOf(byBroker.get(`${usage.goal} ${usage.broker.id}`) ?? []) ?? usage);
  return { planned, failed, refusal };
}

/** Smaller disks and fewer replicas are to the planner what grown partitions would be, and cost nothing to make. */
function withRoomToGrow(layout: Snapshot, planning: PlanningOptions, scale: number): PlanningContext {
  const { settings } = new PlanningContext({ ...layout, partitions: [] }, planning).options;
  const shrunk = <T extends Pick<Broker, "diskBytes" | "otherBytes">>(disk: T): T => ({
    ...disk,
    diskBytes: disk.diskBytes && disk.diskBytes / scale,
    otherBytes: disk.otherBytes && disk.otherBytes / scale,
  });
  const brokers = layout.brokers.map((broker) => ({ ...shrunk(broker), logDirs: broker.logDirs?.map(shrunk) }));
  return new PlanningContext(
    { ...layout, brokers, liveSettings: undefined },
    {
      ...planning,
      ...{ given: undefined, rebalance: undefined, allowFewerRacks: true },
      settings: { ...settings, maxReplicasPerBroker: Math.floor(settings.maxReplicasPerBroker / scale + 1e-9) },
    },
  );
}

class Judge {
  readonly loads: Loads;
  private readonly held = new Map<BrokerId, Partition[]>();

  constructor(
    private readonly context: PlanningContext,
    private readonly brokers: readonly Broker[],
    private readonly demand: Demand,
  ) {
    const { partitions } = context.snapshot;
    this.loads = Loads.of(
      demand.limits.map(({ goal }) => goal),
      partitions,
    );
    for (const partition of partitions) for (const id of partition.replicas) addTo(this.held, id, partition);
  }

  usageOf(loads: Loads, lost: readonly Broker[] = [], name?: string): Usage[] {
    const { limits, scale } = this.demand;
    return usageOf(loads, without(this.brokers, lost), limits, scale).map((usage) => ({ ...usage, lost: name }));
  }

  /** `disk.max.load` holds for each of a broker's disks too. */
  overfullDirs(): Usage[] {
    const { context, brokers, demand } = this;
    return (dirChangesOf(context, []) ?? []).flatMap(({ brokerId, diskBytes = 0, before }) => {
      const broker = brokers.find(({ id }) => id === brokerId);
      const limit = diskBytes * demand.scale * context.options.settings.maxDiskLoad;
      return broker && before.pastLimit ? { goal: "disk", broker, load: before.usedBytes * demand.scale, limit } : [];
    });
  }

  rackFailures(): Usage[][] {
    return [...groupBy(this.brokers, ({ rack }) => rack)].map(([rack, lost]) => {
      const ids = new Set(lost.map(({ id }) => id));
      const loads = this.loads.copy();
      for (const partition of unique(lost.flatMap(({ id }) => this.held.get(id) ?? []))) {
        loads.add(partition, -1);
        const after = failedOver(partition, (id) => ids.has(id));
        loads.add(
          asServed(after, (id) => !ids.has(id)),
          1,
        );
      }
      return this.usageOf(loads, lost, `rack ${rack}`);
    });
  }

  /** Each is healed quickly, and then the hardest by the planner, which has the last word. */
  brokerFailures(): Pick<Verdict, "refusal"> & { failures: Usage[][] } {
    const peakOf = (usage: readonly Usage[] | undefined): number =>
      usage ? usage.reduce((most, one) => Math.max(most, fractionOf(one)), 0) : Number.MAX_VALUE;
    const heal = new QuickHeal(this.context, this.brokers, this.demand);
    const estimates = this.brokers
      .map((broker) => ({ broker, usage: this.healedQuickly(heal, broker) }))
      .sort((a, b) => peakOf(b.usage) - peakOf(a.usage));
    const replicas = sum(this.held.values(), ({ length }) => length);
    // The planner keeps to the limits on disk and replicas by itself, and knows no others.
    const mayDiffer = this.demand.limits.some(({ goal }) => goal.name !== "disk" && goal.name !== "replicas");
    const isInDoubt = mayDiffer && !isPastLimit(peakOf(estimates[0]?.usage));
    const mostPlanned = Math.max(Number(isInDoubt), Math.floor(REPLICAS_PLANNED / replicas));
    const failures: Usage[][] = [];
    for (const [at, { broker, usage }] of estimates.entries()) {
      try {
        const healed = usage && at >= mostPlanned ? usage : this.healedByPlan(broker);
        failures.push(healed);
        if (healed !== usage && isPastLimit(peakOf(healed))) break;
      } catch (error) {
        if (!(error instanceof OperatorError)) throw error;
        return { failures, refusal: { broker, findings: error.findings } };
      }
    }
    return { failures };
  }

  /** As a removal, so that a sole replica, which could not be copied from a dead broker, still needs a place. */
  private healedByPlan(lost: Broker): Usage[] {
    const { snapshot, options } = this.context;
    const loads = this.loads.copy();
    for (const [partition, replicas] of planMoves(snapshot, { ...options, leaving: [lost.id] }).targets) {
      loads.add(partition, -1);
      loads.add({ ...partition, replicas }, 1);
    }
    return this.usageOf(loads, [lost], `broker ${lost.id}`);
  }

  private healedQuickly(heal: QuickHeal, lost: Broker): Usage[] | undefined {
    const [loads, name] = [this.loads.copy(), `broker ${lost.id}`];
    const overfull = heal.run(lost, this.held.get(lost.id) ?? [], loads);
    return overfull && [...this.usageOf(loads, [lost], name), ...overfull.map((usage) => ({ ...usage, lost: name }))];
  }
}
