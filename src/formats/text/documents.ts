import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { firstRepeated } from "../../model/collections.ts";
import { atLineOf } from "./document-lines.ts";
import { badFile, type Source } from "./text-file.ts";

/** Parsed JSON and YAML to checked values, with errors that say where. */

export const MOST_REPLICAS = 1000;

/** Without `abortEarly`, and `abort` in each check, zod would collect every fault of a large file. */
const FIRST_FAULT_ONLY = { reportInput: true, abortEarly: true };

export function checkShape<T>(source: Source, schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value, FIRST_FAULT_ONLY);
  if (result.success) return result.data;
  const [{ path, input, message } = { path: [], message: "" }] = result.error.issues;
  const next = `${source.flag} takes ${what}; docs/formats.md describes it.`;
  if (path.length === 0) throw badFile(source, `it is not ${what}`, next);
  const where = toDotPath(path);
  if (input === undefined) throw badFile(source, atLineOf(value, path, `${where} is missing`), next);
  const found = typeof input === "object" && input !== null ? "" : `, not ${JSON.stringify(input).slice(0, 60)}`;
  throw badFile(source, atLineOf(value, path, `${where} must be ${message}${found}`), next);
}

export const mustBe = (message: string): { message: string; abort: true } => ({ message, abort: true });

const fromText = (value: unknown): unknown =>
  typeof value === "string" && /^\s*-?\d+(\.\d+)?(e\+?\d+)?\s*$/i.test(value) ? Number(value) : value;

/**
 * Each schema's message completes "must be". Scripts and spreadsheets often quote numbers, so those are accepted.
 * `keywords` says in JSON Schema what `accepts` checks.
 */
export function number(message: string, accepts: (value: number) => boolean, keywords = {}): z.ZodType<number> {
  return z.preprocess(fromText, z.number(message).refine(accepts, mustBe(message)).meta(keywords));
}

export const index = number(
  "a whole number, 0 or more",
  (value) => Number.isInteger(value) && value >= 0 && value < 2 ** 31,
  { type: "integer", minimum: 0, exclusiveMaximum: 2 ** 31 },
);
export const amount = number("a plain number, 0 or more", (value) => value >= 0 && value <= Number.MAX_SAFE_INTEGER, {
  minimum: 0,
  maximum: Number.MAX_SAFE_INTEGER,
});
export const version = number("1, the only version that this release reads", (value) => value === 1, {
  const: 1,
}).nullish();
export const text = z.string("text");
export const flag = z.preprocess(
  (value) => (typeof value === "string" && /^(true|false)$/i.test(value) ? /true/i.test(value) : value),
  z.boolean("true or false"),
);
export const topicName = z
  .string("a topic name, in quotes")
  .regex(/^[\w.-]{1,249}$/, mustBe("a topic name: letters, digits, dots, underscores and hyphens"));

export function list<T>(item: z.ZodType<T>): z.ZodArray<z.ZodType<T>> {
  return z.array(item, "a list");
}

export const brokerList = list(index)
  .refine((ids) => ids.length <= MOST_REPLICAS && new Set(ids).size === ids.length, {
    error: ({ input }) =>
      (input as unknown[]).length > MOST_REPLICAS
        ? `a list of at most ${MOST_REPLICAS} brokers`
        : "a list that names each broker once",
    abort: true,
  })
  .meta({ uniqueItems: true, maxItems: MOST_REPLICAS });
export const replicaList = brokerList
  .refine((ids) => ids.length > 0, mustBe("a list of one broker or more"))
  .meta({ minItems: 1 });

/** Refuses the second of two items of the list at `key` that have one name. */
export function refuseRepeats(source: Source, document: unknown, key: string, names: readonly string[]): void {
  const repeated = firstRepeated(names);
  if (repeated === undefined) return;
  const second = names.indexOf(repeated, names.indexOf(repeated) + 1);
  throw badFile(source, atLineOf(document, [key, second], `${repeated} is listed twice`));
}

/** Strict, since a misspelt key would otherwise lift a rule in silence. */
export function mapOf<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, `a map with no keys but ${Object.keys(shape).join(", ")}`);
}
