import * as z from "zod";
import { UNTHROTTLED } from "../../model/config/keys.ts";
import { ORIGIN_KINDS } from "../../model/operation/history.ts";
import { ENDED_PHASES, RUNNING_PHASES } from "../../model/operation/operation.ts";
import { SHUTDOWN_MODES } from "../../model/operation/spec.ts";

/** The values that several stored shapes share. */

export const brokerId = z.int().nonnegative();
export const brokerIds = z.array(brokerId).readonly();
export const offset = z.int();
/** JSON writes the rate of an unthrottled run as null. */
export const rate = z.union([z.number().positive(), z.null().transform(() => UNTHROTTLED)]);
export const phase = z.enum([...RUNNING_PHASES, ...ENDED_PHASES]);
export const shutdown = z.enum(SHUTDOWN_MODES);
export const shutdownStage = z.enum(["not-run", "started", "ran"]);
export const strings = z.array(z.string()).readonly();
export const byBroker = <T extends z.ZodType>(value: T): z.ZodRecord<z.ZodString, T> => z.record(z.string(), value);

export const logDir = z.object({ brokerId, path: z.string() });

export const holder = z.object({
  id: z.string(),
  host: z.string(),
  pid: z.int(),
  service: z.boolean(),
});

/** A config that we changed. `ours` is every value that we wrote, or for a throttle list the entries that we added. */
export const undo = z.object({
  resource: z.object({ type: z.enum(["topic", "broker"]), name: z.string() }),
  key: z.string(),
  before: z.string().nullable(),
  ours: strings,
});

export const placement = z.object({
  pools: z.record(z.string(), brokerIds),
  topics: z
    .array(z.object({ match: z.string(), pool: z.string().optional(), leaderRacks: strings.optional() }))
    .readonly(),
});

/** Only ever shown, so a release that does not know it loses nothing by passing over it. */
export const origin = z.object({
  via: z.enum(ORIGIN_KINDS),
  user: z.string().optional(),
  host: z.string().optional(),
  reason: z.string().optional(),
});
