import type { Socket } from "node:net";
import { type Address, type ConnectionSettings, formatAddress } from "../model/connection.ts";
import { ClusterError, messageOf } from "../model/errors.ts";
import { formatDuration } from "../model/units.ts";
import { type Broker, type ConnectionPool, kafkajs, type RequestQueue } from "./kafkajs-private.ts";
import type { Api } from "./schema.ts";

const CONNECT_TIMEOUT_MS = 6000;

const SOCKET_FAILURES: Readonly<Record<string, string>> = {
  ECONNREFUSED: "connection refused",
  ECONNRESET: "the connection was reset",
  ENOTFOUND: "no such host",
  EAI_AGAIN: "the host name could not be looked up",
  EHOSTUNREACH: "no route to the host",
  ENETUNREACH: "no route to the network",
};
const CLOSED_BY_PEER = "it closed the connection";

/** One connection to one broker, with that broker's own versions. After any failure it is closed for good. */
export class Link {
  private readonly sockets = new Set<Socket>();
  private readonly pool: ConnectionPool;
  private readonly broker: Broker;
  private readonly failure = new AbortController();
  private lastRequest: Promise<unknown> = Promise.resolve();
  readonly ready: Promise<void>;

  constructor(
    readonly address: Address,
    private readonly settings: ConnectionSettings,
  ) {
    const { createLogger, LEVELS } = kafkajs.loggers;
    const logger = createLogger({ level: LEVELS.NOTHING, logCreator: () => () => undefined });
    const openSocket = kafkajs["network/socketFactory"]();
    this.pool = new kafkajs["network/connectionPool"]({
      ...address,
      clientId: settings.clientId,
      logger,
      connectionTimeout: 2 * CONNECT_TIMEOUT_MS,
      enforceRequestTimeout: false,
      socketFactory: (options) => this.adopt(openSocket(options)),
    });
    for (const { requestQueue } of this.pool.pool) stopIdleSpinning(requestQueue);
    this.broker = new kafkajs.broker({ connectionPool: this.pool, logger, allowAutoTopicCreation: false });
    this.ready = this.within(CONNECT_TIMEOUT_MS, () => this.broker.connect());
  }

  get closed(): boolean {
    return this.failure.signal.aborted;
  }

  /** The newest version that both sides speak. Valid once `ready`. */
  versionOf({ key, versions: [oldest, newest] }: Api<never, unknown>): number | undefined {
    const offered = this.broker.versions?.[key];
    if (!offered || offered.maxVersion < oldest || offered.minVersion > newest) return undefined;
    return Math.min(newest, offered.maxVersion);
  }

  /** One request at a time, since kafkajs does not guard its connection against concurrent callers. */
  send<Request, Response>(api: Api<Request, Response>, request: NoInfer<Request>): Promise<Response> {
    const response = this.lastRequest.then(() => this.ready).then(() => this.exchange(api, request));
    this.lastRequest = response.catch(() => undefined);
    return response;
  }

  close(reason = "the connection was closed"): void {
    if (this.closed) return;
    this.failure.abort(
      new ClusterError(
        {
          code: "UNREACHABLE",
          message: `${formatAddress(this.address)}: ${reason}.`,
          next: "Check that the broker is up and that this machine can reach that address.",
        },
        { retriable: true },
      ),
    );
    // kafkajs only half-closes, and clears its connect timer only on an error.
    for (const socket of this.sockets) socket.destroy(new Error(reason));
    for (const { requestQueue } of this.pool.pool) requestQueue.destroy();
  }

  private exchange<Request, Response>(api: Api<Request, Response>, request: Request): Promise<Response> {
    const version = this.versionOf(api);
    if (version === undefined) {
      throw new ClusterError(
        {
          code: "UNSUPPORTED_REQUEST",
          message: `The server at ${formatAddress(this.address)} offers no ${api.name} request that we can use.`,
          next: "Connect to a broker, not a controller, of Apache Kafka 3.3 or newer.",
        },
        { retriable: false },
      );
    }
    const body = new kafkajs["protocol/encoder"]().writeBuffer(api.encode(request, version));
    return this.within(this.settings.requestTimeoutMs, () =>
      this.pool.send({
        request: { apiKey: api.key, apiVersion: version, apiName: api.name, encode: async () => body },
        response: {
          decode: async (payload) => {
            const response = api.decode(payload, version);
            return { body: response, clientSideThrottleTime: (response as { throttleMs?: number }).throttleMs };
          },
          parse: async (decoded) => decoded.body,
        },
        logResponseError: false,
      }),
    );
  }

  /** Settles when the call does or the link closes, whichever is first; a failed or late call closes the link. */
  private within<T>(timeoutMs: number, call: () => Promise<T>): Promise<T> {
    const { signal } = this.failure;
    if (signal.aborted) return Promise.reject(signal.reason);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.close(`no answer within ${formatDuration(timeoutMs)}`), timeoutMs);
      const fail = (): void => {
        clearTimeout(timer);
        reject(signal.reason);
      };
      signal.addEventListener("abort", fail, { once: true });
      call().then(
        (value) => {
          clearTimeout(timer);
          signal.removeEventListener("abort", fail);
          resolve(value);
        },
        (error: unknown) => this.close(`its answer is not one that Kafka gives (${messageOf(error)})`),
      );
    });
  }

  private adopt(socket: Socket): Socket {
    this.sockets.add(socket);
    socket.on("error", (error: NodeJS.ErrnoException) =>
      this.close(SOCKET_FAILURES[error.code ?? ""] ?? error.message),
    );
    socket.on("end", () => this.close(CLOSED_BY_PEER));
    // kafkajs decodes frames inside the socket's handler, where a stranger's bytes would throw past every caller.
    const emit = socket.emit.bind(socket);
    socket.emit = (event: string, ...details: unknown[]): boolean => {
      try {
        return emit(event, ...details);
      } catch {
        this.close("its answer is not one that Kafka gives");
        return true;
      }
    };
    return socket;
  }
}

/** Left alone, an idle kafkajs connection re-arms a 1 ms timer for ever. */
function stopIdleSpinning(queue: RequestQueue): void {
  const schedule = queue.scheduleCheckPendingRequests.bind(queue);
  queue.scheduleCheckPendingRequests = () => {
    if (queue.pending.length > 0) schedule();
  };
}
