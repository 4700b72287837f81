import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import type { CommonFlags } from "../cli/flags/common.ts";
import { requestWithoutPlan } from "../cli/flags/request.ts";
import { parseTopicPatterns } from "../cli/flags/values.ts";
import { parseAddresses } from "../model/cluster/connection.ts";
import { OperatorError } from "../model/errors.ts";
import { GOAL_NAMES } from "../model/operation/plan.ts";
import type { Reporter } from "../model/operation/progress.ts";
import { InvalidValue } from "../model/units.ts";
import type { MoveRequest } from "../operations/lifecycle/request.ts";
import type { Connection, EventOptions, PlanOptions } from "./types.ts";

/** A caller's options become the flags that mean the same, so that library and commands cannot drift apart. */

/** Text that one of the flags' own parsers reads. */
function parsedBy<T>(parse: (text: string) => T): z.ZodType<T> {
  return z
    .string()
    .min(1)
    .transform((text, { issues }) => {
      try {
        return parse(text);
      } catch (error) {
        if (!(error instanceof InvalidValue)) throw error;
        issues.push({ code: "custom", message: error.message, input: text });
        return z.NEVER;
      }
    });
}

function byBroker<T>(value: z.ZodType<T>): z.ZodType<Map<number, T>> {
  return z
    .record(z.string().regex(/^\d+$/), value)
    .transform((record) => new Map(Object.entries(record).map(([id, item]) => [Number(id), item])));
}

const path = z.string().min(1);
const bytes = z.int().positive();
const patterns = z.array(parsedBy(parseTopicPatterns)).transform((lists) => lists.flat());
const callback = z.custom((value) => typeof value === "function", "expected a function");
const signal = z.instanceof(AbortSignal);

/** Strict, since a misspelt option would otherwise lift a limit in silence. */
const someOf = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();

export const READ_SNAPSHOT_OPTIONS = someOf({ onEvent: callback, logDirs: path });
export const READ_CLUSTER_OPTIONS = someOf({ onEvent: callback, signal, sampleMs: z.int32().positive() });
export const EXECUTE_OPTIONS = someOf({ onEvent: callback, signal, stopBrokers: callback });

const CONNECTION = someOf({ bootstrapServer: parsedBy(parseAddresses), commandConfig: path, stateFile: path });

const PLAN_OPTIONS = someOf({
  removeBrokers: z
    .array(z.int32().nonnegative())
    .refine((ids) => new Set(ids).size === ids.length, "an id is repeated"),
  rebalance: z.boolean(),
  goals: z.array(z.enum(GOAL_NAMES)).min(1),
  tolerancePercent: z.number().min(0).max(100),
  topics: patterns,
  excludeTopics: patterns,
  racks: byBroker(z.string().min(1)),
  diskBytes: z.union([bytes, byBroker(bytes)]),
  allowFewerRacks: z.boolean(),
  throttleBytesPerSec: bytes,
  settings: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])),
} satisfies Record<keyof PlanOptions, z.ZodType>).refine(
  ({ removeBrokers = [], rebalance }) => rebalance || removeBrokers.length > 0,
  "name a broker in removeBrokers, or set rebalance",
);

export function checked<T>(name: string, schema: z.ZodType<T>, value: unknown): T {
  const { success, data, error } = schema.safeParse(value);
  if (success) return data;
  throw new OperatorError(
    error.issues.map((issue) => ({ code: "USAGE", message: `${toDotPath([name, ...issue.path])}: ${issue.message}.` })),
  );
}

export function flagsOf(connection: Connection): CommonFlags {
  return { ...checked("connection", CONNECTION, connection), wait: true };
}

export function requestOf(
  options: PlanOptions,
  reporter: Reporter,
  shutdown?: MoveRequest["shutdown"],
): Promise<MoveRequest> {
  const given = checked("options", PLAN_OPTIONS, options);
  const { removeBrokers = [], rebalance, allowFewerRacks = false, settings = {} } = given;
  const flags: CommonFlags = {
    goals: given.goals,
    tolerance: given.tolerancePercent,
    topics: given.topics,
    excludeTopics: given.excludeTopics,
    racks: given.racks,
    diskSize: given.diskBytes,
    throttle: given.throttleBytesPerSec,
    override: new Map(Object.entries(settings).map(([key, value]) => [key, String(value)])),
    wait: true,
  };
  const own = { leaving: removeBrokers, allowFewerRacks, rebalance: rebalance ? {} : undefined };
  return requestWithoutPlan({ flags, console: reporter }, own, removeBrokers.length > 0 ? shutdown : undefined);
}

export function reporterFor(onEvent: EventOptions["onEvent"]): Reporter {
  return {
    note: (message) => onEvent?.({ type: "note", message }),
    warn: (finding) => onEvent?.({ type: "warning", finding }),
    progress: (progress) => onEvent?.({ type: "progress", progress }),
  };
}
