import { without } from "../collections.ts";
import { MIN_ISR_KEY } from "../config/keys.ts";
import type { BrokerId } from "./partition.ts";

/** Every cancel, and every replica list that gets shorter, is judged here before Kafka deletes the replicas. */

export type DropRisk = "last-copy" | "below-min-isr";

export const DROP_RISK_WORDS: Readonly<Record<DropRisk, string>> = {
  "last-copy": "no in-sync replica would be left on a broker that is up",
  "below-min-isr": `fewer replicas than ${MIN_ISR_KEY} would be in sync`,
};

export interface Drop {
  readonly isr: readonly BrokerId[];
  readonly dropped: readonly BrokerId[];
  /** How many new replicas Kafka will bring into sync first. A cancel has none. */
  readonly arriving: number;
  readonly minIsr: number;
  /** Whether the broker has just answered. Kafka keeps a dead one in the ISR until it fences it, 9 s later. */
  isUp(id: BrokerId): boolean;
}

export function riskOfDrop({ isr, dropped, arriving, minIsr, isUp }: Drop): DropRisk | undefined {
  if (dropped.length === 0) return undefined;
  // With eligible leader replicas the ISR can be empty, and then any replica may be the complete one.
  if (isr.length > 0 && !isr.some((id) => dropped.includes(id))) return undefined;
  const working = isr.filter((id) => dropped.includes(id) || isUp(id));
  const left = without(working, dropped).length + arriving;
  if (left === 0) return "last-copy";
  return left < Math.min(working.length, minIsr) ? "below-min-isr" : undefined;
}
