import type { Settings } from "../config/settings.ts";
import type { Finding } from "../errors.ts";
import type { BalancerStatus, UnevenLoad } from "./balancer.ts";
import type { LeaseHolder } from "./operation.ts";

/** What the kafka-balancer service puts on record about itself, for commands on other machines. */

/** "new" is to be filled, "drained" was emptied by somebody, and "unused" is empty by nobody's doing. */
export const BROKER_ROLES = ["new", "used", "unused", "drained"] as const;
export type BrokerRole = (typeof BROKER_ROLES)[number];

export interface ServiceReport {
  readonly status: BalancerStatus;
  readonly error?: Finding;
  readonly unevenLoad: UnevenLoad;
  readonly previousUnevenLoad?: UnevenLoad;
  readonly findings: readonly Finding[];
}

export const STARTING_REPORT: ServiceReport = { status: "STARTING", unevenLoad: { status: "STARTING" }, findings: [] };

export function levelsUnevenLoad({ enabled, unevenLoadTrigger }: Settings): boolean {
  return enabled && unevenLoadTrigger === "ANY_UNEVEN_LOAD";
}

export type ServiceStatus =
  | { readonly kind: "never-run" }
  | { readonly kind: "stopped"; readonly holder: LeaseHolder; readonly lastHeardAt: string }
  | { readonly kind: "running"; readonly holder: LeaseHolder; readonly report: ServiceReport };
