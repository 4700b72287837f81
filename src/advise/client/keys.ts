/** The settings of Kafka's Java clients that are checked, with the types and ranges of their ConfigDefs. */

export type Role = "producer" | "consumer" | "both";

export interface KeySpecification {
  readonly role: Role;
  /** What Kafka takes, in words. */
  readonly takes: string;
  accepts(value: string): boolean;
}

export const INT_MAX = 2n ** 31n - 1n;
export const LONG_MAX = 2n ** 63n - 1n;

type Kind = Omit<KeySpecification, "role">;

const whole = (least: bigint, most: bigint): Kind => ({
  takes: most === LONG_MAX ? "a whole number" : `a whole number from ${least} to ${most}`,
  accepts: (value) => /^[+-]?\d{1,30}$/.test(value) && BigInt(value) >= least && BigInt(value) <= most,
});
const choice = (...values: string[]): Kind => ({
  takes: `one of ${values.join(", ")}`,
  accepts: (value) => values.includes(value),
});
const anyCase = ({ takes, accepts }: Kind): Kind => ({ takes, accepts: (value) => accepts(value.toUpperCase()) });
const [int, positive, long] = [whole(0n, INT_MAX), whole(1n, INT_MAX), whole(0n, LONG_MAX)];
const boolean: Kind = { takes: "true or false", accepts: (value) => /^(true|false)$/i.test(value) };
const className: Kind = {
  takes: "the full name of a class",
  accepts: (value) => /^[\p{L}\d_$.]+$/u.test(value) && !value.endsWith(".class"),
};
const offsetReset: Kind = {
  takes: "one of earliest, latest, none, by_duration:DURATION",
  accepts: (value) => /^(earliest|latest|none|by_duration:\S+)$/.test(value),
};
const text: Kind = { takes: "any text", accepts: () => true };

const KINDS: Record<Role, Record<string, Kind>> = {
  producer: {
    acks: choice("all", "-1", "0", "1"),
    retries: int,
    "batch.size": int,
    "linger.ms": long,
    "buffer.memory": long,
    "delivery.timeout.ms": int,
    "max.block.ms": long,
    "max.request.size": int,
    "max.in.flight.requests.per.connection": positive,
    "enable.idempotence": boolean,
    "compression.type": choice("none", "gzip", "snappy", "lz4", "zstd"),
    "transaction.timeout.ms": int,
    "transactional.id": text,
    "partitioner.class": text,
    "key.serializer": className,
    "value.serializer": className,
  },
  consumer: {
    "session.timeout.ms": int,
    "heartbeat.interval.ms": int,
    "max.poll.records": positive,
    "max.poll.interval.ms": positive,
    "enable.auto.commit": boolean,
    "auto.commit.interval.ms": int,
    "fetch.min.bytes": int,
    "fetch.max.bytes": int,
    "fetch.max.wait.ms": int,
    "max.partition.fetch.bytes": int,
    "isolation.level": choice("read_committed", "read_uncommitted"),
    "auto.offset.reset": offsetReset,
    "partition.assignment.strategy": text,
    "group.id": text,
    "group.instance.id": text,
    "group.protocol": anyCase(choice("CLASSIC", "CONSUMER")),
    "key.deserializer": className,
    "value.deserializer": className,
  },
  both: {
    "request.timeout.ms": int,
    "retry.backoff.ms": long,
    "retry.backoff.max.ms": long,
    "reconnect.backoff.ms": long,
    "reconnect.backoff.max.ms": long,
    "metadata.max.age.ms": long,
    "bootstrap.servers": text,
    "client.id": text,
    "security.protocol": anyCase(choice("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")),
  },
};

export const CLIENT_KEYS: ReadonlyMap<string, KeySpecification> = new Map(
  (["producer", "consumer", "both"] as const).flatMap((role) =>
    Object.entries(KINDS[role]).map(([key, kind]) => [key, { role, ...kind }] as const),
  ),
);
