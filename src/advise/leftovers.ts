import { liveIds } from "../model/cluster/cluster.ts";
import { type BrokerId, isOwnTopic } from "../model/cluster/partition.ts";
import { holdersOf, isMoving, type Partition } from "../model/cluster/snapshot.ts";
import { groupBy, unique } from "../model/collections.ts";
import {
  configName,
  EVERY_REPLICA,
  FOLLOWER_LIST_KEY,
  FOLLOWER_RATE_KEY,
  LEADER_LIST_KEY,
  LEADER_RATE_KEY,
} from "../model/config/keys.ts";
import { DEFAULT_SETTINGS, splitList } from "../model/config/settings.ts";
import { formatRate } from "../model/units.ts";
import { brokerFlag, brokersThat, counted, linesByTopic, listed } from "../model/words.ts";
import { type ClusterFacts, type LiveFacts, needsCluster } from "./cluster-facts.ts";
import { commandLine, setConfigCommand } from "./commands.ts";
import { faultIf, type Rule } from "./rule.ts";

/** A throttled follower fetches in bursts, with pauses of 10 s and more. */
const SHORTEST_STALL_MS = 30_000;

const NO_CANCEL = "Do not cancel a move while none of its original replicas is up and in sync: that can lose the data.";

/** The throttles, for asking what applies to one copy. */
function throttleView({ throttles, defaultRateKeys }: LiveFacts) {
  const values = new Map(throttles.map((throttle) => [configName(throttle), new Set(splitList(throttle.value ?? ""))]));
  const list = (name: string, key: string): ReadonlySet<string> =>
    values.get(configName({ resource: { type: "topic", name }, key })) ?? new Set();
  return {
    list,
    isListed: ({ topic, partition }: Partition, id: BrokerId, key: string): boolean =>
      list(topic, key).has(EVERY_REPLICA) || list(topic, key).has(`${partition}:${id}`),
    hasRate: (id: BrokerId, key: string): boolean =>
      defaultRateKeys.includes(key) || values.has(configName({ resource: { type: "broker", name: String(id) }, key })),
  };
}

function whyStuck({ snapshot, sample }: ClusterFacts): (partition: Partition) => string | undefined {
  const live = new Set(liveIds(snapshot));
  const isStalled = (id: BrokerId): boolean => {
    const backlog = sample && sample.lengthMs >= SHORTEST_STALL_MS ? sample.backlogs.get(id) : undefined;
    return backlog !== undefined && backlog.afterBytes >= backlog.beforeBytes;
  };
  return ({ leader, replicas, adding, isr }) => {
    if (leader === null) return "no leader to copy from";
    const copying = adding.filter((id) => !isr.includes(id));
    const down = (copying.length > 0 ? copying : replicas).filter((id) => !live.has(id));
    if (down.length > 0) return `waiting for broker ${down[0]}, which is down`;
    const stalled = copying.find(isStalled);
    return stalled === undefined ? undefined : `broker ${stalled} did not catch up at all during the sample`;
  };
}

export const LEFTOVER_RULES: readonly Rule<ClusterFacts>[] = [
  {
    id: "THROTTLE_ORPHANED",
    severity: "warning",
    gap: (facts) =>
      needsCluster(facts) ??
      (facts.snapshot.partitions.some(isMoving)
        ? "Reassignments are under way, so any throttle may still be needed."
        : undefined),
    check({ snapshot, live, repeated }) {
      if (!live || snapshot.partitions.some(isMoving)) return undefined;
      const orphans = live.throttles.filter(({ use }) => use === "leftover");
      const { defaultRateKeys } = live;
      const unsetDefaults = ["--entity-type", "brokers", "--entity-default", "--delete-config", defaultRateKeys.join()];
      return faultIf(
        [
          ...(defaultRateKeys.length > 0 ? [`the default broker: ${listed(defaultRateKeys)}`] : []),
          ...[...groupBy(orphans, ({ resource }) => `${resource.type} ${resource.name}`)].map(
            ([owner, set]) => `${owner}: ${listed(set.map(({ key }) => key))}`,
          ),
        ],
        {
          message: "Throttles are set although nothing is moving. They can keep a restarted broker from catching up.",
          fix: "Clear them, unless they are meant to stay.",
          commands: [
            ...(orphans.length > 0 ? [commandLine(repeated, "kafka-reassign-partitions", "--clear-throttles")] : []),
            ...(defaultRateKeys.length > 0
              ? [commandLine(repeated, "kafka-configs", "--alter", ...unsetDefaults)]
              : []),
          ],
        },
      );
    },
  },
  {
    id: "THROTTLE_HALF_SET",
    severity: "warning",
    gap: needsCluster,
    check({ snapshot, live, repeated }) {
      // An operation of ours sets again whatever it finds erased.
      if (!live || live.throttles.some(({ use }) => use === "operation")) return undefined;
      const { list, isListed, hasRate } = throttleView(live);
      const up = new Set(liveIds(snapshot));
      const copies = snapshot.partitions.flatMap((partition) => {
        const { topic, leader, adding, isr } = partition;
        if (leader === null || isOwnTopic(topic)) return [];
        return adding.flatMap((id) => {
          const sending = [isListed(partition, leader, LEADER_LIST_KEY), hasRate(leader, LEADER_RATE_KEY)];
          const receiving = [isListed(partition, id, FOLLOWER_LIST_KEY), hasRate(id, FOLLOWER_RATE_KEY)];
          const isHalfSet =
            [...sending, ...receiving].includes(true) && sending.includes(false) && receiving.includes(false);
          return isHalfSet && up.has(id) && !isr.includes(id) ? { partition, id } : [];
        });
      });
      const rateless = unique(copies.map(({ id }) => id)).filter((id) => !hasRate(id, FOLLOWER_RATE_KEY));
      const unlisted = groupBy(
        copies.filter(({ partition, id }) => !isListed(partition, id, FOLLOWER_LIST_KEY)),
        ({ partition }) => partition.topic,
      );
      const rate = DEFAULT_SETTINGS.throttleBytesPerSec;
      return faultIf(
        [
          ...rateless.map((id) => `broker ${id} has no ${FOLLOWER_RATE_KEY}`),
          ...linesByTopic([...unlisted.values()].flat().map(({ partition }) => partition)).map(
            (line) => `${line}: not in ${FOLLOWER_LIST_KEY}`,
          ),
        ],
        {
          message: `A throttle needs both a broker's rate and a topic's list. With only half, nothing slows the copying of ${counted(copies.length, "replica")}.`,
          fix: `Set the other half${rateless.length > 0 ? `, here at ${formatRate(rate)}` : ""}.`,
          commands: [
            ...rateless.map((id) => setConfigCommand(repeated, "brokers", id, `${FOLLOWER_RATE_KEY}=${rate}`)),
            ...[...unlisted].map(([topic, missing]) => {
              const added = missing.map(({ partition, id }) => `${partition.partition}:${id}`);
              const entries = [...list(topic, FOLLOWER_LIST_KEY), ...added];
              return setConfigCommand(repeated, "topics", topic, `${FOLLOWER_LIST_KEY}=[${entries.join()}]`);
            }),
          ],
        },
      );
    },
  },
  {
    id: "REASSIGNMENT_STUCK",
    severity: "warning",
    gap: ({ snapshot, sample }) =>
      snapshot.partitions.some(isMoving) && (sample?.lengthMs ?? 0) < SHORTEST_STALL_MS
        ? "Whether copies advance shows only on a live cluster, with --sample 30s or more."
        : undefined,
    check(facts) {
      const byCause = groupBy(facts.snapshot.partitions.filter(isMoving), whyStuck(facts));
      const othersAdvance = byCause.delete(undefined);
      // Cancelling drops the new replicas, and these may be the only ones that have the data.
      const live = liveIds(facts.snapshot);
      const needsNewReplicas = [...byCause.values()]
        .flat()
        .some(
          ({ leader, isr, adding }) => leader === null || !isr.some((id) => live.includes(id) && !adding.includes(id)),
        );
      const cancel = othersAdvance
        ? "list these partitions in a plan for kafka-reassign-partitions --cancel."
        : "cancel the moves:";
      return faultIf(
        [...byCause].flatMap(([cause, stuck]) => linesByTopic(stuck).map((line) => `${line}: ${cause}`)),
        {
          message: `As things stand, ${counted([...byCause.values()].flat().length, "reassignment")} will never finish.`,
          fix: `Start any broker that is down, and raise a throttle that writes outrun. ${needsNewReplicas ? NO_CANCEL : `Or ${cancel}`}`,
          commands:
            othersAdvance || needsNewReplicas
              ? []
              : [commandLine(facts.repeated, "kafka-reassign-partitions", "--cancel", "--all")],
        },
      );
    },
  },
  {
    id: "DEAD_BROKER",
    severity: "warning",
    check({ snapshot, repeated }) {
      const dead = snapshot.brokers.filter(({ live, unregistered }) => !live && !unregistered).map(({ id }) => id);
      if (dead.length === 0) return undefined;
      const held = (id: BrokerId): number => snapshot.partitions.filter((one) => holdersOf(one).includes(id)).length;
      const mark = (id: BrokerId): string =>
        snapshot.brokers.some((one) => one.id === id && one.demoted) ? ", demoted, so perhaps in maintenance" : "";
      const liveCount = liveIds(snapshot).length;
      const lacksRoom = snapshot.partitions.some(
        ({ topic, replicas }) => replicas.length > liveCount && !isOwnTopic(topic),
      );
      const words = [...repeated.planning, ...brokerFlag(dead).split(" "), "--delete"];
      return {
        message: `${brokersThat(dead, "is", "are")} down and still registered.`,
        evidence: dead.map((id) => `broker ${id}: ${counted(held(id), "replica")}${mark(id)}`),
        fix: `Start what should be running. If it is gone for good, ${lacksRoom ? "add a broker in its place, then " : ""}remove it, which rebuilds its replicas elsewhere:`,
        commands: [commandLine(repeated, "kafka-remove-brokers", ...words)],
      };
    },
  },
];
