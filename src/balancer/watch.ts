import { withBrokerFacts } from "../model/broker-facts.ts";
import { liveIds } from "../model/cluster.ts";
import { sameOrder } from "../model/collections.ts";
import { type BrokerId, byPartitionName, partitionName } from "../model/partition.ts";
import type { Balance } from "../model/plan.ts";
import type { Settings } from "../model/settings.ts";
import type { Broker, Snapshot } from "../model/snapshot.ts";
import type { Environment } from "../operations/environment.ts";
import { snapshotOf } from "../operations/live-snapshot.ts";
import { scanCluster } from "../operations/scan.ts";
import { withoutClosedRoom } from "../plan/dirs/volumes.ts";
import { type PlanOptions, Site } from "../plan/site.ts";
import { balanceOf } from "../plan/summary.ts";
import { runningOperation } from "../state/fold.ts";
import type { State } from "../state/records.ts";
import { Departures } from "./departures.ts";
import { clearImbalances, imbalanceKey } from "./imbalance.ts";
import type { ServiceOptions } from "./options.ts";
import { type Condition, conditionOf, type Situation, unsteadiness } from "./policy.ts";
import { nextRoles, type Roles } from "./roles.ts";
import { SAMPLES_JUDGED, TrafficHistory } from "./traffic-history.ts";

const OTHERS_MOVES_REST_MS = 86_400_000;

/** One scan of the cluster, and what follows from it. */
export interface Sight {
  /** As Kafka and the state have it, without the service's own flags. */
  readonly snapshot: Snapshot;
  /** With those flags. */
  readonly brokers: readonly Broker[];
  /** Log directories show them, and ACLs hide them. */
  readonly hiddenTopics: readonly string[];
  readonly condition: Condition;
  readonly balance: Balance;
  readonly imbalances: Situation["imbalances"];
  /** Undefined while the loads say nothing, or the traffic has yet to be measured. */
  readonly isLevel?: boolean;
  readonly atMs: number;
  readonly at: string;
}

/** Looks at the cluster, and keeps count of how long things have been so. It changes nothing. */
export class Watch {
  readonly traffic = new TrafficHistory();
  sight: Sight | undefined;
  clusterId: string | undefined;
  roles: Roles = {};
  goneForMs: Record<string, number> = {};
  unevenForMs: Readonly<Record<string, number>> = {};
  private live: readonly BrokerId[] = [];
  private lookedAtMs: number | undefined;
  private returnedAtMs = -Infinity;
  /** Kafka 3 forgets a broker's rack when it dies. */
  readonly racks: Record<string, string> = {};
  private readonly departures = new Departures();
  private readonly movedAtMs = new Map<string, number>();

  constructor(
    private readonly env: Environment,
    private readonly options: ServiceOptions,
  ) {}

  get sinceReturnMs(): number {
    return this.env.clock.monotonicMs() - this.returnedAtMs;
  }

  /** The partitions that were seen to move lately, whoever moved them. */
  get moved(): string[] {
    return [...this.movedAtMs.keys()];
  }

  /** One request, which advances the failure clocks. Gives the brokers that are up. */
  async glance(): Promise<readonly BrokerId[]> {
    const sinceMs = this.lookedAtMs;
    // Time in which the cluster could not be seen says nothing about a broker.
    this.lookedAtMs = undefined;
    const membership = await this.env.cluster.describeBrokers();
    this.lookedAtMs = this.env.clock.monotonicMs();
    this.clusterId = membership.clusterId;
    this.live = liveIds(membership);
    for (const [id, ms] of Object.entries(this.goneForMs)) {
      if (!this.live.includes(Number(id))) this.goneForMs[id] = ms + this.lookedAtMs - (sinceMs ?? this.lookedAtMs);
      else {
        delete this.goneForMs[id];
        if (this.sight) this.returnedAtMs = this.lookedAtMs;
      }
    }
    return this.live;
  }

  planningOptions(settings: Settings): PlanOptions {
    return { ...this.options.planning, settings, given: { file: this.options.file } };
  }

  async scan(state: State, settings: Settings): Promise<Sight> {
    const { cluster, clock } = this.env;
    const planning = this.planningOptions(settings);
    const scan = await scanCluster(cluster);
    const read = await snapshotOf(cluster, scan, [state], { ...planning, rebalance: {} });
    for (const { id, rack } of read.brokers) if (rack !== undefined) this.racks[id] = rack;
    const snapshot = { ...read, brokers: read.brokers.map((broker) => ({ ...broker, rack: this.rackOf(broker) })) };
    const given = this.traffic.onto(withBrokerFacts(snapshot, this.options.facts), SAMPLES_JUDGED);

    const weigh = (): { closed: Snapshot; balance: Balance } => {
      const isClosed = ({ id, excluded, demoted }: Broker): boolean =>
        Boolean(excluded || demoted) || this.roles[id] === "drained";
      const closed = { ...given, brokers: given.brokers.map((broker) => ({ ...broker, excluded: isClosed(broker) })) };
      return { closed, balance: balanceOf(new Site(withoutClosedRoom(closed, planning), planning), new Map()) };
    };
    let { closed, balance } = weigh();
    const before = this.roles;
    const task = runningOperation(state)?.task;
    this.roles = nextRoles(before, {
      snapshot,
      previous: this.sight?.snapshot,
      healing: task?.kind === "heal" ? task.brokerIds : [],
      removed: state.operation?.brokerIds.filter((id) => state.removals[id]?.phase === "removed") ?? [],
      short: [...shortBrokers(balance), ...(task?.kind === "fill" ? task.brokerIds : [])],
    });
    if (snapshot.brokers.some(({ id }) => (before[id] === "drained") !== (this.roles[id] === "drained")))
      ({ closed, balance } = weigh());

    const atMs = clock.monotonicMs();
    const condition = conditionOf(
      closed,
      settings,
      this.departures.lingeringBytes(this.sight?.snapshot, snapshot, atMs),
    );
    this.goneForMs = Object.fromEntries(condition.gone.map((id) => [id, this.goneForMs[id] ?? 0]));
    const hasMoved = this.noteMoves(snapshot, atMs);
    const isSteady = !hasMoved && !unsteadiness(condition) && this.returnedAtMs < (this.sight?.atMs ?? atMs);
    const elapsedMs = atMs - (this.sight?.atMs ?? atMs);
    const imbalances = clearImbalances(balance).map((imbalance) => {
      const lastedMs = this.unevenForMs[imbalanceKey(imbalance)];
      return { ...imbalance, lastedMs: isSteady && lastedMs !== undefined ? lastedMs + elapsedMs : 0 };
    });
    this.unevenForMs = Object.fromEntries(imbalances.map((imbalance) => [imbalanceKey(imbalance), imbalance.lastedMs]));
    const isLevel = unsteadiness(condition) || this.traffic.isEmpty ? undefined : imbalances.length === 0;
    this.sight = {
      snapshot,
      brokers: given.brokers,
      hiddenTopics: scan.hiddenTopics,
      condition,
      balance,
      imbalances,
      isLevel,
      atMs,
      at: new Date(clock.wallMs()).toISOString(),
    };
    return this.sight;
  }

  private rackOf({ id, rack, live }: Broker): string | undefined {
    return live ? rack : (rack ?? this.racks[id]);
  }

  /** True if any partition is elsewhere than at the last scan. */
  private noteMoves({ partitions }: Snapshot, nowMs: number): boolean {
    for (const [name, atMs] of this.movedAtMs) if (nowMs - atMs > OTHERS_MOVES_REST_MS) this.movedAtMs.delete(name);
    const earlier = byPartitionName(this.sight?.snapshot.partitions ?? []);
    const moved = partitions.filter(
      (partition) => !sameOrder(partition.replicas, (earlier.get(partitionName(partition)) ?? partition).replicas),
    );
    for (const partition of moved) this.movedAtMs.set(partitionName(partition), nowMs);
    return moved.length > 0;
  }
}

function shortBrokers({ levels }: Balance): BrokerId[] {
  return levels
    .filter(({ goal }) => goal === "replicas" || goal === "disk")
    .flatMap(({ brokers }) => brokers.filter(({ low, before }) => before.load < low).map(({ id }) => id));
}
