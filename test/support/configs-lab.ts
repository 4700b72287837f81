import { createHash, createHmac, pbkdf2Sync } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect } from "vitest";
import { configs } from "../../src/cli/configs/command.ts";
import { processContext } from "../../src/cli/main.ts";
import { WireConfigAdmin } from "../../src/kafka/wire-config-admin.ts";
import { parseAddresses } from "../../src/model/cluster/connection.ts";
import { DEFAULT_BROKER, entityPhrase } from "../../src/model/config/entities.ts";
import { captureOutput } from "./captured-output.ts";
import { createTopic, eventually } from "./clients.ts";
import { twins } from "./differential.ts";
import type { Lab } from "./shared-kafka.ts";

/** For tests of kafka-configs: each finds the topic "orders", and leaves no quota, credential or config behind. */
export function useConfigsLab(lab: Lab) {
  const tools = new ConfigsLab(lab);
  beforeEach(() => tools.open());
  afterEach(() => tools.close());
  return tools;
}

/** Apache prints entities, a quota's keys and a user's mechanisms in the order of a Java hash map. */
function inOrder(stdout: string) {
  return stdout
    .replace(/^((?:Quota|SCRAM) .* are )(.*)$/gm, (_, head, pairs) => head + pairs.split(", ").sort().join(", "))
    .split(/^(?=\S)/m)
    .sort();
}

class ConfigsLab {
  admin: WireConfigAdmin;
  twins: ReturnType<typeof twins>;
  private readonly context = processContext();
  private clean: Record<string, string>;

  constructor(private readonly lab: Lab) {}

  async open() {
    const { kafka } = this.lab;
    this.admin = new WireConfigAdmin({
      bootstrap: parseAddresses(kafka.addressOf(1)),
      clientId: "test",
      requestTimeoutMs: 30_000,
    });
    this.twins = twins(kafka, "configs");
    await createTopic(kafka, "orders", [[1, 2]]);
    this.clean = await eventually(() => this.state());
  }

  async close() {
    await this.undo().finally(() => this.admin.close());
  }

  /** Our command, in this process, which is quicker than the executable. */
  async run(args: string) {
    const { output, streams } = captureOutput();
    const context = { ...this.context, ...streams, confirm: undefined };
    return { code: await configs.run("kafka-configs", this.words(args), context), ...output };
  }

  async must(args: string) {
    const outcome = await this.run(args);
    expect(outcome, args).toMatchObject({ code: 0 });
    return outcome;
  }

  async json(args: string) {
    const { code, stdout } = await this.run(`${args} --format json`);
    return { code, ...JSON.parse(stdout) };
  }

  /** What differs from the start of the test, as "entity key": value. */
  async changed() {
    return Object.fromEntries(Object.entries(await this.state()).filter(([name, value]) => this.clean[name] !== value));
  }

  /** Lines that change nothing, two at a time: the same stdout and exit code, and Apache's reason among our words. */
  async expectAlike(...lines: string[]) {
    const queue = [...lines];
    const work = async () => {
      for (let line = queue.shift(); line !== undefined; line = queue.shift()) {
        const { apache, ours } = await this.twins.both(...this.words(line));
        expect
          .soft({ code: ours.code, stdout: inOrder(ours.stdout) }, line)
          .toEqual({ code: apache.code, stdout: inOrder(apache.stdout) });
        if (apache.code === 0) continue;
        const cause = /^Caused by: [\w.]+: (.*)/m.exec(apache.stderr)?.[1] ?? apache.stderr.split("\n")[0];
        expect.soft(ours.stderr, line).toContain(cause.replace("requirement failed: ", ""));
      }
    };
    await Promise.all([work(), work()]);
  }

  /** Runs the lines with each tool from the same start, and expects the same output and, after each, the same state. */
  async expectAlterAlike(...lines: string[]) {
    const steps = [];
    for (const line of lines) {
      const { stdout } = await this.must(`--alter ${line}`);
      // Unlike a broker, a controller does not tell us when the brokers have caught up.
      const state = await eventually(async () => {
        const now = await this.changed();
        expect(now, line).not.toEqual(steps.at(-1)?.state ?? {});
        return now;
      }, 10_000);
      steps.push({ line, stdout, state });
    }
    await this.undo();
    for (const { line, stdout, state } of steps) {
      expect(await this.twins.apache(...this.words(`--alter ${line}`)), line).toMatchObject({ code: 0, stdout });
      await eventually(async () => expect(await this.changed(), line).toEqual(state), 10_000);
    }
  }

  /** Whether the key in the controller's log is the one that RFC 5802 derives from this password. */
  hasPassword(user: string, bits: 256 | 512, password: string) {
    const dir = join(this.lab.kafka.dirOf(100), "data", "__cluster_metadata-0");
    const files = readdirSync(dir).filter((name) => name.endsWith(".log"));
    const log = Buffer.concat(files.sort().map((name) => readFileSync(join(dir, name))));
    const start = Buffer.concat([Buffer.from(user), Buffer.from([bits / 256])]);
    let at = log.lastIndexOf(start) + start.length;
    const [salt, storedKey] = [0, 1, 2].map(() => {
      const bytes = log.subarray(at + 1, at + log[at]);
      at += log[at];
      return bytes;
    });
    const salted = pbkdf2Sync(password, salt, log.readInt32BE(at), bits / 8, `sha${bits}`);
    const clientKey = createHmac(`sha${bits}`, salted).update("Client Key").digest();
    return createHash(`sha${bits}`).update(clientKey).digest().equals(storedKey);
  }

  private words(args: string) {
    const words = args.replace("CONTROLLER", this.lab.kafka.controllers).split(" ");
    return args.includes("--bootstrap-") ? words : ["--bootstrap-server", this.lab.kafka.addressOf(1), ...words];
  }

  private async entries() {
    const { admin } = this;
    const types = [
      "brokers",
      "client-metrics",
      ...(this.lab.kafka.version.startsWith("3.") ? [] : ["groups", "broker-loggers"]),
    ];
    const named = await Promise.all(
      types.map(async (type) => (await admin.names(type)).map((name) => ({ type, name }))),
    );
    const described = await admin.describe([{ type: "topics", name: "orders" }, DEFAULT_BROKER, ...named.flat()]);
    for (const { error } of described) if (error) throw error;
    return [
      ...described.flatMap(({ resource, configs }) =>
        configs.filter(({ own }) => own).map(({ key, value }) => ({ entity: resource, key, value })),
      ),
      ...(await admin.describeQuotas()).flatMap(({ entity, values }) =>
        [...values].map(([key, value]) => ({ entity, key, value })),
      ),
      ...(await admin.describeCredentials()).flatMap(({ user, credentials }) =>
        credentials.map(({ mechanism, iterations }) => ({
          entity: { type: "quotas", user },
          key: mechanism,
          value: iterations,
        })),
      ),
    ].map((entry) => ({ ...entry, name: `${entityPhrase(entry.entity)} ${entry.key}` }));
  }

  private async state() {
    return Object.fromEntries((await this.entries()).map(({ name, value }) => [name, String(value)]));
  }

  private async undo() {
    for (const { entity, key, name, value } of await this.entries()) {
      if (this.clean[name] === String(value)) continue;
      if (key.startsWith("SCRAM"))
        await this.admin.alterCredential({ user: entity.user, mechanism: key, credential: null });
      else await this.admin.alter([{ entity, values: new Map([[key, this.clean[name] ?? null]]) }], "write");
    }
    await eventually(async () => expect(await this.changed()).toEqual({}));
  }
}
