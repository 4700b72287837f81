import type { BrokerId } from "../../model/cluster/partition.ts";
import { MIN_ISR_KEY, topicResource } from "../../model/config/keys.ts";
import { ClusterError } from "../../model/errors.ts";
import type { Environment } from "../environment.ts";

/** Empty, with a warning, where they cannot be read: work that only checks them must not need the ACL. */
export async function readMinIsrs(
  { cluster, reporter }: Pick<Environment, "cluster" | "reporter">,
  [witness = -1]: readonly BrokerId[],
  topics: readonly string[],
): Promise<Map<string, number>> {
  if (topics.length === 0) return new Map();
  try {
    const described = await cluster.describeConfigs(witness, topics.map(topicResource), [MIN_ISR_KEY]);
    return new Map(described.map(({ resource, entries }) => [resource.name, Number(entries[0]?.value ?? 1)]));
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    reporter.warn({ code: "MIN_ISR_UNKNOWN", message: `${error.message} So ${MIN_ISR_KEY} is not checked.` });
    return new Map();
  }
}
