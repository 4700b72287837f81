import * as z from "zod";
import { UNTHROTTLED } from "../model/config/keys.ts";
import { ENDED_PHASES, RUNNING_PHASES } from "../model/operation/operation.ts";
import { GOAL_NAMES } from "../model/operation/plan.ts";
import { RESTART_STAGES, RESTART_UNITS } from "../model/operation/restart.ts";
import { SHUTDOWN_MODES, TASK_KINDS } from "../model/operation/spec.ts";
import { remark, serviceRecord } from "./service-record.ts";

/** The stored format. A released record must keep parsing. Only codec.ts sees these shapes; the rest use records.ts. */

const brokerId = z.int().nonnegative();
const brokerIds = z.array(brokerId).readonly();
const offset = z.int();
/** JSON writes the rate of an unthrottled run as null. */
const rate = z.union([z.number().positive(), z.null().transform(() => UNTHROTTLED)]);
const phase = z.enum([...RUNNING_PHASES, ...ENDED_PHASES]);
const shutdown = z.enum(SHUTDOWN_MODES);
const shutdownStage = z.enum(["not-run", "started", "ran"]);
const strings = z.array(z.string()).readonly();
const byBroker = <T extends z.ZodType>(value: T): z.ZodRecord<z.ZodString, T> => z.record(z.string(), value);

const logDir = z.object({ brokerId, path: z.string() });
/** `log-dirs` is stored as `levelsDirs`. */
const goals = z.array(z.enum(GOAL_NAMES).exclude(["log-dirs"])).readonly();

const moves = z
  .array(
    z.object({
      topic: z.string(),
      partition: z.int(),
      from: brokerIds,
      replicas: brokerIds,
      source: brokerId,
      sizeBytes: z.number(),
      topicId: z.string().optional(),
      wave: z.int().optional(),
      handsOver: z.boolean().optional(),
      via: z
        .array(z.object({ replicas: brokerIds, source: brokerId }))
        .readonly()
        .optional(),
      logDirs: strings.optional(),
      fromDirs: strings.optional(),
    }),
  )
  .readonly();

const holder = z.object({
  id: z.string(),
  host: z.string(),
  pid: z.int(),
  service: z.boolean(),
});

const progress = z.object({
  partitionsDone: z.number(),
  partitionsMoving: z.number(),
  partitionsTotal: z.number(),
  bytesCopied: z.number(),
  bytesTotal: z.number(),
  bytesPerSec: z.number().optional(),
  remainingMs: z.number().optional(),
  waitingFor: z.string().optional(),
  movingNames: strings.optional(),
  catchingUp: z.boolean().optional(),
});

/** A config that we changed. `ours` is every value that we wrote, or for a throttle list the entries that we added. */
const undo = z.object({
  resource: z.object({ type: z.enum(["topic", "broker"]), name: z.string() }),
  key: z.string(),
  before: z.string().nullable(),
  ours: strings,
});

const autoThrottle = z.object({ leastBytesPerSec: z.number().positive(), mostBytesPerSec: z.number().positive() });

const settingValues = z.record(z.string(), z.string());

/** What the service has decided on by itself. */
const task = z.object({ kind: z.enum(TASK_KINDS), brokerIds, reason: z.string() });

const placement = z.object({
  pools: z.record(z.string(), brokerIds),
  topics: z
    .array(z.object({ match: z.string(), pool: z.string().optional(), leaderRacks: strings.optional() }))
    .readonly(),
});

const terms = z.object({
  copyWithinRack: z.boolean().optional(),
  placement: placement.optional(),
  maxMovesPerBroker: z.int().positive().optional(),
  deadAfterMs: z.number().optional(),
  logDirBytesPerSec: z.number().positive().optional(),
  /** The sources of regular expressions. */
  downtimeTopics: strings.optional(),
  stepGapMs: z.number().optional(),
  levelsDirs: z.boolean().optional(),
  rackAware: z.boolean(),
  replacements: byBroker(brokerId).readonly().optional(),
  removeVoter: z.literal(true).optional(),
  racks: byBroker(z.string()),
  diskBytes: byBroker(z.number()),
  typed: z
    .object({
      settings: z.object({ file: settingValues.optional(), override: settingValues.optional() }).optional(),
      goals,
      tolerancePercent: z.number(),
      allowFewerRacks: z.boolean(),
      skipOffline: z.boolean(),
      shutdown,
    })
    .optional(),
  levelling: z
    .object({
      goals,
      tolerancePercent: z.number(),
      fill: brokerIds.optional(),
      maxBytes: z.number().optional(),
      maxMoves: z.number().optional(),
      /** The only ones that may move. */
      topics: strings,
    })
    .optional(),
});

const submission = z.object({
  id: z.string(),
  kind: z.enum(["remove-brokers", "rebalance"]),
  variant: z.enum(["reassignment", "rollback", "demotion", "restoration", "recovery", "restart"]).optional(),
  brokerIds,
  task: task.optional(),
  /** The brokers that are demoted, restored, recovered or restarted. */
  subjectIds: brokerIds.optional(),
  by: z.enum(RESTART_UNITS).optional(),
  backByMs: z.number().optional(),
  /** The brokers whose exclusion a rollback lifts. */
  reopens: brokerIds.optional(),
  /** The log directory that is emptied, and the one that a rollback opens again. */
  logDir: logDir.optional(),
  reopensDir: logDir.optional(),
  throttleBytesPerSec: rate,
  autoThrottle: autoThrottle.optional(),
  shutdown,
  /** From `--plan`: nothing else may be moved. */
  savedPlan: z.boolean(),
  /** Of that plan's moves, the ones that were in place already too. */
  planDigest: z.string().optional(),
  terms: terms.optional(),
  moves,
});

const restart = z.object({
  doneIds: brokerIds,
  step: z
    .object({
      stage: z.enum(RESTART_STAGES),
      nodeIds: brokerIds,
      brokerIds,
      restoredIds: brokerIds,
      marks: byBroker(z.number()).readonly(),
      stoppedIds: brokerIds,
      mayStopUntilMs: z.number().optional(),
    })
    .optional(),
});

/** Anyone may append a request. */
const request = z.discriminatedUnion("type", [
  /** It is passed over while another operation runs, unless it `suspends` that one. */
  z.object({ type: z.literal("submit"), operation: submission, suspends: z.string().optional() }),
  /** A person's has no reason. */
  z.object({ type: z.literal("cancel"), operationId: z.string(), reason: z.string().optional() }),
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

const pastOperation = submission
  .pick({ id: true, brokerIds: true, variant: true, subjectIds: true, by: true, task: true, logDir: true })
  .extend({
    phase,
    error: z.string().optional(),
    cancelReason: z.string().optional(),
    partitions: z.number(),
    bytes: z.number(),
    createdAt: z.string(),
    updatedAt: z.string(),
  });

const operation = submission.omit({ moves: true }).extend({
  phase,
  /** The first plan, then one for each re-scan that found more to move. */
  rounds: z.array(moves),
  started: z.array(z.string()),
  /** What earlier runs of the same job started, for a rollback. */
  earlier: moves.optional(),
  cancelRequested: z.boolean(),
  cancelReason: z.string().optional(),
  /** The live throttle setting when its rate was last chosen. The service passes on any other. */
  liveThrottle: z.string().optional(),
  createdAt: z.string().optional(),
  paused: z.boolean().optional(),
  /** The replicas for whose sake `--throttle auto` last backed off. */
  laggards: strings.optional(),
  shutdownStage,
  restart: restart.optional(),
  /** Its replica lists may have been reordered meanwhile. */
  wasSuspended: z.boolean().optional(),
  error: z.string().optional(),
  updatedAt: z.string(),
  progress: progress.optional(),
  /** The latest, each with the offset of its record. */
  remarks: z.array(z.object({ offset, remark })).optional(),
});

const stateSchema = z.object({
  /** The epoch is the offset of the claim that won. */
  lease: z.object({ epoch: offset, holder, renewedAt: z.string(), lastChange: z.int() }).nullable(),
  lastHolderOffset: offset,
  /** A command waits for the lease, so services stand back. The next claim ends that. */
  leaseWanted: z.boolean().default(false),
  service: serviceRecord.extend({ holder, offset, at: z.string() }).optional(),
  history: z.array(pastOperation).default([]),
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

const remarks = z.array(remark).optional();

const entry = z.discriminatedUnion("type", [
  z.object({ type: z.literal("request"), id: z.string(), request }),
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
export type StoredState = z.infer<typeof stateSchema>;
export type StoredSubmission = z.infer<typeof submission>;
export type StoredTerms = z.infer<typeof terms>;
export type StoredRequest = z.infer<typeof request>;
export type StoredChange = z.infer<typeof change>;
