import { groupBy } from "../model/collections.ts";
import type { BrokerId } from "../model/partition.ts";
import type { GoalName } from "../model/plan.ts";
import type { Settings } from "../model/settings.ts";
import type { Broker, Snapshot } from "../model/snapshot.ts";

export interface PlanOptions {
  readonly leaving: readonly BrokerId[];
  readonly settings: Settings;
  readonly goals: readonly GoalName[];
  readonly tolerancePercent: number;
  /** By the flags; the settings may exclude more. */
  isExcluded(topic: string): boolean;
  readonly rackAware: boolean;
  readonly allowFewerRacks: boolean;
  readonly skipOffline: boolean;
}

/** A snapshot's brokers, sorted into the roles that the rules speak of. */
export class Site {
  private readonly byId: ReadonlyMap<BrokerId, Broker>;
  /** Live, and not leaving. */
  readonly staying: readonly Broker[];
  /** Staying, and open to new replicas. Sorted by id, which breaks every tie. */
  readonly destinations: readonly Broker[];
  readonly destinationsByRack: ReadonlyMap<string | undefined, readonly Broker[]>;
  readonly usesRacks: boolean;
  readonly rackBoundTopics: ReadonlySet<string>;

  constructor(
    readonly snapshot: Snapshot,
    readonly options: PlanOptions,
  ) {
    this.byId = new Map(snapshot.brokers.map((broker) => [broker.id, broker]));
    this.staying = snapshot.brokers.filter(({ id, live }) => live && !this.isLeaving(id)).sort((a, b) => a.id - b.id);
    this.destinations = this.staying.filter(isOpen);
    this.usesRacks = options.rackAware && this.staying.some(({ rack }) => rack !== undefined);
    this.destinationsByRack = groupBy(this.destinations, ({ id }) => this.rackOf(id));
    this.rackBoundTopics = new Set(snapshot.rackBoundTopics);
  }

  broker(id: BrokerId): Broker {
    return this.byId.get(id) ?? { id, live: false };
  }

  isLeaving(id: BrokerId): boolean {
    return this.options.leaving.includes(id);
  }

  isDestination(id: BrokerId): boolean {
    const broker = this.broker(id);
    return broker.live && isOpen(broker) && !this.isLeaving(id);
  }

  /** Where racks are not in use, all brokers count as one rack without a name. */
  rackOf(id: BrokerId): string | undefined {
    return this.usesRacks ? this.broker(id).rack : undefined;
  }
}

function isOpen({ excluded, cordoned }: Broker): boolean {
  return !excluded && !cordoned;
}
