import { DEFAULT_REQUEST_TIMEOUT_MS } from "../../model/cluster/connection.ts";
import type { Health } from "../../model/health.ts";
import { judgeHealth } from "../../operations/read/health.ts";
import { HealthObserver, observationOfFile } from "../../operations/read/observe-health.ts";
import { healthJson } from "../../report/json/health.ts";
import { renderHealth } from "../../report/text/health.ts";
import type { Style } from "../../report/text/style.ts";
import { inSession } from "../../session/open.ts";
import { repeatedOf } from "../advisor/run.ts";
import type { CommonFlags } from "../flags/common.ts";
import { requestOf, surveyFor } from "../operation/request.ts";
import { connectionOf } from "../runtime/connection.ts";
import type { Invocation } from "../runtime/console.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { watch } from "./watch.ts";

export interface Flags extends CommonFlags {
  readonly watch?: boolean;
  readonly interval?: number;
  readonly allBrokers?: boolean;
  readonly minIsr?: number;
}

const DEFAULT_INTERVAL_MS = 2000;
/** Whoever asks is often in an incident, and should hear soon that something does not answer. */
const IMPATIENT_TIMEOUT_MS = 5000;

export async function showStatus(
  run: Invocation<Flags> & { readonly planningWords: readonly string[] },
): Promise<ExitCode> {
  const { flags, context, console } = run;
  // As for a rebalance, so that every topic's configs are read.
  const request = await requestOf(run, { kind: "rebalance" }, { levelling: {} });
  const render = (health: Health, style: Style): string => renderHealth(health, style, flags);
  const show = (health: Health): ExitCode => {
    console.result(healthJson(health), (style) => render(health, style));
    return flags.check && health.problems.length > 0 ? EXIT.pending : EXIT.done;
  };
  if (flags.snapshot !== undefined) {
    const { snapshot } = await surveyFor(run, request);
    return show(judgeHealth(observationOfFile(snapshot), request, repeatedOf(run, undefined), flags.minIsr));
  }

  const given = await connectionOf(run);
  const connection =
    given.requestTimeoutMs === DEFAULT_REQUEST_TIMEOUT_MS
      ? { ...given, requestTimeoutMs: IMPATIENT_TIMEOUT_MS }
      : given;
  return inSession(context, { connection, stateFile: flags.stateFile, reporter: console }, async ({ env, stop }) => {
    const observer = new HealthObserver(env, request);
    const look = async (): Promise<Health> =>
      judgeHealth(await observer.observe(), request, repeatedOf(run, connection));
    if (!flags.watch) return show(await look());
    const interrupted = context.catchInterrupts();
    // There is nothing to tidy up, so a look that hangs is cut off.
    interrupted.addEventListener("abort", () => {
      stop();
      env.cluster.close();
    });
    return watch(context, flags.interval ?? DEFAULT_INTERVAL_MS, interrupted, async () =>
      render(await look(), console.styleOf(context.stdout)),
    );
  });
}
