import { pollUntil } from "../model/clock.ts";
import type { Rejection } from "../model/cluster/cluster.ts";
import { type ConfigAdmin, isSecretKey } from "../model/config/admin.ts";
import { type Change, isPending } from "../model/config/change.ts";
import { type Edit, entityId, isQuotaEntity } from "../model/config/entities.ts";
import { ClusterError } from "../model/errors.ts";
import { didYouMean, nearestKey } from "./broker-keys.ts";
import { type CurrentConfigs, changesOf, editsFor, readCurrent } from "./changes.ts";
import type { ConfigsContext } from "./context.ts";
import { ifReadable } from "./optional-reads.ts";

/** The refusals, free of secrets, and with a suggestion where a key is misspelt. */
export async function send(
  admin: ConfigAdmin,
  edits: readonly Edit[],
  mode: "validate" | "write",
  current?: CurrentConfigs,
): Promise<Rejection<Edit>[]> {
  const rejections = await admin.alter(edits, mode);
  return rejections.map(({ item, error }) => ({ item, error: explained(error, item, current) }));
}

function explained(error: ClusterError, edit: Edit, current: CurrentConfigs | undefined): ClusterError {
  const { entity, values } = edit;
  const configs = current?.get(entityId(entity));
  const secrets = [...values].flatMap(([key, value]) =>
    value && (isSecretKey(key) || configs?.get(key)?.sensitive) ? value : [],
  );
  const next = adviceOn(error.message, edit, [...(configs?.keys() ?? [])]);
  const [finding] = error.findings;
  const { code, message, retriable, exception } = error;
  return new ClusterError(
    { ...finding, code, message: redacted(message, secrets), next: next ?? finding?.next },
    { retriable, exception: exception && { ...exception, message: redacted(exception.message, secrets) } },
  );
}

function adviceOn(refusal: string, { entity, values }: Edit, known: readonly string[]): string | undefined {
  const named = [...values.keys()].filter((key) => refusal.includes(key));
  if (isQuotaEntity(entity))
    return refusal.includes("greater than 0")
      ? "To lift a quota, delete its key. A quota cannot block a client completely."
      : undefined;
  if (entity.type !== "brokers") {
    const unknown = named.find((key) => !known.includes(key));
    const meant = unknown && nearestKey(unknown.replace(/^log\./, ""), known);
    return meant ? didYouMean(unknown, meant) : undefined;
  }
  if (!refusal.includes("Cannot update these configs dynamically")) return undefined;
  const timed = named.find((key) => /^log\.(retention|roll|roll\.jitter)\.(hours|minutes)$/.test(key));
  return timed
    ? didYouMean(timed, timed.replace(/\w+$/, "ms"))
    : "Set them in server.properties, and restart each broker.";
}

/** Kafka repeats a value that it refuses, and quotes the piece of a JAAS line at which it stumbled. */
export function redacted(message: string, secrets: readonly string[]): string {
  return secrets.reduce(
    (text, secret) =>
      text
        .replaceAll(secret.trim() || secret, "[hidden]")
        .replace(/'([^']+)'/g, (quoted, piece: string) =>
          secret.toLowerCase().includes(piece.toLowerCase()) ? "[hidden]" : quoted,
        ),
    message,
  );
}

const READ_BACK_POLLING = { everyMs: 10, withinMs: 3000 };

/** Brokers learn of a change a moment after the controller. The next line of a script must not read the old value. */
export async function untilShown({ clock, reporter }: ConfigsContext, isShown: () => Promise<boolean>): Promise<void> {
  if (await pollUntil(clock, READ_BACK_POLLING, async () => (await ifReadable(isShown())) ?? true)) return;
  reporter.warn({
    code: "NOT_SHOWN_YET",
    message: "Kafka has accepted the change, but a broker does not show it yet.",
    next: "Check with --describe. If it stays so, that broker's log says why.",
  });
}

/** A value that is neither the old one nor ours counts too: Kafka has respelt it, or someone else was quicker. */
export function untilChangesShow(
  context: ConfigsContext,
  changes: readonly Change[],
  edits: readonly Edit[],
): Promise<void> {
  const nameOf = ({ entity, key }: Change): string => entityId(entity) + key;
  const valueInForce = ({ before, inherited }: Change): string | null | undefined => before ?? inherited?.value;
  // A log level is changed before the broker answers.
  let awaited = changes.filter((change) => isPending(change) && change.entity.type !== "broker-loggers");
  const oldValues = new Map(awaited.map((change) => [nameOf(change), valueInForce(change)]));
  return untilShown(context, async () => {
    const rest = editsFor(awaited, edits);
    const current = await readCurrent(
      context.admin,
      rest.map(({ entity }) => entity),
    );
    // For a moment, a broker calls a key its own and still shows the inherited value.
    awaited = changesOf(rest, current).filter(
      (now) => isPending(now) && (now.action !== "change" || valueInForce(now) === oldValues.get(nameOf(now))),
    );
    return awaited.length === 0;
  });
}
