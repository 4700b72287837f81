import { spawn } from "node:child_process";
import type { Shutdown } from "../../model/operation/shutdown.ts";

/** The operator's own command line, run by the shell. Ids and hosts reach it in its environment and never in its text. */
export function shellShutdown(command: string, timeoutMs: number): Shutdown {
  return {
    timeoutMs,
    stop: (brokers, signal) =>
      new Promise((resolve) => {
        // On a terminal it shares our process group, so that it can ask for a password and Ctrl-C reaches all of it.
        // Elsewhere it gets a group of its own, so that ending it ends what it has started, too.
        const interactive = process.stdin.isTTY;
        const child = spawn(command, {
          shell: true,
          detached: !interactive,
          // Its output is progress, not our result, and it must not eat a script's input.
          stdio: [interactive ? "inherit" : "ignore", process.stderr.fd, process.stderr.fd],
          env: {
            ...process.env,
            BALLAST_BROKER_IDS: brokers.map(({ id }) => id).join(),
            BALLAST_BROKER_HOSTS: brokers.map(({ host }) => host).join(),
          },
        });
        const end = (): void => {
          try {
            if (child.pid) process.kill(interactive ? child.pid : -child.pid);
          } catch {
            // It has ended by itself.
          }
          // One that ignores SIGTERM must not keep us alive.
          child.unref();
          resolve("was ended");
        };
        signal.addEventListener("abort", end);
        child.on("error", (error: NodeJS.ErrnoException) => resolve(`could not be run (${error.code})`));
        child.on("exit", (status, killedBy) => {
          signal.removeEventListener("abort", end);
          if (status === 0) resolve(undefined);
          else resolve(killedBy ? `was killed by ${killedBy}` : `exited with status ${status}`);
        });
      }),
  };
}
