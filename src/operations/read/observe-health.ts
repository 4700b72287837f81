import type { HealthFacts } from "../../advise/health.ts";
import { pollUntil } from "../../model/clock.ts";
import { checkBrokerFacts, withBrokerFacts } from "../../model/cluster/broker-facts.ts";
import { liveIds, type Membership } from "../../model/cluster/cluster.ts";
import type { QuorumState, SavedSnapshot } from "../../model/cluster/quorum.ts";
import type { Throttle } from "../../model/cluster/reassignment.ts";
import { ascending, unique, without } from "../../model/collections.ts";
import { RATE_KEYS } from "../../model/config/keys.ts";
import { ClusterError, type Finding, OperatorError, unlessUnavailable } from "../../model/errors.ts";
import type { Health, QuorumHealth } from "../../model/health.ts";
import { runningOperation } from "../../state/fold.ts";
import { CLAIM_AFTER_SILENCE_MS } from "../../state/lease.ts";
import type { StateLog } from "../../state/state-log.ts";
import { judgeThrottles } from "../apache/throttles.ts";
import type { Environment } from "../environment.ts";
import type { MoveRequest } from "../lifecycle/request.ts";
import { openState, type StateStore, statesOf } from "../store/open.ts";
import { BestEffort } from "./best-effort.ts";
import { scanCluster } from "./scan.ts";
import { snapshotOf } from "./snapshot.ts";
import { describeStatus } from "./status.ts";

/** Gathers the facts for `kafka-ballast status`. Unlike a survey it waits for nothing to pass, and shows what it can. */

export interface Observation
  extends Pick<HealthFacts, "snapshot" | "live" | "quorum" | "operations" | "silent" | "isAbandoned">,
    Pick<Health, "throttles"> {
  readonly knowsMoves: boolean;
  /** Why something else is not shown. */
  readonly unseen: readonly string[];
}

/** Kafka's default `controller.quorum.fetch.timeout.ms`. */
const CAUGHT_UP_WITHIN_MS = 2000;
/** A driver writes every 3 s. */
const DRIVER_WATCH = { everyMs: 250, withinMs: 5000 };

export function observationOfFile(snapshot: SavedSnapshot): Observation {
  const { quorum } = snapshot;
  return {
    snapshot,
    quorum:
      typeof quorum === "object"
        ? { voters: quorum.voters, behind: without(quorum.voters, quorum.running) }
        : undefined,
    silent: { brokers: new Map() },
    isAbandoned: false,
    knowsMoves: true,
    unseen: ["A snapshot shows no throttles and no operations."],
  };
}

/** Reads the state log only once, however often it looks. */
export class HealthObserver {
  private store: StateStore | undefined;
  /** The last record of a driver that has been watched, and wrote no other. */
  private silentAtOffset: number | undefined;

  constructor(
    private readonly env: Environment,
    private readonly request: MoveRequest,
  ) {}

  async observe(): Promise<Observation> {
    const { env, request } = this;
    const membership = await env.cluster.describeBrokers();
    const live = liveIds(membership);
    const look = new BestEffort(env.cluster, live);
    const { cluster } = look;
    const [{ store, isAbandoned, failure }, [quorum, scan]] = await Promise.all([
      this.readState(membership),
      look
        .fromController("quorum", () => cluster.describeQuorum())
        .then(async (read) => [read, await scanCluster(cluster)] as const),
    ]);
    const read = await snapshotOf(cluster, scan, store ? statesOf(store) : [], request.planning);
    checkBrokerFacts(
      request.facts,
      read.brokers.map(({ id }) => id),
    );
    const topics = unique(scan.partitions.map(({ topic }) => topic));
    const session = { env: { ...env, cluster }, membership, live, viaController: false, log: store?.log };
    const own = await judgeThrottles(session, { brokers: live, topics }, look.reassignments ?? []);
    const [described] = await cluster.describeConfigs(live[0] ?? -1, [{ type: "broker", name: "" }], RATE_KEYS);
    const defaults = (described?.entries ?? []).map(
      (entry): Throttle => ({ ...entry, use: "standing", after: entry.value }),
    );

    // Without the moves or the configs, a throttle cannot be judged.
    const isJudged = look.reassignments !== undefined && !look.refused.has("configs");
    const setOf = (throttles: readonly Throttle[]): Throttle[] =>
      throttles.filter(({ value }) => isJudged && value !== null);
    const [stateFinding] = failure?.findings ?? [];
    const refusals = [...look.refused.values(), ...(stateFinding && !failure?.retriable ? [stateFinding] : [])];
    return {
      snapshot: {
        ...withBrokerFacts(read, request.facts),
        takenAt: new Date(env.clock.wallMs()).toISOString(),
        partial: scan.hiddenTopics.length > 0,
      },
      live: {
        throttles: setOf(own),
        defaultRateKeys: setOf(defaults).map(({ key }) => key),
        logDirs: scan.logDirs,
        brokerConfigs: new Map(),
      },
      throttles: isJudged ? setOf([...own, ...defaults]) : undefined,
      quorum: quorum && healthOf(quorum),
      operations: store && (await describeStatus(env, [], { check: false, store })),
      silent: {
        brokers: look.silentBrokers,
        controller: look.silentController,
        state: failure?.retriable ? stateFinding : undefined,
      },
      isAbandoned,
      knowsMoves: look.reassignments !== undefined,
      unseen: refusals.map(({ message, next }: Finding) => (next ? `${message} ${next}` : message)),
    };
  }

  private async readState(
    membership: Membership,
  ): Promise<{ store?: StateStore; isAbandoned: boolean; failure?: ClusterError }> {
    const { env } = this;
    const known = env.openStateFile ? undefined : this.store;
    this.store = undefined;
    try {
      await known?.log.refresh();
      // Told to stop, it tries only once.
      this.store = known ?? (await openState({ ...env, signal: AbortSignal.abort() }, membership));
      return { store: this.store, isAbandoned: await this.isAbandoned(this.store.log) };
    } catch (error) {
      // The topic may have been deleted or replaced since the last look.
      if (known && error instanceof OperatorError) return this.readState(membership);
      if (!(error instanceof ClusterError)) throw error;
      return { isAbandoned: false, failure: error };
    }
  }

  /** Another machine's clock only raises the suspicion. The proof is that no record follows. */
  private async isAbandoned(log: StateLog): Promise<boolean> {
    const { clock, signal } = this.env;
    const { lease, lastHolderOffset } = log.state;
    const running = runningOperation(log.state);
    if (!running) return false;
    if (!lease && running.phase !== "submitted") return true;
    if (clock.wallMs() - Date.parse(lease?.renewedAt ?? running.updatedAt) < CLAIM_AFTER_SILENCE_MS) return false;
    const hasWritten = (): boolean => log.state.lastHolderOffset !== lastHolderOffset;
    if (this.silentAtOffset !== lastHolderOffset)
      await pollUntil(clock, { ...DRIVER_WATCH, signal }, () => unlessUnavailable(log.refresh()), hasWritten);
    this.silentAtOffset = lastHolderOffset;
    return !hasWritten();
  }
}

function healthOf({ leaderId, voters }: QuorumState): QuorumHealth {
  const nowMs = Math.max(...voters.map(({ lastCaughtUpMs }) => lastCaughtUpMs));
  const behind = voters.filter(
    ({ id, lastCaughtUpMs }) => id !== leaderId && nowMs - lastCaughtUpMs >= CAUGHT_UP_WITHIN_MS,
  );
  return {
    leaderId,
    voters: ascending(voters.map(({ id }) => id)),
    behind: ascending(behind.map(({ id }) => id)),
    isDynamic: voters.some(({ directoryId }) => directoryId !== undefined),
  };
}
