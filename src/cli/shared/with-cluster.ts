import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { StateFile } from "../../formats/state-file.ts";
import type { LeaseHolder } from "../../model/operation/operation.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import type { Environment } from "../../operations/environment.ts";
import type { CommonFlags } from "../flags/common.ts";
import { connectionOf } from "./connection.ts";
import { type Context, EXIT, type ExitCode } from "./context.ts";

/** After being told to stop, a command that hangs on the cluster has its connections closed under it. */
export const STOP_WITHIN_MS = 6000;

/** A command's connection to the cluster, and the means to stop its work. */
export interface Connected {
  readonly env: Environment;
  /** Call just before the first change: from then on a signal, or `--wait-timeout`, stops the work in good order. */
  guardChanges(): void;
  /** The exit code for work that was stopped. */
  stoppedCode(): ExitCode;
}

export type Machine = Pick<Context, "clock" | "connect">;

/** As much of an invocation as the library has too. */
interface Caller {
  readonly flags: CommonFlags;
  readonly context: Machine & Pick<Context, "catchInterrupts">;
  readonly console: Reporter;
}

export function thisProcess(): LeaseHolder {
  return { id: randomUUID(), host: hostname(), pid: process.pid, service: false, pauses: true };
}

export async function withCluster<T>(
  { flags, context, console }: Caller,
  work: (connected: Connected) => Promise<T>,
): Promise<T> {
  const { clock } = context;
  const { stateFile, waitTimeout } = flags;
  const cluster = await context.connect(await connectionOf({ flags, console }));
  const [stop, ended] = [new AbortController(), new AbortController()];
  const after = (ms: number, act: () => void): void =>
    void clock.sleep(ms, ended.signal).then(() => ended.signal.aborted || act());
  const stopWith = (code: ExitCode): void => {
    if (stop.signal.aborted || ended.signal.aborted) return;
    console.note(
      `${code === EXIT.unfinished ? "--wait-timeout has passed" : "Interrupted"}: starting nothing new, and tidying up.`,
    );
    stop.abort(code);
    after(STOP_WITHIN_MS, () => cluster.close());
  };
  const env: Environment = {
    cluster,
    clock,
    reporter: console,
    signal: stop.signal,
    self: thisProcess(),
    openStateFile: stateFile === undefined ? undefined : (clusterId) => new StateFile(stateFile, clusterId),
  };
  const guardChanges = (): void => {
    const interrupted = context.catchInterrupts();
    interrupted.addEventListener("abort", () => stopWith(interrupted.reason));
    if (waitTimeout !== undefined) after(waitTimeout, () => stopWith(EXIT.unfinished));
  };
  try {
    return await work({ env, guardChanges, stoppedCode: () => stop.signal.reason ?? EXIT.failed });
  } finally {
    ended.abort();
    cluster.close();
  }
}
