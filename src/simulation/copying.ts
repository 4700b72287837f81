import { Tally, without } from "../model/collections.ts";
import { brokerResource, FOLLOWER_LIST_KEY, LEADER_LIST_KEY, RATE_KEYS, topicResource } from "../model/configs.ts";
import type { BrokerId, PartitionRef } from "../model/partition.ts";
import { splitList } from "../model/settings.ts";
import type { ConfigStore } from "./config-store.ts";
import { fairShares } from "./fair-shares.ts";

const WIRE_BYTES_PER_SEC = 1024 ** 3;
const SIDES = { sending: [LEADER_LIST_KEY, RATE_KEYS[0]], fetching: [FOLLOWER_LIST_KEY, RATE_KEYS[1]] } as const;

/** A partition in mid-move, with the new replicas that are able to fetch. */
export interface Transfer<T> {
  readonly partition: T;
  readonly leader: BrokerId;
  readonly fetchers: readonly BrokerId[];
}

interface Log extends PartitionRef {
  readonly isr: readonly BrokerId[];
  readonly sizeBytes: number;
  readonly writeBytesPerSec: number;
  readonly copiedBytes: ReadonlyMap<BrokerId, number>;
}

/** What each new replica gets in so many seconds, under the throttles that its brokers have applied. */
export function copy<T extends Log>(
  transfers: readonly Transfer<T>[],
  configs: ConfigStore,
  seconds: number,
): { partition: T; id: BrokerId; bytes: number; throttled: boolean }[] {
  const budgets = new Tally<string>();
  const [lists, rates] = [new Map<string, Set<string>>(), new Map<string, string | null>()];
  const pipeOf = ({ topic, partition }: Log, id: BrokerId, side: keyof typeof SIDES): string[] => {
    const [listKey, rateKey] = SIDES[side];
    const [pipe, text] = [`${side} ${id}`, configs.applied({ resource: topicResource(topic), key: listKey }, id) ?? ""];
    const list = lists.get(text) ?? new Set(splitList(text));
    lists.set(text, list);
    if (!rates.has(pipe)) {
      rates.set(pipe, configs.applied({ resource: brokerResource(id), key: rateKey }, id));
      budgets.add(pipe, Number(rates.get(pipe)) * seconds);
    }
    return rates.get(pipe) !== null && (list.has("*") || list.has(`${partition}:${id}`)) ? [pipe] : [];
  };

  const flows = transfers.flatMap(({ partition, leader, fetchers }) => {
    const sending = pipeOf(partition, leader, "sending");
    // In-sync followers are never held back, but what they fetch is charged.
    for (const pipe of sending)
      budgets.add(pipe, -partition.writeBytesPerSec * seconds * without(partition.isr, [leader]).length);
    return fetchers.map((id) => ({
      partition,
      id,
      pipes: [...sending, ...pipeOf(partition, id, "fetching")],
      wantedBytes: Math.min(WIRE_BYTES_PER_SEC * seconds, partition.sizeBytes - (partition.copiedBytes.get(id) ?? 0)),
    }));
  });
  return [...fairShares(flows, budgets)].map(([{ partition, id, pipes }, bytes]) => ({
    partition,
    id,
    bytes,
    throttled: pipes.length === 2,
  }));
}
