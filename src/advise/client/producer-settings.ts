import { formatDuration } from "../../model/units.ts";
import { faultIf, type Rule } from "../rule.ts";
import type { ClientFacts } from "./facts.ts";
import { INT_MAX } from "./keys.ts";

const SMALLEST_USEFUL_BATCH_BYTES = 1024;
const LONG_LINGER_MS = 1000;
const MOST_IDEMPOTENT_IN_FLIGHT = 5;
const IN_FLIGHT_KEY = "max.in.flight.requests.per.connection";
const GOOD_BATCHING = ["batch.size=131072", "linger.ms=10"];

/** Kafka caps the sum, so that the largest time-out is always enough. */
function leastDeliveryMs(client: ClientFacts): number {
  return Math.min(Number(INT_MAX), client.number("request.timeout.ms") + client.number("linger.ms"));
}

export const PRODUCER_RULES: readonly Rule<ClientFacts>[] = [
  {
    id: "DELIVERY_TIMEOUT_TOO_SHORT",
    severity: "critical",
    check(client) {
      // Kafka raises its own default by itself.
      const isSet = client.has("delivery.timeout.ms") && !client.isBefore(2, 1);
      if (!(isSet && client.number("delivery.timeout.ms") < leastDeliveryMs(client))) return undefined;
      return {
        message: "delivery.timeout.ms is below request.timeout.ms plus linger.ms, so the producer would not start.",
        evidence: client.shown("delivery.timeout.ms", "request.timeout.ms", "linger.ms"),
        fix: "Leave time for a request, and for retrying it.",
        settings: [`delivery.timeout.ms=${Math.min(Number(INT_MAX), Math.max(120_000, 2 * leastDeliveryMs(client)))}`],
      };
    },
  },
  {
    id: "IDEMPOTENCE_CONFLICT",
    severity: "critical",
    check(client) {
      const isAsked = client.asksForIdempotence();
      // Unless asked for, it gives way to the other settings; but since 4.0 not to the requests in flight.
      if (!isAsked && (client.has("enable.idempotence") || client.isBefore(4))) return undefined;
      const needs = [
        { key: "enable.idempotence", value: true, conflicts: client.text("enable.idempotence") === "false" },
        { key: "acks", value: "all", conflicts: isAsked && client.number("acks") >= 0 },
        { key: "retries", value: INT_MAX, conflicts: isAsked && client.number("retries") === 0 },
        {
          key: IN_FLIGHT_KEY,
          value: MOST_IDEMPOTENT_IN_FLIGHT,
          conflicts: client.number(IN_FLIGHT_KEY) > MOST_IDEMPOTENT_IN_FLIGHT,
        },
      ].filter(({ conflicts }) => conflicts);
      return faultIf(client.shown(...needs.map(({ key }) => key)), {
        message: `${client.has("transactional.id") ? "transactional.id needs idempotence" : "Idempotence is on"}, and with these settings the producer would not start.`,
        fix: "Idempotence needs these settings.",
        settings: needs.map(({ key, value }) => `${key}=${value}`),
      });
    },
  },
  {
    id: "RETRIES_OFF",
    severity: "warning",
    check: (client) =>
      faultIf(client.number("retries") === 0 ? client.shown("retries") : [], {
        message: "The producer never retries, so every leader change, as in a restart or a rebalance, fails sends.",
        fix: client.isBefore(2, 1)
          ? "Turn retries on. With one request in flight they keep records in order."
          : "Turn retries on, and let delivery.timeout.ms limit them.",
        settings: [`retries=${INT_MAX}`, ...(client.isBefore(2, 1) ? [`${IN_FLIGHT_KEY}=1`] : [])],
      }),
  },
  {
    id: "BACKOFF_CONFLICT",
    severity: "warning",
    check(client) {
      const backoffMs = client.number("retry.backoff.ms");
      const deliveryMs = Math.max(client.number("delivery.timeout.ms"), leastDeliveryMs(client));
      if (!client.isBefore(2, 1) && backoffMs >= deliveryMs) {
        return {
          message: "A record times out before its first retry is due.",
          evidence: client.shown("retry.backoff.ms", "delivery.timeout.ms"),
          fix: "Back off for a small part of the time-out.",
          settings: [`retry.backoff.ms=${Math.min(100, Math.floor(deliveryMs / 10))}`],
        };
      }
      const inverted = ["retry", "reconnect"]
        .map((name) => ({ first: `${name}.backoff.ms`, most: `${name}.backoff.max.ms` }))
        .filter(({ first, most }) => client.number(first) > client.number(most));
      return faultIf(client.shown(...inverted.flatMap(({ first, most }) => [first, most])), {
        message: "A back-off starts above its own maximum, so it never grows, and one of the two is ignored.",
        fix: "Put the maximum above the first wait.",
        settings: inverted.map(({ first, most }) => `${most}=${10 * client.number(first)}`),
      });
    },
  },
  {
    id: "ACKS_BELOW_ALL",
    severity: "warning",
    check: (client) =>
      faultIf(client.number("acks") >= 0 ? client.shown("acks") : [], {
        message:
          client.number("acks") === 0
            ? "The producer waits for no answer, so it never learns of records that are lost."
            : "The producer waits only for the leader, so a record is lost if that fails before it is copied.",
        fix: "Wait for every in-sync replica.",
        settings: ["acks=all"],
      }),
  },
  {
    id: "NO_BATCHING",
    severity: "warning",
    check: (client) =>
      faultIf(client.number("batch.size") < SMALLEST_USEFUL_BATCH_BYTES ? client.shown("batch.size") : [], {
        message:
          "batch.size is in bytes, and this leaves next to no batching, which costs brokers many small requests.",
        fix: "A good start is:",
        settings: GOOD_BATCHING,
      }),
  },
  {
    id: "LONG_LINGER",
    severity: "warning",
    check(client) {
      const lingerMs = client.number("linger.ms");
      if (!(lingerMs >= LONG_LINGER_MS)) return undefined;
      return {
        message: `A record may wait ${formatDuration(lingerMs)} before it is sent, and is lost if the process dies meanwhile.`,
        evidence: client.shown("linger.ms"),
        fix: "A good start is:",
        settings: GOOD_BATCHING,
      };
    },
  },
  {
    id: "NO_LINGER",
    severity: "info",
    check: (client) =>
      faultIf(client.number("linger.ms") === 0 ? client.shown("linger.ms") : [], {
        message: "The producer never waits to fill a batch, so it batches only when it is falling behind.",
        fix: "Unless every millisecond counts, a good start is:",
        settings: GOOD_BATCHING,
      }),
  },
];
