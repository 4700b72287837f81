import { setTimeout as sleep } from "node:timers/promises";
import type { Address, ConnectionSettings, Login } from "../../model/cluster/connection.ts";
import { formatAddress } from "../../model/cluster/connection.ts";
import { ClusterError } from "../../model/errors.ts";
import { describeControllers, metadata } from "../protocol/admin-apis.ts";
import { CODE, check } from "../protocol/error-codes.ts";
import type { Api } from "../protocol/schema.ts";
import { saslHandshake } from "../protocol/session-apis.ts";
import { Channel } from "./channel.ts";
import { TOO_MANY_CONNECTS, wrongProtocol } from "./failures.ts";

export const CONTROLLER_ENDPOINTS = 2;
const LOGIN_TIMEOUT_MS = 7000;
const LOGIN_PAUSES_MS = [250, 500, 1000];
const PROBE_TIMEOUT_MS = 3000;
/** A broker hangs up on a request that arrives after the session's end. */
const USABLE_SHARE_OF_SESSION = 0.8;

/** A logged-in connection to one broker. After any failure it is closed for good. */
export class Link {
  private channel: Channel;
  private probe: Channel | undefined;
  private explanation: Promise<ClusterError | undefined> | undefined;
  private loginDueAtMs = Number.POSITIVE_INFINITY;
  private lastRequest: Promise<unknown> = Promise.resolve();
  readonly ready: Promise<void>;

  constructor(
    readonly address: Address,
    private readonly settings: ConnectionSettings,
  ) {
    this.channel = new Channel(address, settings);
    this.ready = this.explained(this.open());
  }

  get closed(): boolean {
    return this.channel.closed;
  }

  /** The newest version that both sides speak. Valid once `ready`. */
  versionOf(api: Api<never, unknown>): number | undefined {
    return this.channel.versionOf(api);
  }

  /** One request at a time, since kafkajs does not guard its connection against concurrent callers. */
  send<Request, Response>(api: Api<Request, Response>, request: NoInfer<Request>): Promise<Response> {
    const response = this.lastRequest.then(async () => {
      await this.ready;
      await this.channel.untilUnmuted();
      if (performance.now() > this.loginDueAtMs && !this.closed) await this.logInAgain();
      return this.explained(this.channel.send(api, request));
    });
    this.lastRequest = response.catch(() => undefined);
    return response;
  }

  close(): void {
    this.channel.close();
    this.probe?.close();
  }

  /** The pauses are uneven, so that the links to one broker do not all come back at once. */
  private async open(): Promise<void> {
    for (const pauseMs of LOGIN_PAUSES_MS) {
      try {
        return await this.openOnce(this.channel);
      } catch (error) {
        if (!(error instanceof ClusterError && error.code === TOO_MANY_CONNECTS)) throw error;
        this.channel = new Channel(this.address, this.settings, this.channel);
        await sleep(pauseMs * (1 + Math.random()));
      }
    }
    return this.openOnce(this.channel);
  }

  private async openOnce(channel: Channel): Promise<void> {
    await channel.open();
    const { login } = this.settings;
    if (login) await this.logIn(channel, login);
    await this.checkClusterId(channel);
  }

  private async logIn(channel: Channel, login: Login): Promise<void> {
    const { logIn } = await import("../login/login.ts");
    const startedAtMs = performance.now();
    const lifetimeMs = await channel.within(LOGIN_TIMEOUT_MS, () => logIn(channel, this.settings, login));
    this.loginDueAtMs = startedAtMs + USABLE_SHARE_OF_SESSION * (lifetimeMs || Number.POSITIVE_INFINITY);
  }

  /** On every connection, since an address that a broker advertises, or a tunnel, can lead to another cluster too. */
  private async checkClusterId(channel: Channel): Promise<void> {
    const { name, clusterId: pinned } = this.settings.context ?? {};
    if (pinned === undefined) return;
    const found = await clusterIdOf(channel).catch((error: unknown) => {
      channel.close();
      throw error;
    });
    if (found === pinned) return;
    channel.close();
    throw new ClusterError(
      {
        code: "WRONG_CLUSTER",
        message: `The context ${name} is for cluster ${pinned}, but ${formatAddress(this.address)} belongs to ${found ? `cluster ${found}` : "a cluster that gives no id"}.`,
        next: "Nothing was changed there. Check the address, and any tunnel to it. If the cluster has been rebuilt, correct the context's cluster_id.",
      },
      { retriable: false },
    );
  }

  /** On a new connection: on the old one a broker refuses a changed principal, as a renewed AWS role can be. */
  private async logInAgain(): Promise<void> {
    const expiring = this.channel;
    this.channel = new Channel(this.address, this.settings, expiring);
    expiring.close();
    await this.open();
  }

  /** A listener that expects another protocol hangs up just as a dying broker does. Asking it tells them apart. */
  private async explained<T>(call: Promise<T>): Promise<T> {
    try {
      return await call;
    } catch (error) {
      if (this.channel.hungUpWhen === undefined) throw error;
      this.explanation ??= this.probeProtocol()
        .catch(() => undefined)
        .finally(() => this.probe?.close());
      throw (await this.explanation) ?? error;
    }
  }

  /** Sends no credentials. */
  private async probeProtocol(): Promise<ClusterError | undefined> {
    const { address, settings } = this;
    const mayBePlaintext = this.channel.hungUpWhen === "connecting" && settings.tls !== undefined;
    const mayWantLogin = this.channel.hungUpWhen === "greeted" && settings.login === undefined;
    if (!mayBePlaintext && !mayWantLogin) return undefined;
    const probe = new Channel(address, mayBePlaintext ? { ...settings, tls: undefined } : settings);
    this.probe = probe;
    const { errorCode, mechanisms } = await probe.within(PROBE_TIMEOUT_MS, async () => {
      await probe.open();
      return probe.send(saslHandshake, { mechanism: "" });
    });
    const sasl = errorCode === CODE.UNSUPPORTED_SASL_MECHANISM;
    if (mayBePlaintext) return wrongProtocol(address, settings, { tls: false, sasl });
    return sasl ? wrongProtocol(address, settings, { sasl, mechanisms }) : undefined;
  }
}

/** A controller's listener takes no Metadata request. */
async function clusterIdOf(channel: Channel): Promise<string | null | undefined> {
  if (channel.versionOf(metadata) !== undefined) {
    const request = {
      topics: [],
      allowAutoTopicCreation: false,
      includeClusterOperations: false,
      includeTopicOperations: false,
    };
    return (await channel.send(metadata, request)).clusterId;
  }
  const response = await channel.send(describeControllers, {
    includeClusterOperations: false,
    endpointType: CONTROLLER_ENDPOINTS,
  });
  check(response, { action: "read the cluster's id from a controller", acl: "Alter on the cluster" });
  return response.clusterId;
}
