import type { Snapshot } from "../../src/model/cluster/snapshot.ts";
import { DEFAULT_SETTINGS } from "../../src/model/config/settings.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { DEFAULT_GOALS } from "../../src/model/operation/plan.ts";
import type { PlanOptions } from "../../src/plan/context.ts";

/** Fills in what a test does not care about. `brokers` may be as short as "1:a 2:b 3". */
export function snapshotOf(brokers: string | object[], partitions: object[], rest = {}): Snapshot {
  const listed =
    typeof brokers === "string"
      ? brokers.split(" ").map((item) => ({ id: Number(item.split(":")[0]), rack: item.split(":")[1] }))
      : brokers;
  const all = listed.map((broker) => ({ live: true, ...broker }));
  const live = new Set(all.filter((broker) => broker.live).map(({ id }) => id));
  return {
    brokers: all,
    partitions: partitions.map((partition, index) => {
      const isr = partition.replicas.filter((id) => live.has(id));
      return { topic: "orders", partition: index, leader: isr[0] ?? null, isr, adding: [], removing: [], ...partition };
    }),
    rackBoundTopics: [],
    factorSettings: {},
    ...rest,
  };
}

export function removing(leaving: number[], options = {}): PlanOptions {
  return {
    leaving,
    settings: DEFAULT_SETTINGS,
    goals: DEFAULT_GOALS,
    tolerancePercent: 10,
    isExcluded: () => false,
    rackAware: true,
    allowFewerRacks: false,
    skipOffline: false,
    ...options,
  };
}

/** The findings that a call is refused with; none if it is not. */
export function refusalsOf(call: () => unknown) {
  try {
    call();
    return [];
  } catch (error) {
    if (error instanceof OperatorError) return error.findings;
    throw error;
  }
}
