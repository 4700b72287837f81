import * as z from "zod";
import { firstRepeated } from "../../../model/collections.ts";
import type { ConfigSource } from "../../../model/config/admin.ts";
import type { SettingInForce } from "../../../model/config/setting-layers.ts";
import { checkLiveChanges, FILE_ONLY_KEY, settingKey, settingsInForce } from "../../../model/config/setting-layers.ts";
import { SETTING_PREFIX } from "../../../model/config/settings.ts";
import type { Json } from "../../../report/json/findings.ts";
import { HttpRefusal } from "../refusal.ts";
import { found, type Reply, type RestCall, type Route, reading } from "./call.ts";

/** The balancer's settings, as defaults for all brokers. The brokers' own configs are not served. */

const PATH = "/broker-configs";
const KIND = "KafkaClusterConfig";
const ONLY_OURS = `Only ${SETTING_PREFIX}* settings are served here; for the others use kafka-configs.`;
const SOURCES: Readonly<Record<SettingInForce["source"], ConfigSource>> = {
  default: "DEFAULT_CONFIG",
  file: "STATIC_BROKER_CONFIG",
  override: "STATIC_BROKER_CONFIG",
  live: "DYNAMIC_DEFAULT_BROKER_CONFIG",
};

const value = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const oneBody = z.strictObject({ value: value.nullable() });
const batchBody = z.strictObject({
  data: z.array(
    z
      .strictObject({
        name: z.string(),
        value: value.nullish(),
        operation: z.enum(["SET", "DELETE"], "must be SET or DELETE").nullish(),
      })
      .refine((item) => item.operation === "DELETE" || typeof item.value === "string", "must have a value"),
  ),
  validate_only: z.boolean().optional(),
});

export const CONFIG_ROUTES: readonly Route[] = [
  reading(PATH, (call) =>
    call.list(
      KIND,
      call.view.settings.map((setting) => settingJson(call, setting)),
    ),
  ),
  reading(`${PATH}/:name`, (call) => {
    const setting = call.view.settings.find(({ key }) => key === settingKey(nameIn(call)));
    return settingJson(call, found(setting, `There is no setting ${nameIn(call)}. ${ONLY_OURS}`));
  }),
  {
    method: "put",
    path: `${PATH}/:name`,
    answer: (call) => alter(call, [[nameIn(call), call.body(oneBody, '{"value":"true"}').value]]),
  },
  { method: "delete", path: `${PATH}/:name`, answer: (call) => alter(call, [[nameIn(call), null]]) },
  {
    method: "post",
    path: `${PATH}\\:alter`,
    answer(call) {
      const { data, validate_only } = call.body(
        batchBody,
        `{"data":[{"name":"${SETTING_PREFIX}enable","value":"true"}]}`,
      );
      const pairs = data.map(
        ({ name, value, operation }) => [name, operation === "DELETE" ? null : `${value}`] as const,
      );
      return alter(call, pairs, validate_only);
    },
  },
];

function nameIn(call: RestCall): string {
  return call.parameter("name") ?? "";
}

async function alter(
  call: RestCall,
  pairs: readonly (readonly [string, string | null])[],
  validateOnly = false,
): Promise<Reply> {
  const names = pairs.map(([name]) => name);
  const [foreign, repeated] = [names.find((name) => !name.startsWith("confluent.")), firstRepeated(names)];
  if (foreign !== undefined) throw new HttpRefusal(400, `${foreign} cannot be changed. ${ONLY_OURS}`);
  if (repeated !== undefined) throw new HttpRefusal(400, `${repeated} is named twice.`);
  const changes = checkLiveChanges("Nothing has changed", new Map(pairs));
  if (!validateOnly) await call.balancer.alterSettings(changes, call.origin());
  return { status: 204 };
}

function settingJson(call: RestCall, setting: SettingInForce): Json {
  const { key: name, value, source } = setting;
  const defaults = source === "default" ? [] : settingsInForce({}).inForce.filter(({ key }) => key === name);
  return call.resource(KIND, `${PATH}/${name}`, `/broker-config=${name}`, {
    config_type: "BROKER",
    name,
    value,
    is_default: source === "default",
    is_read_only: name === FILE_ONLY_KEY,
    is_sensitive: false,
    source: SOURCES[source],
    synonyms: [setting, ...defaults].map((one) => ({ name, value: one.value, source: SOURCES[one.source] })),
  });
}
