import { once } from "node:events";
import { connect } from "node:net";
import type { PortState } from "../../model/cluster/cluster.ts";
import type { Address } from "../../model/cluster/connection.ts";

const PROBE_TIMEOUT_MS = 1000;

export async function probePort({ host, port }: Address): Promise<PortState> {
  const socket = connect({ host, port });
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
    return "open";
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ECONNREFUSED" ? "refused" : "unknown";
  } finally {
    socket.destroy();
  }
}
