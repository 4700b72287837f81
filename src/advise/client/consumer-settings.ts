import { formatDuration } from "../../model/units.ts";
import { counted } from "../../model/words.ts";
import { faultIf, type Rule } from "../rule.ts";
import { type ClientFacts, isBefore, type Version } from "./facts.ts";
import { INT_MAX } from "./keys.ts";

const [HEARTBEAT_KEY, SESSION_KEY] = ["heartbeat.interval.ms", "session.timeout.ms"];
const HEARTBEATS_PER_SESSION = 3;
/** Of the time allowed between polls. Nearer than this, one slow batch is enough. */
const RISKY_SHARE = 0.8;
const FREQUENT_COMMIT_MS = 1000;

const isNewProtocol = (client: ClientFacts): boolean => client.text("group.protocol") === "consumer";
const autoCommits = (client: ClientFacts): boolean => client.text("enable.auto.commit") === "true";
/** Consumers that assign partitions to themselves join no group, and cannot be dropped from one. */
const joinsGroup = ({ traits }: ClientFacts): boolean => !traits.manualAssign && !traits.flinkConnectorVersion;

function heartbeatSetting(client: ClientFacts): string[] {
  return [`${HEARTBEAT_KEY}=${Math.min(3000, Math.floor(client.number(SESSION_KEY) / HEARTBEATS_PER_SESSION))}`];
}

/** KAFKA-13563 was mended in part in 3.1.1 and 3.2.0, and for asynchronous commits in 3.1.2 and 3.2.1. */
function losesCoordinator(version: Version): boolean {
  return isBefore(version, 3, 1, 2) || version.join(".") === "3.2.0";
}

export const CONSUMER_RULES: readonly Rule<ClientFacts>[] = [
  {
    id: "HEARTBEAT_REFUSED",
    severity: "critical",
    check(client) {
      if (isNewProtocol(client)) {
        const lines = [HEARTBEAT_KEY, SESSION_KEY, "partition.assignment.strategy"].flatMap((key) =>
          client.has(key) ? `line ${client.properties.get(key)?.line}: ${key}` : [],
        );
        return faultIf(lines, {
          message: "With group.protocol=consumer the broker decides these, and the consumer would not start.",
          fix: "Remove these lines.",
        });
      }
      if (!(client.number(HEARTBEAT_KEY) >= client.number(SESSION_KEY))) return undefined;
      return {
        message: "The heartbeat interval is not below the session time-out, so the consumer would not start.",
        evidence: client.shown(HEARTBEAT_KEY, SESSION_KEY),
        fix: "Send at least three heartbeats in a session.",
        settings: heartbeatSetting(client),
      };
    },
  },
  {
    id: "HEARTBEAT_TOO_SLOW",
    severity: "warning",
    check(client) {
      const [heartbeatMs, sessionMs] = [client.number(HEARTBEAT_KEY), client.number(SESSION_KEY)];
      const isSlow = heartbeatMs < sessionMs && heartbeatMs > Math.ceil(sessionMs / HEARTBEATS_PER_SESSION);
      if (!isSlow || isNewProtocol(client) || !joinsGroup(client)) return undefined;
      return {
        message: "A session spans fewer than three heartbeats, so a short pause drops the consumer from its group.",
        evidence: client.shown(HEARTBEAT_KEY, SESSION_KEY),
        fix: "Send them more often.",
        settings: heartbeatSetting(client),
      };
    },
  },
  {
    id: "POLL_TOO_SLOW",
    severity: "warning",
    gap: (client) =>
      joinsGroup(client) && client.traits.recordTimeMs === undefined
        ? "Add --record-time, the time that one record takes to process."
        : undefined,
    check(client) {
      const { recordTimeMs } = client.traits;
      if (recordTimeMs === undefined || !joinsGroup(client)) return undefined;
      const limitKey = client.isBefore(0, 10, 1) ? SESSION_KEY : "max.poll.interval.ms";
      const [records, limitMs] = [client.number("max.poll.records"), client.number(limitKey)];
      if (!(records * recordTimeMs > RISKY_SHARE * limitMs)) return undefined;
      const fitting = Math.floor(limitMs / 2 / recordTimeMs);
      return {
        message: `A batch of ${counted(records, "record")} takes ${formatDuration(records * recordTimeMs)}. After ${formatDuration(limitMs)} the consumer is dropped from its group, and the batch is read again.`,
        evidence: client.shown("max.poll.records", limitKey),
        fix: "Let a batch take half of the time allowed.",
        settings: [
          `max.poll.records=${Math.max(1, fitting)}`,
          ...(fitting < 1 ? [`${limitKey}=${Math.min(Number(INT_MAX), 2 * recordTimeMs)}`] : []),
        ],
      };
    },
  },
  {
    id: "CONSUMER_TOO_OLD",
    severity: "warning",
    check: (client) =>
      faultIf(client.isBefore(0, 10, 2) ? [`client ${client.traits.version?.join(".")}`] : [], {
        message: client.isBefore(0, 10, 1)
          ? "This client has no heartbeat thread, so slow processing drops it from its group."
          : "This client is the first with a heartbeat thread, and cannot yet agree on protocol versions with a broker.",
        fix: "Upgrade kafka-clients to 3.2.1 or newer.",
      }),
  },
  {
    id: "FREQUENT_COMMITS",
    severity: "warning",
    check(client) {
      const isFrequent = autoCommits(client) && client.number("auto.commit.interval.ms") < FREQUENT_COMMIT_MS;
      return faultIf(isFrequent ? client.shown("auto.commit.interval.ms") : [], {
        message: "Offsets are committed more than once a second, and each commit is a replicated write.",
        fix: "Every 5 to 10 s is enough.",
        settings: ["auto.commit.interval.ms=5000"],
      });
    },
  },
  {
    id: "MANUAL_ASSIGN_COMMITS",
    severity: "warning",
    gap: ({ traits }) => (traits.manualAssign && !traits.version ? "Add --client-version." : undefined),
    check: ({ traits: { manualAssign, version } }) =>
      faultIf(manualAssign && version && losesCoordinator(version) ? [`client ${version.join(".")}`] : [], {
        message:
          "With assign(), this client can lose its group coordinator for good when a broker restarts, and then fails to commit offsets (KAFKA-13563).",
        fix: "Upgrade kafka-clients to 3.2.1 or newer.",
      }),
  },
  {
    id: "FLINK_COMMITS",
    severity: "warning",
    check: ({ traits: { flinkConnectorVersion: version } }) =>
      faultIf(version && isBefore(version, 1, 17, 2) ? [`connector ${version.join(".")}`] : [], {
        message: "This Flink connector can fail to commit offsets after a broker restarts (FLINK-28060).",
        fix: "Upgrade flink-connector-kafka to 1.17.2 or newer.",
      }),
  },
  {
    id: "AUTO_COMMIT",
    severity: "info",
    check: (client) =>
      faultIf(autoCommits(client) ? client.shown("enable.auto.commit") : [], {
        message:
          "Auto-commit counts a record as done at the next poll. If another thread still has it then, a crash skips it.",
        fix: "Unless every record is finished before the next poll, call commitSync() after processing, and set:",
        settings: ["enable.auto.commit=false"],
      }),
  },
];
