import { liveIds } from "../model/cluster/cluster.ts";
import { observersOf } from "../model/cluster/observers.ts";
import { type BrokerId, isOwnTopic } from "../model/cluster/partition.ts";
import { holdersOf, type Partition } from "../model/cluster/snapshot.ts";
import { addTo, ascending, groupBy, unique } from "../model/collections.ts";
import { MIN_ISR_KEY } from "../model/config/keys.ts";
import { brokersPhrase, counted, linesByTopic, listed } from "../model/words.ts";
import type { ClusterFacts } from "./cluster-facts.ts";
import { rebalanceCommand } from "./commands.ts";
import { spareReplicaFix } from "./raise-factor.ts";
import { faultIf, type Rule } from "./rule.ts";

const RAISE_FACTOR =
  "plan more replicas with kafka-reassign-partitions --generate --topics NAME --replication-factor N";

/** What gives a new topic its factor: the first key whose pattern matches, and the file, if it is not a broker's. */
const FACTOR_KEYS: readonly [topics: RegExp, key: string, owner?: string][] = [
  [/^__consumer_offsets$/, "offsets.topic.replication.factor"],
  [/^__transaction_state$/, "transaction.state.log.replication.factor"],
  [/^__share_group_state$/, "share.coordinator.state.topic.replication.factor"],
  [/^__remote_log_metadata$/, "rlmm.config.remote.log.metadata.topic.replication.factor"],
  [/^_schemas$/, "kafkastore.topic.replication.factor", "Schema Registry"],
  [/connect.*configs?$/, "config.storage.replication.factor", "Kafka Connect"],
  [/connect.*offsets?$/, "offset.storage.replication.factor", "Kafka Connect"],
  [/connect.*status(es)?$/, "status.storage.replication.factor", "Kafka Connect"],
  [/-(changelog|repartition)$/, "replication.factor", "Kafka Streams"],
  [/./, "default.replication.factor"],
];

/** From 3.7, Kafka asks for no more replicas than a partition has. A snapshot does not show the version. */
export function minIsr(
  { minIsrOf, live }: Pick<ClusterFacts, "minIsrOf" | "live">,
  { topic, replicas }: Partition,
): number {
  return Math.min(minIsrOf(topic) ?? 1, live?.capsMinIsr === false ? Infinity : replicas.length);
}

function needsMinIsr({ snapshot, minIsrOf }: ClusterFacts): string | undefined {
  const unknown = unique(snapshot.partitions.map(({ topic }) => topic)).filter((one) => minIsrOf(one) === undefined);
  if (unknown.length === 0) return undefined;
  return `${MIN_ISR_KEY} of ${counted(unknown.length, "topic")} is unknown, and taken to be 1. With --snapshot, add --min-isr.`;
}

/** A replica that a move is still copying is not late. Nor is an observer, which placement constraints may ask for. */
export function outOfSync({ snapshot }: Pick<ClusterFacts, "snapshot">): (partition: Partition) => BrokerId[] {
  const [constrained, live] = [new Set(snapshot.rackBoundTopics), new Set(liveIds(snapshot))];
  return (partition) => {
    const late = holdersOf(partition).filter((id) => !partition.isr.includes(id) && !partition.adding.includes(id));
    const observers = observersOf(snapshot, partition, constrained.has(partition.topic));
    return late.filter((id) => !(live.has(id) && observers.includes(id)));
  };
}

function restoreSync(facts: ClusterFacts, partitions: readonly Partition[]): string {
  const ids = unique(partitions.flatMap(outOfSync(facts)));
  if (ids.length === 0) return "Let the replicas that are being added, or are observers, catch up.";
  return `Bring the replicas on ${brokersPhrase(ids)} back in sync: start what is down, and look for a slow disk, a slow network or a throttle.`;
}

function racklessIds({ snapshot, planner }: ClusterFacts): BrokerId[] {
  return snapshot.brokers.filter(({ live, rack }) => planner.usesRacks && live && !rack).map(({ id }) => id);
}

function hasRacks(facts: ClusterFacts): boolean {
  const racks = new Set(facts.snapshot.brokers.flatMap(({ rack }) => rack ?? []));
  return facts.planner.usesRacks && racks.size > 1 && racklessIds(facts).length === 0;
}

function needsRacks({ snapshot, live }: ClusterFacts): string | undefined {
  const isKnown = live !== undefined || snapshot.brokers.some(({ rack }) => rack);
  return isKnown ? undefined : "The snapshot names no racks. If the cluster has any, add --racks.";
}

/** Our own topics follow the cluster's size by themselves. */
function topicsWhere({ snapshot }: ClusterFacts, test: (partition: Partition) => boolean): Map<string, Partition[]> {
  return groupBy(
    snapshot.partitions.filter((partition) => test(partition) && !isOwnTopic(partition.topic)),
    ({ topic }) => topic,
  );
}

function lossLine(what: string, lost: readonly Partition[], survivors: (partition: Partition) => number): string {
  const offline = lost.filter((partition) => survivors(partition) === 0).length;
  const effects = [
    ...(offline > 0 ? [`${counted(offline, "partition")} offline`] : []),
    ...(offline < lost.length ? [`${counted(lost.length - offline, "partition")} below min ISR`] : []),
  ];
  return `without ${what}: ${listed(effects)}, in ${listed(unique(lost.map(({ topic }) => topic)), 5)}`;
}

export const DURABILITY_RULES: readonly Rule<ClusterFacts>[] = [
  {
    id: "PARTITIONS_OFFLINE",
    severity: "critical",
    check({ snapshot }) {
      const offline = snapshot.partitions.filter(({ leader }) => leader === null);
      const holders = unique(offline.flatMap(({ isr, replicas }) => (isr.length > 0 ? isr : replicas)));
      return faultIf(linesByTopic(offline), {
        message: `Nobody can read or write ${counted(offline.length, "partition")} without a leader.`,
        fix: `Bring back ${brokersPhrase(holders)}, with the data. An unclean election would lose records.`,
      });
    },
  },
  {
    id: "BELOW_MIN_ISR",
    severity: "critical",
    gap: needsMinIsr,
    check(facts) {
      const below = facts.snapshot.partitions.filter(
        (partition) => partition.leader !== null && partition.isr.length < minIsr(facts, partition),
      );
      const short = below.filter((partition) => partition.replicas.length < minIsr(facts, partition));
      const fixes = [
        short.length > 0 &&
          `Before Kafka 3.7, a topic needs as many replicas as its ${MIN_ISR_KEY}. For ${listed(unique(short.map(({ topic }) => topic)), 5)}, ${RAISE_FACTOR}.`,
        short.length < below.length && restoreSync(facts, below),
      ];
      return faultIf(linesByTopic(below), {
        message: `Writes with acks=all fail on ${counted(below.length, "partition")} with too few replicas in sync.`,
        fix: fixes.filter(Boolean).join(" "),
      });
    },
  },
  {
    id: "LOG_DIR_OFFLINE",
    severity: "critical",
    check: ({ snapshot }) =>
      faultIf(
        snapshot.brokers.flatMap(({ id, offlineLogDirs = [] }) => offlineLogDirs.map((dir) => `broker ${id}: ${dir}`)),
        {
          message: "A log directory has failed, and its replicas with it.",
          fix: "Replace the disk, or take it out of log.dirs, and restart the broker. If that must wait, the flag --log-dir of kafka-remove-brokers rebuilds the replicas on other brokers.",
        },
      ),
  },
  {
    id: "UNDER_REPLICATED",
    severity: "warning",
    gap({ snapshot: { rackBoundTopics, partitions } }) {
      const named = new Set(partitions.flatMap(({ topic, observers }) => (observers ? topic : [])));
      const guessed = rackBoundTopics.filter((topic) => !named.has(topic));
      if (guessed.length === 0) return undefined;
      return `In ${listed(guessed, 5)}, live replicas that end the list and are out of sync are taken for observers.`;
    },
    check(facts) {
      const lateIn = outOfSync(facts);
      const late = facts.snapshot.partitions.filter((one) => one.leader !== null && lateIn(one).length > 0);
      return faultIf(linesByTopic(late), {
        message: `Replicas are out of sync in ${counted(late.length, "partition")}.`,
        fix: restoreSync(facts, late),
      });
    },
  },
  {
    id: "BROKER_FAILURE_RISK",
    severity: "warning",
    check(facts) {
      const lateIn = outOfSync(facts);
      // Where the replication factor itself leaves no spare, the rules on factors say so.
      const exposed = facts.snapshot.partitions.filter((partition) => {
        const { leader, isr } = partition;
        const atEdge = isr.length === minIsr(facts, partition) || isr.length === 1;
        return leader !== null && atEdge && lateIn(partition).length > 0;
      });
      const byBroker = new Map<BrokerId, Partition[]>();
      for (const partition of exposed) for (const id of partition.isr) addTo(byBroker, id, partition);
      const lines = ascending(byBroker.keys()).map((id) =>
        lossLine(`broker ${id}`, byBroker.get(id) ?? [], ({ isr }) => isr.length - 1),
      );
      return faultIf(lines, {
        message: `One more broker failing would stop ${counted(exposed.length, "partition")}.`,
        fix: `Restart none of these brokers for now. ${restoreSync(facts, exposed)}`,
      });
    },
  },
  {
    id: "RACK_FAILURE_RISK",
    severity: "warning",
    gap: needsRacks,
    check(facts) {
      if (!hasRacks(facts)) return undefined;
      const rackOf = new Map(facts.snapshot.brokers.map(({ id, rack }) => [id, rack]));
      const outside = ({ isr }: Partition, rack: string | undefined): number =>
        isr.reduce((count, id) => count + Number(rackOf.get(id) !== rack), 0);
      const byRack = new Map<string | undefined, Partition[]>();
      for (const partition of facts.snapshot.partitions) {
        const needed = minIsr(facts, partition);
        // What one broker can stop is reported as that.
        if (partition.leader === null || partition.isr.length <= needed || isOwnTopic(partition.topic)) continue;
        const fatal = partition.isr.map((id) => rackOf.get(id)).filter((rack) => outside(partition, rack) < needed);
        if (fatal.length > 0) for (const rack of unique(fatal)) addTo(byRack, rack, partition);
      }
      const exposed = unique([...byRack.values()].flat());
      const mendable = exposed.some(facts.planner.breaksRackRule);
      const lines = [...byRack].map(([rack, lost]) => lossLine(`rack ${rack}`, lost, (one) => outside(one, rack)));
      return faultIf(lines.sort(), {
        message: `One rack failing would stop ${counted(exposed.length, "partition")}.`,
        fix: mendable
          ? "Spread their replicas over the racks."
          : `They need in-sync replicas in more racks: add a rack and rebalance, or ${RAISE_FACTOR}.`,
        commands: mendable ? [rebalanceCommand(facts.repeated)] : [],
      });
    },
  },
  {
    id: "RACK_VIOLATION",
    severity: "warning",
    gap: needsRacks,
    check(facts) {
      if (!hasRacks(facts)) return undefined;
      const uneven = [...topicsWhere(facts, facts.planner.breaksRackRule).values()].flat();
      const someStay = uneven.some(({ topic }) => facts.planner.isExcluded(topic));
      return faultIf(linesByTopic(uneven), {
        message: `The replicas of ${counted(uneven.length, "partition")} crowd one rack while another has fewer.`,
        fix: `A rebalance repairs this${someStay ? ", but only for topics that are not excluded" : ""}.`,
        commands: [rebalanceCommand(facts.repeated)],
      });
    },
  },
  {
    id: "RACKS_INCOMPLETE",
    severity: "warning",
    check: (facts) =>
      faultIf(
        racklessIds(facts).map((id) => `broker ${id} has no rack`),
        {
          message: "Only some brokers have a rack, so no layout can be checked against losing one.",
          fix: "Set broker.rack in each one's server.properties, and restart it.",
        },
      ),
  },
  {
    id: "SINGLE_REPLICA",
    severity: "warning",
    check(facts) {
      const topics = topicsWhere(facts, ({ replicas }) => replicas.length === 1);
      const { fix, commands } = spareReplicaFix(facts, topics.keys());
      const keys = unique(
        [...topics.keys()].flatMap((topic) => FACTOR_KEYS.filter(([names]) => names.test(topic)).slice(0, 1)),
      );
      const settings = keys.flatMap(([, key, owner]) => (owner ? [] : `${key}=3`));
      const places = [
        ...keys.flatMap(([, key, owner]) => (owner ? `${key}=3 in ${owner}` : [])),
        ...(settings.length > 0 ? ["what follows the commands in server.properties"] : []),
      ];
      return faultIf(linesByTopic([...topics.values()].flat()), {
        message: `Replication factor 1 in ${counted(topics.size, "topic")}: a restart takes partitions offline, and a failed disk loses them.`,
        fix: `${fix} For topics that are created later, set ${listed(places)}.`,
        commands,
        settings,
      });
    },
  },
  {
    id: "FACTOR_AT_MIN_ISR",
    severity: "warning",
    gap: needsMinIsr,
    check(facts) {
      const { minIsrOf } = facts;
      const topics = topicsWhere(
        facts,
        ({ topic, replicas }) => replicas.length > 1 && replicas.length <= (minIsrOf(topic) ?? 1),
      );
      const factors = [...topics].map(([topic, partitions]) => ({
        topic,
        factor: partitions.reduce((least, { replicas }) => Math.min(least, replicas.length), Infinity),
      }));
      return faultIf(
        factors.map(({ topic, factor }) => `${topic}: replication factor ${factor}, ${MIN_ISR_KEY}=${minIsrOf(topic)}`),
        {
          message: `No replica to spare in ${counted(topics.size, "topic")}: any broker's restart stops writes with acks=all.`,
          ...spareReplicaFix(facts, topics.keys()),
        },
      );
    },
  },
  {
    id: "FACTOR_AT_BROKER_COUNT",
    severity: "info",
    check(facts) {
      const count = liveIds(facts.snapshot).length;
      if (count < 2 || facts.snapshot.partial) return undefined;
      const topics = [...topicsWhere(facts, ({ replicas }) => replicas.length >= count).keys()];
      return faultIf(topics, {
        message: `Every one of the ${count} live brokers is needed by ${counted(topics.length, "topic")}, so a lost broker's replicas have nowhere to go.`,
        fix: "Add a broker before you remove one.",
      });
    },
  },
];
