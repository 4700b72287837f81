import { alter } from "../../configs/alter.ts";
import { nearestKey } from "../../configs/broker-keys.ts";
import type { ConfigsContext } from "../../configs/context.ts";
import { alterCredential, parseCredential } from "../../configs/credentials.ts";
import { type ConfigPairs, parseAddConfig, readConfigFile } from "../../formats/config-pairs.ts";
import { SETTINGS_LIMIT_BYTES } from "../../formats/text/properties.ts";
import { readText, STDIN } from "../../formats/text/text-file.ts";
import { firstRepeated } from "../../model/collections.ts";
import { isScramMechanism, SCRAM_MECHANISMS } from "../../model/config/admin.ts";
import type { Change } from "../../model/config/change.ts";
import { type Edit, type Entity, isQuotaEntity, type QuotaEntity } from "../../model/config/entities.ts";
import { quotaKeysOf } from "../../model/config/quotas.ts";
import { ScriptError } from "../../model/script-error.ts";
import { changesJson } from "../../report/json/configs.ts";
import { changeLines, completedLine } from "../../report/text/configs.ts";
import { scriptLines } from "../drop-in/script.ts";
import type { ConfigsFlags, ConfigsInvocation } from "./flags.ts";
import type { Selection } from "./usage.ts";

export async function alterEntity(
  { flags, console }: ConfigsInvocation,
  place: ConfigsContext,
  { types: [type = ""], names: [name = null] }: Selection,
  entity: Entity,
): Promise<void> {
  const { pairs, warnings } = await readPairs(flags);
  for (const warning of warnings) console.warn(warning);
  const written = [...pairs, ...(flags.deleteConfig ?? []).map((key) => [key, null] as const)];
  const repeated = firstRepeated(written.map(([key]) => key));
  if (isQuotaEntity(entity)) checkQuotaKeys(entity, written);
  if (repeated !== undefined)
    throw new ScriptError("USAGE", "Error due to duplicate config keys", { next: `${repeated} is named twice.` });

  const changes = await makeChanges(place, { entity, values: new Map(written) }, flags);
  const json = { result: flags.dryRun ? "planned" : "done", changes: changes ? changesJson(changes) : null };
  const lines = flags.dryRun
    ? [
        ...(changes ? changeLines(changes) : ["Kafka would take the change, but does not show the present values."]),
        "Nothing has changed: this was a dry run.",
      ]
    : [completedLine(type, name)];
  console.result(json, () => scriptLines(lines));
}

async function readPairs({ addConfig, addConfigFile }: ConfigsFlags): Promise<ConfigPairs> {
  if (addConfigFile !== undefined) return readConfigFile(addConfigFile);
  return addConfig === undefined ? { pairs: new Map(), warnings: [] } : parseAddConfig(addConfig);
}

async function makeChanges(place: ConfigsContext, edit: Edit, flags: ConfigsFlags): Promise<Change[] | undefined> {
  const { entity, values } = edit;
  const [mechanism, second] = [...values.keys()].filter(isScramMechanism);
  const user = isQuotaEntity(entity) ? entity.user : undefined;
  const text = mechanism && values.get(mechanism);
  const wantsPassword = typeof user === "string" && typeof text === "string";
  if (!wantsPassword && (flags.passwordEnv !== undefined || flags.passwordStdin))
    throw new ScriptError("USAGE", "A password needs a credential to go with: --user NAME --add-config SCRAM-SHA-512");
  if (!user || !mechanism) return alter(place, edit, flags.dryRun ?? false);
  if (second)
    throw new ScriptError("USAGE", "A user credential cannot be altered twice in the same request", {
      next: "Kafka takes one mechanism at a time: run the command once for each.",
    });
  const credential = wantsPassword ? parseCredential(mechanism, text, await readPassword(flags)) : null;
  return [await alterCredential(place, { user, mechanism, credential }, flags.dryRun ?? false)];
}

async function readPassword({ passwordEnv, passwordStdin }: ConfigsFlags): Promise<string | undefined> {
  if (passwordEnv !== undefined) {
    // The name is not repeated: by a slip of quoting, it may be the password itself.
    if (!process.env[passwordEnv])
      throw new ScriptError("USAGE", "The variable that --password-env names is empty, or not exported.", {
        next: "Give its name, without a $.",
      });
    return process.env[passwordEnv];
  }
  if (!passwordStdin) return undefined;
  if (process.stdin.isTTY)
    throw new ScriptError(
      "USAGE",
      "--password-stdin reads a pipe or a file, since a terminal would show the password.",
    );
  const text = await readText({ flag: "--password-stdin", path: STDIN }, SETTINGS_LIMIT_BYTES);
  const password = text.replace(/[\r\n]+$/, "");
  if (/[\r\n\ufffd]/.test(password)) throw new ScriptError("USAGE", "The password on stdin must be one line of UTF-8.");
  return password;
}

function checkQuotaKeys(entity: QuotaEntity, written: readonly (readonly [string, string | null])[]): void {
  const isUser = entity.user !== undefined && entity.client === undefined;
  const allowed = [...quotaKeysOf(entity), ...(isUser ? SCRAM_MECHANISMS : [])];
  const unknown = written.filter(([key]) => !allowed.includes(key));
  const [firstKey, firstValue] = unknown[0] ?? [];
  if (firstKey !== undefined) {
    const isIp = entity.ip !== undefined;
    const [what, type] = isIp
      ? ["connection quota", "ips"]
      : isUser
        ? ["quota and SCRAM credential", "users"]
        : ["quota", "clients"];
    const keys = unknown.filter(([, value]) => isIp || (value === null) === (firstValue === null)).map(([key]) => key);
    const meant = nearestKey(firstKey, allowed);
    throw new ScriptError(
      "UNKNOWN_KEY",
      `Only ${what} configs can be ${firstValue === null && !isIp ? "deleted" : "added"} for '${type}' using --bootstrap-server. Unexpected config names: ${keys.join(isIp ? ", " : ",")}`,
      { next: meant ? `Did you mean ${meant}?` : `The keys are ${allowed.join(", ")}.` },
    );
  }
  if (!written.some(([key]) => isScramMechanism(key))) return;
  if (entity.user === null)
    throw new ScriptError(
      "USAGE",
      "The use of --entity-default or --user-defaults is not allowed with User SCRAM Credentials using --bootstrap-server.",
    );
  if (!written.every(([key]) => isScramMechanism(key)))
    throw new ScriptError(
      "USAGE",
      "Cannot alter both quota and SCRAM credential configs simultaneously for 'users' using --bootstrap-server.",
    );
}
