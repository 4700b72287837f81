import { DEFAULT_WINDOW_MS, type Monitoring } from "../model/monitoring.ts";
import type { Machine } from "./open.ts";

export interface MonitoringFlags {
  readonly prometheus?: string;
  readonly prometheusWindow?: number;
  readonly prometheusConfig?: string;
}

/** Reads the files, and sends nothing yet. */
export async function monitoringOf(
  { connectPrometheus }: Pick<Machine, "connectPrometheus">,
  { prometheus, prometheusWindow = DEFAULT_WINDOW_MS, prometheusConfig }: MonitoringFlags,
): Promise<Monitoring | undefined> {
  if (prometheus === undefined) return undefined;
  const { readPrometheusSettings } = await import("../formats/prometheus-file.ts");
  const { endpoint, ...settings } = await readPrometheusSettings(prometheus, prometheusConfig, process.env);
  const server = connectPrometheus?.(endpoint) ?? new (await import("./prometheus.ts")).PrometheusClient(endpoint);
  return { ...settings, server, windowMs: prometheusWindow };
}
