import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { runCommand, startCommand } from "../support/command.ts";
import { scratchFile } from "../support/scratch.ts";

const EXAMPLE = "--snapshot docs/examples/cluster.yaml --broker-id 4 --delete";
const run = (args: string, ...verbatim: string[]) => runCommand([...args.split(" "), ...verbatim]);

describe("planning from a snapshot", () => {
  test("prints what the tutorial shows", async () => {
    const { code, stdout, stderr } = await run(`${EXAMPLE} --throttle 50MiB`);
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    const summary = stdout.slice(0, stdout.indexOf("Nothing has changed"));
    expect(summary).toContain("4 leaving");
    expect(readFileSync("docs/tutorial.md", "utf8")).toContain(summary);
  });

  test("--output - leaves stdout to the plan, and --plan takes it back", async () => {
    const { stdout, stderr } = await run(`${EXAMPLE} --output -`);
    expect(JSON.parse(stdout).partitions).toHaveLength(6);
    expect(stderr).toContain("Remove broker 4");
    expect((await run(`${EXAMPLE} --output - --plan`, scratchFile("plan.json", stdout))).stdout).toBe(stdout);
  });

  test("--format json is one document, for a refusal too", async () => {
    const planned = JSON.parse((await run(`${EXAMPLE} --format json --throttle 50MB`)).stdout);
    expect(planned).toMatchObject({
      result: "planned",
      moves: 6,
      bytes: 351e9,
      lower_bound_bytes: 351e9,
      throttle_bytes_per_sec: 50e6,
      warnings: [],
    });
    const refused = await run(`${EXAMPLE} --format json --disk-size 500GB`);
    expect([refused.code, JSON.parse(refused.stdout)]).toMatchObject([
      1,
      { result: "failed", errors: [{ code: "NO_DISK_ROOM" }] },
    ]);
  });

  test("the throttle comes from the flag, else an override, else the settings file", async () => {
    const config = scratchFile("server.properties", "confluent.balancer.throttle.bytes.per.second=3000000");
    const throttle = async (flags: string) =>
      JSON.parse((await run(`${EXAMPLE} --format json --config ${config}${flags}`)).stdout).throttle_bytes_per_sec;
    const override = " --override confluent.balancer.throttle.bytes.per.second=2000000";
    expect([await throttle(""), await throttle(override), await throttle(`${override} --throttle 1MB`)]).toEqual([
      3e6, 2e6, 1e6,
    ]);
    expect((await run(`${EXAMPLE} --throttle 10000`)).stderr).toContain("A bare number is bytes a second");
  });

  test("names stay text", async () => {
    const hostile = "a\u001b[2J\nBroker 4 is removed";
    const snapshot = {
      cluster_id: hostile,
      brokers: [
        { id: 1, rack: hostile },
        { id: 2, rack: "b" },
      ],
      partitions: [{ topic: "t", partition: 0, replicas: [2] }],
    };
    const path = scratchFile("cluster.json", snapshot);
    for (const flags of ["", " --racks 1=b"]) {
      const { stdout, stderr } = await run(`--snapshot ${path} --broker-id 2 --delete${flags}`);
      expect(stdout + stderr).toContain("a\\u001b[2J\\u000aBroker");
      expect(stdout + stderr).not.toContain("\u001b");
    }
  });

  test("a plan or snapshot on stdout holds no control character", async () => {
    const snapshot = { cluster_id: "a\u0085b\u202e", brokers: [{ id: 1 }], partitions: [] };
    const path = scratchFile("cluster.json", snapshot);
    for (const action of ["--export-snapshot -", "--rebalance-dry-run --output -"]) {
      const { stdout } = await runCommand(["--snapshot", path, ...action.split(" ")], {
        name: "kafka-rebalance-cluster",
      });
      expect([/[\u0085\u202e]/.test(stdout), JSON.parse(stdout).cluster_id]).toEqual([false, snapshot.cluster_id]);
    }
  });

  test("--output never overwrites an input", async () => {
    const path = scratchFile("cluster.yaml", readFileSync("docs/examples/cluster.yaml"));
    expect((await run(`--snapshot ${path} --broker-id 4 --delete --output ${path}`)).code).toBe(1);
    expect(readFileSync(path)).toEqual(readFileSync("docs/examples/cluster.yaml"));
  });

  test("a closed pipe is no error", async () => {
    const { child, finished } = startCommand(EXAMPLE.split(" "));
    child.stdout.destroy();
    expect(await finished).toMatchObject({ code: 0, stderr: "" });
  });

  test("the umbrella runs the same command", async () => {
    expect(await runCommand(["remove-brokers", ...EXAMPLE.split(" ")], { name: "kafka-ballast" })).toEqual(
      await run(EXAMPLE),
    );
    expect(await runCommand(["--version"], { name: "kafka-ballast" })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^\d+\.\d+\.\d+\n$/),
    });
    expect(await runCommand(["remove-broker"], { name: "kafka-ballast" })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("remove-brokers"),
    });
  });
});

test.each([
  ["--zookeeper z:2181 --broker-id 4 --delete", "--bootstrap-server"],
  ["--broker-id 4 --delete", "No cluster is named"],
  ["--snapshot s.json --broker-id 4", "No action is named"],
  ["--snapshot s.json --delete", "No broker is named"],
  ["--snapshot missing.json --broker-id 4 --delete", "Cannot read missing.json: no such file"],
  [`${EXAMPLE} --broker-id 5`, "given already"],
  [`${EXAMPLE} 5`, "too many arguments"],
  [`${EXAMPLE} --describe`, "cannot be used with"],
  [`${EXAMPLE} --output --dry-run`, "the value is missing"],
  [`${EXAMPLE} --shutdown-command=`, "shell variable"],
  [`${EXAMPLE} --no-shutdown --shutdown-command x`, "cannot be used with"],
  [`${EXAMPLE} --racks 9=a`, "--racks names broker 9"],
  [`${EXAMPLE} --format xml`, "text, json"],
  [`${EXAMPLE} --dryrun`, "Did you mean --dry-run"],
  ["--snapshot docs/examples/cluster.yaml --broker-id 44 --delete", "no broker 44"],
  ["--bootstrap-server 127.0.0.1:1 --broker-id 4 --delete --check", "--describe --check"],
])("%s is refused", async (args, cause) => {
  const { code, stdout, stderr } = await run(args);
  expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(cause) });
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("--debug adds the stack trace", async () => {
  expect((await run("--snapshot missing.json --broker-id 4 --delete --debug")).stderr).toMatch(/^\s+at /m);
});

test("an unreachable cluster is an error that names each address and its fault", async () => {
  const [silent, closed] = [createServer((socket) => socket.on("error", () => {})), createServer()];
  const addresses = [];
  for (const server of [silent, closed]) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    addresses.push(`127.0.0.1:${server.address().port}`);
  }
  closed.close();
  onTestFinished(() => void silent.close());
  const { code, stderr } = await run(`--bootstrap-server ${addresses} --broker-id 4 --delete`);
  expect(code).toBe(1);
  expect(stderr).toContain(`${addresses[0]}: no answer within 6s`);
  expect(stderr).toContain(`${addresses[1]}: connection refused`);
});

test.each(["kafka-remove-brokers", "kafka-rebalance-cluster"])("the manual lists every flag of %s", async (name) => {
  const flags = (await runCommand(["--help"], { name })).stdout.match(/(?<=^ {2})--[a-z-]+/gm);
  const manual = [name.replace("kafka-", ""), "flags"].map((page) => readFileSync(`docs/${page}.md`, "utf8")).join("");
  expect(flags.length).toBeGreaterThan(25);
  expect(flags.filter((flag) => !new RegExp(`\`${flag}[ \`]`).test(manual))).toEqual([]);
});
