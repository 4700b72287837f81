import { setTimeout as sleep } from "node:timers/promises";
import { type Address, type ConnectionSettings, formatAddress } from "../../model/cluster/connection.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { ClusterError, isRetriable, messageOf } from "../../model/errors.ts";
import { describeControllers, metadata } from "../protocol/admin-apis.ts";
import { CODE, check } from "../protocol/error-codes.ts";
import { remembering } from "../protocol/schema.ts";
import { CONTROLLER_ENDPOINTS, Link } from "./link.ts";

export type Metadata = ReturnType<typeof metadata.decode>;

/** Long enough for a leader or controller change. Callers that can wait longer repeat the call themselves. */
const RETRY_FOR_MS = 3000;
const RETRY_PAUSE_MS = 200;
const MOST_FALLBACK_BROKERS = 8;
export const PARALLEL_LINKS = 3;

/** Knows where the brokers are, keeps one link to each, and picks the link for a request. */
export class Router {
  private readonly links = new Map<string, Link>();
  private addresses = new Map<BrokerId, Address>();
  private controllerId: BrokerId | undefined;
  /** Kept until it fails: one broker's metadata never goes back in time, while two brokers' may disagree. */
  private metadataLink: Link | undefined;
  private closed = false;
  private readonly metadataApi = remembering(metadata);

  constructor(private readonly settings: ConnectionSettings) {}

  async metadata(topics: readonly string[] | null): Promise<Metadata> {
    const response = await this.anyBroker((link) =>
      this.settings.controllers
        ? controllerMetadata(link, topics)
        : link.send(this.metadataApi, {
            topics: topics?.map((name) => ({ id: undefined, name })) ?? null,
            allowAutoTopicCreation: false,
            includeClusterOperations: false,
            includeTopicOperations: false,
          }),
    );
    this.addresses = new Map(response.brokers.map(({ id, host, port }) => [id, { host, port }]));
    this.controllerId = response.controllerId;
    return response;
  }

  anyBroker<T>(call: (link: Link) => Promise<T>): Promise<T> {
    return this.retrying(async () => {
      if (!this.metadataLink || this.metadataLink.closed)
        this.metadataLink = await this.activeIfController(await this.firstToAnswer());
      return call(this.metadataLink);
    });
  }

  /**
   * A broker answers one connection's requests in turn, and takes long over the configs of many topics. This shares the
   * batches among a few connections to one broker, and keeps their order. If it takes no more connections, one serves.
   */
  inParallel<Batch, T>(batches: readonly Batch[], call: (link: Link, batch: Batch) => Promise<T>): Promise<T>[] {
    return batches.map((batch, at) =>
      this.anyBroker(async (first) => {
        const link = this.linkTo(first.address, at % PARALLEL_LINKS);
        return call(
          await link.ready.then(
            () => link,
            () => first,
          ),
          batch,
        );
      }),
    );
  }

  /** KRaft brokers forward these requests. In ZooKeeper mode only the controller takes them, and the others say so. */
  async controller<T>(call: (link: Link) => Promise<T>): Promise<T> {
    return this.anyBroker(async (link) => {
      try {
        return await call(link);
      } catch (error) {
        if (!(error instanceof ClusterError && error.code === "NOT_CONTROLLER")) throw error;
        await this.metadata([]);
        return this.broker(this.controllerId ?? -1, call);
      }
    });
  }

  /** Tries once: whether a broker that does not answer is worth waiting for is the caller's decision. */
  async broker<T>(id: BrokerId, call: (link: Link) => Promise<T>): Promise<T> {
    if (!this.addresses.has(id)) await this.metadata([]);
    const address = this.addresses.get(id);
    if (!address)
      throw new ClusterError({ code: "UNREACHABLE", message: `Broker ${id} is down.` }, { retriable: true });
    try {
      const link = this.linkTo(address);
      await link.ready;
      return await call(link);
    } catch (error) {
      if (!isUnreachable(error)) throw error;
      throw new ClusterError(
        {
          code: error.code,
          message: `Cannot reach broker ${id} at ${error.message}`,
          next: "Check that the broker is up, and that this machine can reach the address that it advertises.",
        },
        { retriable: true, cause: error },
      );
    }
  }

  async retrying<T>(call: () => Promise<T>): Promise<T> {
    const giveUpAtMs = performance.now() + RETRY_FOR_MS;
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (!isRetriable(error) || this.closed || performance.now() > giveUpAtMs) throw error;
        await sleep(RETRY_PAUSE_MS);
      }
    }
  }

  close(): void {
    this.closed = true;
    for (const link of this.links.values()) link.close();
  }

  /** Of the controllers, only the active one takes changes. */
  private async activeIfController(link: Link): Promise<Link> {
    if (!this.settings.controllers) return link;
    const { brokers, controllerId } = await controllerMetadata(link, []);
    const active = brokers.find(({ id }) => id === controllerId);
    if (!active) return link;
    const activeLink = this.linkTo({ host: active.host, port: active.port });
    await activeLink.ready;
    return activeLink;
  }

  /** Tries all at once, so that dead addresses cost one time-out together and not one each. */
  private async firstToAnswer(): Promise<Link> {
    const candidates = [...this.settings.bootstrap, ...[...this.addresses.values()].slice(0, MOST_FALLBACK_BROKERS)];
    const links = new Set(candidates.map((address) => this.linkTo(address)));
    try {
      return await Promise.any([...links].map((link) => link.ready.then(() => link)));
    } catch (error) {
      const { context } = this.settings;
      const failures: unknown[] = (error as AggregateError).errors;
      // One that answered and turned us away tells more than any number that are down.
      const telling = failures.filter((failure) => !isUnreachable(failure));
      if (telling.length > 0) throw telling.find((failure) => !isRetriable(failure)) ?? telling[0];
      throw new ClusterError(
        {
          code: "UNREACHABLE",
          message: "Cannot reach the cluster.",
          details: failures.map(messageOf),
          next: this.settings.controllers
            ? "Check --bootstrap-controller: it needs a running controller's listener."
            : `Check ${context?.bootstrap ? `bootstrap_server in the context ${context.name}` : "--bootstrap-server"}: it needs a running broker's listener.`,
        },
        { retriable: true, cause: error },
      );
    }
  }

  private linkTo(address: Address, copy = 0): Link {
    if (this.closed)
      throw new ClusterError({ code: "CLOSED", message: "The connection is closed." }, { retriable: true });
    const key = `${formatAddress(address)} ${copy}`;
    const open = this.links.get(key);
    if (open && !open.closed) return open;
    const link = new Link(address, this.settings);
    this.links.set(key, link);
    return link;
  }
}

function isUnreachable(error: unknown): error is ClusterError {
  return error instanceof ClusterError && error.code === "UNREACHABLE";
}

/** What stands for Metadata under `--bootstrap-controller`: the controllers in the brokers' place, and no topics. */
async function controllerMetadata(
  link: Link,
  topics: readonly string[] | null,
): Promise<ReturnType<typeof metadata.decode>> {
  if (topics?.length !== 0) throw needsBrokers("A controller cannot describe topics.");
  if (link.versionOf(describeControllers) === undefined)
    throw needsBrokers("--bootstrap-controller needs Kafka 3.7 or newer.");
  const response = await link.send(describeControllers, {
    includeClusterOperations: false,
    endpointType: CONTROLLER_ENDPOINTS,
  });
  if (response.errorCode === CODE.MISMATCHED_ENDPOINT_TYPE)
    throw needsBrokers("--bootstrap-controller names a broker's listener.");
  check(response, { action: "list the controllers", acl: "Alter on the cluster" });
  return { ...response, topics: [] };
}

function needsBrokers(message: string): ClusterError {
  return new ClusterError(
    { code: "NEEDS_BROKERS", message, next: "Connect to a broker with --bootstrap-server." },
    { retriable: false },
  );
}
