import type { Repeated } from "../../advise/commands.ts";
import { type ConnectionSettings, formatAddress } from "../../model/connection.ts";
import type { Environment } from "../../operations/environment.ts";
import type { Invocation } from "../context.ts";
import { connectionOf } from "../drop-in/script.ts";
import { withCluster } from "../with-cluster.ts";
import type { Flags } from "./flags.ts";

export interface Run extends Invocation<Flags> {
  /** The flags that shape a plan, as they were typed. */
  readonly planningWords: readonly string[];
}

/** Apache's tools need `--bootstrap-server` even where the properties file names the brokers. */
export function repeatedOf({ flags, planningWords }: Run, connection: ConnectionSettings | undefined): Repeated {
  const { commandConfig } = flags;
  return {
    connection: [
      ...["--bootstrap-server", connection?.bootstrap.map(formatAddress).join() ?? "HOST:PORT"],
      ...(commandConfig === undefined ? [] : ["--command-config", commandConfig]),
    ],
    planning: planningWords,
  };
}

/** Reads `--command-config` only once, since it may be a pipe. */
export async function onCluster<T>(
  run: Run,
  work: (env: Environment, connection: ConnectionSettings) => Promise<T>,
): Promise<T> {
  const connection = await connectionOf(run.flags);
  const flags = { ...run.flags, bootstrapServer: connection.bootstrap, commandConfig: undefined };
  const context = { ...run.context, connect: () => run.context.connect(connection) };
  return withCluster({ ...run, flags, context }, ({ env }) => work(env, connection));
}
