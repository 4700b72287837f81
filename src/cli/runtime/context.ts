import type { HttpServer } from "../../balancer/http/server.ts";
import type { Webhook } from "../../balancer/http/webhook.ts";
import type { Clock } from "../../model/clock.ts";
import type { Cluster } from "../../model/cluster/cluster.ts";
import type { Address, ConnectionSettings } from "../../model/cluster/connection.ts";
import type { ConfigAdmin } from "../../model/config/admin.ts";
import type { Balancer } from "../../model/operation/balancer.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import type { Proposer } from "../../operations/lifecycle/request.ts";
import type { Style } from "../../report/text/style.ts";
import type { Machine } from "../../session/open.ts";
import type { Actions } from "../flags/actions.ts";

export const EXIT = { done: 0, failed: 1, pending: 2, unfinished: 3, SIGHUP: 129, SIGINT: 130, SIGTERM: 143 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export interface Stream extends Style {
  write(text: string): void;
  /** Set on a terminal. */
  readonly rows?: number;
  /** Whether a write has failed, as when the reader of a pipe has gone. */
  readonly isBroken?: boolean;
}

/** Everything that a command touches besides files, so that tests and the demo can hand it a simulated world. */
export interface Context extends Pick<Machine, "connectPrometheus"> {
  readonly stdout: Stream;
  readonly stderr: Stream;
  /** Undefined unless stdin and stderr are both terminals. */
  readonly confirm?: (question: string) => Promise<boolean>;
  readonly clock: Clock;
  /** From this call on, a signal no longer ends the process but aborts the result, with its exit code as reason. */
  catchInterrupts(): AbortSignal;
  connect(settings: ConnectionSettings): Promise<Cluster>;
  connectConfigs(settings: ConnectionSettings): Promise<ConfigAdmin>;
  /** A planner on a thread of its own. A virtual clock would not wait for one. */
  planAside?(): Promise<Proposer>;
  /** A simulated world has no ports. */
  listen?(balancer: Balancer, flags: HttpFlags, reporter: Reporter): Promise<HttpServer>;
  webhookAt?(url: URL): Promise<Webhook>;
  shutdownBy(command: string, timeoutMs: number): Shutdown;
}

export interface CommandDefinition {
  readonly summary: string;
  /** Left out only where there is one action, and it uses every flag. */
  readonly actions?: Actions;
  run(name: string, args: readonly string[], context: Context): Promise<ExitCode>;
}

export interface HttpFlags {
  readonly listen?: Address;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tokenFile?: string;
  readonly readTokenFile?: string;
}
