import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { Tally } from "../../model/collections.ts";
import type { AutoThrottle } from "../../model/operation/plan.ts";
import type { Operation } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { sampleTraffic } from "../read/sample-traffic.ts";
import type { ThrottleRequest } from "./request.ts";

const MIB = 1024 ** 2;
const LEAST_AUTO_START_BYTES_PER_SEC = 10 * MIB;
const DEFAULT_MOST_BYTES_PER_SEC = 100 * MIB;
const AUTO_START_FACTOR = 3;
/** Enough for writes, which unlike commits do not come in steps. */
const SAMPLE_MS = 5000;

/** An operation's throttle, and with `--throttle auto` the range in which it moves. */
export interface ThrottleSetting {
  readonly throttleBytesPerSec: number;
  readonly autoThrottle?: AutoThrottle;
}

export function throttleSettingOf(throttle: ThrottleRequest, busiestBytesPerSec: number): ThrottleSetting {
  if (typeof throttle === "number") return { throttleBytesPerSec: throttle };
  const wanted = Math.max(LEAST_AUTO_START_BYTES_PER_SEC, Math.ceil(AUTO_START_FACTOR * busiestBytesPerSec));
  const mostBytesPerSec = throttle.mostBytesPerSec ?? Math.max(wanted, DEFAULT_MOST_BYTES_PER_SEC);
  const throttleBytesPerSec = Math.min(wanted, mostBytesPerSec);
  // Half of the start still outruns the writes, so that backing off cannot stall the moves for good.
  return {
    throttleBytesPerSec,
    autoThrottle: { leastBytesPerSec: Math.ceil(throttleBytesPerSec / 2), mostBytesPerSec },
  };
}

/** The setting of a running operation after a request. An automatic rate keeps what it has learnt. */
export function changedThrottle(
  running: ThrottleSetting,
  throttle: ThrottleRequest | undefined,
  busiestBytesPerSec = 0,
): ThrottleSetting {
  if (throttle === undefined) return running;
  const setting = throttleSettingOf(throttle, busiestBytesPerSec);
  if (!running.autoThrottle || !setting.autoThrottle) return setting;
  return {
    ...setting,
    throttleBytesPerSec: Math.min(running.throttleBytesPerSec, setting.autoThrottle.mostBytesPerSec),
  };
}

export async function requestThrottle(
  env: Environment,
  log: StateLog,
  operation: Operation,
  setting: ThrottleSetting,
): Promise<void> {
  const { throttleBytesPerSec: bytesPerSec, autoThrottle: auto } = setting;
  if (
    bytesPerSec === operation.throttleBytesPerSec &&
    auto?.mostBytesPerSec === operation.autoThrottle?.mostBytesPerSec
  )
    return;
  await retryBriefly(env, () =>
    log.request({ type: "throttle", operationId: operation.id, bytesPerSec, auto }, env.origin),
  );
}

/** The most that one broker sends to its followers, or fetches from its leaders. */
export function busiestReplicationRate({ partitions }: Pick<Snapshot, "partitions">): number {
  const [sent, fetched] = [new Tally<number>(), new Tally<number>()];
  let busiest = 0;
  for (const { leader, isr, bytesInPerSec } of partitions) {
    if (leader === null || !bytesInPerSec) continue;
    for (const id of isr.filter((follower) => follower !== leader)) {
      sent.add(leader, bytesInPerSec);
      fetched.add(id, bytesInPerSec);
      busiest = Math.max(busiest, sent.of(leader), fetched.of(id));
    }
  }
  return busiest;
}

/** The rates stay out of the snapshot, where they would switch on the network goals and change the plan. */
export async function measureBusiestRate(
  env: Environment,
  { partitions }: Pick<Snapshot, "partitions">,
): Promise<number> {
  return busiestReplicationRate((await sampleTraffic(env, SAMPLE_MS)).withTraffic({ partitions }));
}
