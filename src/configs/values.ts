import { isTopicName } from "../model/cluster/partition.ts";
import type { ValueKind } from "../model/config/admin.ts";
import { LONGEST_TEXT_BYTES } from "../model/config/admin.ts";
import { isByteRate } from "../model/config/change.ts";
import { type Edit, type Entity, entityPhrase, isQuotaEntity, isResource, partsOf } from "../model/config/entities.ts";
import { parseJavaDouble } from "../model/config/java-double.ts";
import { LIST_KEYS } from "../model/config/keys.ts";
import { splitList } from "../model/config/settings.ts";
import { ScriptError } from "../model/script-error.ts";
import { formatBytes, formatRate, InvalidValue, parseBytesPerSec } from "../model/units.ts";
import { formatCount } from "../model/words.ts";

/** Refuses a name that Kafka cannot have. */
export function checkNames(entity: Entity): void {
  const names = isResource(entity) ? [entity.name] : partsOf(entity).map(([, name]) => name);
  for (const name of names) checkLength("An entity's name", name);
  if (entity.type === "topics" && !isTopicName(entity.name ?? ""))
    throw new ScriptError("USAGE", `Topic name is invalid: '${entity.name}'`, {
      next: "A name has up to 249 letters, digits, dots, underscores and hyphens.",
    });
}

/** The edit as Kafka must get it. A rate that had a unit is echoed. */
export function prepared({ entity, values }: Edit, echo: (message: string) => void): Edit {
  checkNames(entity);
  const pairs = [...values].map(([key, text]): [string, string | null] => {
    checkLength("A config key", key);
    checkLength(`The value of ${key}`, text);
    if (text === null) return [key, null];
    // Kafka accepts spaces and empty entries here, and then its brokers fail to read the list.
    if (entity.type === "topics" && LIST_KEYS.some((listKey) => listKey === key)) return [key, splitList(text).join()];
    const hasUnit = isByteRate(key) && /^\s*\d/.test(text) && parseJavaDouble(text) === undefined;
    if (!hasUnit)
      return [key, isQuotaEntity(entity) ? String(parseJavaDouble(text) ?? refuse(entity, key, text)) : text];
    try {
      const rate = parseBytesPerSec(text);
      echo(rateAsRead(`${key}=${text}`, rate));
      return [key, String(rate)];
    } catch (error) {
      if (error instanceof InvalidValue) return refuse(entity, key, text, error.message);
      throw error;
    }
  });
  return { entity, values: new Map(pairs) };
}

export function rateAsRead(written: string, bytesPerSec: number): string {
  return `${written} is ${formatCount(bytesPerSec)} bytes a second (${formatRate(bytesPerSec)}), on each broker.`;
}

/** Whether Kafka reads the two alike. It shows a value as it has parsed it, not as it was written. */
export function sameValue(kind: ValueKind, a: string, b: string): boolean {
  const canonical = (written: string): string => {
    const text = written.trim();
    if (kind === "list") return splitList(text).join();
    if (kind === "boolean") return text.toLowerCase();
    if (kind === "whole" && /^[+-]?\d+$/.test(text)) return String(BigInt(text));
    return kind === "fraction" ? String(parseJavaDouble(text) ?? text) : text;
  };
  return canonical(a) === canonical(b);
}

function refuse(entity: Entity, key: string, text: string, reason = "write a number"): never {
  throw new ScriptError(
    "BAD_VALUE",
    `Cannot parse ${isQuotaEntity(entity) ? "quota " : ""}configuration value for ${key}: ${text}`,
    { next: `For ${entityPhrase(entity)}: ${reason}.` },
  );
}

function checkLength(what: string, text: string | null): void {
  const sizeBytes = new TextEncoder().encode(text ?? "").length;
  if (sizeBytes > LONGEST_TEXT_BYTES)
    throw new ScriptError(
      "TOO_LONG",
      `${what} takes ${formatBytes(sizeBytes)}, and Kafka's limit is ${formatCount(LONGEST_TEXT_BYTES)} bytes.`,
    );
}
