import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { Tally } from "../../model/collections.ts";
import type { AutoThrottle } from "../../model/operation/operation.ts";
import type { Operation } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { type Environment, patiently } from "../environment.ts";
import { sampleTraffic } from "../read/sample-traffic.ts";
import type { ThrottleRequest } from "./request.ts";

const MIB = 1024 ** 2;
const LEAST_AUTO_START_BYTES_PER_SEC = 10 * MIB;
const DEFAULT_MOST_BYTES_PER_SEC = 100 * MIB;
const AUTO_START_FACTOR = 3;
/** Enough for writes, which unlike commits do not come in steps. */
const SAMPLE_MS = 5000;

/** An operation's throttle, and with `--throttle auto` the range in which it moves. */
export interface Pace {
  readonly throttleBytesPerSec: number;
  readonly autoThrottle?: AutoThrottle;
}

export function paceOf(throttle: ThrottleRequest, busiestBytesPerSec: number): Pace {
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

/** The pace of a running operation after a request. An automatic rate keeps what it has learnt. */
export function repace(running: Pace, throttle: ThrottleRequest | undefined, busiestBytesPerSec = 0): Pace {
  if (throttle === undefined) return running;
  const pace = paceOf(throttle, busiestBytesPerSec);
  if (!running.autoThrottle || !pace.autoThrottle) return pace;
  return { ...pace, throttleBytesPerSec: Math.min(running.throttleBytesPerSec, pace.autoThrottle.mostBytesPerSec) };
}

export async function requestPace(env: Environment, log: StateLog, operation: Operation, pace: Pace): Promise<void> {
  const { throttleBytesPerSec: bytesPerSec, autoThrottle: auto } = pace;
  if (
    bytesPerSec === operation.throttleBytesPerSec &&
    auto?.mostBytesPerSec === operation.autoThrottle?.mostBytesPerSec
  )
    return;
  await patiently(env, () => log.request({ type: "throttle", operationId: operation.id, bytesPerSec, auto }));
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
