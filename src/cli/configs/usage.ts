import { firstRepeated } from "../../model/collections.ts";
import { setsSecret } from "../../model/config/admin.ts";
import { type Entity, type EntityName, type QuotaPart, RESOURCE_TYPES } from "../../model/config/entities.ts";
import { ScriptError, UsageError } from "../../model/script-error.ts";
import { flagNames, type GivenFlag, isGiven, refuseSwallowed } from "../drop-in/arguments.ts";
import type { Actions } from "../flags/actions.ts";
import { CONNECTION, unusedFlags } from "../flags/actions.ts";

/** Which flags go together, and the entity that they name. The checks run in Apache's order, with its words. */

const TYPES = ["broker-loggers", "topics", "clients", "users", "brokers", "ips", "client-metrics", "groups"];
const QUOTA_PART_OF = new Map<string, QuotaPart>([
  ["users", "user"],
  ["clients", "client"],
  ["ips", "ip"],
]);
/** In the order in which Apache's script takes them, which decides the entity that its last line names. */
const SHORTHANDS = new Map([
  ["topic", "topics"],
  ["client", "clients"],
  ["user", "users"],
  ["broker", "brokers"],
  ["broker-logger", "broker-loggers"],
  ["ip", "ips"],
  ["client-metrics", "client-metrics"],
  ["group", "groups"],
  ["client-defaults", "clients"],
  ["user-defaults", "users"],
  ["broker-defaults", "brokers"],
  ["ip-defaults", "ips"],
]);
const LONG_FORM = ["entity-type", "entity-name", "entity-default"];
const TAKE_NO_PAIRS = ["delete-config", "add-config-file"];
const CONNECTING = [...CONNECTION, "--bootstrap-controller"];
const ENTITY = [...LONG_FORM, ...SHORTHANDS.keys()].map((name) => `--${name}`);

export const APACHE_FLAGS = [
  ...["describe", "alter", "all", "add-config", "force", ...TAKE_NO_PAIRS],
  ...[...LONG_FORM, ...SHORTHANDS.keys()],
];

/** Apache's script takes `--add-config-file` and `--all` with either of its actions, and took `--force`. */
export const ACTIONS: Actions = {
  "--describe": {
    uses: [...CONNECTING, ...ENTITY, "--all", "--effective"],
    ignores: ["--add-config-file", "--force", "--dry-run", "--yes"],
  },
  "--alter": {
    uses: [
      ...[...CONNECTING, ...ENTITY, "--add-config", "--add-config-file", "--delete-config"],
      ...["--password-env", "--password-stdin", "--dry-run", "--balancer"],
    ],
    ignores: ["--all", "--force", "--yes"],
  },
  "--apply": { uses: [...CONNECTING, "--dry-run", "--check", "--prune", "--yes", "--balancer"], ignores: ["--force"] },
  "--export": { uses: CONNECTING, ignores: ["--force", "--yes"] },
};

/** The n-th name belongs to the n-th type. */
export interface Selection {
  readonly types: readonly string[];
  readonly names: readonly EntityName[];
}

type Has = (flag: string) => boolean;

export function selectionOf(given: readonly GivenFlag[]): Selection {
  const shorthands = [...SHORTHANDS].flatMap(([flag, type]) =>
    given
      .filter(({ name }) => name === flag)
      .slice(0, 1)
      .map(({ value }) => ({ type, value })),
  );
  const types = given.filter(({ name }) => name === "entity-type").map(({ value = "" }) => value);
  const names = given.filter(({ name }) => name === "entity-name" || name === "entity-default");
  return {
    types: [...types, ...shorthands.map(({ type }) => type)],
    names: [...names, ...shorthands].map(({ value }) => value ?? null),
  };
}

export function quotaPartsOf({ types }: Selection): QuotaPart[] {
  return types.flatMap((type) => QUOTA_PART_OF.get(type) ?? []);
}

/** Of a quota entity, only the parts that have a name. A resource without one reads as the default. */
export function entityOf(selection: Selection): Entity {
  const { types, names } = selection;
  const type = RESOURCE_TYPES.find((known) => known === types[0]);
  if (type) return { type, name: names[0] ?? null };
  const parts = quotaPartsOf(selection).slice(0, names.length);
  return { type: "quotas", ...Object.fromEntries(parts.map((part, at) => [part, names[at]])) };
}

export function checkUsage(given: readonly GivenFlag[]): void {
  const has: Has = (flag) => isGiven(given, flag);
  refuseSwallowed(given, "--dry-run");
  // Later messages would repeat it, as a key or a path.
  const mistaken = given.find(({ name, value = "" }) => TAKE_NO_PAIRS.includes(name) && setsSecret(value));
  if (mistaken)
    refuse(
      `Option ${mistaken.name} takes no key=value pairs`,
      "--delete-config takes keys alone, and --add-config pairs.",
    );
  checkAction(given, has);
  if (has("apply") || has("export")) {
    checkBootstrap(has);
    return;
  }
  const selection = selectionOf(given);
  const repeated = firstRepeated(selection.types);
  if (repeated !== undefined) refuse(`Duplicate entity type(s) specified: ${repeated}`);
  checkBootstrap(has);
  checkTypes(selection, has);
  checkNames(selection);
  if (has("describe")) checkDescribe(selection, has);
  else checkAlter(selection, has);
}

function checkAction(given: readonly GivenFlag[], has: Has): void {
  const [action, second] = ["describe", "alter", "apply", "export"].filter(has);
  const ours = ["apply", "export"].filter(has).map((name) => `, --${name}`);
  if (!action || second)
    throw new UsageError(`Command must include exactly one action: --describe, --alter${ours.join("")}`);
  const stray = unusedFlags(ACTIONS, flagNames(given)).find(({ isRefused }) => isRefused);
  if (stray) throw new UsageError(`Option "[${action}]" can't be used with option "[${stray.flag.slice(2)}]"`);
}

function checkBootstrap(has: Has): void {
  const count = ["bootstrap-server", "bootstrap-controller"].filter(has).length;
  if (count === 0 && !has("command-config"))
    refuse("Either --bootstrap-server or --bootstrap-controller must be specified.");
  if (count === 2) refuse("Only one of --bootstrap-server or --bootstrap-controller can be specified");
}

function checkTypes({ types }: Selection, has: Has): void {
  const unknown = types.find((type) => !TYPES.includes(type));
  if (unknown !== undefined)
    refuse(
      `Invalid entity type ${unknown}, the entity type must be one of ${TYPES.join(", ")} with a --bootstrap-server or --bootstrap-controller argument`,
    );
  if (types.length === 0) refuse("At least one entity type must be specified");
  if (types.length > 1 && types.some((type) => type !== "users" && type !== "clients"))
    refuse("Only 'users' and 'clients' entity types may be specified together");
  if (LONG_FORM.some(has) && [...SHORTHANDS.keys()].some(has))
    refuse("--entity-{type,name,default} should not be used in conjunction with specific entity flags");
}

function checkNames({ types: [type], names }: Selection): void {
  if (names.some((name) => name?.trim() === ""))
    refuse(
      "The entity name is empty; is a shell variable unset?",
      "Apache's script would take it for the default, which applies to everyone. If that is meant, write --entity-default.",
    );
  if (type !== "brokers" && type !== "broker-loggers") return;
  const wrong = names.find((name) => name !== null && !(/^[+-]?\d+$/.test(name) && Math.abs(Number(name)) < 2 ** 31));
  if (wrong) refuse(`The entity name for ${type} must be a valid integer broker id, but it is: ${wrong}`);
}

function checkDescribe(selection: Selection, has: Has): void {
  const { types, names } = selection;
  const isQuota = quotaPartsOf(selection).length > 0;
  if (!hasDefault(selection) && has("entity-default"))
    refuse(`--entity-default must not be specified with --describe of ${types.join()}`);
  if (types[0] === "broker-loggers" && names.length === 0)
    refuse("An entity name must be specified with --describe of broker-loggers");
  if (isQuota && names.length > types.length) refuse("More entity names specified than entity types");
  if (has("effective") && (!isQuota || (types[0] === "ips" && !names[0])))
    refuse("--effective needs --user, --client, both, or --ip");
}

function checkAlter(selection: Selection, has: Has): void {
  const { types, names } = selection;
  if (hasDefault(selection) && names.length === 0)
    refuse("An entity-name or default entity must be specified with --alter of users, clients, brokers or ips");
  if (!hasDefault(selection) && !names.some(Boolean))
    refuse(`An entity name must be specified with --alter of ${types.join()}`);
  if (has("add-config") && has("add-config-file"))
    refuse("Only one of --add-config or --add-config-file must be specified");
  if (!["add-config", "add-config-file", "delete-config"].some(has))
    refuse("At least one of --add-config, --add-config-file, or --delete-config must be specified with --alter");
  if (types.length !== names.length) refuse("An entity name must be specified for every entity type");
  if (has("password-env") && has("password-stdin"))
    refuse("Only one of --password-env or --password-stdin can be specified");
}

function hasDefault(selection: Selection): boolean {
  return selection.types[0] === "brokers" || quotaPartsOf(selection).length > 0;
}

function refuse(wording: string, next?: string): never {
  throw new ScriptError("USAGE", wording, { next });
}
