import type { Option } from "commander";
import { DEFAULT_SHUTDOWN_TIMEOUT_MS, type Shutdown } from "../../model/operation/shutdown.ts";
import { parseDurationMs } from "../../model/units.ts";
import type { Context } from "../runtime/context.ts";
import { valueFlag } from "./parse.ts";

export interface ShutdownFlags {
  readonly shutdownCommand?: string;
  readonly shutdownTimeout?: number;
}

export function shutdownCommandFlag(): Option {
  return valueFlag(
    "--shutdown-command <command>",
    "a shell command that stops the emptied brokers, which it finds in BALLAST_BROKER_IDS and BALLAST_BROKER_HOSTS",
    (text) => text,
  );
}

export function shutdownTimeoutFlag(): Option {
  return valueFlag(
    "--shutdown-timeout <time>",
    "how long the brokers may take to stop (default: 10m)",
    parseDurationMs,
  );
}

export function shutdownOf(context: Context, flags: ShutdownFlags): Shutdown | undefined {
  const { shutdownCommand, shutdownTimeout = DEFAULT_SHUTDOWN_TIMEOUT_MS } = flags;
  return shutdownCommand === undefined ? undefined : context.shutdownBy(shutdownCommand, shutdownTimeout);
}
