import { createInterface } from "node:readline/promises";
import chalk, { Chalk, type ChalkInstance, chalkStderr } from "chalk";
import { systemClock } from "../session/system-clock.ts";
import { COMMANDS } from "./commands.ts";
import { type Context, EXIT, type Stream } from "./runtime/context.ts";
import { shellShutdown } from "./runtime/shutdown-command.ts";

/** What each file in bin/ calls. */
export async function main(name: string): Promise<void> {
  const command = (await COMMANDS.get(name.replace("kafka-", ""))?.()) ?? (await import("./ballast.ts")).ballast;
  process.exitCode = await command.run(name, process.argv.slice(2), processContext());
}

export function processContext(): Context {
  return {
    stdout: streamOf(process.stdout, chalk),
    stderr: streamOf(process.stderr, chalkStderr),
    confirm: process.stderr.isTTY && process.stdin.isTTY ? confirm : undefined,
    clock: systemClock,
    catchInterrupts,
    connect: async (settings) => new (await import("../kafka/wire-cluster.ts")).WireCluster(settings),
    connectConfigs: async (settings) => new (await import("../kafka/wire-config-admin.ts")).WireConfigAdmin(settings),
    planAside: async () =>
      (await import("../balancer/plan-thread.ts")).threadProposer((await import("./installation.ts")).planWorkerUrl()),
    listen: async (...args) => (await import("./balancer/http-flags.ts")).listen(...args),
    webhookAt: async (url) => (await import("../balancer/http/webhook.ts")).webhookAt(url),
    shutdownBy: shellShutdown,
  };
}

function streamOf(stream: NodeJS.WriteStream, paint: ChalkInstance): Stream {
  let isBroken = false;
  // A closed pipe or a lost terminal must not end a command that is moving data. A full disk is still a failure.
  stream.on("error", ({ code }: NodeJS.ErrnoException) => {
    isBroken = true;
    if (code !== "EPIPE" && code !== "EIO") process.once("exit", () => (process.exitCode ||= EXIT.failed));
  });
  return {
    write: (text) => void stream.write(text),
    paint: process.env.NO_COLOR ? new Chalk({ level: 0 }) : paint,
    get columns(): number | undefined {
      return stream.isTTY && process.env.TERM !== "dumb" ? stream.columns || 80 : undefined;
    },
    get rows(): number | undefined {
      return stream.rows || undefined;
    },
    get isBroken(): boolean {
      return isBroken;
    },
  };
}

async function confirm(question: string): Promise<boolean> {
  // Not as a terminal, so that Ctrl-C stays an ordinary signal.
  const lines = createInterface({ input: process.stdin, terminal: false });
  process.stderr.write(`${question} [y/N] `);
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  return /^\s*y(es)?\s*$/i.test(value ?? "");
}

function catchInterrupts(): AbortSignal {
  const interrupted = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(name, () => {
      // A second Ctrl-C leaves at once; whatever is left behind is in the journal.
      if (interrupted.signal.aborted && name === "SIGINT") process.exit(EXIT[name]);
      interrupted.abort(EXIT[name]);
    });
  }
  return interrupted.signal;
}
