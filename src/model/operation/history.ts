import type { BrokerId } from "../cluster/partition.ts";
import { InvalidValue } from "../units.ts";
import { formatCount } from "../words.ts";
import type { Phase } from "./operation.ts";
import type { Intent } from "./spec.ts";

/** What `kafka-ballast history` lists. */

export const ORIGIN_KINDS = ["command", "library", "rest", "service"] as const;

/** Who asked for something, and why, in the asking process's own words. */
export interface Origin {
  readonly via: (typeof ORIGIN_KINDS)[number];
  /** The REST API has tokens, and no users. */
  readonly user?: string;
  readonly host?: string;
  readonly reason?: string;
}

/** What a person can ask for that is no operation of its own. */
export const ADJUSTMENT_KINDS = [
  "cancel",
  "pause",
  "resume",
  "throttle",
  "exclude",
  "include",
  "settings",
  "set-placement",
  "lift-placement",
] as const;
export type AdjustmentKind = (typeof ADJUSTMENT_KINDS)[number];

interface Listed {
  readonly id: string;
  readonly at: string;
  /** Undefined where a release that kept none wrote the record. */
  readonly origin?: Origin;
}

export interface ListedOperation extends Listed {
  readonly spec: Intent;
  readonly phase: Phase;
  readonly isSuspended: boolean;
  readonly updatedAt: string;
  /** Why it failed, or why the service or another operation stopped it. */
  readonly cause?: string;
  readonly partitions: number;
  readonly bytes: number;
  /** Undefined where that is not on record. */
  readonly bytesCopied?: number;
}

export interface ListedAdjustment extends Listed {
  readonly kind: AdjustmentKind;
  readonly brokerIds?: readonly BrokerId[];
  /** The operation that was cancelled, paused, resumed or given a rate. */
  readonly operationId?: string;
  readonly subject?: Intent;
  /** The rate or the settings, as text. */
  readonly value?: string;
}

export type HistoryEntry = ListedOperation | ListedAdjustment;

/** Every checkpoint repeats each reason. */
export const LONGEST_REASON = 1000;

export function parseReason(text: string): string {
  const reason = text.trim();
  if (reason === "") throw new InvalidValue("it is empty");
  if (reason.length > LONGEST_REASON)
    throw new InvalidValue(`it may have ${formatCount(LONGEST_REASON)} characters at most`);
  return reason;
}
