import * as z from "zod";
import { messageOf } from "../model/errors.ts";
import { formatBytes } from "../model/units.ts";
import { badFile, type Source } from "./text-file.ts";

export { parseJson } from "./json-text.ts";

/** JSON and YAML text to checked values, with errors that say where. */

export const DOCUMENT_LIMIT_BYTES = 256 * 1024 ** 2;
/** The YAML parser needs about a hundred times the text in memory. */
const YAML_LIMIT_BYTES = 16 * 1024 ** 2;

export function isYamlPath(path: string): boolean {
  return /\.ya?ml$/i.test(path);
}

/** Scalars stay text, so that a topic named 007 or 1e3 keeps its name. The schemas read numbers from text. */
export async function parseYaml(source: Source, text: string): Promise<unknown> {
  if (text.trim() === "") throw badFile(source, "it is empty");
  if (text.length > YAML_LIMIT_BYTES) {
    throw badFile(
      source,
      `it is larger than the limit of ${formatBytes(YAML_LIMIT_BYTES)} for YAML`,
      "Save it as JSON.",
    );
  }
  const { parse } = await import("yaml");
  try {
    // The parser takes a lone CR for text, where the YAML standard takes it for a line break.
    return parse(text.replace(/\r\n?/g, "\n"), {
      schema: "failsafe",
      customTags: ["null"],
      merge: true,
      logLevel: "error",
    });
  } catch (error) {
    // The lines after the first quote the file, which may hold secrets.
    throw badFile(source, `it is not valid YAML: ${messageOf(error).split("\n")[0]?.replace(/[:.]$/, "")}`);
  }
}

export function checkShape<T>(source: Source, schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const [{ path, input, message } = { path: [], message: "" }] = result.error.issues;
  const next = `${source.flag} takes ${what}; docs/formats.md describes it.`;
  if (path.length === 0) throw badFile(source, `it is not ${what}`, next);
  const where = z.core.toDotPath(path);
  if (input === undefined) throw badFile(source, `${where} is missing`, next);
  const found = typeof input === "object" && input !== null ? "" : `, not ${JSON.stringify(input).slice(0, 60)}`;
  throw badFile(source, `${where} must be ${message}${found}`, next);
}

const fromText = (value: unknown): unknown =>
  typeof value === "string" && /^\s*-?\d+(\.\d+)?(e\+?\d+)?\s*$/i.test(value) ? Number(value) : value;

/** Each schema's message completes "must be". Scripts and spreadsheets often quote numbers, so those are accepted. */
export function number(message: string, accepts: (value: number) => boolean): z.ZodType<number> {
  return z.preprocess(fromText, z.number(message).refine(accepts, message));
}

export const index = number(
  "a whole number, 0 or more",
  (value) => Number.isInteger(value) && value >= 0 && value < 2 ** 31,
);
export const amount = number("a plain number, 0 or more", (value) => value >= 0 && value <= Number.MAX_SAFE_INTEGER);
export const version = number("1, the only version that this release reads", (value) => value === 1).nullish();
export const text = z.string("text");
export const flag = z.preprocess(
  (value) => (typeof value === "string" && /^(true|false)$/i.test(value) ? /true/i.test(value) : value),
  z.boolean("true or false"),
);
export const topicName = z
  .string("a topic name, in quotes")
  .regex(/^[\w.-]{1,249}$/, "a topic name: letters, digits, dots, underscores and hyphens");

export function list<T>(item: z.ZodType<T>): z.ZodArray<z.ZodType<T>> {
  return z.array(item, "a list");
}

export const brokerList = list(index).refine(
  (ids) => new Set(ids).size === ids.length,
  "a list that names each broker once",
);
export const replicaList = brokerList.refine((ids) => ids.length > 0, "a list of one broker or more");
