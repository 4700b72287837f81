import * as z from "zod";
import { GOAL_NAMES } from "../../model/operation/plan.ts";
import { RESTART_STAGES, RESTART_UNITS } from "../../model/operation/restart.ts";
import { TASK_KINDS } from "../../model/operation/spec.ts";
import { remark } from "../service-record.ts";
import {
  brokerId,
  brokerIds,
  byBroker,
  logDir,
  offset,
  origin,
  phase,
  placement,
  rate,
  shutdown,
  shutdownStage,
  strings,
} from "./values.ts";

/** An operation as it is stored: when it is submitted, while it runs, and in the history. */

/** `log-dirs` and `cpu` are stored as `levelsDirs` and `levelsCpu`, which an older release passes over. */
const goals = z.array(z.enum(GOAL_NAMES).exclude(["log-dirs", "cpu"])).readonly();

export const moves = z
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

export const progress = z.object({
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

export const autoThrottle = z.object({
  leastBytesPerSec: z.number().positive(),
  mostBytesPerSec: z.number().positive(),
});

const settingValues = z.record(z.string(), z.string());

/** What the service has decided on by itself. */
export const task = z.object({ kind: z.enum(TASK_KINDS), brokerIds, reason: z.string() });

export const terms = z.object({
  copyWithinRack: z.boolean().optional(),
  placement: placement.optional(),
  maxMovesPerBroker: z.int().positive().optional(),
  deadAfterMs: z.number().optional(),
  logDirBytesPerSec: z.number().positive().optional(),
  /** The sources of regular expressions. */
  downtimeTopics: strings.optional(),
  stepGapMs: z.number().optional(),
  levelsDirs: z.boolean().optional(),
  levelsCpu: z.boolean().optional(),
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

export const submission = z.object({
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

export const restart = z.object({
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

export const pastOperation = submission
  .pick({ id: true, brokerIds: true, variant: true, subjectIds: true, by: true, task: true, logDir: true })
  .extend({
    phase,
    error: z.string().optional(),
    cancelReason: z.string().optional(),
    partitions: z.number(),
    bytes: z.number(),
    bytesCopied: z.number().optional(),
    origin: origin.optional(),
    createdAt: z.string(),
    updatedAt: z.string(),
  });

export const operation = submission.omit({ moves: true }).extend({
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
  origin: origin.optional(),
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

export type StoredSubmission = z.infer<typeof submission>;
export type StoredTerms = z.infer<typeof terms>;
