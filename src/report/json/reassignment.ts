import { type Placement, type Throttle, type Verification, verdictOf } from "../../model/cluster/reassignment.ts";
import type { ConfigRef } from "../../model/config/keys.ts";
import type { Json } from "./findings.ts";

/** What kafka-reassign-partitions prints with `--format json`. Add fields, and never rename or drop one. */

export function verificationJson(verification: Verification): Json {
  return {
    result: verdictOf(verification),
    partitions: verification.partitions.map(({ topic, partition, state, replicas, current, leader }) => ({
      topic,
      partition,
      state,
      replicas,
      current,
      leader,
    })),
    log_dirs: verification.placements.map((check) => ({
      ...placementJson(check),
      state: check.state,
      current: check.currentDir ?? null,
      future: check.futureDir ?? null,
    })),
  };
}

export function placementJson({ topic, partition, broker, dir }: Placement): Json {
  return { topic, partition, broker, log_dir: dir };
}

export function settingJson({ resource, key, value }: ConfigRef & { readonly value: string | null }): Json {
  return { entity_type: resource.type, entity_name: resource.name, key, value };
}

export function throttlesJson(throttles: readonly Throttle[]): Json[] {
  return throttles
    .filter(({ value }) => value !== null)
    .map((throttle) => ({ ...settingJson(throttle), use: throttle.use, after_clearing: throttle.after }));
}
