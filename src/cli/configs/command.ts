import { isIP } from "node:net";
import type { ConfigsContext } from "../../configs/context.ts";
import { checkNames } from "../../configs/values.ts";
import type { Acl } from "../../model/cluster/acl.ts";
import type { ConfigAdmin } from "../../model/config/admin.ts";
import { type Entity, isQuotaEntity, isResource } from "../../model/config/entities.ts";
import { ClusterError, javaMessageOf, OperatorError } from "../../model/errors.ts";
import { ScriptError } from "../../model/script-error.ts";
import type { GivenFlag } from "../drop-in/arguments.ts";
import { defineScript, onCluster } from "../drop-in/script.ts";
import { ignoredFlag } from "../flags/actions.ts";
import { connectionOf } from "../runtime/connection.ts";
import { type CommandDefinition, EXIT, type ExitCode } from "../runtime/context.ts";
import { alterEntity } from "./alter.ts";
import { describeEffective, describeQuotas, describeResources } from "./describe.ts";
import { addConfigsFlags, type ConfigsFlags, type ConfigsInvocation } from "./flags.ts";
import { settingsStore, topicStore } from "./stores.ts";
import { ACTIONS, APACHE_FLAGS, checkUsage, entityOf, quotaPartsOf, selectionOf } from "./usage.ts";

const EXAMPLES = `
Examples, each with --bootstrap-server localhost:9092:
  kafka-configs --describe --topic orders
  kafka-configs --alter --topic orders --add-config retention.ms=86400000 \\
    --dry-run
  kafka-configs --alter --user etl --add-config producer_byte_rate=10MB
  kafka-configs --alter --user etl --add-config SCRAM-SHA-512 \\
    --password-env ETL_PASSWORD
  kafka-configs --alter --broker-defaults \\
    --add-config confluent.balancer.enable=true
  kafka-configs --describe --effective --user etl --client loader
  kafka-configs --export cluster.yaml
  kafka-configs --apply cluster.yaml --check`;

export const configs: CommandDefinition = defineScript<ConfigsFlags>({
  summary: "Describe and change configs, quotas and SCRAM credentials, as Apache's script does.",
  epilogue: EXAMPLES,
  writingActions: ["alter", "apply"],
  actions: ACTIONS,
  apacheFlags: APACHE_FLAGS,
  addFlags: addConfigsFlags,
  checkUsage,
  failureStream: "stderr",
  isOurOwn: (given) => given.some(({ name }) => ["apply", "export", "effective"].includes(name)),
  wordFailure,
  async act(invocation) {
    const admin = await invocation.context.connectConfigs(await connectionOf(invocation));
    return act(invocation, admin).finally(() => admin.close());
  },
});

async function act(invocation: ConfigsInvocation, admin: ConfigAdmin): Promise<ExitCode> {
  const { flags, given, context, console } = invocation;
  const place: ConfigsContext = {
    admin,
    settings: settingsStore(invocation),
    topics: topicStore(invocation),
    balancer: flags.balancer,
    clock: context.clock,
    reporter: console,
    checkAcls: (wanted) => checkAcls(invocation, wanted),
  };
  const selection = selectionOf(given);
  if (
    flags.bootstrapController &&
    (flags.apply !== undefined ||
      flags.export ||
      flags.effective ||
      (!flags.alter && quotaPartsOf(selection).length > 0))
  )
    throw new ScriptError("NEEDS_BROKERS", "A controller cannot describe quotas.", {
      next: "Connect to a broker with --bootstrap-server.",
    });
  if (flags.apply !== undefined) return (await import("./apply.ts")).applyFile(invocation, place, flags.apply);
  if (flags.export) return (await import("./export.ts")).exportFile(invocation, place);

  const entity = entityOf(selection);
  if (selection.names.length > 0) checkNames(entity);
  await checkAddress(entity);
  if (flags.all && !flags.alter && !isResource(entity))
    console.warn(ignoredFlag("--all", "on quotas; --effective shows those that are inherited"));
  if (flags.alter) await alterEntity(invocation, place, selection, entity);
  else if (isResource(entity)) await describeResources(invocation, admin, selection, entity);
  else if (flags.effective) await describeEffective(invocation, admin, entity);
  else await describeQuotas(invocation, admin, selection, entity);
  return EXIT.done;
}

async function checkAddress(entity: Entity): Promise<void> {
  const name = isQuotaEntity(entity) ? entity.ip : undefined;
  if (!name || isIP(name.replace(/^\[(.*)\]$/, "$1"))) return;
  const { lookup } = await import("node:dns/promises");
  if (/^[\w.-]+$/.test(name) && (await lookup(name).catch(() => undefined))) return;
  throw new ScriptError("USAGE", `The entity name for ips must be a valid IP or resolvable host, but it is: ${name}`, {
    next: name.includes("/") ? "Kafka has quotas for single addresses and a default, but none for a range." : undefined,
  });
}

/** Apache's script repeats its command line above a broker's refusal. We leave out the values that it would set. */
function wordFailure(error: OperatorError, given: readonly GivenFlag[]): string[] {
  if (error instanceof ScriptError) return [...error.lines];
  if (!(error instanceof ClusterError)) return error.findings.map(({ message }) => message);
  const args = given.map(({ name, value }) =>
    value === undefined
      ? `--${name}`
      : `--${name} ${name === "add-config" || name === "password-env" ? "[hidden]" : value}`,
  );
  return [`Error while executing config command with args '${args.join(" ")}'`, javaMessageOf(error)];
}

/** For a change that Kafka cannot validate. The code and the connection are loaded only then. */
export async function checkAcls(invocation: ConfigsInvocation, wanted: readonly Acl[]): Promise<void> {
  const { missingAclsFinding } = await import("../../operations/checks/acls.ts");
  const lacking = await onCluster(invocation, (cluster) => cluster.missingAcls(wanted));
  if (lacking.length > 0) throw new OperatorError(missingAclsFinding(lacking));
}
