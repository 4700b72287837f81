import { readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { SUBCOMMANDS } from "../../src/cli/ballast.ts";
import { COMMANDS } from "../../src/cli/commands.ts";
import { formatAddress } from "../../src/model/cluster/connection.ts";
import { runCommand } from "../support/command.ts";
import { listen, listenForLogins } from "../support/mock-broker.ts";
import { KEY_PASSWORD, Pki, STORE_PASSWORD } from "../support/pki.ts";
import { makeSnapshotFile } from "../support/scenarios.ts";
import { scratchFile } from "../support/scratch.ts";
import { binWith, EXECUTABLE, startBare } from "./support.ts";

const run = (args: string[], env = {}) => startBare(EXECUTABLE, args, { env }).finished;

/** The executable must do just what the package does. */
async function runBoth(...args: string[]) {
  const [single, packaged] = await Promise.all([run(args), runCommand(args, { name: "kafka-ballast" })]);
  expect(single).toEqual(packaged);
  return single;
}

test("it has every subcommand, and by a command's name it is that command", async () => {
  const { stdout } = await runBoth("--help");
  for (const name of SUBCOMMANDS.keys()) expect(stdout).toContain(`  ${name} `);
  const dir = binWith({});
  for (const name of [...COMMANDS.keys()].flatMap((one) => [`kafka-${one}`, `kafka-${one}.sh`])) {
    expect(realpathSync(join(dir, name))).toBe(realpathSync(EXECUTABLE));
    const { stdout, stderr } = await startBare(name, ["--help"], { env: { PATH: dir } }).finished;
    expect(stdout + stderr).toContain(`Usage: ${name.replace(".sh", "")} `);
  }
});

test("under any other name it is kafka-ballast, and Node's own flags are not Node's", async () => {
  const path = scratchFile("kafka-ballast-linux-x64");
  symlinkSync(EXECUTABLE, path);
  expect((await startBare(path, ["advisor", "--help"]).finished).stdout).toContain("--size-topic");
  expect(await run(["--version"])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
  expect(await runBoth("--eval", "1")).toMatchObject({ code: 1, stderr: expect.stringContaining("--eval") });
});

test("it reads snapshots and settings in YAML, and finds the mistake in JSON", async () => {
  const plan = (path: string, ...more: string[]) =>
    runBoth("remove-brokers", "--snapshot", path, "--broker-id", "4", "--delete", ...more);
  const settings = scratchFile("settings.yaml", "throttle.bytes.per.second: 77MiB");
  expect((await plan(resolve("docs/examples/cluster.yaml"), "--config", settings)).stdout).toContain("77 MiB/s");
  expect((await plan(scratchFile("bad.json", '{\n"brokers": [1 2]}'))).stderr).toContain("line 2");
});

test("it has the exact solver", async () => {
  const snapshot = scratchFile("small.json", makeSnapshotFile({ brokers: 6, racks: 3, partitions: 80, fresh: 1 }));
  const args = ["rebalance-cluster", "--snapshot", snapshot, "--rebalance-dry-run", "--goals", "replicas,disk"];
  expect((await runBoth(...args)).code).toBe(0);
  // Without WebAssembly the same plan fails, so it is one that needs the solver.
  expect((await run(args, { NODE_OPTIONS: "--jitless" })).stderr).toContain("WebAssembly");
});

test.for(["keytool.jks", "openssl.p12"])("it opens the key store %s", async (store) => {
  const keyPassword = store.endsWith("jks") ? `ssl.key.password=${KEY_PASSWORD}` : "";
  const properties = `security.protocol=SSL\nssl.keystore.location=${new Pki(scratchFile("pki")).path(store)}\nssl.keystore.password=${STORE_PASSWORD}\n${keyPassword}`;
  const address = formatAddress(await listen((socket) => socket.end("This is no TLS server.")));
  const args = ["--bootstrap-server", address, "--command-config", scratchFile("client.properties", properties)];
  // The store is read before anything connects.
  expect((await runBoth("remove-brokers", ...args, "--describe")).stderr).toContain(address);
});

test("it signs a login to AWS MSK, with no package beside it", async () => {
  const address = await listenForLogins("OAUTHBEARER", (message) =>
    Buffer.from(/Bearer ([\w-]+)/.exec(message)[1], "base64url").includes("AKIDEXAMPLE") ? "signed" : "unsigned",
  );
  const properties = scratchFile("client.properties", "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=AWS_MSK_IAM");
  const env = {
    ...{ AWS_ACCESS_KEY_ID: "AKIDEXAMPLE", AWS_SECRET_ACCESS_KEY: "dummy", AWS_REGION: "eu-north-1" },
    ...{ AWS_EC2_METADATA_DISABLED: "true", HOME: scratchFile("home") },
  };
  const args = ["--bootstrap-server", formatAddress(address), "--command-config", properties, "--describe"];
  expect((await run(["remove-brokers", ...args], env)).stderr).toMatch(/\bsigned/);
});

test("every library in it has its licence beside it", () => {
  const licences = readFileSync("build/THIRD-PARTY-LICENSES.txt", "utf8");
  for (const name of ["Node.js", "kafkajs", ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })])
    expect(licences).toContain(`\n== ${name} `);
});
