import * as z from "zod";
import { BALANCER_STATUSES, UNEVEN_LOAD_STATUSES } from "../model/balancer.ts";
import { BROKER_ROLES } from "../model/service.ts";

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
  roles: z.record(z.string(), z.enum(BROKER_ROLES)),
  /** By broker, how long it has been seen to be gone: a length of time, which needs no two clocks to agree. */
  goneForMs: z.record(z.string(), z.number()),
});

export type ServiceRecord = z.infer<typeof serviceRecord>;
