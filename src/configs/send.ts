import type { Rejection } from "../model/cluster/cluster.ts";
import { type ConfigAdmin, isSecretKey } from "../model/config/admin.ts";
import { type Edit, entityId, isQuotaEntity } from "../model/config/entities.ts";
import { ClusterError } from "../model/errors.ts";
import { didYouMean, nearestKey } from "./broker-keys.ts";
import type { Current } from "./changes.ts";

/** The refusals, free of secrets, and with a suggestion where a key is misspelt. */
export async function send(
  admin: ConfigAdmin,
  edits: readonly Edit[],
  mode: "validate" | "write",
  current?: Current,
): Promise<Rejection<Edit>[]> {
  const rejections = await admin.alter(edits, mode);
  return rejections.map(({ item, error }) => ({ item, error: explained(error, item, current) }));
}

function explained(error: ClusterError, edit: Edit, current: Current | undefined): ClusterError {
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
      ? "To lift a quota, delete its key. No value blocks a client."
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
