import { readObserverCounts } from "../../execute/observer-counts.ts";
import type { Cluster, Member } from "../../model/cluster/cluster.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import type { Address } from "../../model/cluster/connection.ts";
import { parseAddresses } from "../../model/cluster/connection.ts";
import { withObservers } from "../../model/cluster/observers.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Quorum, QuorumReplica, SavedSnapshot } from "../../model/cluster/quorum.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { holdersOf, unlistedBrokerIds } from "../../model/cluster/snapshot.ts";
import { unique, without } from "../../model/collections.ts";
import { brokerResource } from "../../model/config/keys.ts";
import { splitList } from "../../model/config/settings.ts";
import type { Finding } from "../../model/errors.ts";
import { warningsOnly } from "../../model/operation/progress.ts";
import type { KafkaNode } from "../../model/operation/restart.ts";
import { METADATA_TOPIC } from "../../model/operation/restart.ts";
import { matchesAny } from "../../model/topic-patterns.ts";
import { counted, nodesPhrase, nodesThat } from "../../model/words.ts";
import { unknownStopRisks } from "../../plan/findings/maintenance.ts";
import type { StopRisk } from "../../plan/findings/stop-risks.ts";
import { hiddenReplicaRisks, NEEDS_DOWNTIME, stopRisks } from "../../plan/findings/stop-risks.ts";
import type { Environment } from "../environment.ts";
import { readMinIsrs } from "./min-isrs.ts";
import { readQuorumIfShown, restartQuorumFindings } from "./quorum.ts";
import { scanCluster } from "./scan.ts";

/** Whether nodes can be stopped together now, and what it would take to restart them. */

export interface StopCheck {
  /** What stopping would harm. */
  readonly risks: readonly StopRisk[];
  /** What could not be read, and so is not safe either. */
  readonly unknowns: readonly Finding[];
}

/** All that a check needs of a cluster, for some of its nodes. */
export interface StopFacts extends SavedSnapshot {
  /** By topic that ACLs hide, the brokers that have it on disk. */
  readonly hidden?: ReadonlyMap<string, readonly BrokerId[]>;
}

export const NO_ADDRESS: Address = { host: "", port: -1 };
const VOTERS_KEY = "controller.quorum.voters";

export async function readStopFacts(env: Environment, ids: readonly BrokerId[]): Promise<StopFacts> {
  const [scan, quorum] = await Promise.all([scanCluster(env.cluster), readQuorumIfShown(env, ids)]);
  const held = scan.partitions.filter((partition) => holdersOf(partition).some((id) => ids.includes(id)));
  // The check itself names the topics whose setting is missing.
  const quiet = { ...env, reporter: { ...warningsOnly(env.reporter), warn: () => undefined } };
  const minIsrs = await readMinIsrs(quiet, liveIds(scan), unique(held.map(({ topic }) => topic)));
  const holds = (id: BrokerId, topic: string): boolean =>
    scan.logDirs.get(id)?.some(({ replicas }) => replicas.some((replica) => replica.topic === topic)) ?? false;
  const hidden = new Map(scan.hiddenTopics.map((topic) => [topic, ids.filter((id) => holds(id, topic))]));
  const partitions = withObservers(scan.partitions, await readObserverCounts(env.cluster, held, liveIds(scan)));
  return { ...scan, partitions, minIsrs, quorum, hidden, rackBoundTopics: [], factorSettings: {} };
}

export function checkStop(
  facts: StopFacts,
  ids: readonly BrokerId[],
  downtimeTopics: readonly RegExp[] = [],
): StopCheck {
  const { quorum, hidden = [] } = facts;
  const up = ids.filter((id) => liveIds(facts).includes(id));
  const unknowns = [
    ...unknownStopRisks(facts, up),
    ...hiddenReplicaRisks(
      [...hidden].flatMap(([topic, holders]) => (holders.some((id) => up.includes(id)) ? topic : [])),
      up,
    ),
    ...(quorum === "unknown" ? restartQuorumFindings(quorum, ids) : []),
  ];
  const ofQuorum = typeof quorum === "object" ? quorumRisks(quorum, ids, downtimeTopics) : [];
  return { risks: [...stopRisks(facts, ids, downtimeTopics), ...ofQuorum], unknowns };
}

function quorumRisks(quorum: Quorum, ids: readonly BrokerId[], downtimeTopics: readonly RegExp[]): StopRisk[] {
  const [voters, stopping] = [quorum.voters, ids.filter((id) => quorum.voters.includes(id))];
  const risks = restartQuorumFindings(quorum, ids).map((finding) => ({ ...finding, partitions: [] }));
  if (2 * stopping.length < voters.length || risks.length === 0) return risks;
  if (matchesAny(METADATA_TOPIC, downtimeTopics))
    return without(voters, [...quorum.running, ...ids]).length > 0 ? risks : [];
  return [
    {
      code: NEEDS_DOWNTIME,
      message: `Stopping ${nodesPhrase(stopping)} leaves no majority of ${counted(voters.length, "controller")}, even with all the others running. Meanwhile no leader could be elected.`,
      next: `Stop fewer controllers at a time, or add voters. Or name ${METADATA_TOPIC} in --accept-downtime.`,
      partitions: [],
    },
  ];
}

/** The brokers and the controllers. A controller counts as live here: only the check of the quorum can tell. */
export async function readNodes({ cluster }: Environment): Promise<KafkaNode[]> {
  const [{ brokers }, { voters, leaderId }] = await Promise.all([cluster.describeBrokers(), cluster.describeQuorum()]);
  const roleOf = (voter: QuorumReplica | undefined): KafkaNode["controller"] =>
    voter && (voter.id === leaderId ? "active" : "standby");
  const controllers = voters.filter((voter) => !brokers.some(({ id }) => id === voter.id));
  const addresses = controllers.some(({ address }) => !address)
    ? await staticVoterAddresses(cluster, brokers)
    : undefined;
  return [
    ...brokers.map((broker) => ({
      ...broker,
      isBroker: true,
      controller: roleOf(voters.find(({ id }) => id === broker.id)),
    })),
    ...controllers.map((voter) => ({
      id: voter.id,
      ...(addresses?.get(voter.id) ?? voter.address ?? NO_ADDRESS),
      isBroker: false,
      controller: roleOf(voter),
      live: true,
    })),
  ];
}

async function staticVoterAddresses(cluster: Cluster, brokers: readonly Member[]): Promise<Map<BrokerId, Address>> {
  const [witness = -1] = liveIds({ brokers });
  const described = await cluster.describeConfigs(witness, [brokerResource(witness)], [VOTERS_KEY]);
  const voters = splitList(described[0]?.entries[0]?.value ?? "").map((voter) => voter.split("@"));
  return new Map(voters.map(([id, address = ""]) => [Number(id), parseAddresses(address)[0] ?? NO_ADDRESS]));
}

/** On Kafka 3 a broker that is down shows only in the replica lists. */
export function nodesOf({ brokers, partitions }: Snapshot, listed: readonly KafkaNode[]): KafkaNode[] {
  const unlisted = unlistedBrokerIds(brokers, partitions);
  const down = unlisted.map((id) => ({
    ...NO_ADDRESS,
    ...listed.find((node) => node.id === id),
    id,
    isBroker: true,
    live: false,
  }));
  return [...listed.filter(({ id }) => !unlisted.includes(id)), ...down];
}

/** `quorum` is read only where one of the nodes votes. */
export function downIds(nodes: readonly KafkaNode[], { quorum }: StopFacts): BrokerId[] {
  const silent = typeof quorum === "object" ? without(quorum.voters, quorum.running) : [];
  return nodes.flatMap(({ id, live }) => (live && !silent.includes(id) ? [] : id));
}

export function downFinding(ids: readonly BrokerId[]): Finding {
  return {
    code: "NODE_DOWN",
    message: `${nodesThat(ids, "is", "are")} down. A node that is recovering its logs looks the same, so it is not restarted.`,
    next: "Start it and let it come up, or name the other nodes in --broker-ids.",
  };
}
