import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { socketReason } from "../kafka/connection/failures.ts";
import { OperatorError } from "../model/errors.ts";
import type { Labels, MetricsServer, PrometheusEndpoint, QueryRange, Series } from "../model/monitoring.ts";
import { formatBytes, formatDuration } from "../model/units.ts";

const TIMEOUT_MS = 60_000;
const ANSWER_LIMIT_BYTES = 256 * 1024 ** 2;
const MOST_QUOTED_CHARACTERS = 300;

type Point = Series["points"][number];

interface Answer {
  readonly status?: unknown;
  readonly error?: unknown;
  readonly warnings?: unknown;
  readonly data?: { readonly result?: readonly { metric?: Labels; value?: Point; values?: Point[] }[] };
}

/** Prometheus's HTTP API, which Thanos, Mimir and VictoriaMetrics serve too. */
export class PrometheusClient implements MetricsServer {
  readonly origin: string;

  constructor(private readonly endpoint: PrometheusEndpoint) {
    this.origin = endpoint.url.origin;
  }

  async query(expression: string, range?: QueryRange, signal?: AbortSignal): Promise<Series[]> {
    const times = range && { start: `${range.startSec}`, end: `${range.endSec}`, step: `${range.stepSec}` };
    const form = new URLSearchParams({ query: expression, ...times });
    const { status, body } = await this.post(range ? "query_range" : "query", form, signal);
    if (status === 401 || status === 403) {
      const next = "Set KAFKA_BALLAST_PROMETHEUS_TOKEN, or KAFKA_BALLAST_PROMETHEUS_USERNAME and _PASSWORD.";
      throw this.failure("PROMETHEUS_LOGIN", `wants other credentials (HTTP ${status})`, next);
    }
    const answer = answerIn(body);
    if (answer.status === "error" && typeof answer.error === "string") {
      const next = "Correct the query in --prometheus-config, or narrow it with a selector or --prometheus-window.";
      throw this.failure("PROMETHEUS_QUERY", "refused a query", next, [answer.error, expression]);
    }
    const result = answer.data?.result;
    if (status >= 500 || status === 429)
      throw this.failure("PROMETHEUS_UNREACHABLE", `answered HTTP ${status}`, "Try again once it is well.");
    if (answer.status !== "success" || !Array.isArray(result) || !result.every(isSeries)) {
      const what =
        status >= 300 && status < 400 ? `a redirect (HTTP ${status}), which is not followed` : `HTTP ${status}`;
      const next = "Give --prometheus the URL that /api/v1/query is found under.";
      throw this.failure("PROMETHEUS_UNREACHABLE", `answered with no metrics: ${what}`, next);
    }
    // This is how Thanos says that a store did not answer. Remarks on the query itself begin with "PromQL".
    const warnings = [answer.warnings ?? []].flat().map(String);
    if (warnings.some((warning) => !warning.startsWith("PromQL")))
      throw this.failure("METRICS_PARTIAL", "gave only part of an answer", "Try again once it is well.", warnings);
    return result.map(({ metric = {}, value, values }) => ({
      labels: metric,
      points: values ?? (value ? [value] : []),
    }));
  }

  /** Follows no redirect, so that credentials go only where the URL says. */
  private async post(
    path: string,
    form: URLSearchParams,
    stop?: AbortSignal,
  ): Promise<{ status: number; body: string }> {
    const url = new URL(this.endpoint.url);
    url.pathname = `${url.pathname.replace(/\/(api\/v1(\/query(_range)?)?)?\/*$/, "")}/api/v1/${path}`;
    const headers = {
      ...(await this.endpoint.headers()),
      "accept-encoding": "gzip",
      "content-type": "application/x-www-form-urlencoded",
    };
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const options = { method: "POST", headers, agent: false, ca: this.endpoint.ca, signal: timeout };
    const request = (url.protocol === "https:" ? https : http).request(url, options);
    const abort = (): void => void request.destroy(new Error("interrupted"));
    stop?.addEventListener("abort", abort);
    try {
      // Once the answer has begun, a failure is reported on it too.
      request.on("error", () => undefined).end(String(form));
      const [response] = (await once(request, "response")) as [IncomingMessage];
      const isZipped = response.headers["content-encoding"] === "gzip";
      const chunks: Buffer[] = [];
      let sizeBytes = 0;
      for await (const chunk of isZipped ? pipeline(response, createGunzip(), () => undefined) : response) {
        sizeBytes += chunk.length;
        if (sizeBytes > ANSWER_LIMIT_BYTES) throw new Error(`its answer is over ${formatBytes(ANSWER_LIMIT_BYTES)}`);
        chunks.push(chunk);
      }
      return { status: response.statusCode ?? 0, body: Buffer.concat(chunks).toString() };
    } catch (caught) {
      const error = caught as NodeJS.ErrnoException;
      const isNotTls = error.code === "EPROTO";
      const reason = timeout.aborted ? `no answer within ${formatDuration(TIMEOUT_MS)}` : socketReason(error);
      const next = /CERT|SIGNATURE/.test(error.code ?? "")
        ? "Name the certificate of its authority as ca_file in --prometheus-config."
        : "Check --prometheus, and that this machine can reach that address.";
      throw this.failure(
        "PROMETHEUS_UNREACHABLE",
        `cannot be read: ${isNotTls ? "it does not speak TLS" : reason}`,
        next,
      );
    } finally {
      stop?.removeEventListener("abort", abort);
    }
  }

  private failure(code: string, what: string, next: string, quoted?: readonly string[]): OperatorError {
    const details = quoted?.map((line) => line.slice(0, MOST_QUOTED_CHARACTERS));
    return new OperatorError({ code, message: `Prometheus at ${this.origin} ${what}.`, details, next });
  }
}

/** Anything else that a server says is never shown: a proxy's error page may repeat the request. */
function answerIn(body: string): Answer {
  try {
    return { ...JSON.parse(body) };
  } catch {
    return {};
  }
}

function isSeries(item: { value?: unknown; values?: unknown } | null): boolean {
  const points = item?.values ?? [item?.value];
  return Array.isArray(points) && points.every(Array.isArray);
}
