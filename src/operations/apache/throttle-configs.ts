import { brokerRates, listEntries } from "../../execute/throttle/needs.ts";
import type { Reassignment } from "../../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName } from "../../model/cluster/partition.ts";
import type { Placement } from "../../model/cluster/reassignment.ts";
import { groupBy, unique } from "../../model/collections.ts";
import {
  type ConfigChange,
  changeTo,
  LIST_KEYS,
  LOG_DIR_RATE_KEY,
  RATE_KEYS,
  topicResource,
} from "../../model/config/keys.ts";
import { brokersOf, type Move, moveUnderWay } from "../../model/operation/plan.ts";
import { ScriptError } from "../../model/script-error.ts";

const LONGEST_CONFIG_VALUE = 32_767;

/** The throttles of Apache's `--execute --throttle`: for these moves, and for every other that is running. */
export function replicationThrottles(
  moves: readonly Move[],
  running: readonly Reassignment[],
  bytesPerSec: bigint,
): ConfigChange[] {
  const all = [...byPartitionName([...running.map(moveUnderWay), ...moves]).values()];
  const lists = [...groupBy(all, ({ topic }) => topic)].flatMap(([topic, members]) => {
    // Apache lists only the original replicas as senders.
    const entries = members.flatMap((move) => listEntries(move, move.from));
    return LIST_KEYS.map((key) => {
      const list = entries.flatMap((entry) => (entry.key === key ? entry.entry : [])).sort();
      if (list.join().length > LONGEST_CONFIG_VALUE) throw listTooLong(topic, members.length);
      return changeTo({ resource: topicResource(topic), key }, list.join());
    });
  });
  return [...lists, ...rates(all.flatMap(brokersOf), RATE_KEYS, bytesPerSec)];
}

export function logDirThrottles(placements: readonly Placement[], bytesPerSec: bigint): ConfigChange[] {
  const brokers = placements.map(({ broker }) => broker);
  return rates(brokers, [LOG_DIR_RATE_KEY], bytesPerSec);
}

function rates(brokers: readonly BrokerId[], keys: readonly string[], bytesPerSec: bigint): ConfigChange[] {
  return brokerRates(unique(brokers), keys).map((rate) => changeTo(rate, String(bytesPerSec)));
}

function listTooLong(topic: string, partitions: number): ScriptError {
  return new ScriptError(
    "THROTTLE_LIST_TOO_LONG",
    `The throttle list for ${partitions} partitions of ${topic} is longer than Kafka can store. Nothing has changed.`,
    { next: "Add --wait, which throttles and moves batch by batch, or split the plan." },
  );
}
