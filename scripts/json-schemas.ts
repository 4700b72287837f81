import * as z from "zod";
import { placementSchema } from "../src/formats/placement-file.ts";
import { planSchema } from "../src/formats/plans/file.ts";
import { snapshotSchema } from "../src/formats/snapshots/document.ts";
import { groupBy } from "../src/model/collections.ts";
import { DEFAULT_SETTINGS, SETTING_PARSERS, SETTING_PREFIX, type Settings } from "../src/model/config/settings.ts";

/** JSON Schemas of the files that we read, made from their readers. The readers also take numbers in quotes. */

const names = z.union([z.array(z.string().regex(/^[\w.-]+$/)), z.string()]);

const SETTING_VALUES: Record<keyof Settings, z.ZodType> = {
  enabled: z.boolean(),
  unevenLoadTrigger: z.enum(["EMPTY_BROKER", "ANY_UNEVEN_LOAD"]),
  brokerFailureThresholdMs: z.int().min(-1),
  throttleBytesPerSec: z.union([z.int().min(1), z.string().regex(/^[1-9]\d*(\.\d+)? ?([kKMGTP]i?B)(\/s)?$/)]),
  maxDiskLoad: z.number().gt(0).max(1),
  maxReplicasPerBroker: z.int().min(1).max(DEFAULT_SETTINGS.maxReplicasPerBroker),
  excludedTopicNames: names,
  excludedTopicPrefixes: names,
  ownTopicReplicationFactor: z.int().min(1).max(32_767),
  allowsOtherBalancer: z.boolean(),
};

/** Which setting a key's parser sets: it shows when given a default that it takes. */
function schemaOfValue(parse: (text: string) => Partial<Settings>): z.ZodType {
  for (const [field, value] of Object.entries(DEFAULT_SETTINGS)) {
    try {
      if (field in parse(String(value))) return SETTING_VALUES[field];
    } catch {
      // It is the default of another setting.
    }
  }
  throw new Error(`No default setting is read by ${parse}`);
}

/** Keys in any mix of dotted and nested. Strict, so that an editor shows a misspelt one. */
function mapOf(settings: [key: string, value: z.ZodType][], maps = new Map<string, z.ZodType>()): z.ZodType {
  const splits = settings.flatMap(([key, value]) =>
    [...key.matchAll(/\./g)].map(({ index }) => ({ head: key.slice(0, index), tail: key.slice(index + 1), value })),
  );
  const nested = [...groupBy(splits, ({ head }) => head)].map(([head, below]) => {
    const tails = below.map(({ tail }) => tail).join();
    const map =
      maps.get(tails) ??
      mapOf(
        below.map(({ tail, value }) => [tail, value]),
        maps,
      );
    maps.set(tails, map);
    return [head, map];
  });
  return z.strictObject(Object.fromEntries([...nested, ...settings])).partial();
}

const settingsSchema = mapOf(
  ["", SETTING_PREFIX].flatMap((prefix) =>
    [...SETTING_PARSERS].map(([key, parse]) => [prefix + key, schemaOfValue(parse)]),
  ),
);

function jsonSchemaOf(title: string, schema: z.ZodType, reused: "ref" | "inline" = "inline") {
  return { title, ...z.toJSONSchema(schema, { target: "draft-7", io: "input", reused }) };
}

export const JSON_SCHEMAS = {
  snapshot: jsonSchemaOf("A kafka-ballast snapshot of a cluster", snapshotSchema),
  plan: jsonSchemaOf("A reassignment plan", planSchema.extend({ brokers: z.never().optional() })),
  placement: jsonSchemaOf("A placement policy", placementSchema),
  settings: jsonSchemaOf("Balancer settings in YAML", settingsSchema, "ref"),
};
