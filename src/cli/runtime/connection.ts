import { readConnection } from "../../formats/client/connection.ts";
import {
  type Address,
  type ConnectionSettings,
  formatAddress,
  type NamedContext,
} from "../../model/cluster/connection.ts";
import { CONTEXT_VARIABLE, type ContextInUse } from "../../model/cluster/named-context.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import { shellWord } from "../../model/shell.ts";
import { inheritedContextName } from "../flags/parse.ts";

export interface ConnectionFlags {
  readonly bootstrapServer?: readonly Address[];
  readonly bootstrapController?: readonly Address[];
  readonly commandConfig?: string;
  readonly context?: string;
  readonly snapshot?: string;
}

interface Run {
  readonly flags: ConnectionFlags;
  readonly console: Reporter & { useContext?(context: ContextInUse): void };
}

/** By console, since a run has just one, while its flags are copied. */
function onceForARun<T>(read: (run: Run) => Promise<T>): (run: Run) => Promise<T> {
  const results = new WeakMap<Reporter, Promise<T>>();
  return (run) => {
    const result = results.get(run.console) ?? read(run);
    results.set(run.console, result);
    return result;
  };
}

/** A snapshot may be of any cluster, so no context applies to one. */
export function contextNameOf({
  context,
  snapshot,
}: Pick<ConnectionFlags, "context" | "snapshot">): string | undefined {
  return snapshot === undefined ? (context ?? inheritedContextName()) : undefined;
}

/** The context that the flags or the environment name. From here on, the console names it too. */
export const namedContextOf = onceForARun(async ({ flags, console }): Promise<NamedContext | undefined> => {
  const name = contextNameOf(flags);
  if (name === undefined) return undefined;
  const { readContext } = await import("../../formats/contexts-file.ts");
  const context = await readContext(name, flags.context === undefined ? CONTEXT_VARIABLE : "--context");
  const { bootstrapServer, bootstrapController, commandConfig } = flags;
  const isRedirected = bootstrapServer ?? bootstrapController ?? (context.bootstrap ? undefined : commandConfig);
  const isCertain = !isRedirected || context.clusterId !== undefined;
  const words = [
    ...["--context", name],
    ...(bootstrapServer ? ["--bootstrap-server", bootstrapServer.map(formatAddress).join()] : []),
    ...(commandConfig === undefined ? [] : ["--command-config", commandConfig]),
  ];
  console.useContext?.({ name: isCertain ? name : undefined, flags: words.map(shellWord).join(" ") });
  if (!isCertain)
    console.warn({
      code: "CONTEXT_OVERRIDDEN",
      message: `A flag names other brokers than the context ${name} does, so this may be another cluster. The context's other values still apply.`,
      next: "Give the context a cluster_id, and any other cluster is refused.",
    });
  return context;
});

/** Read once for a run, however often it connects: `--command-config` may be a pipe, which is empty the second time. */
export const connectionOf = onceForARun(async (run): Promise<ConnectionSettings> => {
  const { bootstrapServer, bootstrapController, commandConfig } = run.flags;
  const context = await namedContextOf(run);
  const typed = bootstrapServer ?? bootstrapController;
  const settings = await readConnection(
    typed ?? context?.bootstrap,
    commandConfig ?? context?.commandConfig,
    context && commandConfig === undefined ? `command_config in the context ${context.name}` : undefined,
  );
  return {
    ...settings,
    controllers: bootstrapController !== undefined,
    ...(context && { context: { ...context, bootstrap: typed ? undefined : context.bootstrap } }),
  };
});
