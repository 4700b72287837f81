import type { Steering } from "../../execute/run.ts";
import { UNTHROTTLED } from "../../model/config/keys.ts";
import { DEFAULT_SETTINGS } from "../../model/config/settings.ts";
import type { State } from "../../state/records.ts";

const ASSUMED_FULL_SPEED_BYTES_PER_SEC = 100 * 1024 ** 2;

/** What every run of the executor keeps to, even one that only cancels, tidies up or sets a rate. */
export function recordedSteering({ operation, demoted }: State): Omit<Steering, "aim"> {
  const { throttleBytesPerSec } = operation ?? DEFAULT_SETTINGS;
  const unthrottled = throttleBytesPerSec === UNTHROTTLED;
  return {
    throttleBytesPerSec: unthrottled ? ASSUMED_FULL_SPEED_BYTES_PER_SEC : throttleBytesPerSec,
    unthrottled,
    logDirBytesPerSec: operation?.terms?.logDirBytesPerSec,
    demoted,
  };
}
