import type { Environment } from "../../operations/environment.ts";
import { inSession } from "../../session/open.ts";
import { connectionOf } from "./connection.ts";
import type { Invocation } from "./console.ts";
import type { ExitCode } from "./context.ts";
import { EXIT } from "./context.ts";

/** A command's connection to the cluster, and the means to stop its work. */
export interface Connected {
  readonly env: Environment;
  /** Call just before the first change: from then on a signal, or `--wait-timeout`, stops the work in good order. */
  guardChanges(): void;
  /** The exit code for work that was stopped. */
  stoppedCode(): ExitCode;
}

export async function withCluster<T>(
  { flags, context, console }: Invocation,
  work: (connected: Connected) => Promise<T>,
): Promise<T> {
  const { stateFile, waitTimeout, reason } = flags;
  const connection = await connectionOf({ flags, console });
  return inSession(
    context,
    { connection, stateFile, reporter: console, origin: { reason } },
    ({ env, stop, ended }) => {
      const stopWith = (code: ExitCode): void => {
        if (env.signal.aborted || ended.aborted) return;
        const cause = code === EXIT.unfinished ? "--wait-timeout has passed" : "Interrupted";
        console.note(`${cause}: starting nothing new, and tidying up.`);
        stop(code);
      };
      const guardChanges = (): void => {
        const interrupted = context.catchInterrupts();
        interrupted.addEventListener("abort", () => stopWith(interrupted.reason));
        if (waitTimeout !== undefined) void env.clock.sleep(waitTimeout, ended).then(() => stopWith(EXIT.unfinished));
      };
      return work({ env, guardChanges, stoppedCode: () => env.signal.reason ?? EXIT.failed });
    },
  );
}
