import { readConnection } from "../../formats/client/connection.ts";
import type { Address, ConnectionSettings } from "../../model/cluster/connection.ts";
import type { Reporter } from "../../model/operation/progress.ts";

export interface ConnectionFlags {
  readonly bootstrapServer?: readonly Address[];
  readonly bootstrapController?: readonly Address[];
  readonly commandConfig?: string;
}

/** By console, since a run has just one, while its flags are copied. */
const connections = new WeakMap<Reporter, Promise<ConnectionSettings>>();

/** Read once for a run, however often it connects: `--command-config` may be a pipe, which is empty the second time. */
export function connectionOf({
  flags,
  console,
}: {
  flags: ConnectionFlags;
  console: Reporter;
}): Promise<ConnectionSettings> {
  const connection = connections.get(console) ?? read(flags);
  connections.set(console, connection);
  return connection;
}

async function read({
  bootstrapServer,
  bootstrapController,
  commandConfig,
}: ConnectionFlags): Promise<ConnectionSettings> {
  const settings = await readConnection(bootstrapServer ?? bootstrapController, commandConfig);
  return { ...settings, controllers: bootstrapController !== undefined };
}
