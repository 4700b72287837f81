import {
  checkSetting,
  idleExclusions,
  resemblesSetting,
  type SettingLayers,
  settingKey,
  settingsInForce,
  withSuggestion,
} from "../model/config/setting-layers.ts";
import { DEFAULT_SETTINGS, SETTING_PREFIX, type Settings } from "../model/config/settings.ts";
import type { Finding } from "../model/errors.ts";
import { isNestedYaml, parseProperties, SETTINGS_LIMIT_BYTES } from "./text/properties.ts";
import { plainText } from "./text/terminal-text.ts";
import { badFile, readText, type Source } from "./text/text-file.ts";
import { isYamlPath, parseYaml } from "./text/yaml.ts";

const DEEPEST_NESTING = 12;
/** One of the balancer's settings, spelt as in properties or as a variable of the environment. */
const BALANCER_KEY = /confluent[._]balancer[._][\w.]{1,99}/i;
const BALANCER_PAIR = new RegExp(`${BALANCER_KEY.source}(?=["']? ?[=:])`, "i");
/** Every server.properties has one of these. */
const BROKER_KEY = /^(?:(?:broker|node|log|num|zookeeper|controller|process|advertised|confluent)\.[a-z.]+|listeners)$/;
const TAKES = `--config takes a server.properties, or YAML with the settings at its top level. Copy the ${SETTING_PREFIX}* settings into such a file.`;

/** The defaults, then the file, then each `--override`. A server.properties may hold any other keys. */
export async function readSettings(
  path: string | undefined,
  overrides: ReadonlyMap<string, string>,
): Promise<{ settings: Settings; layers: SettingLayers; warnings: Finding[] }> {
  const file: [string, string][] = [];
  const warnings: Finding[] = [];
  if (path !== undefined) {
    const source = { flag: "--config", path };
    const pairs = [...(await readPairs(source))];
    for (const [key, value] of pairs) {
      if (isConfluentOnly(key, value))
        warnings.push({
          code: "SETTINGS_IGNORED",
          message: `${path}: ${key}=${value} would switch off a limit that kafka-ballast always keeps, so the default applies.`,
        });
      else if (resemblesSetting(key)) file.push(checkSetting(path, key, value));
    }
    refuseUnread(source, pairs);
    const ignored = pairs.map(([key]) => key).filter((key) => key.startsWith(SETTING_PREFIX) && !settingKey(key));
    if (ignored.length > 0)
      warnings.push({
        code: "SETTINGS_IGNORED",
        message: `${path} has balancer settings that have no effect here:`,
        details: ignored.map(withSuggestion),
      });
    else if (!pairs.some(([key]) => settingKey(key)))
      warnings.push({ code: "NO_SETTINGS", message: `${path} has no ${SETTING_PREFIX}* setting.` });
  }
  const override = [...overrides].map(([key, value]) => checkSetting("--override", key, value));
  const layers = { file: Object.fromEntries(file), override: Object.fromEntries(override) };
  const { settings } = settingsInForce(layers);
  return { settings, layers, warnings: [...warnings, ...idleExclusions(settings)] };
}

/** Taken for a file without settings, an operator's resource or an env file would let excluded topics move. */
function refuseUnread(source: Source, pairs: readonly (readonly [string, string])[]): void {
  const others = pairs.filter(([key]) => !key.startsWith(SETTING_PREFIX) && !settingKey(key));
  // Only the name is repeated, since the rest of a line may be a secret.
  const [buried] = others.flatMap(([key, value]) => BALANCER_KEY.exec(key) ?? BALANCER_PAIR.exec(value) ?? []);
  if (buried)
    throw badFile(source, `it has ${buried} under another key or spelling, where it would have no effect`, TAKES);
  if (pairs.length > 0 && others.length === pairs.length && !others.some(([key]) => BROKER_KEY.test(key)))
    throw badFile(source, "it has no setting of the balancer or of a broker", TAKES);
}

/** Confluent's -1 (no throttle) and -2 (an automatic one), and more replicas than a broker is ever given here. */
function isConfluentOnly(key: string, value: string): boolean {
  if (!settingKey(key)) return false;
  if (key.endsWith("throttle.bytes.per.second")) return value === "-1" || value === "-2";
  return key.endsWith("max.replicas") && Number(value) > DEFAULT_SETTINGS.maxReplicasPerBroker;
}

async function readPairs(source: Source): Promise<Map<string, string>> {
  const text = plainText(await readText(source, SETTINGS_LIMIT_BYTES));
  if (!isYamlPath(source.path) && !isNestedYaml(text)) return parseProperties(text);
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
