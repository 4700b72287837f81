import * as z from "zod";
import { BALANCER_STATUSES, UNEVEN_LOAD_STATUSES } from "../model/operation/balancer.ts";
import { BROKER_ROLES } from "../model/operation/service.ts";

const finding = z.object({
  code: z.string(),
  message: z.string(),
  details: z.array(z.string()).readonly().optional(),
  next: z.string().optional(),
});

/** A step or a warning of the operation that a service drives, for the command that follows it. */
export const remark = z.union([z.string(), finding]);
export type Remark = z.infer<typeof remark>;

const unevenLoad = z.object({
  status: z.enum(UNEVEN_LOAD_STATUSES),
  updatedAt: z.string().optional(),
  error: z.string().optional(),
});

/** What the service knows of each broker's past. */
const knownBrokers = z.object({
  roles: z.record(z.string(), z.enum(BROKER_ROLES)),
  /** The new brokers that have been seen to hold replicas. Not a role, which an older release could not read. */
  newInUse: z.array(z.int()).optional(),
  /** What the roles take account of: the newest operation that has ended, and by broker when its removal ended. */
  heeded: z.object({ operationId: z.string().optional(), removals: z.record(z.string(), z.string()) }).optional(),
});
export type KnownBrokers = z.infer<typeof knownBrokers>;

/** What a service shows to commands, and what it leaves to the service that comes after it. */
export const serviceRecord = z.object({
  report: z.object({
    status: z.enum(BALANCER_STATUSES),
    error: finding.optional(),
    unevenLoad,
    previousUnevenLoad: unevenLoad.optional(),
    findings: z.array(finding).readonly(),
  }),
  /** Set by its last record. */
  stopped: z.boolean(),
  /** Those of its own file and flags. */
  settings: z.record(z.string(), z.string()),
  ...knownBrokers.shape,
  /** By broker, how long it has been seen to be gone. */
  goneForMs: z.record(z.string(), z.number()),
  /** When that was, by the controller's clock, so that no two services' clocks need agree. */
  goneAsOfMs: z.number().optional(),
});

export type ServiceRecord = z.infer<typeof serviceRecord>;
