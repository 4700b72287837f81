import { spawn } from "node:child_process";
import type { Shutdown } from "../model/shutdown.ts";

/** The operator's own command line, run by the shell. Ids and hosts reach it in its environment and never in its text. */
export function shellShutdown(command: string, timeoutMs: number): Shutdown {
  return {
    timeoutMs,
    stop: (brokers, signal) =>
      new Promise((resolve) => {
        const child = spawn(command, {
          shell: true,
          signal,
          // Its output is progress, not our result. It may ask a person for a password, but must not eat a script's input.
          stdio: [process.stdin.isTTY ? "inherit" : "ignore", process.stderr.fd, process.stderr.fd],
          env: {
            ...process.env,
            BALLAST_BROKER_IDS: brokers.map(({ id }) => id).join(),
            BALLAST_BROKER_HOSTS: brokers.map(({ host }) => host).join(),
          },
        });
        child.on("error", (error: NodeJS.ErrnoException) => {
          // One that ignores SIGTERM must not keep us alive.
          child.unref();
          resolve(`could not be run (${error.code})`);
        });
        child.on("exit", (status, killedBy) => {
          if (status === 0) resolve(undefined);
          else resolve(killedBy ? `was killed by ${killedBy}` : `exited with status ${status}`);
        });
      }),
  };
}
