import { isScramMechanism, isSecretKey } from "../model/config/admin.ts";
import type { Finding } from "../model/errors.ts";
import { ScriptError } from "../model/script-error.ts";
import { parseProperties, SETTINGS_LIMIT_BYTES } from "./text/properties.ts";
import { badFile, nameOf, readText } from "./text/text-file.ts";

/** The keys and values of `--add-config` and `--add-config-file`. No message repeats a value: it may be a password. */

export interface ConfigPairs {
  readonly pairs: ReadonlyMap<string, string>;
  readonly warnings: readonly Finding[];
}

const KEY = /^[$\w.-]*$/;
const BAD_FORMAT =
  'Invalid entity config: all configs to be added must be in the format "key=val" or  "key=[val1,val2]" to group values which contain commas.';

/** Apache's syntax. Beyond it, a list with one reading needs no brackets, and a SCRAM mechanism may stand alone. */
export function parseAddConfig(text: string): ConfigPairs {
  const items = splitOutsideBrackets(text, ",");
  while (items.length > 1 && items.at(-1) === "") items.pop();
  const written: [key: string, value: string][] = [];
  for (const item of items) {
    const [key = "", value, ...rest] = splitOutsideBrackets(item, "=").map((part) => part.trim());
    const last = written.at(-1);
    if (value !== undefined && rest.length === 0) written.push([key, value]);
    else if (value === undefined && isScramMechanism(key)) written.push([key, ""]);
    else if (value === undefined && last && continuesList(last[0], key)) last[1] += `,${key}`;
    else throw new ScriptError("USAGE", BAD_FORMAT);
  }
  checkKeys(
    written.map(([key]) => key),
    "Put a value that holds a comma in [brackets], or use --add-config-file.",
  );
  const pairs = new Map(written.map(([key, value]) => [key, withoutBrackets(key, value)]));
  return { pairs, warnings: checkValues(pairs) };
}

export async function readConfigFile(path: string): Promise<ConfigPairs> {
  const source = { flag: "--add-config-file", path };
  const pairs = parseProperties(await readText(source, SETTINGS_LIMIT_BYTES));
  checkKeys([...pairs.keys()], "A value that goes on in the next line needs a backslash at the end of its line.");
  for (const [key, value] of pairs)
    if (value.includes("\ufffd")) throw badFile(source, `the value of ${key} is not UTF-8`, "Save the file as UTF-8.");
  const empty = { code: "NO_CONFIGS", message: `${nameOf(source)} holds no configs.` };
  return { pairs, warnings: pairs.size === 0 ? [empty] : checkValues(pairs) };
}

/** A separator counts unless the next bracket to its right is a closing one. */
function splitOutsideBrackets(text: string, separator: string): string[] {
  const parts: string[] = [];
  let [end, inside] = [text.length, false];
  for (let at = text.length - 1; at >= 0; at--) {
    if (text[at] === "[" || text[at] === "]") inside = text[at] === "]";
    if (text[at] !== separator || inside) continue;
    parts.push(text.slice(at + 1, end));
    end = at;
  }
  return [...parts, text.slice(0, end)].reverse();
}

/** Whether an item cannot be a key whose value was forgotten. */
function continuesList(key: string, item: string): boolean {
  if (key.endsWith("cleanup.policy")) return item === "compact" || item === "delete";
  return key.endsWith("throttled.replicas") && /^\d+:\d+$/.test(item);
}

/** What follows a secret and does not look like a key is most likely the rest of that secret, so it is not named. */
function checkKeys(keys: readonly string[], adviceOnSecrets: string): void {
  for (const [at, key] of keys.entries()) {
    const previous = keys[at - 1] ?? "";
    const plausible = isScramMechanism(key) || /^listeners$|^[a-z][a-z\d]*([._][\w-]+)+$/.test(key);
    if (isSecretKey(previous) && !plausible)
      throw new ScriptError("USAGE", `What follows the value of ${previous} is not a config key.`, {
        next: adviceOnSecrets,
      });
    if (KEY.test(key)) continue;
    // With its first = forgotten, a SCRAM item is all key.
    const shown = isSecretKey(key) ? `${/^[$\w.-]*/.exec(key)?.[0]}...` : key;
    throw new ScriptError("USAGE", `Invalid character found for config key: ${shown}`);
  }
}

/** Refuses a password that is surely not the one meant, since storing it locks its user out. */
function checkValues(pairs: ReadonlyMap<string, string>): Finding[] {
  return [...pairs].flatMap(([key, value]): Finding | [] => {
    const password = isScramMechanism(key) ? /password=(.*)/s.exec(value)?.[1] : undefined;
    if (password !== undefined && /,\s*iterations=\d+$/.test(password))
      throw new ScriptError(
        "ITERATIONS_IN_PASSWORD",
        `In ${key}, all that follows password= would be the password, the iterations too.`,
        { next: "Put iterations=N first, or use --password-env or --password-stdin." },
      );
    if (!/^(["']).*\1$/s.test(password ?? value)) return [];
    const what = password === undefined ? "value" : "password";
    return {
      code: "QUOTES_KEPT",
      message: `The quotes around the ${what} of ${key} become part of it.`,
      next: "If that is not meant, leave them out.",
    };
  });
}

/** Apache's script drops every bracket, and so stores another password, address or pattern than was written. */
function withoutBrackets(key: string, written: string): string {
  const value = written.replace(/^\[(.*)\]$/s, "$1").trim();
  if (!/[[\]]/.test(value)) return value;
  throw new ScriptError(
    "BRACKETS_REMOVED",
    `The value of ${key} would lose its [ and ], which only group a value here.`,
    {
      next: `To keep them, use ${isScramMechanism(key) ? "--password-env or --password-stdin" : "--add-config-file"}.`,
    },
  );
}
