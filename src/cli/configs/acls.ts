import type { Acl } from "../../model/cluster/acl.ts";
import { OperatorError } from "../../model/errors.ts";
import { connectionOf } from "../shared/connection.ts";
import type { ConfigsInvocation } from "./flags.ts";

/** For a change that Kafka cannot validate. The code and the connection are loaded only then. */
export async function checkAcls(invocation: ConfigsInvocation, wanted: readonly Acl[]): Promise<void> {
  const { missingAclsFinding } = await import("../../operations/checks/acls.ts");
  const cluster = await invocation.context.connect(await connectionOf(invocation));
  const lacking = await cluster.missingAcls(wanted).finally(() => cluster.close());
  if (lacking.length > 0) throw new OperatorError(missingAclsFinding(lacking));
}
