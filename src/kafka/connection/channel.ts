import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type Address, type ConnectionSettings, formatAddress } from "../../model/cluster/connection.ts";
import { ClusterError, messageOf } from "../../model/errors.ts";
import { formatBytes, formatDuration } from "../../model/units.ts";
import { type Connection, kafkajs, type RequestQueue, silentLogger } from "../kafkajs-private.ts";
import type { Api } from "../protocol/schema.ts";
import { greeting } from "../protocol/session-apis.ts";
import { MOST_QUOTA_WAIT_MS, overQuota, socketReason, unreachable, wrongProtocol } from "./failures.ts";
import { tlsFailure, tlsOptions } from "./tls.ts";

const CONNECT_TIMEOUT_MS = 6000;
/** Until a server has answered as Kafka does, its first four bytes may be anything but a length. */
const GREETING_LIMIT_BYTES = 64 * 1024;
/** The metadata of 200,000 partitions takes 10 MB. */
export const FRAME_LIMIT_BYTES = 256 * 1024 ** 2;
const NOT_KAFKA = "its answer is not one that Kafka gives";
const TLS_ALERT = Buffer.of(0x15, 0x03);

/** One socket to one server, with that server's own versions. After any failure it is closed for good. */
export class Channel {
  private readonly connection: Connection;
  private readonly failure = new AbortController();
  private socket: Socket | undefined;
  private versions: ReadonlyMap<number, { minVersion: number; maxVersion: number }> | undefined;
  private stage: "connecting" | "connected" | "greeted" | "in use" = "connecting";
  private mutedUntilMs = 0;
  /** The stage at which the server closed the connection, if it did. */
  hungUpWhen: Channel["stage"] | undefined;

  constructor(
    readonly address: Address,
    private readonly settings: ConnectionSettings,
    /** Whose versions serve until this one is open. */
    predecessor?: Channel,
  ) {
    this.versions = predecessor?.versions;
    const openSocket = kafkajs["network/socketFactory"]();
    this.connection = new kafkajs["network/connection"]({
      ...address,
      ssl: settings.tls && tlsOptions(settings.tls),
      clientId: settings.clientId,
      logger: silentLogger,
      connectionTimeout: 2 * CONNECT_TIMEOUT_MS,
      enforceRequestTimeout: false,
      socketFactory: (options) => this.adopt(openSocket(options)),
    });
    stopIdleSpinning(this.connection.requestQueue);
  }

  get closed(): boolean {
    return this.failure.signal.aborted;
  }

  open(): Promise<void> {
    return this.within(CONNECT_TIMEOUT_MS, async () => {
      await this.connection.connect();
      this.stage = "connected";
      const { apis } = await this.exchange(greeting, {}, greeting.versions[0]);
      this.versions = new Map(apis.map(({ key, ...range }) => [key, range]));
      this.stage = "greeted";
    });
  }

  /** The newest version that both sides speak. Valid once open. */
  versionOf({ key, versions: [oldest, newest] }: Api<never, unknown>): number | undefined {
    const offered = this.versions?.get(key);
    if (!offered || offered.maxVersion < oldest || offered.minVersion > newest) return undefined;
    return Math.min(newest, offered.maxVersion);
  }

  async send<Request, Response>(api: Api<Request, Response>, request: NoInfer<Request>): Promise<Response> {
    this.failure.signal.throwIfAborted();
    const version = this.versionOf(api);
    if (version === undefined) {
      throw new ClusterError(
        {
          code: "UNSUPPORTED_REQUEST",
          message: `The server at ${formatAddress(this.address)} offers no ${api.name} request that we can use.`,
          next: api.needs
            ? `This needs ${api.needs}.`
            : "Connect to a broker, not a controller, of Apache Kafka 3.3 or newer.",
        },
        { retriable: false },
      );
    }
    const answer = this.exchange(api, request, version);
    const response = await this.within(this.settings.requestTimeoutMs, () => answer);
    this.stage = "in use";
    this.mutedUntilMs = performance.now() + ((response as { throttleMs?: number }).throttleMs ?? 0);
    return response;
  }

  /** A broker reads nothing for a while from a client that is over its quota. That time is no sign of a failure. */
  async untilUnmuted(): Promise<void> {
    const waitMs = this.mutedUntilMs - performance.now();
    if (waitMs > MOST_QUOTA_WAIT_MS) throw overQuota(this.address, waitMs);
    if (waitMs > 0) await sleep(waitMs, undefined, { signal: this.failure.signal }).catch(() => undefined);
  }

  /** Settles when the call does or the channel closes, whichever is first; a failed or late call closes the channel. */
  within<T>(timeoutMs: number, call: () => Promise<T>): Promise<T> {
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
        (error: unknown) => this.close(error instanceof ClusterError ? error : `${NOT_KAFKA} (${messageOf(error)})`),
      );
    });
  }

  /** The first reason given is the one that every call fails with. */
  close(reason: ClusterError | string = "the connection was closed"): void {
    if (this.closed) return;
    this.failure.abort(typeof reason === "string" ? unreachable(this.address, reason) : reason);
    // kafkajs only half-closes, and clears its connect timer only on an error.
    this.socket?.destroy(new Error("closed"));
    this.connection.requestQueue.destroy();
  }

  private exchange<Request, Response>(
    api: Api<Request, Response>,
    request: Request,
    version: number,
  ): Promise<Response> {
    const body = new kafkajs["protocol/encoder"]().writeBuffer(api.encode(request, version));
    return this.connection.send({
      request: { apiKey: api.key, apiVersion: version, apiName: api.name, encode: async () => body },
      response: {
        decode: async (payload) => ({ body: api.decode(payload, version) }),
        parse: async (decoded) => decoded.body,
      },
      logResponseError: false,
    });
  }

  private adopt(socket: Socket): Socket {
    const { address, settings } = this;
    this.socket = socket;
    socket.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code === "ECONNRESET" || error.code === "EPIPE") this.hungUp();
      else this.close(tlsFailure(error, address, settings, this.stage === "in use") ?? socketReason(error));
    });
    socket.on("end", () => this.hungUp());
    socket.once("data", (first: Buffer) => {
      if (!settings.tls && first.subarray(0, TLS_ALERT.length).equals(TLS_ALERT))
        this.close(wrongProtocol(address, settings, { tls: true }));
    });
    // kafkajs decodes frames inside the socket's handler, where a stranger's bytes would throw past every caller.
    // It would also buffer a frame of any length.
    const emit = socket.emit.bind(socket);
    socket.emit = (event: string, ...details: unknown[]): boolean => {
      try {
        const heard = emit(event, ...details);
        if (event === "data") this.refuseOversizedFrame();
        return heard;
      } catch {
        this.close(NOT_KAFKA);
        return true;
      }
    };
    return socket;
  }

  private refuseOversizedFrame(): void {
    const { bytesNeeded } = this.connection;
    if (this.stage === "connected" && bytesNeeded > GREETING_LIMIT_BYTES) this.close(NOT_KAFKA);
    else if (bytesNeeded > FRAME_LIMIT_BYTES)
      this.close(`its answer of ${formatBytes(bytesNeeded)} is past the limit of ${formatBytes(FRAME_LIMIT_BYTES)}`);
  }

  private hungUp(): void {
    if (this.closed) return;
    this.hungUpWhen = this.stage;
    const likely = this.settings.tls ? "want another client certificate" : "expect TLS";
    this.close(`it closed the connection${this.stage === "connected" ? ` unanswered, and may ${likely}` : ""}`);
  }
}

/** Left alone, an idle kafkajs connection re-arms a 1 ms timer for ever. */
function stopIdleSpinning(queue: RequestQueue): void {
  const schedule = queue.scheduleCheckPendingRequests.bind(queue);
  queue.scheduleCheckPendingRequests = () => {
    if (queue.pending.length > 0) schedule();
  };
}
