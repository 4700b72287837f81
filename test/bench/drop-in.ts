import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { runApacheAsShipped } from "../support/apache-tools.ts";
import { createTopic, eventually, fill, withAdmin } from "../support/clients.ts";
import { runCommand } from "../support/command.ts";
import { CURRENT_KAFKA, missingForKafka } from "../support/kafka-jars.ts";
import { LocalKafka } from "../support/local-kafka.ts";
import { range } from "../support/random.ts";
import { startTable } from "./table.ts";

const ROUNDS = 5;
const MANY_TOPICS = 1000;
type Tool = "reassign-partitions" | "configs";

export async function benchDropIn() {
  const missing = missingForKafka(CURRENT_KAFKA);
  if (missing) return console.log(`\nNo comparison with Apache's scripts: ${missing}.`);
  const dir = mkdtempSync(join(tmpdir(), "ballast-bench-"));
  const kafka = await LocalKafka.start(range(4, 1), {
    version: CURRENT_KAFKA,
    dir,
    properties: () => ({ "replica.fetch.max.bytes": 65_536 }),
  });
  try {
    await compareAll(kafka, (name, content) => {
      writeFileSync(join(dir, name), JSON.stringify(content));
      return join(dir, name);
    });
  } finally {
    await kafka.destroy();
  }
}

async function compareAll(kafka: LocalKafka, fileOf: (name: string, content: object) => string) {
  const withCluster = (args: string) => ["--bootstrap-server", kafka.bootstrap, ...args.split(" ")];
  const apache = (tool: Tool, args: string) => runApacheAsShipped(kafka.version, tool, withCluster(args));
  const ours = (tool: Tool, args: string) => runCommand(withCluster(args), { name: `kafka-${tool}` });
  const row = startTable(`Against Apache's scripts, median of ${ROUNDS}`, [
    "Action",
    "Apache",
    "Ours",
    "Times as fast",
  ]);

  /** The two take turns, so that both meet the same load. `prepare` runs before each, untimed. */
  async function compare(title: string, tool: Tool, args: string, expected: string, prepare = async () => {}) {
    const times = [[], []];
    for (const _ of range(ROUNDS)) {
      for (const [side, run] of [apache, ours].entries()) {
        await prepare();
        const startMs = performance.now();
        const { code, stdout, stderr } = await run(tool, args);
        times[side].push(performance.now() - startMs);
        if (code !== 0 || !stdout.includes(expected)) throw new Error(`${title} went wrong:\n${stdout}${stderr}`);
      }
    }
    const [theirs, mine] = times.map((ms) => ms.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]);
    row(`${tool} ${title}`, `${Math.round(theirs)} ms`, `${Math.round(mine)} ms`, (theirs / mine).toFixed(1));
  }

  await createTopic(
    kafka,
    "orders",
    range(24).map((p) => range(3).map((at) => ((p + at) % 3) + 1)),
  );
  // Unequal sizes, so that the planner has work to do.
  for (const partitions of [24, 17, 9, 4]) await fill(kafka, "orders", partitions, 64_000);
  await createTopic(kafka, "moving", [[1, 2, 3]]);
  await fill(kafka, "moving", 1, 4 * 1024 ** 2);
  const topics = `--topics-to-move-json-file ${fileOf("topics.json", { topics: [{ topic: "orders" }] })}`;
  const plan = `--reassignment-json-file ${fileOf("plan.json", { partitions: [{ topic: "moving", partition: 0, replicas: [4, 2, 3] }] })}`;
  const reassign = "reassign-partitions";
  const [execute, cancel] = [`--execute ${plan} --throttle 1`, `--cancel ${plan}`];
  const first = (args: string) => async () => void (await ours(reassign, args));
  await compare("--generate", reassign, `--generate ${topics} --broker-list 1,2,3,4`, "Proposed");
  await compare("--execute", reassign, execute, "Successfully started", first(cancel));
  await compare("--list", reassign, "--list", "moving-0");
  await compare("--cancel", reassign, cancel, "Successfully cancelled", first(execute));
  await ours(reassign, `--execute ${plan}`);
  await ours(reassign, `--verify ${plan} --wait`);
  await compare("--verify", reassign, `--verify ${plan}`, "Clearing topic-level");

  const alter = "--alter --add-config";
  await compare("--alter, a topic", "configs", `--topic orders ${alter} retention.ms=86400000`, "Completed");
  await compare("--describe, a topic", "configs", "--topic orders --describe", "retention.ms");
  await compare("--describe --all, a broker", "configs", "--broker 1 --describe --all", "log.dirs");
  await compare("--alter, a quota", "configs", `--user alice ${alter} producer_byte_rate=1000000`, "Completed");
  await compare("--alter, SCRAM", "configs", `--user alice ${alter} SCRAM-SHA-256=[password=bench]`, "Completed");
  await compare("--describe, users", "configs", "--entity-type users --describe", "producer_byte_rate");
  await withAdmin(kafka, async (admin) => {
    const many = range(MANY_TOPICS).map((at) => ({ topic: `topic-${at}`, numPartitions: 1, replicationFactor: 1 }));
    await admin.createTopics({ topics: many, waitForLeaders: false });
    await eventually(() => admin.fetchTopicOffsets(`topic-${MANY_TOPICS - 1}`));
  });
  await compare("--describe, 1,000 topics", "configs", "--entity-type topics --describe", "topic-999");
}
