import type { Steering } from "../execute/run.ts";
import { DEFAULT_SETTINGS } from "../model/settings.ts";
import type { State } from "../state/records.ts";

/** What every run of the executor keeps to, even one that only cancels, tidies up or sets a rate. */
export function recordedSteering({ operation, demoted }: State): Omit<Steering, "aim"> {
  const { throttleBytesPerSec } = operation ?? DEFAULT_SETTINGS;
  return { throttleBytesPerSec, logDirBytesPerSec: operation?.terms?.logDirBytesPerSec, demoted };
}
