import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { type Address, formatAddress } from "../../model/cluster/connection.ts";
import { messageOf, OperatorError } from "../../model/errors.ts";
import type { Balancer } from "../../model/operation/balancer.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import type { Access } from "./access.ts";
import { appOf } from "./app.ts";

export interface HttpOptions extends Access {
  /** An IP address, and a port or 0 for any that is free. */
  readonly address: Address;
  /** PEM. */
  readonly tls?: { readonly cert: string; readonly key: string };
}

export interface HttpServer {
  readonly url: string;
  close(): Promise<void>;
}

/** Slow or many callers must not use up the file descriptors that the lease needs. */
const LIMITS = { headersTimeout: 10_000, requestTimeout: 30_000, connectionsCheckingInterval: 10_000 };
const MOST_CONNECTIONS = 256;
const HANDSHAKE_TIMEOUT_MS = 10_000;

const LISTEN_FAILURES: Readonly<Record<string, readonly [reason: string, next: string]>> = {
  EADDRINUSE: ["the port is in use", "Another kafka-balancer may be running here. Give another port with --listen."],
  EADDRNOTAVAIL: ["this machine does not have that address", "Give one of its own with --listen."],
  EACCES: ["permission denied", "Give a port above 1023 with --listen."],
};

export async function serveHttp(balancer: Balancer, options: HttpOptions, reporter: Reporter): Promise<HttpServer> {
  const { address, tls } = options;
  const app = await appOf(balancer, options, reporter);
  const server = tls
    ? createTlsServer({ ...LIMITS, ...tls, handshakeTimeout: HANDSHAKE_TIMEOUT_MS }, app)
    : createServer(LIMITS, app);
  server.maxConnections = MOST_CONNECTIONS;
  await once(server.listen(address.port, address.host), "listening").catch((cause: NodeJS.ErrnoException) => {
    const [reason, next] = LISTEN_FAILURES[cause.code ?? ""] ?? [messageOf(cause), "Check --listen."];
    const message = `Cannot listen on ${formatAddress(address)}: ${reason}.`;
    throw new OperatorError({ code: "CANNOT_LISTEN", message, next }, { cause });
  });
  server.on("error", (error) => reporter.warn({ code: "HTTP_FAILURE", message: `HTTP: ${messageOf(error)}` }));
  // Also those that are still in their TLS handshake, which `closeAllConnections` does not know of.
  const sockets = new Set<{ destroy(): void }>();
  server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));

  const { port } = server.address() as AddressInfo;
  return {
    url: `${tls ? "https" : "http"}://${formatAddress({ ...address, port })}`,
    async close() {
      const closed = once(server.close(), "close");
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}
