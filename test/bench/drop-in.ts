import { spawn } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WireCluster } from "../../src/kafka/wire-cluster.ts";
import { parseAddresses } from "../../src/model/cluster/connection.ts";
import { runApacheAsShipped, type ApacheTool as Tool } from "../support/apache-tools.ts";
import { createTopic, eventually, fill, withAdmin } from "../support/clients.ts";
import { binPath, outcomeOf, runCommand } from "../support/command.ts";
import { CURRENT_KAFKA, missingForKafka } from "../support/kafka-jars.ts";
import { LocalKafka } from "../support/local-kafka.ts";
import { range } from "../support/random.ts";
import { startTable } from "./table.ts";

const ROUNDS = 5;
/** The brokers are still creating and deleting files when an untimed step returns, and share our cores. */
const SETTLING_MS = 300;
const MANY_TOPICS = 1000;
const [LARGE_TOPICS, PARTITIONS_EACH] = [40, 500];

/** Node reads that file at every start, which would time the machine's certificates. */
const QUICK_START = { NODE_EXTRA_CA_CERTS: undefined };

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
  let { bootstrap } = kafka;
  const withCluster = (args: string) => ["--bootstrap-server", bootstrap, ...args.split(" ")];
  const apache = (tool: Tool, args: string) => runApacheAsShipped(kafka.version, tool, withCluster(args));
  const ours = (tool: Tool, args: string) => runCommand(withCluster(args), { name: `kafka-${tool}`, env: QUICK_START });
  const row = startTable(`Against Apache's scripts, median of ${ROUNDS}`, [
    "Action",
    "Apache",
    "Ours",
    "Times as fast",
  ]);

  /** The two take turns, so that both meet the same load. `prepare` runs before each, untimed. */
  async function compare(title: string, tool: Tool, args: string, expected: string, prepare?: () => Promise<void>) {
    const times = [[], []];
    for (const _ of range(ROUNDS)) {
      for (const [side, run] of [apache, ours].entries()) {
        await prepare?.().then(() => sleep(SETTLING_MS));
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

  const topic = (args: string) => async () => void (await ours("topics", `--topic new ${args}`));
  const [create, remove] = ["--create --partitions 12 --replication-factor 3", "--delete --if-exists"];
  const recreate = () => topic(remove)().then(topic(create));
  await compare("--list", "topics", "--list", "orders");
  await compare("--describe", "topics", "--describe", "Partition: 23");
  await compare("--create", "topics", `--topic new ${create}`, "Created topic", topic(remove));
  await compare("--alter", "topics", "--topic new --alter --partitions 16", "", recreate);
  await compare("--delete", "topics", "--topic new --delete", "", recreate);
  let turns = 0;
  const displaceLeader = async () => {
    const replicas = turns++ % 2 === 0 ? [2, 4, 3] : [4, 2, 3];
    const order = fileOf("order.json", { partitions: [{ topic: "moving", partition: 0, replicas }] });
    await ours(reassign, `--execute --reassignment-json-file ${order}`);
  };
  const [election, all] = ["leader-election", "--all-topic-partitions --election-type"] as const;
  await compare("preferred", election, `${all} preferred`, "Successfully completed", displaceLeader);
  await compare("unclean, none needed", election, `${all} unclean`, "");
  await compare("--describe", "log-dirs", "--describe", "orders-23");

  await withAdmin(kafka, async (admin) => {
    const many = range(MANY_TOPICS).map((at) => ({ topic: `topic-${at}`, numPartitions: 1, replicationFactor: 1 }));
    await admin.createTopics({ topics: many, waitForLeaders: false });
    await eventually(() => admin.fetchTopicOffsets(`topic-${MANY_TOPICS - 1}`));
  });
  await compare("--describe, 1,000 topics", "configs", "--entity-type topics --describe", "topic-999");
  await compare("--describe, 1,000 topics", "topics", "--describe", "topic-999");

  // Until its session ends, a broker that was killed can be given partitions, and it spends no minutes creating them.
  await kafka.kill(4);
  bootstrap = kafka.addressOf(1);
  const assignment = range(PARTITIONS_EACH).map(() => [4]);
  const wire = new WireCluster({ bootstrap: parseAddresses(bootstrap), clientId: "bench", requestTimeoutMs: 30_000 });
  const large = range(LARGE_TOPICS).map((at) => ({ topic: `large-${at}`, present: 0, assignment }));
  await wire.addPartitions(large, {});
  await eventually(async () => (await wire.describeTopics(["large-0"])).partitions[0].leader === null);
  wire.close();
  await compare("--describe, 20,000 partitions", "topics", "--describe --topic large-.*", "large-39");
  const startMs = performance.now();
  const pipeline = ["-c", '"$@" | head -n 1', "sh", binPath("kafka-topics"), ...withCluster("--describe")];
  const { stdout, stderr } = await outcomeOf(spawn("sh", pipeline, { env: { ...process.env, ...QUICK_START } }))
    .finished;
  if (!stdout.startsWith("Topic: large-0") || stderr !== "") throw new Error(`head went wrong:\n${stdout}${stderr}`);
  row("the same into `head`, once", "", `${Math.round(performance.now() - startMs)} ms`, "");
}
