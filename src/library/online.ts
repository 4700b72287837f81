import type { Snapshot } from "../model/cluster/snapshot.ts";
import { isRetriable, messageOf } from "../model/errors.ts";
import type { Outcome } from "../model/operation/operation.ts";
import { DEFAULT_SHUTDOWN_TIMEOUT_MS, type Shutdown } from "../model/operation/shutdown.ts";
import type { Environment } from "../operations/environment.ts";
import { proposeRun } from "../operations/lifecycle/propose.ts";
import { runOperation } from "../operations/lifecycle/run.ts";
import { surveyReadOnly } from "../operations/read/survey.ts";
import { monitoringOf } from "../session/monitoring.ts";
import { inSession, type Machine } from "../session/open.ts";
import { savedPlanOf } from "./offline.ts";
import { checked, EXECUTE_OPTIONS, READ_CLUSTER_OPTIONS, reporterFor, requestOf, sessionOptionsOf } from "./options.ts";
import type { Connection, ExecuteOptions, Plan, ReadClusterOptions } from "./types.ts";

/** The part of the library that talks to a cluster. Each call closes its connections before it returns. */

export async function readClusterOn(
  machine: Machine,
  connection: Connection,
  options: ReadClusterOptions,
): Promise<Snapshot> {
  const { sampleMs, prometheus } = checked("options", READ_CLUSTER_OPTIONS, options);
  options.signal?.throwIfAborted();
  const monitoring = await monitoringOf(machine, {
    prometheus: prometheus?.url,
    prometheusWindow: prometheus?.windowMs,
    prometheusConfig: prometheus?.config,
  });
  const reading = connected(machine, connection, options, async (env) => {
    const request = await requestOf({ rebalance: true }, env.reporter);
    const { snapshot, warnings } = await surveyReadOnly(env, { ...request, sampleMs, monitoring });
    for (const finding of warnings) env.reporter.warn(finding);
    return { ...snapshot, takenAt: new Date(machine.clock.wallMs()).toISOString() };
  });
  return reading.finally(() => options.signal?.throwIfAborted());
}

export async function executeOn(
  machine: Machine,
  connection: Connection,
  plan: Plan,
  options: ExecuteOptions,
): Promise<Outcome> {
  checked("options", EXECUTE_OPTIONS, options);
  const savedPlan = savedPlanOf(plan);
  if (options.signal?.aborted) return { kind: "unfinished" };
  return connected(machine, connection, options, async (env) => {
    const stopBrokers = options.stopBrokers && shutdownBy(options.stopBrokers);
    const shutdown = stopBrokers ? "command" : "operator";
    const request = await requestOf(plan.options, env.reporter, { savedPlan, shutdown, stopBrokers });
    try {
      const proposal = await proposeRun(env, request);
      for (const finding of [...proposal.warnings, ...proposal.leftBehind]) env.reporter.warn(finding);
      return env.signal.aborted ? { kind: "unfinished" } : await runOperation(env, request, proposal);
    } catch (error) {
      if (env.signal.aborted && isRetriable(error)) return { kind: "unfinished" };
      throw error;
    }
  });
}

/** The caller's signal, and a listener that throws, stop the work as Ctrl-C stops a command's. */
async function connected<T>(
  machine: Machine,
  connection: Connection,
  { signal, onEvent, reason }: ExecuteOptions,
  work: (env: Environment) => Promise<T>,
): Promise<T> {
  const listenerFailed = new AbortController();
  const thrown: unknown[] = [];
  const reporter = reporterFor((event) => {
    try {
      onEvent?.(event);
    } catch (error) {
      thrown.push(error);
      listenerFailed.abort();
    }
  });
  const origin = { via: "library", reason: reason?.trim() } as const;
  return inSession(machine, { ...(await sessionOptionsOf(connection)), reporter, origin }, ({ env, stop, ended }) => {
    const interrupt = (): void => {
      if (env.signal.aborted) return;
      stop();
      reporter.note("Interrupted: starting nothing new, and tidying up.");
    };
    for (const cause of [listenerFailed.signal, signal]) cause?.addEventListener("abort", interrupt, { signal: ended });
    if (signal?.aborted) interrupt();
    return work(env);
  }).finally(() => {
    if (thrown.length > 0) throw thrown[0];
  });
}

function shutdownBy(stopBrokers: NonNullable<ExecuteOptions["stopBrokers"]>): Shutdown {
  return {
    timeoutMs: DEFAULT_SHUTDOWN_TIMEOUT_MS,
    stop: (brokers, signal) =>
      new Promise((resolve) => {
        // The caller's function may not heed the signal.
        signal.addEventListener("abort", () => resolve("was ended"));
        (async () => stopBrokers(brokers, signal))().then(
          () => resolve(undefined),
          (error: unknown) => resolve(`failed (${messageOf(error)})`),
        );
      }),
  };
}
