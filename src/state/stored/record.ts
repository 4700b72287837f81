import * as z from "zod";
import { remark, serviceRecord } from "../service-record.ts";
import { autoThrottle, moves, progress, restart, submission, task, terms } from "./operation.ts";
import { stateSchema } from "./state.ts";
import {
  brokerId,
  brokerIds,
  byBroker,
  holder,
  logDir,
  offset,
  origin,
  phase,
  placement,
  rate,
  shutdown,
  shutdownStage,
  strings,
  undo,
} from "./values.ts";

/** The stored format. A released record must keep parsing. Only codec.ts sees this folder's shapes; the rest use records.ts. */

/** Anyone may append a request. */
const request = z.discriminatedUnion("type", [
  /** It is passed over while another operation runs, unless it `suspends` that one. */
  z.object({ type: z.literal("submit"), operation: submission, suspends: z.string().optional() }),
  /** A person's has no `reason`, which is how the service knows it. `brokerIds` only names a removal in the history. */
  z.object({
    type: z.literal("cancel"),
    operationId: z.string(),
    reason: z.string().optional(),
    brokerIds: brokerIds.optional(),
  }),
  /** Asks the service to let go of the lease for a moment. */
  z.object({ type: z.literal("borrow") }),
  z.object({
    type: z.literal("throttle"),
    operationId: z.string(),
    bytesPerSec: rate,
    auto: autoThrottle.optional(),
  }),
  z.object({ type: z.literal("exclude"), brokerIds, reason: z.string().optional() }),
  z.object({ type: z.literal("include"), brokerIds }),
  z.object({ type: z.literal("pause"), operationId: z.string(), paused: z.boolean() }),
  /** By full key; null deletes. */
  z.object({ type: z.literal("settings"), changes: z.record(z.string(), z.string().nullable()) }),
  /** Without a policy it lifts the stored one. */
  z.object({ type: z.literal("placement"), policy: placement.optional() }),
  z.object({ type: z.literal("note-throttles"), saved: z.array(undo).readonly(), settled: strings }),
  /** Configs that were changed under a state topic which has since been deleted. */
  z.object({ type: z.literal("adopt"), saved: z.array(undo).readonly() }),
]);

/** Only the lease holder's changes count. */
const change = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("phase"),
    phase,
    emptied: z.boolean().optional(),
    shutdown: shutdown.optional(),
    error: z.string().optional(),
    /** A repeat must not reach the operation that has taken this one's place. */
    operationId: z.string().optional(),
  }),
  z.object({ type: z.literal("planned"), moves, task: task.optional() }),
  /** A resume has given new limits. */
  z.object({ type: z.literal("terms"), terms }),
  z.object({ type: z.literal("tuned"), bytesPerSec: z.number().positive(), laggards: strings }),
  z.object({ type: z.literal("intent"), started: strings, saved: z.array(undo).readonly(), settled: strings }),
  z.object({ type: z.literal("exclude"), brokerIds }),
  z.object({ type: z.literal("include"), brokerIds, logDir: logDir.optional() }),
  z.object({ type: z.literal("cordons-synced"), asked: z.int() }),
  z.object({ type: z.literal("demote"), brokerIds, backByMs: z.number().optional() }),
  z.object({ type: z.literal("restart"), restart }),
  /** The running operation has made way for the next one. */
  z.object({ type: z.literal("suspend") }),
  z.object({ type: z.literal("restore"), brokerIds }),
  z.object({ type: z.literal("shutdown"), stage: shutdownStage }),
  z.object({ type: z.literal("unregistered"), brokerId }),
  z.object({ type: z.literal("facts"), racks: byBroker(z.string()), configKeys: byBroker(strings) }),
]);

const remarks = z.array(remark).optional();

const entry = z.discriminatedUnion("type", [
  z.object({ type: z.literal("request"), id: z.string(), request, origin: origin.optional() }),
  z.object({ type: z.literal("claim"), holder, afterOffset: offset }),
  z.object({ type: z.literal("renew"), epoch: offset, service: z.boolean(), progress: progress.optional(), remarks }),
  z.object({ type: z.literal("release"), epoch: offset }),
  /** From the service that leads, or that waits while a command holds the lease. */
  z.object({ type: z.literal("service"), holder, service: serviceRecord }),
  /** Numbered within the epoch, so that a copy which a retry delivers late cannot undo a newer change. */
  z.object({ type: z.literal("change"), epoch: offset, number: z.int(), change, remarks }),
  z.object({ type: z.literal("checkpoint"), epoch: offset, lastOffset: offset, state: stateSchema }),
  z.object({ type: z.literal("chunk"), id: z.string(), index: z.int().nonnegative(), text: z.string() }),
  z.object({ type: z.literal("commit"), id: z.string(), chunks: z.int().positive() }),
]);

export const recordSchema = z.object({ version: z.literal([1, 2]), at: z.string(), entry });
/** What the records of every release have in common. */
export const envelope = z.object({
  version: z.int().positive(),
  at: z.iso.datetime(),
  entry: z.object({ type: z.string() }),
});

export type StoredRecord = z.infer<typeof recordSchema>;
export type StoredRequest = z.infer<typeof request>;
export type StoredChange = z.infer<typeof change>;
