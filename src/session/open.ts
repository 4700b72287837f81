import { randomUUID } from "node:crypto";
import { hostname, userInfo } from "node:os";
import { StateFile } from "../formats/state-file.ts";
import type { Clock } from "../model/clock.ts";
import type { Cluster } from "../model/cluster/cluster.ts";
import type { ConnectionSettings } from "../model/cluster/connection.ts";
import type { MetricsServer, PrometheusEndpoint } from "../model/monitoring.ts";
import type { Origin } from "../model/operation/history.ts";
import type { Environment } from "../operations/environment.ts";

/** One connection to a cluster and the environment on it, for a command, the library or the service alike. */

/** After being told to stop, work that hangs on the cluster has its connections closed under it. */
const STOP_WITHIN_MS = 6000;

/** All that a session touches but files, so that tests can hand it a simulated cluster. */
export interface Machine {
  readonly clock: Clock;
  connect(settings: ConnectionSettings): Promise<Cluster>;
  /** Left out, it is reached over HTTP. */
  connectPrometheus?(endpoint: PrometheusEndpoint): MetricsServer;
}

export interface SessionOptions extends Pick<Environment, "reporter" | "propose"> {
  readonly connection: ConnectionSettings;
  readonly stateFile?: string;
  readonly isService?: boolean;
  /** For the history. Left out, a command is asking, or the service. */
  readonly origin?: Partial<Pick<Origin, "via" | "reason">>;
}

export interface OpenSession {
  readonly env: Environment;
  /** Asks the work to start nothing new, tidy up and return. */
  stop(reason?: unknown): void;
  /** Aborts when the work has ended. */
  readonly ended: AbortSignal;
}

export async function inSession<T>(
  { clock, connect }: Machine,
  { connection, stateFile, isService = false, reporter, propose, origin }: SessionOptions,
  work: (session: OpenSession) => Promise<T>,
): Promise<T> {
  const cluster = await connect(connection);
  const [stopping, ended] = [new AbortController(), new AbortController()];
  const env: Environment = {
    cluster,
    clock,
    reporter,
    propose,
    signal: stopping.signal,
    self: { id: randomUUID(), host: hostname(), pid: process.pid, service: isService },
    origin: { via: isService ? "service" : "command", user: userName(), host: hostname(), ...origin },
    openStateFile: stateFile === undefined ? undefined : (clusterId) => new StateFile(stateFile, clusterId),
  };
  const stop = (reason?: unknown): void => {
    stopping.abort(reason);
    void clock.sleep(STOP_WITHIN_MS, ended.signal).then(() => cluster.close());
  };
  try {
    return await work({ env, stop, ended: ended.signal });
  } finally {
    ended.abort();
    cluster.close();
  }
}

/** Under sudo it is the person who typed it. */
function userName(): string | undefined {
  try {
    return process.env.SUDO_USER || userInfo().username;
  } catch {
    // A container may run under an id that has no name.
    return process.getuid && `uid ${process.getuid()}`;
  }
}
