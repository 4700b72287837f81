import { isNestedYaml, locateProperties, type Property, SETTINGS_LIMIT_BYTES } from "../text/properties.ts";
import { plainText } from "../text/terminal-text.ts";
import { badFile, readText, type Source } from "../text/text-file.ts";

/** The file of `--client-config`: a Java client's properties, or the settings that it logs as it starts. */
export interface ClientFile {
  readonly properties: ReadonlyMap<string, Pick<Property, "value" | "line">>;
  /** A log gives every setting, the defaults too. */
  readonly isLog: boolean;
  /** Of kafka-clients, where a log has it. */
  readonly version?: string;
}

export const CLIENT_FILE_ADVICE =
  'Give it lines such as acks=all, with no prefix and no code around them; or the "ProducerConfig values:" or "ConsumerConfig values:" that the client logs as it starts.';

const HEADING = /(\w{1,40})Config values:/;
/** A log in JSON has escapes for its line breaks and tabs, and a chat may have run the lines together. */
const BETWEEN_SETTINGS = /\\n|\\t|\t| (?=[a-z][\w.]{0,99} =(?: |$))/;
const LOGGED_SETTING = /^([a-z][\w.]{0,99}) =(?: (.*))?$/;
const BROKER_KEYS = ["broker.id", "node.id", "process.roles", "log.dirs"];

/** No placeholder is filled in. */
export async function readClientFile(source: Source): Promise<ClientFile> {
  const text = plainText(await readText(source, SETTINGS_LIMIT_BYTES));
  const isLog = HEADING.test(text) || (/ = null *$/m.test(text) && / = (?:class |\[)/.test(text));
  if (isLog) {
    const [, version] = /Kafka version ?: (\d{1,3}(?:\.\d{1,3}){1,3})(?![\w.-])/.exec(text) ?? [];
    return { properties: onlyClient(source, loggedClients(text)), isLog, version };
  }
  // A file of properties may sit inside YAML, as in a ConfigMap. Its keys have dots, which the options of a JAAS line lack.
  if (isNestedYaml(text) && !/^[ \t]*(?:acks|retries|[a-z]\w{0,49}\.[\w.]{1,99}) ?=/m.test(text))
    throw badFile(source, "it is nested YAML, such as Spring's, whose keys are not Kafka's own", CLIENT_FILE_ADVICE);
  const properties = locateProperties(text.replace(/^[ \t]*\/\//gm, "#"));
  const brokerKey = BROKER_KEYS.find((key) => properties.has(key));
  if (brokerKey) throw badFile(source, `it has ${brokerKey}, so it is a broker's file`, CLIENT_FILE_ADVICE);
  return { properties, isLog };
}

function loggedClients(text: string): ClientFile["properties"][] {
  const clients: Map<string, Pick<Property, "value" | "line">>[] = [];
  const first = HEADING.test(text) ? undefined : new Map();
  if (first) clients.push(first);
  let client = first;
  for (const [at, line] of text.split("\n").entries()) {
    for (const piece of line.split(BETWEEN_SETTINGS)) {
      const [, kind] = HEADING.exec(piece) ?? [];
      if (kind) client = kind === "Producer" || kind === "Consumer" ? new Map() : undefined;
      if (kind && client) clients.push(client);
      const [, key, logged = ""] = LOGGED_SETTING.exec(piece.trim()) ?? [];
      const value = logged.replace(/^\[(.*)\]$/, "$1").replace(/\b(?:class|interface) /g, "");
      if (key && value !== "" && value !== "null" && !client?.has(key)) client?.set(key, { value, line: at + 1 });
    }
  }
  return clients;
}

/** Each thread of an application logs the same settings under an id of its own. */
function onlyClient(source: Source, clients: readonly ClientFile["properties"][]): ClientFile["properties"] {
  const settingsOf = (client: ClientFile["properties"]): string =>
    [...client].map(([key, { value }]) => (key.endsWith(".id") ? key : `${key}=${value}`)).join();
  const count = new Set(clients.map(settingsOf)).size;
  if (count > 1) throw badFile(source, `it logs the settings of ${count} different clients`, "Give one at a time.");
  return clients[0] ?? new Map();
}
