import type { Repeated } from "../../advise/commands.ts";
import { type ConnectionSettings, formatAddress } from "../../model/cluster/connection.ts";
import type { Invocation } from "../runtime/console.ts";
import type { Flags } from "./flags.ts";

export interface Run extends Invocation<Flags> {
  /** The flags that shape a plan, as they were typed. */
  readonly planningWords: readonly string[];
}

/** Apache's tools need `--bootstrap-server` even where the properties file names the brokers. */
export function repeatedOf(
  { flags, console, planningWords }: Run,
  connection: ConnectionSettings | undefined,
): Repeated {
  const { commandConfig = connection?.context?.commandConfig } = flags;
  return {
    connection: [
      ...["--bootstrap-server", connection?.bootstrap.map(formatAddress).join() ?? "HOST:PORT"],
      ...(commandConfig === undefined ? [] : ["--command-config", commandConfig]),
    ],
    context: console.context,
    planning: planningWords,
  };
}
