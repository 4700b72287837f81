import type { Snapshot } from "../cluster/snapshot.ts";
import type { Finding } from "../errors.ts";
import { SETTING_PREFIX, type Settings } from "./settings.ts";

/** Confluent's brokers have a balancer of their own, whose settings have the names of ours. */

export const ENABLE_KEY = `${SETTING_PREFIX}enable`;

const SWITCH_OFF = `kafka-configs --alter --broker-defaults --balancer confluent --add-config ${ENABLE_KEY}=false`;

export const OTHER_BALANCER: Finding = {
  code: "OTHER_BALANCER",
  message: `Confluent's own balancer is on (${ENABLE_KEY}=true), and may undo our moves and overwrite their throttles.`,
  next: `Switch it off with ${SWITCH_OFF}`,
};

export function otherBalancerRefusal({ brokerTraits }: Snapshot, settings: Settings): Finding | undefined {
  if (!brokerTraits?.selfBalancing || settings.allowsOtherBalancer) return undefined;
  const next = `To move replicas beside it, add --override allow.other.balancer=true. Or switch it off with ${SWITCH_OFF}`;
  return { ...OTHER_BALANCER, next };
}
