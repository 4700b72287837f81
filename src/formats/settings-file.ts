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
import { parseProperties, SETTINGS_LIMIT_BYTES } from "./text/properties.ts";
import { plainText } from "./text/terminal-text.ts";
import { badFile, readText, type Source } from "./text/text-file.ts";
import { isYamlPath, parseYaml } from "./text/yaml.ts";

const DEEPEST_NESTING = 12;

/** The defaults, then the file, then each `--override`. A server.properties may hold any other keys. */
export async function readSettings(
  path: string | undefined,
  overrides: ReadonlyMap<string, string>,
): Promise<{ settings: Settings; layers: SettingLayers; warnings: Finding[] }> {
  const file: [string, string][] = [];
  const warnings: Finding[] = [];
  if (path !== undefined) {
    const pairs = [...(await readPairs({ flag: "--config", path }))];
    for (const [key, value] of pairs) {
      if (isConfluentOnly(key, value))
        warnings.push({
          code: "SETTINGS_IGNORED",
          message: `${path}: ${key}=${value} lifts a limit that always holds here, so the default applies.`,
        });
      else if (resemblesSetting(key)) file.push(checkSetting(path, key, value));
    }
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

/** Confluent's -1 (no throttle) and -2 (an automatic one), and more replicas than a broker is ever given here. */
function isConfluentOnly(key: string, value: string): boolean {
  if (!settingKey(key)) return false;
  if (key.endsWith("throttle.bytes.per.second")) return value === "-1" || value === "-2";
  return key.endsWith("max.replicas") && Number(value) > DEFAULT_SETTINGS.maxReplicasPerBroker;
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
