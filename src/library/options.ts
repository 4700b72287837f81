import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { readConnection } from "../formats/client/connection.ts";
import { readSettings } from "../formats/settings-file.ts";
import { parseAddresses } from "../model/cluster/connection.ts";
import { policyFault } from "../model/cluster/placement-policy.ts";
import { OperatorError } from "../model/errors.ts";
import { parseReason } from "../model/operation/history.ts";
import { GOAL_NAMES } from "../model/operation/plan.ts";
import type { Reporter } from "../model/operation/progress.ts";
import type { Limits, ShutdownMode } from "../model/operation/spec.ts";
import { DEFAULT_LIMITS } from "../model/operation/spec.ts";
import { parseTopicPatterns } from "../model/topic-patterns.ts";
import { InvalidValue } from "../model/units.ts";
import { requestFor } from "../operations/kinds/table.ts";
import type { MoveRequest, RunOptions } from "../operations/lifecycle/request.ts";
import type { SessionOptions } from "../session/open.ts";
import type { Connection, EventOptions, PlanOptions } from "./types.ts";

/** Text that a parser which the flags use too reads. */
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
export const READ_CLUSTER_OPTIONS = someOf({
  onEvent: callback,
  signal,
  sampleMs: z.int32().positive(),
  prometheus: z.strictObject({ url: path, windowMs: z.int32().positive().optional(), config: path.optional() }),
});
export const EXECUTE_OPTIONS = someOf({
  onEvent: callback,
  signal,
  stopBrokers: callback,
  reason: parsedBy(parseReason),
});

const CONNECTION = someOf({ bootstrapServer: parsedBy(parseAddresses), commandConfig: path, stateFile: path });

const topicRule = z.strictObject({
  match: z.string(),
  pool: z.string().optional(),
  leaderRacks: z.array(z.string()).min(1).optional(),
});
const placement = z
  .strictObject({ pools: z.record(z.string(), z.array(z.int32().nonnegative())), topics: z.array(topicRule) })
  .superRefine((policy, check) => {
    const fault = policyFault(policy);
    if (fault) check.addIssue({ code: "custom", message: fault.problem, path: fault.path });
  });

const PLAN_OPTIONS = someOf({
  removeBrokers: z
    .array(z.int32().nonnegative())
    .refine((ids) => new Set(ids).size === ids.length, "an id is repeated"),
  rebalance: z.boolean(),
  goals: z.array(z.enum(GOAL_NAMES)).min(1),
  tolerancePercent: z.number().min(0).max(100),
  topics: patterns,
  excludeTopics: patterns,
  placement,
  racks: byBroker(z.string().min(1)),
  diskBytes: z.union([bytes, byBroker(bytes)]),
  allowFewerRacks: z.boolean(),
  copyWithinRack: z.boolean(),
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

export async function sessionOptionsOf(
  connection: Connection,
): Promise<Pick<SessionOptions, "connection" | "stateFile">> {
  const { bootstrapServer, commandConfig, stateFile } = checked("connection", CONNECTION, connection);
  return { connection: await readConnection(bootstrapServer, commandConfig), stateFile };
}

export async function requestOf(
  options: PlanOptions,
  reporter: Reporter,
  run: RunOptions & { shutdown?: ShutdownMode } = {},
): Promise<MoveRequest> {
  const given = checked("options", PLAN_OPTIONS, options);
  const { removeBrokers = [], rebalance, racks, diskBytes, throttleBytesPerSec, settings = {}, ...same } = given;
  const overrides = new Map(Object.entries(settings).map(([key, value]) => [key, String(value)]));
  const { layers, warnings } = await readSettings(undefined, overrides);
  for (const finding of warnings) reporter.warn(finding);
  const limits: Limits = {
    ...DEFAULT_LIMITS,
    ...Object.fromEntries(Object.entries(same).filter(([, value]) => value !== undefined)),
    settings: layers,
    levelling: rebalance ? {} : undefined,
    facts: { racks, diskBytes },
  };
  const { shutdown = "none", stopBrokers, ...rest } = { ...run, throttle: throttleBytesPerSec };
  if (removeBrokers.length === 0) return requestFor({ kind: "rebalance", limits }, rest);
  return requestFor(
    { kind: "removal", brokerIds: removeBrokers, limits: { ...limits, shutdown } },
    { ...rest, stopBrokers },
  );
}

export function reporterFor(onEvent: EventOptions["onEvent"]): Reporter {
  return {
    note: (message) => onEvent?.({ type: "note", message }),
    warn: (finding) => onEvent?.({ type: "warning", finding }),
    progress: (progress) => onEvent?.({ type: "progress", progress }),
  };
}
