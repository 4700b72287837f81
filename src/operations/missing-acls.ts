import type { Acl } from "../model/acl.ts";
import { groupBy, unique } from "../model/collections.ts";
import type { ConfigChange } from "../model/configs.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import { listed } from "../model/words.ts";
import type { Environment } from "./environment.ts";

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
