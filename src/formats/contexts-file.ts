import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { closest, distance } from "fastest-levenshtein";
import type { NamedContext } from "../model/cluster/connection.ts";
import { parseAddresses } from "../model/cluster/connection.ts";
import { parseThrottle } from "../model/config/settings.ts";
import { OperatorError } from "../model/errors.ts";
import { InvalidValue } from "../model/units.ts";
import { listed } from "../model/words.ts";
import { atLineOf, type Path } from "./text/document-lines.ts";
import { plainText } from "./text/terminal-text.ts";
import { badFile, readText } from "./text/text-file.ts";
import { parseYaml } from "./text/yaml.ts";

const LIMIT_BYTES = 256 * 1024;
const MOST_TYPOS = 3;
const SEE_THE_MANUAL = "docs/contexts.md describes the file.";

/** By key. `dir` is the file's own. */
const KEYS: ReadonlyMap<string, (text: string, dir: string) => Partial<NamedContext>> = new Map(
  Object.entries({
    bootstrap_server: (text: string) => ({ bootstrap: parseAddresses(text) }),
    command_config: (text: string, dir: string) => ({ commandConfig: resolve(dir, text.replace(/^~(?=\/)/, homedir)) }),
    cluster_id: (text: string) => ({ clusterId: parseClusterId(text) }),
    throttle: (text: string) => ({ throttle: parseThrottle(text) }),
  }),
);

type Refuse = (path: Path, problem: string, next?: string) => OperatorError;

export function contextsPath(): string {
  const { XDG_CONFIG_HOME: dir = "" } = process.env;
  return join(isAbsolute(dir) ? dir : join(homedir(), ".config"), "kafka-ballast", "contexts.yaml");
}

/** `namedBy` is the flag or the variable. */
export async function readContext(name: string, namedBy: string): Promise<NamedContext> {
  const path = contextsPath();
  const unknown = (why: string, next: string): OperatorError =>
    new OperatorError({
      code: "UNKNOWN_CONTEXT",
      message: `${namedBy} names the context ${name}, but ${path} ${why}.`,
      next,
    });
  if (!existsSync(path)) throw unknown("does not exist", `Create it: ${SEE_THE_MANUAL}`);
  const contexts = await readContexts(path);
  const found = contexts.find((context) => context.name === name);
  if (found) return found;
  const names = contexts.map((context) => context.name);
  throw unknown("has none of that name", names.length > 0 ? `It has ${listed(names, 20)}.` : SEE_THE_MANUAL);
}

/** Strict throughout, since a cluster_id that is misspelt, or indented wrongly, would otherwise be lost in silence. */
export async function readContexts(path: string): Promise<NamedContext[]> {
  const source = { flag: "--context", path };
  const document = await parseYaml(source, plainText(await readText(source, LIMIT_BYTES)));
  const refuse: Refuse = (at, problem, next = SEE_THE_MANUAL) => badFile(source, atLineOf(document, at, problem), next);
  const { contexts, ...others } = isMap(document) ? document : {};
  if (contexts === undefined) throw refuse([], 'it has no "contexts:" section');
  const [stray] = Object.keys(others);
  if (stray !== undefined)
    throw refuse([stray], `${stray} is outside the "contexts:" section, which is the file's only one`);
  if (contexts !== null && !isMap(contexts))
    throw refuse(["contexts"], "contexts must be a map, with a key for each name");
  return Object.entries(contexts ?? {}).map(([name, values]) =>
    contextOf(name, values, dirname(path), (at, ...rest) => refuse(["contexts", name, ...at], ...rest)),
  );
}

/** No message repeats a value, which may be a password that was put here by mistake. */
function contextOf(name: string, values: unknown, dir: string, refuse: Refuse): NamedContext {
  if (!/^\w[\w.-]*$/.test(name))
    throw refuse([], "a context's name may only have letters, digits, dots, underscores and hyphens");
  if (!isMap(values))
    throw refuse(
      [],
      `${name} is not a context`,
      "A context has keys such as bootstrap_server, indented below its name.",
    );
  let context: NamedContext = { name };
  for (const [key, value] of Object.entries(values)) {
    const parse = KEYS.get(key);
    if (!parse) throw refuse([key], `a context has no key ${key}`, keyAdvice(key));
    const text = key === "bootstrap_server" && Array.isArray(value) ? value.join() : value;
    if (typeof text !== "string" || text.trim() === "") throw refuse([key], `${key} needs one value`);
    try {
      context = { ...context, ...parse(text.trim(), dir) };
    } catch (error) {
      if (!(error instanceof InvalidValue)) throw error;
      throw refuse([key], `${key} is invalid: ${error.message}`);
    }
  }
  if (context.bootstrap || context.commandConfig) return context;
  throw refuse(
    [],
    `${name} names no brokers`,
    "Give it a bootstrap_server, or a command_config that has bootstrap.servers.",
  );
}

function keyAdvice(key: string): string {
  const nearest = closest(key.toLowerCase(), [...KEYS.keys()]);
  if (distance(key.toLowerCase(), nearest) <= MOST_TYPOS) return `Did you mean ${nearest}?`;
  return `The keys are ${listed([...KEYS.keys()])}. Logins and TLS settings belong in the file that command_config names.`;
}

function parseClusterId(text: string): string {
  if (/^\S+$/.test(text)) return text;
  throw new InvalidValue("write only the id, such as q1Sh-9_ISia_zwGINzRvyQ");
}

function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
