import { liveIds } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { brokerResource, CORDON_KEY, ownValue } from "../../model/config/keys.ts";
import { unlessUnavailable } from "../../model/errors.ts";
import type { Environment } from "../environment.ts";

/** Those of these brokers that are up and show a cordon, whoever set it. */
export async function cordonedOf(env: Environment, ids: readonly BrokerId[]): Promise<BrokerId[]> {
  if (ids.length === 0 || !(await env.cluster.canCordon())) return [];
  const values = await Promise.all(ids.map((id) => unlessUnavailable(readCordon(env, id))));
  return ids.filter((_, at) => values[at]);
}

/** Whether Kafka itself keeps new replicas off these brokers, as far as they are up to show it. */
export async function areCordoned(env: Environment, ids: readonly BrokerId[]): Promise<boolean> {
  const up = liveIds(await env.cluster.describeBrokers()).filter((id) => ids.includes(id));
  return (await env.cluster.canCordon()) && (await cordonedOf(env, up)).length === up.length;
}

export async function readCordon({ cluster }: Environment, id: BrokerId): Promise<string | null> {
  const [described] = await cluster.describeConfigs(id, [brokerResource(id)], [CORDON_KEY]);
  return ownValue(described?.entries ?? [], CORDON_KEY);
}
