import type { Change } from "../model/config/change.ts";
import { DEFAULT_BROKER, type Edit, entityPhrase, isDefaultBroker } from "../model/config/entities.ts";
import {
  checkLiveChanges,
  idleExclusions,
  parseValues,
  resemblesSetting,
  type SettingChanges,
  settingKey,
  THROTTLE_KEY,
} from "../model/config/setting-layers.ts";
import { SETTING_PREFIX } from "../model/config/settings.ts";
import type { Finding } from "../model/errors.ts";
import { OperatorError } from "../model/errors.ts";
import { keysOf, readCurrent } from "./changes.ts";
import { recipientsOf } from "./confluent.ts";
import type { ConfigsContext } from "./context.ts";
import { ifReadable } from "./optional-reads.ts";
import { rateAsRead } from "./values.ts";

/** `confluent.balancer.*` keys look like defaults for all brokers, and are kept in the state topic instead. */

export interface SplitEdits {
  /** For Kafka. */
  readonly edits: readonly Edit[];
  /** One for each setting that was named. */
  readonly settings: readonly Change[];
}

const ON_DEFAULT_BROKER = "--entity-type brokers --entity-default";
const NO_BALANCER_KEYS: Finding = {
  code: "NO_BALANCER_KEYS",
  message: `--balancer has no effect, since no ${SETTING_PREFIX}* key of the brokers is named.`,
};

/** Checks the balancer's settings among the edits, and compares them with those on record. Only reads. */
export async function splitOffSettings(context: ConfigsContext, written: readonly Edit[]): Promise<SplitEdits> {
  const ofBalancers = written
    .filter(({ entity }) => entity.type === "brokers")
    .map(({ entity, values }) => ({ entity, values: new Map([...values].filter(([key]) => isMeantAsSetting(key))) }))
    .filter(({ values }) => values.size > 0);
  if (ofBalancers.length === 0) {
    if (context.balancer) context.reporter.warn(NO_BALANCER_KEYS);
    return { edits: written, settings: [] };
  }
  const { recipients, hasConfluent } = await recipientsOf(context, ofBalancers);
  if (!recipients.includes("ballast")) return { edits: written, settings: [] };
  for (const edit of ofBalancers) refuseOnOneBroker(edit, hasConfluent);
  const onDefault = written.find(({ entity }) => isDefaultBroker(entity));
  const named = [...(onDefault?.values ?? [])].filter(([key]) => isMeantAsSetting(key));
  if (!onDefault || named.length === 0) return { edits: written, settings: [] };

  // What another tool has put on the brokers has no effect, and a deletion takes that away too.
  const current =
    !hasConfluent && named.some(([, value]) => value === null)
      ? await ifReadable(readCurrent(context.admin, [DEFAULT_BROKER]))
      : undefined;
  const isStray = ([key, value]: readonly [string, string | null]): boolean =>
    value === null && keysOf(DEFAULT_BROKER, current ?? new Map()).includes(key);
  const isForBrokers = (pair: readonly [string, string | null]): boolean =>
    recipients.includes("confluent") || !isMeantAsSetting(pair[0]) || isStray(pair);
  const values = new Map([...onDefault.values].filter(isForBrokers));
  const edits = written.flatMap((edit) => (edit !== onDefault ? edit : values.size > 0 ? { ...edit, values } : []));
  const ours = named.filter((pair) => !isStray(pair) || (context.admin.reachesBrokers && settingKey(pair[0])));
  if (ours.length === 0) return { edits, settings: [] };

  const wanted = checkLiveChanges("Nothing has changed", new Map(ours));
  if (!context.admin.reachesBrokers)
    throw new OperatorError({
      code: "NEEDS_BROKERS",
      message: "The balancer's settings are kept in a topic, which a controller cannot reach.",
      next: `Connect to a broker with --bootstrap-server${hasConfluent ? ", or add --balancer confluent to change only Confluent's" : ""}.`,
    });
  advise(context, new Map(ours), wanted);
  const live = await context.settings.read();
  const settings = [...wanted].map(([key, after]): Change => {
    const before = live[key] ?? null;
    const action = before === after ? "none" : after === null ? "delete" : before === null ? "add" : "change";
    return { entity: DEFAULT_BROKER, key, action, before, after, hidden: false };
  });
  return { edits, settings: settings.filter(({ key, action }) => action !== "none" || !values.has(key)) };
}

/** Last, since Kafka may yet refuse its part, while these have been checked. */
export async function writeSettings(context: ConfigsContext, { edits, settings }: SplitEdits): Promise<void> {
  const pending = settings.filter(({ action }) => action !== "none");
  if (pending.length === 0) return;
  await context.settings.write(new Map(pending.map(({ key, after }) => [key, after]))).catch((error: unknown) => {
    if (!(error instanceof OperatorError) || edits.length === 0) throw error;
    const message = "The other changes were made, but not those to the balancer's settings.";
    throw new OperatorError([...error.findings, { code: "NOT_APPLIED", message, next: "Run the command again." }]);
  });
}

/** A bare `disk.max.load` may be a plug-in's key, and only gets the warning of any unknown one. */
function isMeantAsSetting(key: string): boolean {
  return key.startsWith(SETTING_PREFIX) || (/^c/i.test(key) && resemblesSetting(key));
}

function refuseOnOneBroker({ entity, values }: Edit, hasConfluent: boolean): void {
  // On Apache Kafka, a deletion only takes a stray key away.
  const key = [...values].find(([, value]) => value !== null || hasConfluent)?.[0];
  if (key === undefined || entity.type !== "brokers" || entity.name === null) return;
  throw new OperatorError({
    code: "SETTING_IS_CLUSTER_WIDE",
    message: `${key} holds for the whole cluster, and cannot be set on ${entityPhrase(entity)}. Nothing has changed.`,
    next: `Set it with ${ON_DEFAULT_BROKER}, or in a file under brokers: <default>.`,
  });
}

function advise({ reporter }: ConfigsContext, given: SettingChanges, wanted: SettingChanges): void {
  const set = Object.fromEntries([...wanted].flatMap(([key, value]) => (value === null ? [] : [[key, value]])));
  const settings = parseValues(set);
  const rate = settings.throttleBytesPerSec;
  if (rate !== undefined && given.get(THROTTLE_KEY) !== String(rate))
    reporter.note(rateAsRead(`${THROTTLE_KEY}=${given.get(THROTTLE_KEY)}`, rate));
  for (const finding of idleExclusions(settings)) reporter.warn(finding);
}
