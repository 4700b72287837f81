import { closest, distance } from "fastest-levenshtein";
import { type Finding, OperatorError } from "../model/errors.ts";
import { DEFAULT_SETTINGS, SETTING_PARSERS, SETTING_PREFIX, type Settings } from "../model/settings.ts";
import { InvalidValue } from "../model/units.ts";
import { parseProperties, SETTINGS_LIMIT_BYTES } from "./properties.ts";
import { plainText } from "./terminal-text.ts";
import { badFile, readText, type Source } from "./text-file.ts";
import { isYamlPath, parseYaml } from "./yaml-text.ts";

const FULL_KEYS = [...SETTING_PARSERS.keys()].map((key) => SETTING_PREFIX + key);
const MOST_TYPOS = 3;
const DEEPEST_NESTING = 12;

/** The defaults, then the file, then each `--override`. A server.properties may hold any other keys. */
export async function readSettings(
  path: string | undefined,
  overrides: ReadonlyMap<string, string>,
): Promise<{ settings: Settings; warnings: Finding[] }> {
  let settings = DEFAULT_SETTINGS;
  const warnings: Finding[] = [];
  if (path !== undefined) {
    const pairs = [...(await readPairs({ flag: "--config", path }))];
    for (const [key, value] of pairs) {
      if (isConfluentOnly(key, value))
        warnings.push({
          code: "SETTINGS_IGNORED",
          message: `${path}: ${key}=${value} lifts a limit that always holds here, so the default applies.`,
        });
      else if (parserOf(key) || distance(key, nearestKey(key)) <= MOST_TYPOS)
        settings = { ...settings, ...parseSetting(path, key, value) };
    }
    const ignored = pairs.map(([key]) => key).filter((key) => key.startsWith(SETTING_PREFIX) && !parserOf(key));
    if (ignored.length > 0)
      warnings.push({
        code: "SETTINGS_IGNORED",
        message: `${path} has balancer settings that have no effect here:`,
        details: ignored,
      });
    else if (!pairs.some(([key]) => parserOf(key)))
      warnings.push({ code: "NO_SETTINGS", message: `${path} has no ${SETTING_PREFIX}* setting.` });
  }
  for (const [key, value] of overrides) settings = { ...settings, ...parseSetting("--override", key, value) };
  return { settings, warnings: [...warnings, ...idleExclusions(settings)] };
}

/** Confluent's -1 (no throttle) and -2 (an automatic one), and more replicas than a broker is ever given here. */
function isConfluentOnly(key: string, value: string): boolean {
  if (!parserOf(key)) return false;
  if (key.endsWith("throttle.bytes.per.second")) return value === "-1" || value === "-2";
  return key.endsWith("max.replicas") && Number(value) > DEFAULT_SETTINGS.maxReplicasPerBroker;
}

/** Confluent takes these without a word, so they are not refused. */
function idleExclusions({ excludedTopicNames, excludedTopicPrefixes }: Settings): Finding[] {
  const odd = [...excludedTopicNames, ...excludedTopicPrefixes].filter((name) => /[^\w.-]/.test(name));
  if (odd.length === 0) return [];
  return [
    {
      code: "EXCLUDES_NOTHING",
      message:
        "No topic can be named like these in exclude.topic.names or exclude.topic.prefixes, so they keep none in place:",
      details: odd,
      next: "Write bare names with commas between: no quotes, patterns or comments.",
    },
  ];
}

async function readPairs(source: Source): Promise<Map<string, string>> {
  const text = plainText(await readText(source, SETTINGS_LIMIT_BYTES));
  if (!isYamlPath(source.path)) return parseProperties(text);
  const document = (await parseYaml(source, text)) ?? {};
  if (typeof document !== "object" || Array.isArray(document))
    throw badFile(source, "it is not a map of settings to their values");
  return new Map(flatten(source, document, []));
}

/** Nested maps become dotted keys, and lists comma-separated values. */
function flatten(source: Source, node: unknown, path: readonly string[]): [string, string][] {
  if (path.length > DEEPEST_NESTING) throw badFile(source, `it is nested more than ${DEEPEST_NESTING} deep`);
  if (typeof node !== "object" || node === null || Array.isArray(node)) return [[path.join("."), String(node ?? "")]];
  return Object.entries(node).flatMap(([key, child]) => flatten(source, child, [...path, key]));
}

function parserOf(key: string): ReturnType<typeof SETTING_PARSERS.get> {
  return SETTING_PARSERS.get(key.startsWith(SETTING_PREFIX) ? key.slice(SETTING_PREFIX.length) : key);
}

function nearestKey(key: string): string {
  return closest(key.startsWith("confluent") ? key : SETTING_PREFIX + key, FULL_KEYS);
}

function parseSetting(origin: string, key: string, value: string): Partial<Settings> {
  const parse = parserOf(key);
  if (!parse)
    throw new OperatorError({
      code: "UNKNOWN_SETTING",
      message: `${origin}: there is no setting ${key}.`,
      next: `Did you mean ${nearestKey(key)}?`,
    });
  try {
    return parse(value);
  } catch (error) {
    if (!(error instanceof InvalidValue)) throw error;
    const hint = value.includes("#") ? " A comment must have a line of its own." : "";
    throw new OperatorError({
      code: "BAD_SETTING",
      message: `${origin}: ${key}=${value} is invalid: ${error.message}.${hint}`,
    });
  }
}
