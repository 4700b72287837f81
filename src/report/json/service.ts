import type { ServiceStatus } from "../../model/operation/service.ts";
import { NOT_RUNNING } from "../text/service.ts";
import type { Json } from "./findings.ts";
import { findingsJson } from "./findings.ts";

export function serviceJson(service: ServiceStatus): Json {
  const report = service.kind === "running" ? service.report : undefined;
  const { unevenLoad, previousUnevenLoad, error } = report ?? {};
  return {
    balancer_status: report?.status ?? NOT_RUNNING,
    balancer_error: error ? findingsJson([error])[0] : null,
    service:
      service.kind === "never-run"
        ? null
        : {
            running: service.kind === "running",
            host: service.holder.host,
            pid: service.holder.pid,
            last_heard_at: service.kind === "stopped" ? service.lastHeardAt : null,
          },
    uneven_load_status: unevenLoad?.status ?? "DISABLED",
    uneven_load_updated_at: unevenLoad?.updatedAt ?? null,
    uneven_load_error: unevenLoad?.error ?? null,
    previous_uneven_load_status: previousUnevenLoad?.status ?? null,
    previous_uneven_load_updated_at: previousUnevenLoad?.updatedAt ?? null,
  };
}
