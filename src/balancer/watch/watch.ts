import { withBrokerFacts } from "../../model/cluster/broker-facts.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { type BrokerId, finderOf, partitionName } from "../../model/cluster/partition.ts";
import type { Broker, Snapshot } from "../../model/cluster/snapshot.ts";
import { sameOrder } from "../../model/collections.ts";
import type { Settings } from "../../model/config/settings.ts";
import type { Finding } from "../../model/errors.ts";
import { unlessRefused } from "../../model/errors.ts";
import type { Balance } from "../../model/operation/plan.ts";
import { taskOf } from "../../model/operation/spec.ts";
import type { Environment } from "../../operations/environment.ts";
import { planningUnder } from "../../operations/lifecycle/request.ts";
import type { MeasuredLoad } from "../../operations/load/measure.ts";
import type { Scan } from "../../operations/read/scan.ts";
import { scanCluster } from "../../operations/read/scan.ts";
import { snapshotOf } from "../../operations/read/snapshot.ts";
import { PlanningContext, type PlanningOptions } from "../../plan/context.ts";
import { withoutClosedRoom } from "../../plan/log-dirs/volumes.ts";
import { balanceOf } from "../../plan/summary.ts";
import { runningOperation } from "../../state/fold.ts";
import type { State } from "../../state/records.ts";
import type { KnownBrokers } from "../../state/service-record.ts";
import type { ServiceOptions } from "../options.ts";
import { SAMPLES_JUDGED, TrafficHistory } from "../samples/traffic-history.ts";
import { type ClusterHealth, healthOf, type PolicyInput, whyUnstable } from "../tasks/policy.ts";
import { brokerChanges } from "./broker-changes.ts";
import { Departures } from "./departures.ts";
import { FailureClocks } from "./failure-clocks.ts";
import { clearImbalances, imbalanceKey } from "./imbalance.ts";
import { nextKnownBrokers } from "./roles.ts";

const WAIT_AFTER_OTHERS_MOVES_MS = 86_400_000;

/** One scan of the cluster, and what follows from it. */
export interface ClusterObservation {
  /** As Kafka and the state have it, without the service's own flags. */
  readonly snapshot: Snapshot;
  /** With those flags. */
  readonly brokers: readonly Broker[];
  /** Log directories show them, and ACLs hide them. */
  readonly hiddenTopics: readonly string[];
  readonly health: ClusterHealth;
  readonly balance: Balance;
  readonly imbalances: PolicyInput["imbalances"];
  /** Undefined while the loads say nothing, or the traffic has yet to be measured. */
  readonly isLevel?: boolean;
  readonly atMs: number;
  readonly at: string;
}

/** Looks at the cluster, and keeps count of how long things have been so. It changes nothing. */
export class Watch {
  readonly traffic = new TrafficHistory();
  /** The latest from Prometheus, unless it is too old, and what was wrong with it at the last scan. */
  load: MeasuredLoad | undefined;
  loadWarnings: readonly Finding[] = [];
  observation: ClusterObservation | undefined;
  clusterId: string | undefined;
  knownBrokers: KnownBrokers = { roles: {} };
  readonly clocks: FailureClocks;
  unevenForMs: Readonly<Record<string, number>> = {};
  private adoptedOffset = -1;
  private returnedAtMs = -Infinity;
  /** Kafka 3 forgets a broker's rack when it dies. */
  readonly racks: Record<string, string> = {};
  private readonly departures = new Departures();
  private readonly waitsUntilMs = new Map<string, number>();

  constructor(
    private readonly env: Environment,
    private readonly options: ServiceOptions,
  ) {
    this.clocks = new FailureClocks(env.clock);
  }

  get sinceReturnMs(): number {
    return this.env.clock.monotonicMs() - this.returnedAtMs;
  }

  /** The partitions that were seen to move lately, whoever moved them, each with the wall time when its cooldown ends. */
  get cooldowns(): [string, number][] {
    return [...this.waitsUntilMs];
  }

  /** Takes up what another service has put on record, unless that came too late to be from the leader. */
  catchUp({ service, lease }: State): void {
    const { id } = this.env.self;
    if (!service || service.holder.id === id || service.offset <= this.adoptedOffset) return;
    if (lease?.holder.service && lease.holder.id !== service.holder.id && service.offset > lease.epoch) return;
    this.adoptedOffset = service.offset;
    const knownBrokers = { roles: service.roles, newInUse: service.newInUse, heeded: service.heeded };
    if (JSON.stringify(knownBrokers) !== JSON.stringify(this.knownBrokers)) this.knownBrokers = knownBrokers;
  }

  /** One request, and a second for the time while a broker is gone. Gives the brokers that are up. */
  async checkBrokers({ service }: State, settings: Settings): Promise<readonly BrokerId[]> {
    const membership = await this.env.cluster.describeBrokers();
    this.clusterId = membership.clusterId;
    const live = liveIds(membership);
    // An older release kept only its own time.
    const saved = service && { ...service, goneAsOfMs: service.goneAsOfMs ?? Date.parse(service.at) };
    const isTimed = this.clocks.areRunning || Object.keys(saved?.goneForMs ?? {}).length > 0;
    const back = this.clocks.look(live, isTimed ? await this.clusterMs() : undefined, settings, saved);
    if (back.length > 0) this.returnedAtMs = this.env.clock.monotonicMs();
    return live;
  }

  planningOptions(settings: Settings): PlanningOptions {
    return { ...planningUnder(this.options.limits), settings };
  }

  /** Offsets miss consumers that never commit, so where Prometheus is asked they never stand in for it. */
  withLoad(snapshot: Snapshot, state: State, samples: number): Snapshot {
    if (!this.options.monitoring) return this.traffic.onto(snapshot, samples);
    const measured = this.traffic.isEmpty ? undefined : this.load?.onto(this.traffic.onto(snapshot, samples), [state]);
    // That follows every task, and passes by itself.
    this.loadWarnings = measured?.warnings.filter(({ code }) => code !== "METRICS_UNSETTLED") ?? [];
    return measured?.snapshot ?? snapshot;
  }

  /** `sample` may add to the traffic before the loads are weighed. */
  async scan(state: State, settings: Settings, sample?: (scan: Scan) => Promise<void>): Promise<ClusterObservation> {
    const { cluster, clock } = this.env;
    const planning = this.planningOptions(settings);
    // Read first, so that the cluster is seen as these operations have left it.
    const [before, task] = [this.knownBrokers, taskOf(runningOperation(state)?.spec)];
    const changes = brokerChanges(state, before.heeded);
    const scan = await scanCluster(cluster);
    await sample?.(scan);
    const read = await snapshotOf(cluster, scan, [state], { ...planning, rebalance: {} });
    const unregistered = await this.unregisteredBesides(read.brokers);
    // Another service's was taken up meanwhile.
    if (this.knownBrokers !== before) return this.scan(state, settings);
    for (const { id, rack } of read.brokers) if (rack !== undefined) this.racks[id] = rack;
    const snapshot = { ...read, brokers: read.brokers.map((broker) => ({ ...broker, rack: this.rackOf(broker) })) };
    const given = this.withLoad(withBrokerFacts(snapshot, this.options.limits.facts), state, SAMPLES_JUDGED);

    const weigh = (): { closed: Snapshot; balance: Balance } => {
      const isClosed = ({ id, excluded, demoted }: Broker): boolean =>
        Boolean(excluded || demoted) || this.knownBrokers.roles[id] === "drained";
      const closed = { ...given, brokers: given.brokers.map((broker) => ({ ...broker, excluded: isClosed(broker) })) };
      return {
        closed,
        balance: balanceOf(new PlanningContext(withoutClosedRoom(closed, planning), planning), new Map()),
      };
    };
    let { closed, balance } = weigh();
    this.knownBrokers = nextKnownBrokers(before, {
      snapshot,
      previous: this.observation?.snapshot,
      changes,
      unregistered,
      short: [...shortBrokers(balance), ...(task?.kind === "fill" ? task.brokerIds : [])],
    });
    if (
      snapshot.brokers.some(
        ({ id }) => (before.roles[id] === "drained") !== (this.knownBrokers.roles[id] === "drained"),
      )
    )
      ({ closed, balance } = weigh());

    const atMs = clock.monotonicMs();
    const health = healthOf(
      closed,
      settings,
      this.departures.undeletedBytes(this.observation?.snapshot, snapshot, atMs),
    );
    this.clocks.runFor(health.gone);
    const hasMoved = this.noteMoves(snapshot, clock.wallMs());
    const isSteady = !hasMoved && !whyUnstable(health) && this.returnedAtMs < (this.observation?.atMs ?? atMs);
    const elapsedMs = atMs - (this.observation?.atMs ?? atMs);
    const imbalances = clearImbalances(balance).map((imbalance) => {
      const lastedMs = this.unevenForMs[imbalanceKey(imbalance)];
      return { ...imbalance, lastedMs: isSteady && lastedMs !== undefined ? lastedMs + elapsedMs : 0 };
    });
    this.unevenForMs = Object.fromEntries(imbalances.map((imbalance) => [imbalanceKey(imbalance), imbalance.lastedMs]));
    const isLevel = whyUnstable(health) || this.traffic.isEmpty ? undefined : imbalances.length === 0;
    this.observation = {
      snapshot,
      brokers: given.brokers,
      hiddenTopics: scan.hiddenTopics,
      health,
      balance,
      imbalances,
      isLevel,
      atMs,
      at: new Date(clock.wallMs()).toISOString(),
    };
    return this.observation;
  }

  private async unregisteredBesides(listed: readonly Broker[]): Promise<BrokerId[]> {
    const unregistered: BrokerId[] = [];
    for (const [key, role] of Object.entries(this.knownBrokers.roles)) {
      const id = Number(key);
      if (role === "new" || listed.some((broker) => broker.id === id)) continue;
      if ((await this.env.cluster.isRegistered(id)) === false) unregistered.push(id);
    }
    return unregistered;
  }

  /** The quorum's leader gives its own time as when it last heard from itself. Without a quorum, ours must do. */
  private async clusterMs(): Promise<number> {
    const voters = (await unlessRefused(this.env.cluster.describeQuorum()))?.voters ?? [];
    const newestMs = Math.max(...voters.map(({ lastHeardMs }) => lastHeardMs));
    return newestMs > 0 ? newestMs : this.env.clock.wallMs();
  }

  private rackOf({ id, rack, live }: Broker): string | undefined {
    return live ? rack : (rack ?? this.racks[id]);
  }

  /** True if any partition is elsewhere than at the last scan. */
  private noteMoves({ partitions }: Snapshot, wallMs: number): boolean {
    for (const [name, untilMs] of this.waitsUntilMs) if (untilMs <= wallMs) this.waitsUntilMs.delete(name);
    const earlier = finderOf(this.observation?.snapshot.partitions ?? []);
    const moved = partitions.filter(
      (partition, at) => !sameOrder(partition.replicas, (earlier(partition, at) ?? partition).replicas),
    );
    for (const partition of moved) this.waitsUntilMs.set(partitionName(partition), wallMs + WAIT_AFTER_OTHERS_MOVES_MS);
    return moved.length > 0;
  }
}

function shortBrokers({ levels }: Balance): BrokerId[] {
  return levels
    .filter(({ goal }) => goal === "replicas" || goal === "disk")
    .flatMap(({ brokers }) => brokers.filter(({ low, before }) => before.load < low).map(({ id }) => id));
}
