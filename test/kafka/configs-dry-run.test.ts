import { expect, onTestFinished, test, vi } from "vitest";
import { Link } from "../../src/kafka/connection/link.ts";
import { grant } from "../support/acls.ts";
import { eventually } from "../support/clients.ts";
import { useConfigsLab } from "../support/configs-lab.ts";
import { range, seededRandom } from "../support/random.ts";
import { scratchFile } from "../support/scratch.ts";
import { SECURED_CLUSTER } from "../support/secured-cluster.ts";
import { describeOnKafka } from "../support/shared-kafka.ts";

const ACLS = {
  "dry-reader": ["DescribeConfigs cluster kafka-cluster", "Describe cluster kafka-cluster", "DescribeConfigs topic *"],
  "dry-configurer": ["AlterConfigs cluster kafka-cluster", "Describe cluster kafka-cluster", "AlterConfigs topic *"],
  "dry-keyholder": ["Alter cluster kafka-cluster"],
};

/** For each kind of entity: its names, and its keys with values that Kafka takes and values that it refuses. */
const KINDS = {
  topics: [["--topic orders", "--topic absent"], { "flush.ms": [5, 6, "soon"], "cleanup.policy": ["compact"] }],
  brokers: [["--broker 2", "--broker-defaults", "--broker 9"], { "log.cleaner.backoff.ms": [1, 2, "soon"] }],
  loggers: [["--broker-logger 2"], { root: ["WARN", "LOUD"], "no.such.logger": ["WARN"] }],
  metrics: [["--client-metrics probe"], { "interval.ms": [5000, 1] }],
  groups: [["--group billing"], { "consumer.session.timeout.ms": [50_000, "soon"] }],
  quotas: [["--user etl", "--client-defaults", "--user etl --client a"], { producer_byte_rate: ["1MB", "2MB", 0] }],
  addresses: [["--ip 127.0.0.9"], { connection_creation_rate: [50, 1.5] }],
  credentials: [["--user etl"], { "SCRAM-SHA-256": ["[password=a]", "[iterations=8192,password=b]", "[password=]"] }],
  settings: [["--broker-defaults"], { "confluent.balancer.enable": [true, false, "maybe"] }],
} as const;

const READS = /^(ApiVersions|Sasl|Metadata|Describe|List|Fetch|FindCoordinator)/;

describeOnKafka("kafka-configs, dry and for real", SECURED_CLUSTER, (lab) => {
  const configs = useConfigsLab(lab);
  let marks = 0;

  /** Brokers apply the metadata log in order, so those that show a later config have all before it. */
  async function settle() {
    const entities = ["1", "2", "3"].map((name) => ({ type: "brokers", name }) as const);
    const [key, value] = ["max.connections", String(1e9 + ++marks)];
    await configs.admin.alter(
      entities.map((entity) => ({ entity, values: new Map([[key, value]]) })),
      "write",
    );
    await eventually(async () =>
      (await configs.admin.describe(entities, [key])).every(({ configs }) => configs[0].value === value),
    );
  }

  test("a dry run writes nothing, and is refused exactly when the real run is", async () => {
    const callers = ["", "--bootstrap-controller CONTROLLER"];
    for (const user of Object.keys(ACLS)) {
      await configs.must(`--alter --user ${user} --add-config SCRAM-SHA-512=[password=secret]`);
      const login = `security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\nsasl.username=${user}\nsasl.password=secret`;
      const file = scratchFile("client.properties", login);
      callers.push(`--bootstrap-server ${lab.kafka.addressOf(1, "BRIEF")} --command-config ${file}`);
    }
    await grant(lab.kafka, ACLS);

    const { pick, chance } = seededRandom(1);
    const draw = (kind: string) => {
      const [names, keys] = KINDS[kind];
      const key = pick(Object.keys(keys));
      return { name: pick(names), key, value: chance(0.3) ? null : pick(keys[key]) };
    };
    const alteration = (kind: string) => {
      const { name, key, value } = draw(kind);
      return `--alter ${name} ${value === null ? `--delete-config ${key}` : `--add-config ${key}=${value}`}`;
    };
    const declaration = () => {
      const part = (kind: string) => {
        const { key, value } = draw(kind);
        return chance(0.5) ? { [key]: value } : {};
      };
      const file = {
        topics: { orders: part("topics") },
        brokers: { 2: part("brokers"), "<default>": part("settings") },
        quotas: [{ user: pick(["etl", "other"]), ...part("quotas") }],
      };
      return `--apply ${scratchFile("state.json", JSON.stringify(file))}${chance(0.3) ? " --prune" : ""}`;
    };

    const send = vi.spyOn(Link.prototype, "send");
    onTestFinished(() => send.mockRestore());
    const seen = new Set<string>();
    for (const _ of range(4)) {
      for (const caller of callers) {
        for (const kind of [...Object.keys(KINDS), "file", "file"]) {
          const line = `${caller} ${kind === "file" ? declaration() : alteration(kind)}`.trim();
          // A controller does not show whether there is a credential to delete.
          if (/CONTROLLER.*--delete-config SCRAM/.test(line)) continue;
          send.mockClear();
          const dry = await configs.run(`${line} --dry-run`);
          const writes = send.mock.calls.filter(([api, request]) => !READS.test(api.name) && !request.validateOnly);
          expect
            .soft(
              writes.map(([api]) => api.name),
              line,
            )
            .toEqual([]);
          const real = await configs.run(line);
          expect.soft(dry.code, `${line}\ndry: ${dry.stderr}\nreal: ${real.stderr}`).toBe(real.code);
          seen.add(`${kind} ${real.code}`);
          if (real.code === 0) await settle();
        }
      }
    }
    // Each kind has both gone ahead and been refused.
    expect(seen.size, [...seen].join()).toBe(2 * (Object.keys(KINDS).length + 1));
  });

  test("a change that would delete records unasked is refused", async () => {
    await configs.must("--alter --topic orders --add-config cleanup.policy=compact");
    await configs.must("--alter --broker-defaults --add-config confluent.balancer.enable=false");
    const expectRefused = async (line: string, code: string) => {
      const before = await configs.changed();
      for (const dryRun of ["", " --dry-run"])
        expect(await configs.json(line + dryRun), line).toMatchObject({ code: 1, errors: [{ code }] });
      expect(await configs.changed()).toEqual(before);
    };
    const file = scratchFile("state.yaml", "topics: {orders: {cleanup.policy: null, flush.ms: 5}}");
    const removal = "--alter --topic orders --delete-config cleanup.policy";
    for (const line of [removal, `--bootstrap-controller CONTROLLER ${removal}`, `--apply ${file}`])
      await expectRefused(line, "COMPACTED_TOPIC_DELETES");
    for (const change of [
      "--add-config retention.bytes=1",
      "--add-config cleanup.policy=compact",
      "--delete-config retention.ms",
    ])
      await expectRefused(`--alter --topic _ballast_state ${change}`, "STATE_WOULD_BE_LOST");
    await configs.must("--alter --topic _ballast_state --delete-config retention.bytes --dry-run");
    await configs.must(`${removal} --add-config retention.ms=-1 --dry-run`);

    for (const broker of ["--broker 2", "--broker-defaults"]) {
      await configs.must(`--alter ${broker} --add-config log.cleanup.policy=compact`);
      await expectRefused(`--alter ${broker} --delete-config log.cleanup.policy`, "COMPACTED_TOPIC_DELETES");
    }
    await settle();
    // Now what each inherits only compacts too.
    await configs.must("--alter --broker 2 --delete-config log.cleanup.policy");
    await configs.must(removal);
    await configs.must("--alter --broker-defaults --add-config log.cleanup.policy=delete");
    await configs.must("--alter --broker-defaults --delete-config log.cleanup.policy");
  });
});
