import type { Rejection } from "../../model/cluster/cluster.ts";
import { unique } from "../../model/collections.ts";
import type { ConfigChange } from "../../model/config/keys.ts";
import { configName } from "../../model/config/keys.ts";
import type { ClusterError, Finding } from "../../model/errors.ts";
import type { Observation, Run } from "../run.ts";

/** What comes of Kafka refusing to set a throttle, or to put one back. */

const UNTHROTTLED_RUN = "If this cluster allows no throttles, --throttle none copies at full speed.";

export function throttleRefusals(rejections: readonly Rejection<ConfigChange>[]): Finding[] {
  const errors = unique(rejections.map(({ error }) => error)).filter(({ retriable }) => !retriable);
  return errors.flatMap(({ findings }) =>
    findings.map((finding) => ({ ...finding, next: finding.next ?? UNTHROTTLED_RUN })),
  );
}

/** A refusal no longer counts once the config is seen to be as it was. */
export function unrestoredAfter(
  earlier: Run["unrestored"],
  { results }: Observation,
  settled: readonly string[],
): Run["unrestored"] {
  const refused = results.rejectedRestores.filter(({ error }) => !error.retriable);
  const all = [...earlier, ...refused.map(({ item, error }) => [configName(item), error] as const)];
  return new Map(all.filter(([name]) => !settled.includes(name)));
}

export function findingsOf(errors: Iterable<ClusterError>): Finding[] {
  return unique(errors).flatMap(({ findings }) => findings);
}
