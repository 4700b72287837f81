import { InvalidValue } from "../../model/units.ts";
import { CLIENT_KEYS, INT_MAX, type Role } from "./keys.ts";

export type ClientProperties = ReadonlyMap<
  string,
  { readonly value: string; readonly isJoined?: boolean; readonly line: number }
>;

/** As many numbers as were given. */
export type Version = readonly number[];

export function parseVersion(text: string): Version {
  const [, numbers, suffix = ""] = /^v?(\d{1,3}(?:\.\d{1,3}){1,3})(-[\w.-]+)?$/i.exec(text.trim()) ?? [];
  if (numbers === undefined) throw new InvalidValue("write a version such as 3.7 or 0.10.2.1");
  if (/^-(ccs|ce)$/.test(suffix))
    throw new InvalidValue("that is Confluent's numbering; give the Apache Kafka version that it is built on");
  return numbers.split(".").map(Number);
}

/** A number that is left out counts as 0. */
export function isBefore(version: Version, ...other: Version): boolean {
  const difference = other.map((number, at) => (version[at] ?? 0) - number).find((amount) => amount !== 0);
  return (difference ?? 0) < 0;
}

/** What the operator says of a client, and its file cannot. */
export interface ClientTraits {
  /** Without it, the newest. */
  readonly version?: Version;
  readonly recordTimeMs?: number;
  readonly manualAssign?: boolean;
  readonly flinkConnectorVersion?: Version;
  /** The settings are those that it has logged, so its defaults are among them. */
  readonly isLog?: boolean;
}

export const PLACEHOLDER = /\$\{|\{\{|^<.+>$/;

/** A Java client's settings as it would see them. A value that is refused or filled in later is unknown. */
export class ClientFacts {
  readonly properties: ClientProperties = new Map();
  readonly isProducer: boolean;
  readonly isConsumer: boolean;

  constructor(
    properties: ClientProperties,
    readonly traits: ClientTraits,
  ) {
    const names = (role: Role): boolean => [...properties.keys()].some((key) => CLIENT_KEYS.get(key)?.role === role);
    const { recordTimeMs, manualAssign, flinkConnectorVersion } = traits;
    const consumes = names("consumer") || Boolean(recordTimeMs || manualAssign || flinkConnectorVersion);
    this.isProducer = names("producer") || !consumes;
    this.isConsumer = consumes || !names("producer");
    this.properties = traits.isLog ? this.withoutDefaults(properties) : properties;
  }

  /** Called while there are no properties yet, so that no default depends on another setting. */
  private withoutDefaults(logged: ClientProperties): ClientProperties {
    const defaults: Record<string, string | number | undefined> = {
      ...this.defaults(),
      "enable.idempotence": String(!this.isBefore(3)),
      // Logged as it applies, which depends on the group.
      "enable.auto.commit": undefined,
      "partition.assignment.strategy": ["RangeAssignor", ...(this.isBefore(3) ? [] : ["CooperativeStickyAssignor"])]
        .map((name) => `org.apache.kafka.clients.consumer.${name}`)
        .join(", "),
    };
    return new Map([...logged].filter(([key, { value }]) => value !== defaults[key]?.toString()));
  }

  isBefore(...version: Version): boolean {
    return this.traits.version !== undefined && isBefore(this.traits.version, ...version);
  }

  has(key: string): boolean {
    return this.properties.has(key);
  }

  /** Transactions need it. */
  asksForIdempotence(): boolean {
    return this.has("transactional.id") || this.properties.get("enable.idempotence")?.value.toLowerCase() === "true";
  }

  /** In lower case, with Kafka's default where it is not set. Undefined if unknown. */
  text(key: string): string | undefined {
    const value = this.properties.get(key)?.value;
    if (value === undefined) return this.defaults()[key]?.toString();
    return CLIENT_KEYS.get(key)?.accepts(value) && !PLACEHOLDER.test(value) ? value.toLowerCase() : undefined;
  }

  /** NaN if unknown, so that no comparison with it holds. */
  number(key: string): number {
    return Number(this.text(key));
  }

  /** As evidence. */
  shown(...keys: string[]): string[] {
    return keys.map((key) => {
      const line = this.properties.get(key)?.line;
      const client = this.traits.version ? ` of client ${this.traits.version.join(".")}` : "";
      return `${key}=${this.text(key) ?? "?"} (${line === undefined ? `the default${client}` : `line ${line}`})`;
    });
  }

  private defaults(): Record<string, string | number> {
    // Asking for idempotence has always brought the retries and acks that it needs.
    const isIdempotent = this.asksForIdempotence();
    return {
      acks: this.isBefore(3) && !isIdempotent ? 1 : "all",
      retries: this.isBefore(2, 1) && !isIdempotent ? 0 : Number(INT_MAX),
      "batch.size": 16_384,
      "linger.ms": this.isBefore(4) ? 0 : 5,
      "request.timeout.ms": 30_000,
      "delivery.timeout.ms": 120_000,
      "retry.backoff.ms": 100,
      "reconnect.backoff.ms": 50,
      "max.in.flight.requests.per.connection": 5,
      "session.timeout.ms": this.isBefore(0, 10, 1) ? 30_000 : this.isBefore(3) ? 10_000 : 45_000,
      "heartbeat.interval.ms": 3000,
      "max.poll.records": this.isBefore(0, 10, 1) ? Number(INT_MAX) : 500,
      "max.poll.interval.ms": 300_000,
      "enable.auto.commit": String(this.has("group.id") && !this.traits.flinkConnectorVersion),
      "auto.commit.interval.ms": 5000,
    };
  }
}
