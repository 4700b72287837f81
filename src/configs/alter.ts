import { throwIfRejected } from "../model/cluster/cluster.ts";
import { without } from "../model/collections.ts";
import { type Change, isPending } from "../model/config/change.ts";
import { type Edit, isQuotaEntity } from "../model/config/entities.ts";
import { ClusterError } from "../model/errors.ts";
import { ScriptError } from "../model/script-error.ts";
import { splitOffSettings, writeSettings } from "./balancer-settings.ts";
import { nearestKey } from "./broker-keys.ts";
import { type CurrentConfigs, changesOf, keysOf, readCurrent } from "./changes.ts";
import type { ConfigsContext } from "./context.ts";
import { mayLoseData, refuseDataLoss } from "./data-loss.ts";
import { ifReadableSoon } from "./optional-reads.ts";
import { ProjectedConfigs } from "./projected.ts";
import { send, untilChangesShow } from "./send.ts";
import { prepared } from "./values.ts";
import { nothingToDelete, warningsAbout } from "./warnings.ts";

/** `--alter` of configs or quotas. Resolves to the changes, or to undefined where the old values cannot be read. */
export async function alter(context: ConfigsContext, written: Edit, dryRun: boolean): Promise<Change[] | undefined> {
  const split = await splitOffSettings(context, [written]);
  const { edits, settings } = split;
  if (settings.some(isPending)) await context.settings.checkMayWrite();
  const changes = edits[0] ? await alterInKafka(context, edits[0], dryRun) : [];
  if (!dryRun) await writeSettings(context, split);
  for (const change of settings.filter(({ before, after }) => before === null && after === null))
    context.reporter.warn(nothingToDelete(change, new Map()));
  return changes && [...changes, ...settings];
}

async function alterInKafka(context: ConfigsContext, written: Edit, dryRun: boolean): Promise<Change[] | undefined> {
  const { admin, clock, reporter } = context;
  const edit = prepared(written, (message) => reporter.note(message));
  const { entity } = edit;
  const reading = readCurrent(admin, [entity]);
  const mustRead = isQuotaEntity(entity) || entity.type === "broker-loggers" || mayLoseData(edit);
  const readable = await (mustRead ? reading : unlessUnreadable(reading));
  const current: CurrentConfigs = readable ?? new Map();
  checkKeysExist(edit, current);
  const projected = new ProjectedConfigs(admin, [edit], current);
  await refuseDataLoss(changesOf([edit], current), projected);
  throwIfRejected(await send(admin, [edit], dryRun ? "validate" : "write", current));

  const brokerKeys = entity.type === "brokers" ? await ifReadableSoon(clock, projected.brokerKeys()) : undefined;
  const changes = changesOf([edit], current, brokerKeys);
  const noOps = changes.filter(({ key, action }) => action === "none" && edit.values.get(key) === null);
  const [warnings] = await Promise.all([
    warningsAbout(without(changes, noOps), projected, clock),
    readable && !dryRun && untilChangesShow(context, changes, [edit]),
  ]);
  for (const change of readable ? noOps : []) reporter.warn(nothingToDelete(change, current, brokerKeys));
  for (const warning of warnings) reporter.warn(warning);
  return readable && changes;
}

/** Kafka would take these without a word, and Apache's script refuses them. */
function checkKeysExist({ entity, values }: Edit, current: CurrentConfigs): void {
  const known = keysOf(entity, current);
  const missing = [...values.keys()].filter((key) => !known.includes(key));
  const unsetQuotas = missing.filter((key) => isQuotaEntity(entity) && values.get(key) === null);
  if (unsetQuotas.length > 0)
    throw new ScriptError("NOT_SET", `Invalid config(s): ${unsetQuotas.join()}`, {
      next: "Only a quota that is set on this very entity can be deleted.",
    });
  if (entity.type !== "broker-loggers" || missing[0] === undefined) return;
  const meant = nearestKey(missing[0], known);
  throw new ScriptError("UNKNOWN_KEY", `Invalid broker logger(s): ${missing.join()}`, {
    next: meant && `Did you mean ${meant}?`,
  });
}

/** Kafka may take what it will not show: a controller changes the configs of a stopped broker. */
function unlessUnreadable<T>(read: Promise<T>): Promise<T | undefined> {
  return read.catch((error: unknown) => {
    if (error instanceof ClusterError && (error.exception || error.code === "BROKER_ABSENT")) return undefined;
    throw error;
  });
}
