import { expect, test } from "vitest";
import { configs } from "../../src/cli/configs/command.ts";
import { systemClock } from "../../src/session/system-clock.ts";
import { captureOutput } from "../support/captured-output.ts";
import { fakeConfigAdmin } from "../support/fake-config-admin.ts";
import { scratchFile } from "../support/scratch.ts";

const OWN = {
  "brokers null": { "log.roll.ms": "5", "log.retention.ms": "5" },
  "brokers 1": { "listener.name.edge.num.network.threads": "9", "max.connections.per.ip.overrides": "app:50" },
  "brokers 2": { "log.roll.ms": "2" },
  "topics _schemas": { "retention.ms": "-1" },
  "topics __consumer_offsets": { "retention.ms": "-1" },
};
const quota = (names: object, key = "producer_byte_rate") => ({
  entity: { type: "quotas", ...names },
  values: new Map([[key, 7e6]]),
});
const QUOTAS = [
  quota({ user: null }),
  quota({ user: "etl" }),
  quota({ user: "etl", client: "bulk" }),
  quota({ user: "web" }, "consumer_byte_rate"),
  quota({ ip: "127.0.0.2" }, "connection_creation_rate"),
];

async function overridesOf(line: string) {
  const { output, streams } = captureOutput();
  const context = { ...streams, clock: systemClock, connectConfigs: async () => fakeConfigAdmin(OWN, QUOTAS) };
  const words = `--bootstrap-server mock:9092 --format json --dry-run ${line}`.split(" ");
  expect(await configs.run("kafka-configs", words, context), output.stderr).toBe(0);
  const { warnings } = JSON.parse(output.stdout);
  return warnings.filter(({ code }) => /OVERRID/.test(code)).flatMap(({ details }) => details);
}

const [ETL, BULK] = [/^user \W?etl\W?: 7000000$/, /etl.*bulk.*: 7000000$/].map((text) => expect.stringMatching(text));

test.each([
  ["--broker-defaults --add-config log.roll.ms=9", ["broker 2: 2"]],
  ["--broker-defaults --add-config log.roll.ms=2", []],
  ["--broker-defaults --delete-config log.roll.ms", ["broker 2: 2"]],
  ["--broker-defaults --delete-config log.retention.ms", ["topic _schemas: -1"]],
  ["--broker 1 --add-config log.retention.ms=9", ["topic _schemas: -1"]],
  ["--broker 1 --add-config num.network.threads=4", ["listener.name.edge.num.network.threads"]],
  ["--broker 1 --add-config max.connections.per.ip=4", ["max.connections.per.ip.overrides"]],
  ["--user-defaults --add-config producer_byte_rate=1MB", expect.arrayContaining([ETL, BULK])],
  ["--user-defaults --delete-config producer_byte_rate", expect.arrayContaining([ETL, BULK])],
  ["--user etl --add-config producer_byte_rate=1MB", [BULK]],
  ["--user etl --delete-config producer_byte_rate", [BULK]],
  ["--user etl --add-config producer_byte_rate=7MB", []],
  ["--user web --add-config producer_byte_rate=1MB", []],
  ["--user etl --client bulk --add-config producer_byte_rate=1MB", []],
  ["--client loader --add-config consumer_byte_rate=1MB", [expect.stringContaining("web")]],
  ["--ip-defaults --add-config connection_creation_rate=5", [expect.stringContaining("127.0.0.2")]],
])("--alter %s names what it does not reach", async (line, details) => {
  expect(await overridesOf(`--alter ${line}`)).toEqual(details);
});

test("so does a deletion in --apply", async () => {
  const file = scratchFile("state.yaml", "brokers: {<default>: {log.roll.ms: null}}");
  expect(await overridesOf(`--apply ${file}`)).toEqual(["broker 2: 2"]);
});
