import * as z from "zod";
import { ADJUSTMENT_KINDS } from "../../model/operation/history.ts";
import { serviceRecord } from "../service-record.ts";
import { operation, pastOperation } from "./operation.ts";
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
  shutdown,
  strings,
  undo,
} from "./values.ts";

/** The state, as a checkpoint stores it. */

const adjustment = z.object({
  id: z.string(),
  kind: z.enum(ADJUSTMENT_KINDS),
  at: z.string(),
  origin,
  brokerIds: brokerIds.optional(),
  operationId: z.string().optional(),
  value: z.string().optional(),
});

export const stateSchema = z.object({
  /** The epoch is the offset of the claim that won. */
  lease: z.object({ epoch: offset, holder, renewedAt: z.string(), lastChange: z.int() }).nullable(),
  lastHolderOffset: offset,
  /** A command waits for the lease, so services stand back. The next claim ends that. */
  leaseWanted: z.boolean().default(false),
  service: serviceRecord.extend({ holder, offset, at: z.string() }).optional(),
  history: z.array(pastOperation).default([]),
  /** Newest first. Apart from the operations, since an older release would take one for a rebalance. */
  adjustments: z.array(adjustment).default([]),
  rests: z.array(z.object({ names: strings, untilMs: z.number() })).default([]),
  requestIds: z.array(z.string()),
  /** The running operation, or else the last one. */
  operation: operation.nullable(),
  /** Maintenance that begins as soon as the lease holder has suspended the running operation. */
  next: operation.optional(),
  /** It runs again when the running operation has ended. */
  suspended: operation.optional(),
  removals: byBroker(
    z.object({
      brokerId,
      phase,
      emptied: z.boolean(),
      shutdown,
      replacedBy: brokerId.optional(),
      removeVoter: z.literal(true).optional(),
      error: z.string().optional(),
      updatedAt: z.string(),
    }),
  ),
  latestRemoval: brokerIds,
  /** By directory name. */
  dirRemovals: z
    .record(
      z.string(),
      logDir.extend({
        phase,
        emptied: z.boolean(),
        closed: z.boolean(),
        error: z.string().optional(),
        updatedAt: z.string(),
      }),
    )
    .default(() => ({})),
  /** By a removal. */
  excluded: z.array(brokerId),
  /** By an operator. */
  exclusions: byBroker(z.object({ reason: z.string() })).default(() => ({})),
  /** How often the cordons have needed another look, and how many of those times a lease holder has dealt with. */
  cordonsAsked: z.int().default(0),
  cordonsSynced: z.int().default(0),
  demoted: brokerIds.default([]),
  /** By demoted broker, the wall time until which it is neither healed nor given up on. */
  backByMs: byBroker(z.number()).default(() => ({})),
  /** By partition name: its order before any demotion, then every order that maintenance has given it. */
  orders: z.record(z.string(), z.array(brokerIds)).default(() => ({})),
  /** By config name. An entry stays until the config is seen to be back, however long its broker is down. */
  undo: z.record(z.string(), undo),
  /** The same for a plain `--execute`, which holds no lease. Only `--verify` and its like put these back. */
  scriptUndo: z.record(z.string(), undo).default({}),
  racks: byBroker(z.string()),
  /** The names, never the values, of a leaving broker's own configs, read while it was up. */
  configKeys: byBroker(strings),
  placement: placement.optional(),
  /** The live `confluent.balancer.*` settings, by full key. */
  settings: z.record(z.string(), z.string()).default({}),
});

export type StoredState = z.infer<typeof stateSchema>;
