import type { Cluster, Reassignment, ResourceConfigs } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import { ClusterError, type Finding } from "../../model/errors.ts";

/**
 * One look at a cluster that may be ill. Reads through `cluster` come back empty where they would fail, and the failure
 * is noted here. Whoever gave no answer is not asked again, so each costs one time-out at most.
 */
export class BestEffort {
  readonly silentBrokers = new Map<BrokerId, Finding>();
  silentController: Finding | undefined;
  /** What Kafka has refused to show: the first refusal of each subject. */
  readonly refused = new Map<string, Finding>();
  /** As last listed. Undefined if that failed. */
  reassignments: readonly Reassignment[] | undefined;
  readonly cluster: Cluster;

  constructor(real: Cluster, live: readonly BrokerId[]) {
    const lenient: Partial<Cluster> = {
      listReassignments: async () => {
        const listed = await this.fromController("moves", () => real.listReassignments());
        this.reassignments = listed;
        return listed ?? [];
      },
      isRegistered: (id) => this.fromController("registrations", () => real.isRegistered(id)),
      describeLogDirs: async (id, only) =>
        (await this.fromBroker(id, "disks", () => real.describeLogDirs(id, only))) ?? [],
      describeConfigs: async (id, resources, keys) => {
        // Any broker can describe a topic, and the cluster's defaults.
        const own = resources.filter(({ type, name }) => type === "broker" && name !== "");
        const other = this.silentBrokers.has(id) ? live.find((one) => !this.silentBrokers.has(one)) : id;
        const read = async (from: BrokerId | undefined, some: typeof resources): Promise<ResourceConfigs[]> =>
          from === undefined || some.length === 0
            ? []
            : ((await this.fromBroker(from, "configs", () => real.describeConfigs(from, some, keys))) ?? []);
        return [...(await read(id, own)), ...(await read(other, without(resources, own)))];
      },
    };
    this.cluster = Object.assign(Object.create(real), lenient);
  }

  async fromController<T>(subject: string, read: () => Promise<T>): Promise<T | undefined> {
    if (this.silentController) return undefined;
    return this.attempt(subject, read, (finding) => {
      this.silentController = finding;
    });
  }

  private async fromBroker<T>(id: BrokerId, subject: string, read: () => Promise<T>): Promise<T | undefined> {
    if (this.silentBrokers.has(id)) return undefined;
    return this.attempt(subject, read, (finding) => this.silentBrokers.set(id, finding));
  }

  private async attempt<T>(
    subject: string,
    read: () => Promise<T>,
    onSilence: (finding: Finding) => void,
  ): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      const [finding = { code: error.code, message: error.message }] = error.findings;
      if (error.retriable) onSilence(finding);
      else if (!this.refused.has(subject)) this.refused.set(subject, finding);
      return undefined;
    }
  }
}
