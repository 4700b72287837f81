import { confluentBalancer } from "../../configs/confluent.ts";
import { effectiveQuotas } from "../../configs/effective.ts";
import { ifReadableSoon } from "../../configs/optional-reads.ts";
import { unlikelyName } from "../../configs/quota-checks.ts";
import { about } from "../../configs/warnings.ts";
import type { Config, ConfigAdmin, Description } from "../../model/config/admin.ts";
import {
  compareText,
  DEFAULT_BROKER,
  entityPhrase,
  isDefaultBroker,
  type QuotaEntity,
  type Resource,
} from "../../model/config/entities.ts";
import { typicalCaller } from "../../model/config/quotas.ts";
import { straySettings } from "../../model/config/setting-layers.ts";
import { SETTING_PREFIX } from "../../model/config/settings.ts";
import type { Finding } from "../../model/errors.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import { credentialsJson, effectiveJson, quotaJson, resourceJson } from "../../report/json/configs.ts";
import { credentialsLine, effectiveLines, missingLine, quotaLine, resourceLines } from "../../report/text/configs.ts";
import { scriptLines } from "../drop-in/script.ts";
import type { ConfigsInvocation } from "./flags.ts";
import { settingsAsConfigs } from "./stores.ts";
import { quotaPartsOf, type Selection } from "./usage.ts";

const OUR_PREFIX = "kafka-ballast.";

export async function describeResources(
  invocation: ConfigsInvocation,
  admin: ConfigAdmin,
  { names }: Selection,
  resource: Resource,
): Promise<void> {
  const { flags, console } = invocation;
  const { type, name } = resource;
  const all = flags.all ?? false;
  if (names.length > 1)
    console.warn({
      code: "NAMES_IGNORED",
      message: "Only the first --entity-name is described.",
      next: "Run the command once for each name.",
    });
  if (name !== null && !all && !(await admin.exists(type, name))) {
    console.result({ entities: [resourceJson(resource, undefined)] }, () => scriptLines([missingLine(resource)]));
    console.warn(notFound(resource, flags.bootstrapController !== undefined));
    return;
  }
  const everyOne = async (): Promise<Resource[]> => [
    ...(await admin.names(type)).map((name) => ({ type, name })),
    ...(type === "brokers" ? [DEFAULT_BROKER] : []),
  ];
  const resources = names.length > 0 ? [resource] : await everyOne();
  const [described, settings, confluent] = await Promise.all([
    admin.describe(resources),
    resources.some(isDefaultBroker) ? settingsAsConfigs(invocation, admin) : [],
    resources.some(isDefaultBroker) ? ifReadableSoon(invocation.context.clock, confluentBalancer(admin)) : undefined,
  ]);
  const descriptions = described
    .map((one) => (isDefaultBroker(one.resource) && !one.error ? withSettings(one, settings, confluent, console) : one))
    // A topic that was deleted since it was listed.
    .filter(({ error }) => names.length > 0 || error?.code !== "UNKNOWN_TOPIC_OR_PARTITION")
    .map(({ resource, configs, error }) => ({
      resource,
      configs: configs.filter(({ own }) => all || own).sort((a, b) => compareText(a.key, b.key)),
      error,
    }));
  // As in Apache's script, the first failure ends the output, after its entity's heading.
  const failedAt = descriptions.findIndex(({ error }) => error);
  const shown = failedAt < 0 ? descriptions : descriptions.slice(0, failedAt + 1);
  console.result(
    { entities: shown.flatMap(({ resource, configs, error }) => (error ? [] : resourceJson(resource, configs))) },
    () => scriptLines(shown.flatMap(({ resource, configs }) => resourceLines(resource, configs, all))),
  );
  if (failedAt >= 0) throw descriptions[failedAt]?.error;
}

/** A live setting takes the place of one that another tool has put on the brokers, whose value they hide. */
function withSettings(
  description: Description,
  settings: readonly Config[],
  confluent: "on" | "off" | undefined,
  reporter: Reporter,
): Description {
  if (confluent) {
    reporter.note(
      `Confluent's own balancer is ${confluent}, and the ${SETTING_PREFIX}* keys belong to it. Any live settings of kafka-ballast are shown as ${OUR_PREFIX}*.`,
    );
    const ours = settings.map((one) => ({ ...one, key: one.key.replace(SETTING_PREFIX, OUR_PREFIX), synonyms: [] }));
    return { ...description, configs: [...description.configs, ...ours] };
  }
  const strays = description.configs.filter(({ key, sensitive }) => sensitive && key.startsWith(SETTING_PREFIX));
  if (strays.length > 0) reporter.warn(straySettings(strays.map(({ key }) => key)));
  const others = description.configs.filter(({ key }) => !settings.some((setting) => setting.key === key));
  return { ...description, configs: [...others, ...settings] };
}

export async function describeQuotas(
  { console }: ConfigsInvocation,
  admin: ConfigAdmin,
  selection: Selection,
  entity: QuotaEntity,
): Promise<void> {
  const parts = quotaPartsOf(selection);
  const quotas = (await admin.describeQuotas({ parts, names: entity })).sort((a, b) =>
    compareText(entityPhrase(a.entity), entityPhrase(b.entity)),
  );
  console.result({ quotas: quotas.map(quotaJson) }, () => scriptLines(quotas.map(quotaLine)));
  if (parts.join() !== "user" || entity.user === null) return;
  const users = (await admin.describeCredentials(entity.user)).sort((a, b) => compareText(a.user, b.user));
  console.result({ credentials: users.map(credentialsJson) }, () => scriptLines(users.map(credentialsLine)));
}

export async function describeEffective(
  { console }: ConfigsInvocation,
  admin: ConfigAdmin,
  entity: QuotaEntity,
): Promise<void> {
  const effective = await effectiveQuotas(admin, typicalCaller(entity));
  console.result(effectiveJson(effective), () => scriptLines(effectiveLines(effective)));
  const finding = unlikelyName(entity);
  if (finding) console.warn(about([entity], finding));
}

function notFound(resource: Resource, askedControllers: boolean): Finding {
  const isBroker = resource.type === "brokers" || resource.type === "broker-loggers";
  const reason = !isBroker
    ? "If it should exist, check that this user may describe it."
    : askedControllers
      ? "A controller describes only controllers; ask a broker with --bootstrap-server."
      : "If the broker is only down, it still has its configs.";
  return { code: "NOT_FOUND", message: `Found no ${entityPhrase(resource)}. ${reason}` };
}
