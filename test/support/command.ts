import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const binPath = (name: string) => fileURLToPath(new URL(`../../bin/${name}`, import.meta.url));

/** Starts a built executable, as a user would. */
export function startCommand(args: string[], { name = "kafka-remove-brokers", env = {} } = {}) {
  const child = spawn(binPath(name), args, {
    stdio: ["ignore", "pipe", "pipe"],
    env: { ...process.env, FORCE_COLOR: "0", ...env },
  });
  return outcomeOf(child);
}

export function outcomeOf(child: ChildProcess) {
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const)
    child[stream].setEncoding("utf8").on("data", (text) => (output[stream] += text));
  return { child, output, finished: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export function runCommand(...args: Parameters<typeof startCommand>) {
  return startCommand(...args).finished;
}
