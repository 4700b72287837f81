import { SETTING_PREFIX } from "../../model/config/settings.ts";
import type { UnevenLoad } from "../../model/operation/balancer.ts";
import type { ServiceStatus } from "../../model/operation/service.ts";
import { paragraph, printable, type Style } from "./style.ts";

/** The service's status in Confluent's forms, which scripts grep, followed by our own lines. */

export const NOT_RUNNING = "NOT_RUNNING";

export function renderServiceStatus(service: ServiceStatus, style: Style): string {
  if (service.kind !== "running") return `Balancer status: ${NOT_RUNNING}\n${paragraph(absenceLine(service), style)}`;
  const { report, holder } = service;
  const lines = [
    `Balancer status: ${report.status}`,
    ...(report.error ? [`Error description: ${report.error.message}`] : []),
    `Balancer is running on: ${holder.host} (process ${holder.pid})`,
  ];
  const advice =
    report.status === "DISABLED"
      ? `It carries out the operations that people ask for, and begins none itself. To switch it on: kafka-configs --entity-type brokers --entity-default --alter --add-config ${SETTING_PREFIX}enable=true`
      : report.error?.next;
  return lines.map((line) => `${printable(line)}\n`).join("") + (advice ? paragraph(advice, style) : "");
}

/** The head of `--describe`. A cluster that has never had a service is not told of one. */
export function renderUnevenLoad(service: ServiceStatus, style: Style): string {
  const report = service.kind === "running" ? service.report : undefined;
  const linesOf = (label: string, load: UnevenLoad | undefined): string[] =>
    load
      ? [
          ` ${label}: ${load.status}`,
          ...(load.updatedAt ? [` Last Update Time: ${load.updatedAt.slice(0, 19).replace("T", "_")} UTC`] : []),
          ...(load.error ? [` Error description: ${load.error}`] : []),
        ]
      : [];
  const lines = [
    "Uneven load balance status:",
    ...linesOf("Current", report?.unevenLoad ?? { status: "DISABLED" }),
    ...linesOf("Previous", report?.previousUnevenLoad),
  ];
  const absence = service.kind === "stopped" ? paragraph(absenceLine(service), style) : "";
  return lines.map((line) => `${printable(line)}\n`).join("") + absence;
}

function absenceLine(service: Exclude<ServiceStatus, { kind: "running" }>): string {
  if (service.kind === "never-run")
    return "No kafka-balancer service has run on this cluster. The commands that remove brokers and rebalance work without one.";
  const { holder, lastHeardAt } = service;
  return `The kafka-balancer service is stopped, so nothing is balanced, and no lost replica is rebuilt. It was last heard at ${lastHeardAt}, as process ${holder.pid} on ${holder.host}.`;
}
