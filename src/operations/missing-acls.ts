import type { Acl } from "../model/acl.ts";
import type { Cluster } from "../model/cluster.ts";
import { groupBy, unique, without } from "../model/collections.ts";
import type { ConfigChange } from "../model/configs.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import { STATE_TOPIC } from "../model/partition.ts";
import { listed } from "../model/words.ts";
import type { Environment } from "./environment.ts";

const CREATE_STATE_TOPIC: Acl = { operation: "Create", topic: STATE_TOPIC };
const CREATE_ANY_TOPIC: Acl = { operation: "Create" };
export const STATE_TOPIC_CREATION = [CREATE_STATE_TOPIC, CREATE_ANY_TOPIC] as const;

/** Those of `wanted` that must be granted. Either of `STATE_TOPIC_CREATION` will do, and the narrower is named. */
export async function lackingAcls(cluster: Cluster, wanted: readonly Acl[]): Promise<Acl[]> {
  const missing = await cluster.missingAcls(wanted);
  return without(missing, missing.includes(CREATE_ANY_TOPIC) ? [CREATE_ANY_TOPIC] : STATE_TOPIC_CREATION);
}

export function missingAclsFinding(lacking: readonly Acl[], ...moreAdvice: string[]): Finding {
  const byResource = groupBy(lacking, ({ topic }) => (topic === undefined ? "the cluster" : `topic ${topic}`));
  return {
    code: "MISSING_ACLS",
    message: "This user lacks ACLs that the run needs:",
    details: [...byResource].map(
      ([resource, acls]) => `${listed(acls.map(({ operation }) => operation))} on ${resource}`,
    ),
    next: ["Grant them with kafka-acls --add; docs/security.md has the commands.", ...moreAdvice].join(" "),
  };
}

/** For Apache's `--execute`. Without throttles its one request either starts everything or is refused by Kafka. */
export async function checkMayExecute(
  { cluster, reporter }: Environment,
  throttles: readonly ConfigChange[],
  dryRun: boolean,
): Promise<void> {
  if (throttles.length === 0 && !dryRun) return;
  const topics = unique(throttles.map(({ resource }) => (resource.type === "topic" ? resource.name : undefined)));
  const lacking = await cluster.missingAcls([
    { operation: "Alter" },
    ...topics.map((topic): Acl => ({ operation: "AlterConfigs", topic })),
  ]);
  if (lacking.length === 0) return;
  if (!dryRun) throw new OperatorError(missingAclsFinding(lacking));
  reporter.warn(missingAclsFinding(lacking));
}
