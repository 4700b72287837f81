import { join } from "node:path";
import {
  type Address,
  type ConnectionSettings,
  DEFAULT_REQUEST_TIMEOUT_MS,
  parseAddresses,
} from "../../model/cluster/connection.ts";
import { oneOf, splitList } from "../../model/config/settings.ts";
import { OperatorError } from "../../model/errors.ts";
import { parseWholeNumber } from "../../model/units.ts";
import { locateProperties, type Property, parseProperties, SETTINGS_LIMIT_BYTES } from "../text/properties.ts";
import { decodeText, readText, type Source } from "../text/text-file.ts";
import { ClientSettings, Setting } from "./settings.ts";

const PROTOCOLS = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] as const;

/** `--command-config`, under `--bootstrap-server`. What reads TLS and SASL settings is loaded only if they apply. */
export async function readConnection(
  bootstrap: readonly Address[] | undefined,
  path: string | undefined,
  namedBy = "--command-config",
): Promise<ConnectionSettings> {
  const source = { flag: namedBy, path: path ?? "" };
  const text = path === undefined ? "" : await readText(source, SETTINGS_LIMIT_BYTES);
  const file = parseClientProperties(text, source);
  const chosen = await file.get("security.protocol");
  const protocol = chosen?.parsed((text) => oneOf(text, PROTOCOLS)) ?? "PLAINTEXT";
  const addresses = bootstrap ?? (await file.get("bootstrap.servers", "metadata.broker.list"))?.parsed(parseAddresses);
  if (!addresses)
    throw new OperatorError({
      code: "USAGE",
      message: "No cluster is named.",
      next: "Add --bootstrap-server HOST:PORT.",
    });
  const timeout = await file.get("request.timeout.ms");
  // Only a label, so one whose placeholder cannot be filled is sent as written, as Java sends it.
  const clientId = await file.get("client.id").then(
    (setting) => setting?.value,
    () => parseProperties(text).get("client.id"),
  );
  return {
    bootstrap: addresses,
    clientId: clientId?.slice(0, 255) ?? "kafka-ballast",
    requestTimeoutMs: timeout?.parsed((text) => parseWholeNumber(text, 1, 2 ** 31 - 1)) ?? DEFAULT_REQUEST_TIMEOUT_MS,
    login:
      chosen && protocol.startsWith("SASL_")
        ? await (await import("./login.ts")).readLogin(file, chosen, addresses)
        : undefined,
    tls: protocol.endsWith("SSL") ? await (await import("./tls.ts")).readTls(file) : undefined,
  };
}

/** `${provider:key}` or `${provider:path:key}`. */
const PLACEHOLDER = /\$\{([\w.-]+):([^{}]*)\}/g;
/** Only librdkafka knows these, and its files have no escapes. */
const LITERAL_KEYS = ["sasl.username", "sasl.password", "sasl.oauthbearer.client.secret"];

type Provider = (at: Setting, path: string, key: string) => Promise<string>;

const fromEnvironment: Provider = async (at, _path, key) => {
  const value = process.env[key];
  if (value === undefined) throw at.refusal(`needs the environment variable ${key}, which is not set`, "Export it.");
  return value;
};

const fromPropertiesFile: Provider = async (at, path, key) => {
  if (path === "") throw at.refusal("has a placeholder without a path or a key", "Write it as provider:PATH:KEY.");
  const file = at.with(path);
  const value = parseProperties(decodeText(await file.file())).get(key);
  if (value === undefined) throw at.refusal(`needs the key ${key} of ${file.shownPath}, which has no such key`);
  return value;
};

const fromDirectory: Provider = async (at, path, key) => decodeText(await at.with(join(path, key)).file()).trim();

const PROVIDER_CLASSES: ReadonlyMap<string, Provider> = new Map([
  ["EnvVarConfigProvider", fromEnvironment],
  ["FileConfigProvider", fromPropertiesFile],
  ["DirectoryConfigProvider", fromDirectory],
]);
/** These need no declaring. */
const USUAL_NAMES: ReadonlyMap<string, Provider> = new Map([
  ["env", fromEnvironment],
  ["file", fromPropertiesFile],
]);

/** A placeholder is filled only when its setting is asked for, so one that is meant for another program is harmless. */
export function parseClientProperties(text: string, source: Source): ClientSettings {
  const properties = locateProperties(text);
  const find = async (key: string): Promise<Setting | undefined> => {
    const property = properties.get(key);
    if (!property) return undefined;
    const written = LITERAL_KEYS.includes(key) ? property.asWritten : property.value;
    const setting = new Setting(`${key} on line ${property.line}`, written, source);
    if (LITERAL_KEYS.includes(key) && written.includes("\n"))
      throw setting.refusal("ends in a backslash, which joins the next line to it", "Make it the file's last line.");
    return setting.with(await withPlaceholdersFilled(setting, properties));
  };
  return new ClientSettings(find, [...properties.keys()]);
}

/** As in Java, what is filled in is not searched again, and an unknown provider's name is ordinary text. */
async function withPlaceholdersFilled(setting: Setting, properties: ReadonlyMap<string, Property>): Promise<string> {
  const declared = splitList(properties.get("config.providers")?.value ?? "");
  const filled = new Map<string, string>();
  for (const [placeholder, name = "", rest = ""] of setting.value.matchAll(PLACEHOLDER)) {
    const className = properties.get(`config.providers.${name}.class`)?.value.split(".").at(-1);
    const provider = className === undefined ? USUAL_NAMES.get(name) : PROVIDER_CLASSES.get(className);
    if (!provider && declared.includes(name)) {
      throw setting.refusal(
        `uses the config provider ${name}, which only Java can run`,
        `Use one of ${[...PROVIDER_CLASSES.keys()].join(", ")}.`,
      );
    }
    if (!provider || filled.has(placeholder)) continue;
    const colon = rest.indexOf(":");
    filled.set(placeholder, await provider(setting, rest.slice(0, Math.max(0, colon)), rest.slice(colon + 1)));
  }
  return setting.value.replace(PLACEHOLDER, (placeholder) => filled.get(placeholder) ?? placeholder).trim();
}
