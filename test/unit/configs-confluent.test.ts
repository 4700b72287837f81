import { expect, test } from "vitest";
import { configs } from "../../src/cli/configs/command.ts";
import { scratchFile } from "../support/scratch.ts";
import { stateOf } from "../support/simulated-service.ts";
import { World } from "../support/simulated-world.ts";

const ENABLE = "confluent.balancer.enable";
const LOAD = "confluent.balancer.disk.max.load";
const ALTER = "--alter --broker-defaults";

/** One broker's configs beside a simulated state topic. Confluent's defines the keys; Apache's hides their values. */
function arrange(isConfluent: boolean) {
  const world = new World({ brokers: 1 });
  const dynamic = new Map<string, string>();
  const configOf = ([key, value]: [string, string], own: boolean) => ({
    key,
    value: isConfluent ? value : null,
    kind: isConfluent ? "text" : "unknown",
    sensitive: !isConfluent,
    source: "DYNAMIC_DEFAULT_BROKER_CONFIG",
    own,
    synonyms: [],
  });
  const admin = {
    reachesBrokers: true,
    names: async () => ["1"],
    exists: async (_, name) => world.kafka.topics.has(name),
    honoursDefaultRates: async () => true,
    describeQuotas: async () => [],
    describe: async (resources) =>
      resources.map((resource) => {
        const isDefault = resource.name === null;
        const pairs = isDefault ? dynamic : new Map([[ENABLE, "true"], [LOAD, "0.85"], ...dynamic]);
        return { resource, configs: [...pairs].map((pair) => configOf(pair, isDefault)) };
      }),
    async alter(edits, mode) {
      for (const [key, value] of mode === "write" ? edits.flatMap(({ values }) => [...values]) : [])
        value === null ? dynamic.delete(key) : dynamic.set(key, value);
      return [];
    },
    close() {},
  };
  const command = {
    summary: "",
    run: (name, args, context) => configs.run(name, args, { ...context, connectConfigs: async () => admin }),
  };
  return {
    run: (args: string) => world.run(args, { command }),
    stored: async () => ({ confluent: Object.fromEntries(dynamic), ballast: (await stateOf(world)).settings }),
  };
}

test("enable=false stops both balancers, by --alter and by --apply", async () => {
  const file = scratchFile("configs.json", { brokers: { "<default>": { [ENABLE]: false } } });
  for (const args of [`${ALTER} --add-config ${ENABLE}=false`, `--apply ${file} --yes`]) {
    const { run, stored } = arrange(true);
    expect((await run(`${args} --dry-run`)).code).toBe(0);
    expect(await stored()).toEqual({ confluent: {}, ballast: {} });
    expect(await run(args)).toMatchObject({ code: 0, stderr: expect.stringContaining("both balancers") });
    expect(await stored()).toEqual({ confluent: { [ENABLE]: "false" }, ballast: { [ENABLE]: "false" } });
    expect((await run(`--apply ${file} --check`)).code).toBe(0);
  }
});

test.each([
  `${ALTER} --add-config ${ENABLE}=true`,
  `${ALTER} --add-config ${ENABLE}=false,${LOAD}=0.5`,
  `${ALTER} --add-config confluent.balancer.network.in.max.bytes.per.second=1`,
  `${ALTER} --delete-config ${ENABLE}`,
  `--alter --broker 1 --add-config ${ENABLE}=false`,
])("%s must say which balancer it means", async (args) => {
  const { run, stored } = arrange(true);
  expect(await run(args)).toMatchObject({ code: 1, stderr: expect.stringContaining("--balancer confluent") });
  expect(await stored()).toEqual({ confluent: {}, ballast: {} });
  expect((await run(`${args} --balancer confluent`)).code).toBe(0);
  expect((await stored()).ballast).toEqual({});
});

test("each balancer keeps its own value, and --describe shows both", async () => {
  const { run, stored } = arrange(true);
  await run(`${ALTER} --add-config ${LOAD}=0.5 --balancer confluent`);
  await run(`${ALTER} --add-config ${LOAD}=0.7 --balancer ballast`);
  const { stdout, stderr } = await run("--describe --broker-defaults");
  expect(stdout.match(/\S+max.load=\S+/g)).toEqual([`${LOAD}=0.5`, "kafka-ballast.disk.max.load=0.7"]);
  expect(stderr).toContain("Confluent's own balancer is on");
  expect(stderr).not.toContain("Another tool");
  await run(`${ALTER} --delete-config ${LOAD} --balancer ballast`);
  expect(await stored()).toEqual({ confluent: { [LOAD]: "0.5" }, ballast: {} });
});

test("a stray key on Apache Kafka is no second balancer", async () => {
  const { run, stored } = arrange(false);
  expect((await run(`${ALTER} --add-config ${ENABLE}=true --balancer confluent`)).code).toBe(1);
  expect((await run(`${ALTER} --add-config ${ENABLE}=true`)).code).toBe(0);
  expect(await stored()).toEqual({ confluent: {}, ballast: { [ENABLE]: "true" } });
});

test("--balancer is never passed over in silence", async () => {
  const { run } = arrange(true);
  for (const args of ["--describe --broker-defaults --balancer ballast", `${ALTER} --delete-config x --balancer both`])
    expect((await run(args)).code).toBe(1);
  expect((await run(`${ALTER} --add-config log.retention.ms=1 --balancer ballast`)).stderr).toContain("has no effect");
});
