import type { Acl } from "../../model/cluster/acl.ts";
import type { Cluster } from "../../model/cluster/cluster.ts";
import { throwIfRejected } from "../../model/cluster/cluster.ts";
import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import { groupBy, unique, without } from "../../model/collections.ts";
import type { ConfigChange, ConfigRef } from "../../model/config/keys.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import { listed } from "../../model/words.ts";
import type { Environment } from "../environment.ts";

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

export function stateWriteAcls({ openStateFile }: Environment): Acl[] {
  return openStateFile ? [] : [{ operation: "Write", topic: STATE_TOPIC }];
}

/** Planning may be left to a user who can change nothing at all. The real run is then somebody else's. */
export async function mayOnlyLook(cluster: Cluster): Promise<boolean> {
  return (await cluster.missingAcls([{ operation: "Alter" }, { operation: "AlterConfigs" }])).length === 2;
}

/** Refuses a run that lacks ACLs, and its dry run too. False for the dry run of a user who may only look. */
export async function checkAcls(
  { cluster, reporter }: Environment,
  wanted: readonly Acl[],
  dryRun: boolean,
): Promise<boolean> {
  const lacking = wanted.length > 0 ? await lackingAcls(cluster, wanted) : [];
  if (lacking.length === 0) return true;
  if (!dryRun || !(await mayOnlyLook(cluster))) throw new OperatorError(missingAclsFinding(lacking));
  reporter.warn(missingAclsFinding(lacking));
  return false;
}

export function aclsToAlter(changes: readonly ConfigRef[]): Acl[] {
  const topics = unique(changes.map(({ resource }) => (resource.type === "topic" ? resource.name : undefined)));
  return topics.map((topic) => ({ operation: "AlterConfigs", topic }));
}

/** Throws what Kafka would answer to these changes, and makes none. */
export async function validateConfigs(
  env: Environment,
  changes: readonly ConfigChange[],
  ...alsoNeeded: Acl[]
): Promise<void> {
  if (!(await checkAcls(env, [...alsoNeeded, ...aclsToAlter(changes)], true))) return;
  throwIfRejected(await env.cluster.alterConfigs(changes, { validateOnly: true }));
}

/** For Apache's `--execute`. Without throttles its one request either starts everything or is refused by Kafka. */
export async function checkMayExecute(
  env: Environment,
  throttles: readonly ConfigChange[],
  dryRun: boolean,
): Promise<void> {
  if (dryRun) await validateConfigs(env, throttles, { operation: "Alter" });
  else if (throttles.length > 0) await checkAcls(env, [{ operation: "Alter" }, ...aclsToAlter(throttles)], false);
}
