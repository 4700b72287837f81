import type { Clock } from "../../../src/model/clock.ts";
import { majorityOf, type QuorumReplica, type QuorumState } from "../../../src/model/cluster/quorum.ts";
import type { ConfigStore } from "./config-store.ts";

interface Nodes {
  voters: readonly number[];
  readonly brokers: ReadonlyMap<number, unknown>;
  readonly clock: Clock;
  readonly configs: ConfigStore;
  answers(id: number): boolean;
}

/** The controller quorum, whose voters are `kafka.voters`. Like Kafka's, it lets a change destroy its own majority. */
export class SimulatedQuorum {
  isDynamic = false;
  /** Whether the controllers' ports can be reached from where the commands run. */
  isReachable = false;
  /** Voters that fetch, and do not catch up. */
  readonly behind = new Set<number>();
  /** Controllers that are stopped although they are no brokers, and those that run although their broker is down. */
  readonly stopped = new Set<number>();
  readonly outliving = new Set<number>();
  /** Each removal, and whether the node was running then. */
  readonly removals: { id: number; running: boolean }[] = [];
  readonly unregistered = new Set<number>();
  private leader: ReturnType<SimulatedQuorum["elect"]> = { leaderEpoch: 0 };

  constructor(private readonly kafka: Nodes) {}

  get hasMajority(): boolean {
    const { voters } = this.kafka;
    // ZooKeeper mode has no voters.
    return voters.length === 0 || voters.filter((id) => this.runs(id)).length >= majorityOf(voters.length);
  }

  /** The leader is elected anew once it is found unfit. */
  elect(): { leaderId?: number; leaderEpoch: number } {
    const fit = this.kafka.voters.filter((id) => this.runs(id) && !this.behind.has(id));
    if (!fit.includes(this.leader.leaderId))
      this.leader = { leaderId: fit[0], leaderEpoch: this.leader.leaderEpoch + 1 };
    return this.leader;
  }

  describe(): QuorumState {
    const { voters, brokers, clock } = this.kafka;
    const replicaOf = (id: number): QuorumReplica => ({
      id,
      address: { host: `controller-${id}.example`, port: 9093 },
      directoryId: this.isDynamic ? `directory-${id}` : undefined,
      lastHeardMs: this.runs(id) ? clock.wallMs() : -1,
      lastCaughtUpMs: this.runs(id) && !this.behind.has(id) ? clock.wallMs() : -1,
    });
    return {
      ...this.elect(),
      voters: voters.map(replicaOf),
      observers: [...brokers.keys()].filter((id) => voters.length > 0 && !voters.includes(id)).map(replicaOf),
    };
  }

  remove({ id, directoryId }: QuorumReplica): void {
    const { kafka } = this;
    if (!kafka.voters.includes(id) || directoryId !== `directory-${id}`) return;
    this.removals.push({ id, running: this.runs(id) });
    const autoJoin = {
      resource: { type: "broker", name: String(id) },
      key: "controller.quorum.auto.join.enable",
    } as const;
    if (!this.runs(id) || kafka.configs.applied(autoJoin) !== "true")
      kafka.voters = kafka.voters.filter((one) => one !== id);
  }

  runs(id: number): boolean {
    return this.outliving.has(id) || (this.kafka.brokers.has(id) ? this.kafka.answers(id) : !this.stopped.has(id));
  }
}
