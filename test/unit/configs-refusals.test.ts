import { expect, test } from "vitest";
import { configs } from "../../src/cli/configs/command.ts";
import { ClusterError } from "../../src/model/errors.ts";
import { systemClock } from "../../src/session/system-clock.ts";
import { captureOutput } from "../support/captured-output.ts";
import { scratchFile } from "../support/scratch.ts";

const refusal = (code: string) => new ClusterError({ code, message: code }, { retriable: false });

/** As Kafka shows a topic. What retention.ms inherits from log.retention.hours is not among its synonyms. */
function topicWith(own: Record<string, string>) {
  const defaults = { "cleanup.policy": "delete", "retention.ms": "604800000", "retention.bytes": "-1" };
  return Object.entries(defaults).map(([key, inherited]) => {
    const synonyms = [
      ...(key in own ? [{ key, value: own[key], source: "DYNAMIC_TOPIC_CONFIG" }] : []),
      ...(key === "retention.ms" ? [] : [{ key: `log.${key}`, value: inherited, source: "DEFAULT_CONFIG" }]),
    ];
    const source = key in own ? "DYNAMIC_TOPIC_CONFIG" : "DEFAULT_CONFIG";
    return { key, value: own[key] ?? inherited, source, kind: "text", sensitive: false, own: key in own, synonyms };
  });
}

/** Runs a line dry and then for real. Every broker is absent, as it is to a controller. */
async function bothWays(line: string, { mayWrite = true } = {}) {
  const topics = { compacted: { "cleanup.policy": "compact" }, _ballast_state: { "retention.ms": "-1" } };
  const run = async (...more: string[]) => {
    let writes = 0;
    const admin = {
      reachesBrokers: true,
      names: async () => [],
      describeQuotas: async () => [],
      describeCredentials: async () => (writes > 0 ? Promise.reject(refusal("CLOSED")) : []),
      describe: async (resources) =>
        resources.map((resource) =>
          resource.type === "topics" && writes === 0
            ? { resource, configs: topicWith(topics[resource.name]) }
            : { resource, configs: [], error: refusal("BROKER_ABSENT") },
        ),
      async alter(edits, mode) {
        if (!mayWrite) return edits.map((item) => ({ item, error: refusal("TOPIC_AUTHORIZATION_FAILED") }));
        if (mode === "write") writes++;
        return [];
      },
      async alterCredential() {
        if (!mayWrite) throw refusal("CLUSTER_AUTHORIZATION_FAILED");
        writes++;
      },
      close() {},
    };
    const { output, streams } = captureOutput();
    const code = await configs.run(
      "kafka-configs",
      ["--bootstrap-server", "mock:9092", "--format", "json", ...line.split(" "), ...more],
      {
        ...streams,
        clock: systemClock,
        connectConfigs: async () => admin,
        connect: async () => ({ missingAcls: async (wanted) => (mayWrite ? [] : wanted), close() {} }),
      },
    );
    return { code, writes, error: JSON.parse(output.stdout).errors?.[0].code };
  };
  return [await run("--dry-run"), await run()];
}

const apply = (topics: string) => `--apply ${scratchFile("state.yaml", `topics: {${topics}}`)}`;

test.each([
  ["--alter --topic compacted --delete-config cleanup.policy", "COMPACTED_TOPIC_DELETES"],
  ["compacted: {cleanup.policy: null}", "COMPACTED_TOPIC_DELETES"],
  ["--alter --topic _ballast_state --add-config retention.ms=1000", "STATE_WOULD_BE_LOST"],
  ["--alter --topic _ballast_state --delete-config retention.ms", "STATE_WOULD_BE_LOST"],
  ["_ballast_state: {cleanup.policy: [compact, delete]}", "STATE_WOULD_BE_LOST"],
])("%s would delete records, and is refused", async (text, error) => {
  const refused = { code: 1, writes: 0, error };
  expect(await bothWays(text.startsWith("--") ? text : apply(text))).toEqual([refused, refused]);
});

test.each([
  "--alter --topic compacted --add-config cleanup.policy=delete",
  "--alter --topic compacted --delete-config cleanup.policy --add-config retention.ms=-1",
  "--alter --topic _ballast_state --add-config retention.bytes=-1",
  "--alter --broker 4 --add-config log.cleaner.backoff.ms=1",
  "--alter --user etl --add-config SCRAM-SHA-256=[password=a]",
  "compacted: {retention.bytes: 5}",
])("%s goes ahead, dry or not, exactly for a user who may write", async (text) => {
  const line = text.startsWith("--") ? text : apply(text);
  expect(await bothWays(line)).toEqual([
    { code: 0, writes: 0 },
    { code: 0, writes: 1 },
  ]);
  expect(await bothWays(line, { mayWrite: false })).toMatchObject([{ code: 1 }, { code: 1 }]);
});
