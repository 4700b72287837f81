import { homedir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { COMMANDS } from "../../src/cli/commands.ts";
import { contextsPath, readContext } from "../../src/formats/contexts-file.ts";
import { withContextFlags } from "../../src/model/cluster/named-context.ts";
import { OperatorError } from "../../src/model/errors.ts";
import { useContexts } from "../support/contexts.ts";

const read = (name = "prod") => readContext(name, "--context");
const refusalOf = (name?: string) =>
  read(name).then(
    () => "",
    ({ findings: [{ message, next }] }) => `${message} ${next}`,
  );
const prod = (lines: string) => `contexts:\n  prod:\n    bootstrap_server: a:1\n${lines}`;

test("a context has addresses, a file beside it, a cluster id and a rate", async () => {
  const dir = useContexts(`contexts:
  prod: &prod
    bootstrap_server: kafka-1:9093,kafka-2:9093
    command_config: prod.properties # Relative to this file.
    cluster_id: 0012e3
    throttle: 50MB
  007:
    <<: *prod
    bootstrap_server: ["[::1]:9092", b:2]
    command_config: ~/kafka.properties
    throttle: none
`);
  expect(await read()).toEqual({
    name: "prod",
    bootstrap: [
      { host: "kafka-1", port: 9093 },
      { host: "kafka-2", port: 9093 },
    ],
    commandConfig: join(dir, "prod.properties"),
    clusterId: "0012e3",
    throttle: 50_000_000,
  });
  expect(await read("007")).toMatchObject({
    bootstrap: [
      { host: "::1", port: 9092 },
      { host: "b", port: 2 },
    ],
    commandConfig: join(homedir(), "kafka.properties"),
    throttle: Number.POSITIVE_INFINITY,
  });
});

test.each([
  [prod("    cluster-id: x"), "line 4: a context has no key cluster-id. Did you mean cluster_id?"],
  [prod("  cluster_id: x"), "line 4: cluster_id is not a context"],
  [prod("cluster_id: x"), "line 4: cluster_id is outside"],
  [prod("    cluster_id:"), "line 4: cluster_id needs one value"],
  [prod("    throttle: 50Mb"), "line 4: throttle is invalid: Mb reads as bits"],
  [prod("    password: hunter2"), "belong in the file that command_config names"],
  ["contexts:\n  prod:\n    bootstrap_server: hunter2", "line 3: bootstrap_server is invalid: write HOST:PORT"],
  ["contexts:\n  prod:\n    throttle: 5MB", "line 2: prod names no brokers"],
  ["contexts:\n  $(id):\n    bootstrap_server: a:1", "line 2: a context's name may only have"],
  ["contexts:\n  - name: prod", "contexts must be a map"],
  ["prod:\n  bootstrap_server: a:1", 'it has no "contexts:" section'],
  ["contexts:\n  dev:\n    bootstrap_server: a:1", "has none of that name. It has dev."],
])("%j is refused, and no value is repeated", async (text, words) => {
  useContexts(text);
  const refusal = await refusalOf();
  expect(refusal).toContain(words);
  expect(refusal).not.toContain("hunter2");
});

test("the file is under ~/.config, unless XDG_CONFIG_HOME is an absolute path", async () => {
  const dir = useContexts("");
  vi.stubEnv("XDG_CONFIG_HOME", dir);
  expect(await refusalOf()).toContain(`${dir}/kafka-ballast/contexts.yaml does not exist`);
  for (const value of ["", "relative"]) {
    vi.stubEnv("XDG_CONFIG_HOME", value);
    expect(contextsPath()).toBe(join(homedir(), ".config/kafka-ballast/contexts.yaml"));
  }
});

test("any document is read with its cluster id, or refused in words", async () => {
  const key = fc.constantFrom("bootstrap_server", "command_config", "cluster_id", "throttle", "constructor");
  const values = fc.dictionary(key, fc.oneof(fc.constantFrom("a:1", "5MB"), fc.jsonValue({ maxDepth: 1 })));
  await fc.assert(
    fc.asyncProperty(values, async (given) => {
      useContexts(JSON.stringify({ contexts: { prod: given } }));
      const result = await read().catch((error) => error);
      if (result instanceof Error) expect(result).toBeInstanceOf(OperatorError);
      else expect(result.clusterId === undefined).toBe(!("cluster_id" in given));
    }),
    { seed: 1 },
  );
});

test("each of our commands takes the context, once, unless it names a cluster", () => {
  const carried = (text: string) => withContextFlags(text, { flags: "--context prod" });
  for (const name of COMMANDS.keys())
    expect(carried(carried(`Run kafka-${name} --cancel.`))).toBe(`Run kafka-${name} --context prod --cancel.`);
  expect(carried("See kafka-ballast status.")).toBe("See kafka-ballast status --context prod.");
  for (const text of [
    "kafka-acls --add",
    "kafka-configs --bootstrap-server a:1",
    "Stop kafka-balancer now",
    "my-kafka-configs --x",
  ])
    expect(carried(text)).toBe(text);
});
