import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { eventually } from "./clients.ts";
import { DIE_WITH_PARENT } from "./local-kafka.ts";

export interface PrometheusOptions {
  /** Each `host:port` is scraped at /metrics, and its series get the labels. */
  targets?: { address: string; labels?: Record<string, string> }[];
  scrapeMs?: number;
  /** Further keys of the scrape job, such as `authorization`. */
  job?: object;
  ruleFiles?: string[];
  /** Samples from before the start, as OpenMetrics lines that end in their time in seconds. */
  history?: string[];
}

export type LocalPrometheus = Awaited<ReturnType<typeof startPrometheus>>;

/** For `describe.runIf`. Without prometheus and promtool on PATH such tests are skipped, and in CI they fail. */
export function hasPrometheus() {
  if (["prometheus", "promtool"].every((name) => spawnSync(name, ["--version"]).status === 0)) return true;
  if (process.env.CI === "true") throw new Error("These tests need prometheus and promtool on PATH.");
  console.error("Skipped, since prometheus or promtool is not on PATH.");
  return false;
}

/** A real Prometheus on a free loopback port. It takes about five seconds more to begin scraping. */
export async function startPrometheus({ targets = [], scrapeMs = 1000, job, ruleFiles, history }: PrometheusOptions) {
  const dir = mkdtempSync(join(tmpdir(), "ballast-prometheus-"));
  const [config, data] = [join(dir, "prometheus.yml"), join(dir, "data")];
  const static_configs = targets.map(({ address, labels }) => ({ targets: [address], labels }));
  writeFileSync(
    config,
    JSON.stringify({
      global: { scrape_interval: `${scrapeMs}ms`, evaluation_interval: `${scrapeMs}ms` },
      rule_files: ruleFiles,
      scrape_configs: [{ job_name: "kafka", static_configs, ...job }],
    }),
  );
  if (history) {
    writeFileSync(join(dir, "history"), `${history.join("\n")}\n# EOF\n`);
    execFileSync("promtool", ["tsdb", "create-blocks-from", "openmetrics", join(dir, "history"), data]);
  }
  const flags = [`--config.file=${config}`, `--storage.tsdb.path=${data}`, "--web.listen-address=127.0.0.1:0"];
  const server = spawn("sh", ["-c", DIE_WITH_PARENT, "sh", "prometheus", ...flags]);
  const exited = once(server, "exit");
  let log = "";
  server.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const stop = async () => {
    server.kill("SIGKILL");
    await exited;
    rmSync(dir, { recursive: true, force: true });
  };

  const address = () => /Listening on" address=(\S+)/.exec(log)?.[1];
  await eventually(() => server.exitCode !== null || (log.includes("ready to receive") && address() !== undefined));
  if (server.exitCode !== null) {
    await stop();
    throw new Error(`Prometheus did not start:\n${log}`);
  }
  const url = `http://${address()}`;
  /** The series that an expression gives now. */
  const query = async (expression: string): Promise<{ labels: Record<string, string>; value: number }[]> => {
    const body = new URLSearchParams({ query: expression });
    const { data, error } = await (await fetch(`${url}/api/v1/query`, { method: "POST", body })).json();
    if (error) throw new Error(`${expression}: ${error}`);
    return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  };
  return { url, query, stop };
}
