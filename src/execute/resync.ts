import { type Cluster, liveIds, type PartitionState } from "../model/cluster/cluster.ts";
import { lateAmong } from "../model/cluster/observers.ts";
import { type BrokerId, byPartitionName, partitionName } from "../model/cluster/partition.ts";
import { sum, unique, without } from "../model/collections.ts";
import {
  CORDON_KEY,
  configName,
  FOLLOWER_RATE_KEY,
  LEADER_LIST_KEY,
  LEADER_RATE_KEY,
  LIST_KEYS,
  THROTTLE_WINDOW_MS,
} from "../model/config/keys.ts";
import { OperatorError } from "../model/errors.ts";
import { addedBy, type Move } from "../model/operation/plan.ts";
import type { Undo } from "../state/records.ts";
import { type Execution, perform } from "./driver.ts";
import { dirThrottledBrokers } from "./log-dir-moves.ts";
import { readSizes, readThrottles } from "./observe.ts";
import { readObserverCounts } from "./observer-counts.ts";
import { type ConfigMemory, NO_GROWTH, NO_RESULTS, type Observation } from "./run.ts";
import { METADATA_LAG_MS } from "./stages.ts";
import { reconcileThrottles, throttleEffects, throttleRefusals } from "./throttle/reconcile.ts";
import { type ThrottleConfig, throttleCheck, throttlesOf } from "./throttle/required.ts";

/** How far brokers are from being in sync, at one observation. */
export interface ResyncState {
  readonly down: readonly BrokerId[];
  /** Of the partitions that have a leader to follow. */
  readonly partitions: number;
  readonly lagging: readonly string[];
  readonly bytesTotal: number;
  readonly bytesCopied: number;
  /** Whether the brokers show every throttle that the lagging replicas need. */
  readonly isThrottled: boolean;
  /** Whether no throttle is waiting to be set or taken away. */
  readonly isSettled: boolean;
}

/**
 * Watches brokers catch up on replicas that they hold already, and throttles that like a move onto them.
 *
 * One rate on the broker itself is exact, and spares the leaders' other followers. But a broker that is down cannot be
 * given one, and starts to fetch before it applies its configs or takes requests. So the leaders hold it back, each with
 * an equal part, until it shows its own rate and its first burst, which only they may have metered, has been paid for.
 * A replica leaves the lists once it is in sync: Kafka no longer delays it, but would still charge it.
 */
export class Resync {
  private memory: ConfigMemory = new Map();
  private results = NO_RESULTS;
  /** By name. A refusal to put back what an earlier operation left is not this one's failure. */
  private readonly written = new Set<string>();
  private configsStaleUntilMs: number;
  private lastDownAtMs = -Infinity;
  private observerCounts: ReadonlyMap<string, number> = new Map();

  constructor(
    private readonly execution: Omit<Execution, "steer">,
    private readonly brokerIds: readonly BrokerId[],
  ) {
    this.configsStaleUntilMs = this.undo().length > 0 ? execution.clock.monotonicMs() + METADATA_LAG_MS : -Infinity;
  }

  /** Observes once, and brings the throttles in line. Without a rate it sets none. */
  async step(bytesPerSec: number | undefined): Promise<ResyncState> {
    const { cluster, clock, journal, reporter } = this.execution;
    journal.confirm();
    const undo = this.undo();
    const liveBrokers = new Set(liveIds(await cluster.describeBrokers()));
    const down = this.brokerIds.filter((id) => !liveBrokers.has(id));
    if (down.length > 0) this.lastDownAtMs = clock.monotonicMs();
    const held = await heldBy(cluster, this.brokerIds);
    const partitions = byPartitionName(held);
    this.observerCounts = await readObserverCounts(cluster, held, [...liveBrokers], this.observerCounts);
    const hasLate = ({ topic, replicas, isr }: PartitionState): boolean =>
      lateAmong(without(replicas, isr), this.observerCounts.get(topic), (id) => liveBrokers.has(id)).some((id) =>
        this.brokerIds.includes(id),
      );
    const lagging = held
      .filter(hasLate)
      .map((partition) => this.copyOf(partition))
      .filter((move) => addedBy(move).length > 0);
    const throttled = bytesPerSec === undefined ? [] : lagging;
    const followers = held.map((partition) => this.copyOf(partition, true));
    const seen: Observation = {
      aim: "finish",
      throttleBytesPerSec: bytesPerSec ?? 0,
      growth: NO_GROWTH,
      started: new Set(),
      undo,
      liveBrokers,
      partitions,
      reassignments: byPartitionName(await cluster.listReassignments()),
      ...(await readThrottles(cluster, throttled, undo, liveBrokers)),
      ...(await readSizes(cluster, followers, [], { liveBrokers, partitions }, dirThrottledBrokers(undo))),
      results: this.results,
    };

    const needs = this.needsFor(throttled, seen);
    const senders = unique(throttled.map(({ source }) => source)).length;
    const aimed = { ...seen, leaderBytesPerSec: Math.ceil(seen.throttleBytesPerSec / Math.max(1, senders)) };
    const nowMs = clock.monotonicMs();
    const viewsAreFresh = nowMs >= this.configsStaleUntilMs;
    const work = reconcileThrottles(throttled, [], aimed, this.memory, { nowMs, viewsAreFresh }, needs);
    [this.memory, this.results] = [work.memory, NO_RESULTS];
    for (const warning of work.warnings) reporter.warn(warning);
    for (const effect of throttleEffects(work, [])) this.results = await perform(effect, this.results, this.execution);
    for (const change of work.throttle) this.written.add(configName(change));
    const unrestored = this.results.rejectedRestores.filter(({ item }) => this.written.has(configName(item)));
    const refusals = throttleRefusals([...this.results.rejectedThrottles, ...unrestored]);
    if (refusals.length > 0) throw new OperatorError(refusals);

    return {
      down,
      partitions: held.length,
      lagging: lagging.map(partitionName),
      ...this.bytesOf(held, seen),
      isThrottled: viewsAreFresh && throttled.every(throttleCheck(aimed, work.memory, needs)),
      isSettled: work.unthrottle.length + work.throttle.length === 0 && !work.cleaning && !work.unproven,
    };
  }

  private undo(): Undo[] {
    const { undo, suspended } = this.execution.journal.state;
    // Those of a suspended move are for its copies that are still in flight.
    return Object.values(suspended ? {} : undo).filter(({ key }) => key !== CORDON_KEY);
  }

  /** As a move that adds our brokers: those that are out of sync, or `all` that follow. */
  private copyOf({ topic, partition, replicas, isr, leader }: PartitionState, all = false): Move {
    const copying = this.brokerIds.filter((id) => id !== leader && (all || !isr.includes(id)));
    return { topic, partition, replicas, from: without(replicas, copying), source: leader ?? -1, sizeBytes: 0 };
  }

  private needsFor(lagging: readonly Move[], seen: Observation): typeof throttlesOf {
    const side =
      (keys: readonly string[], isOnSide: (move: Move, id: BrokerId) => boolean): typeof throttlesOf =>
      (move, live): ThrottleConfig[] =>
        throttlesOf(move, live).filter(({ key, broker }) => keys.includes(key) && isOnSide(move, broker));
    // Its entry in the leader list holds nothing back. It shows that the lists are ours, should the state be lost.
    const fetching = side([...LIST_KEYS, FOLLOWER_RATE_KEY], (move, id) => !move.from.includes(id));
    const sending = side([LEADER_LIST_KEY, LEADER_RATE_KEY], (move, id) => move.from.includes(id));
    const hasLeaderRate = seen.undo.some(({ key }) => key === LEADER_RATE_KEY);
    const isPaidFor = this.execution.clock.monotonicMs() - this.lastDownAtMs > THROTTLE_WINDOW_MS;
    if (isPaidFor && (!hasLeaderRate || lagging.every(throttleCheck(seen, this.memory, fetching)))) return fetching;
    return (move, live) => [...fetching(move, live), ...sending(move, live)];
  }

  private bytesOf(held: readonly PartitionState[], seen: Observation): Pick<ResyncState, "bytesTotal" | "bytesCopied"> {
    const wholeOf = (partition: PartitionState): number =>
      (seen.leaderBytes.get(partitionName(partition)) ?? 0) * addedBy(this.copyOf(partition, true)).length;
    const copiedOf = (partition: PartitionState): number =>
      addedBy(this.copyOf(partition)).length === 0
        ? wholeOf(partition)
        : Math.min(wholeOf(partition), seen.copiedBytes.get(partitionName(partition)) ?? 0);
    return { bytesTotal: sum(held, wholeOf), bytesCopied: sum(held, copiedOf) };
  }
}

/** Every topic is listed each time, since a broker can be given a new one even while it is down. */
async function heldBy(cluster: Cluster, ids: readonly BrokerId[]): Promise<PartitionState[]> {
  const { partitions } = await cluster.describeTopics();
  return partitions.filter(({ leader, replicas }) => leader !== null && replicas.some((id) => ids.includes(id)));
}
