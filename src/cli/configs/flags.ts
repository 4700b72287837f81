import { type Command, Option } from "commander";
import type { BalancerName } from "../../configs/confluent.ts";
import { BALANCERS } from "../../configs/confluent.ts";
import { oneOf } from "../../model/config/settings.ts";
import { scriptFlag } from "../drop-in/arguments.ts";
import type { ScriptFlags, ScriptInvocation } from "../drop-in/script.ts";
import { valueFlag } from "../flags/parse.ts";

/** The entity's flags are read from their order on the line, by `selectionOf`. */
export interface ConfigsFlags extends ScriptFlags {
  readonly alter?: boolean;
  readonly all?: boolean;
  readonly effective?: boolean;
  readonly addConfig?: string;
  readonly addConfigFile?: string;
  readonly deleteConfig?: readonly string[];
  readonly passwordEnv?: string;
  readonly passwordStdin?: boolean;
  readonly balancer?: BalancerName;
  readonly dryRun?: boolean;
  readonly apply?: string;
  /** True is stdout. */
  readonly export?: string | true;
  readonly check?: boolean;
  readonly prune?: boolean;
  readonly yes?: boolean;
}

export type ConfigsInvocation = ScriptInvocation<ConfigsFlags>;

export function addConfigsFlags(command: Command): Command {
  const addKeys = (text: string, earlier: string[] = []): string[] => [
    ...earlier,
    ...text.split(",").flatMap((key) => (key === "" ? [] : key.trim())),
  ];
  return command
    .optionsGroup("Actions:")
    .option("--describe", "show configs, quotas or SCRAM credentials")
    .option("--alter", "change them for one entity")
    .addOption(valueFlag("--apply <file>", "make the topics, configs and quotas match a YAML file", String))
    .addOption(valueFlag("--export [file]", "write their present state as such a file, or to stdout", String))
    .optionsGroup("Entity:")
    .option(
      "--entity-type <type>",
      "topics, brokers, broker-loggers, client-metrics, groups, users, clients or ips; users and clients may go together",
    )
    .option(
      "--entity-name <name>",
      "the entity's name; with two --entity-type flags, give one for each, in the same order",
    )
    .option("--entity-default", "the default entity, in place of a name")
    .addOption(scriptFlag("--topic <name>", "a topic"))
    .addOption(scriptFlag("--broker <id>", "a broker"))
    .option("--broker-defaults", "the default for all brokers")
    .addOption(scriptFlag("--broker-logger <id>", "a broker's log levels"))
    .addOption(scriptFlag("--client-metrics <name>", "a client-metrics subscription"))
    .addOption(scriptFlag("--group <id>", "a group"))
    .addOption(scriptFlag("--user <name>", "a user"))
    .option("--user-defaults", "the default for each user")
    .addOption(scriptFlag("--client <id>", "a client id"))
    .option("--client-defaults", "the default for each client id")
    .addOption(scriptFlag("--ip <address>", "an address"))
    .option("--ip-defaults", "the default for each address")
    .optionsGroup("With --describe:")
    .option("--all", "include static and default values")
    .option("--effective", "show the quotas that apply to a --user, --client or --ip, and why")
    .optionsGroup("With --alter:")
    .addOption(
      scriptFlag(
        "--add-config <pairs>",
        "set these configs, as in k1=v1,k2=[v2,v3]; byte rates take units, such as 10MB",
      ),
    )
    .addOption(scriptFlag("--add-config-file <file>", "set the configs in this properties file"))
    .option("--delete-config <keys>", "delete these configs, as in k1,k2", addKeys)
    .addOption(valueFlag("--password-env <name>", "take the SCRAM password from this environment variable", String))
    .option("--password-stdin", "take the SCRAM password from stdin")
    .addOption(
      valueFlag(
        "--balancer <which>",
        "on Confluent Platform, which balancer a confluent.balancer.* key is for: confluent or ballast",
        (text) => oneOf(text, BALANCERS),
      ),
    )
    .option("--dry-run", "show before and after, and change nothing")
    .addOption(new Option("--force").hideHelp())
    .optionsGroup("With --apply, besides --dry-run and --balancer:")
    .option("--check", "change nothing, and exit 2 if the cluster differs")
    .option("--prune", "also remove the quotas that the file does not name")
    .option("--yes", "do not ask");
}
