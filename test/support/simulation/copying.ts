import type { BrokerId, PartitionRef } from "../../../src/model/cluster/partition.ts";
import { Tally, without } from "../../../src/model/collections.ts";
import {
  brokerResource,
  FOLLOWER_LIST_KEY,
  LEADER_LIST_KEY,
  RATE_KEYS,
  THROTTLE_WINDOW_MS,
  topicResource,
} from "../../../src/model/config/keys.ts";
import { splitList } from "../../../src/model/config/settings.ts";
import type { ConfigStore } from "./config-store.ts";
import { fairShares } from "./fair-shares.ts";

const WIRE_BYTES_PER_SEC = 1024 ** 3;
/** Kafka's `replica.fetch.max.bytes` and `replica.fetch.response.max.bytes`. */
const FETCH_BYTES = { partition: 1024 ** 2, response: 10 * 1024 ** 2 };
const WINDOW_SEC = THROTTLE_WINDOW_MS / 1000;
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

/** By pipe: the bytes that its throttle has saved up, or is owed, as of a time. */
export type Credits = Map<string, { readonly bytes: number; readonly atMs: number }>;

/**
 * What each new replica gets in so many seconds, under the throttles that its brokers have applied. A throttle is a
 * gate: while nothing is owed a whole fetch goes through, and is paid for afterwards or forgotten after a window.
 */
export function copy<T extends Log>(
  transfers: readonly Transfer<T>[],
  configs: ConfigStore,
  credits: Credits,
  { nowMs, seconds }: { nowMs: number; seconds: number },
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
      const [rate, last] = [Number(rates.get(pipe)), credits.get(pipe)];
      // A leader's window is always full of its other followers' fetches, so it starts with all of it saved up.
      const idleBytes = side === "sending" ? WINDOW_SEC * rate : rate * seconds;
      const isIdle = !last || nowMs - last.atMs > THROTTLE_WINDOW_MS;
      budgets.add(
        pipe,
        isIdle ? idleBytes : Math.min(WINDOW_SEC * rate, last.bytes + (rate * (nowMs - last.atMs)) / 1000),
      );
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
  const [fetchBytes, gates] = [new Tally<string>(), new Tally<string>()];
  for (const { pipes } of flows) for (const pipe of pipes) fetchBytes.add(pipe, FETCH_BYTES.partition);
  for (const pipe of rates.keys())
    if (budgets.of(pipe) >= 0)
      gates.add(pipe, Math.max(budgets.of(pipe), Math.min(FETCH_BYTES.response, fetchBytes.of(pipe))));
  const shares = [...fairShares(flows, gates)];
  for (const [{ pipes }, bytes] of shares) for (const pipe of pipes) budgets.add(pipe, -bytes);
  for (const [pipe, rate] of rates)
    if (rate !== null)
      credits.set(pipe, { bytes: Math.max(-WINDOW_SEC * Number(rate), budgets.of(pipe)), atMs: nowMs });
  return shares.map(([{ partition, id, pipes }, bytes]) => ({ partition, id, bytes, throttled: pipes.length === 2 }));
}
