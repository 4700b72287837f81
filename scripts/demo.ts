// Starts five brokers in three racks, loads them, removes one under traffic, and tidies up.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { processContext } from "../src/cli/main.ts";
import { removeBrokers } from "../src/cli/remove-brokers/command.ts";
import { createTopic, fill, readKeys, startTraffic } from "../test/support/clients.ts";
import { binPath } from "../test/support/command.ts";
import { CURRENT_KAFKA, missingForKafka } from "../test/support/kafka-jars.ts";
import { LocalKafka } from "../test/support/local-kafka.ts";
import { MIB, World } from "../test/support/simulated-world.ts";
import { SimulatedCluster } from "../test/support/simulation/simulated-cluster.ts";

const PARTITIONS = 12;

function say(text: string): void {
  console.log(`\n== ${text}`);
}

/** Runs the removal and then the gate that a scale-down would use, by whatever means `run` has. */
async function removeAndCheck(
  bootstrap: string,
  stopCommand: string,
  run: (args: string[]) => Promise<number>,
): Promise<void> {
  const removal = ["--broker-id", "4", "--delete", "--yes", "--shutdown-command", stopCommand];
  for (const action of [removal, ["--broker-id", "4", "--describe", "--check"]]) {
    const args = ["--bootstrap-server", bootstrap, ...action];
    console.log(`\n$ kafka-remove-brokers ${args.map((arg) => (arg.includes(" ") ? `'${arg}'` : arg)).join(" ")}`);
    const exitCode = await run(args);
    if (exitCode !== 0) throw new Error(`the command exited with ${exitCode}`);
  }
}

async function onRealKafka(): Promise<void> {
  say(
    `Starting Apache Kafka ${CURRENT_KAFKA} on loopback: five brokers in three racks. This takes about half a minute.`,
  );
  const dir = mkdtempSync(join(tmpdir(), "ballast-demo-"));
  process.on("exit", () => rmSync(dir, { recursive: true, force: true, maxRetries: 10 }));
  process.on("SIGINT", () => process.exit(130));
  const kafka = await LocalKafka.start([1, 2, 3, 4, 5], { version: CURRENT_KAFKA, dir });
  try {
    say("Loading a topic, and starting a producer with acks=all.");
    await createTopic(kafka, "orders", PARTITIONS, { "min.insync.replicas": 2 });
    await fill(kafka, "orders", PARTITIONS, 12 * MIB);
    const stopTraffic = await startTraffic(kafka, "orders", PARTITIONS);
    await removeAndCheck(kafka.addressOf(1), `kill ${kafka.pidOf(4)}`, async (args) => {
      const [exitCode] = await once(spawn(binPath("kafka-remove-brokers"), args, { stdio: "inherit" }), "exit");
      return exitCode;
    }).finally(stopTraffic);

    const [acknowledged, stored] = [await stopTraffic(), await readKeys(kafka, "orders")];
    const found = acknowledged.filter((key) => stored.has(key)).length;
    say(`Read back ${found} of the ${acknowledged.length} records acknowledged during the removal.`);
    if (found < acknowledged.length) process.exitCode = 1;
  } finally {
    await kafka.destroy();
    say("Stopped the cluster and deleted its data.");
  }
}

async function onSimulatedKafka(reason: string): Promise<void> {
  say(`${reason}, so this runs on a SIMULATED cluster, with a sped-up clock.`);
  const { kafka, clock } = new World().usualTopics(200 * MIB);
  const stop = async (): Promise<undefined> => void kafka.stopBroker(4);
  await removeAndCheck("simulated:9092", "stop-broker", (args) =>
    removeBrokers.run("kafka-remove-brokers", args, {
      ...processContext(),
      clock,
      connect: async () => new SimulatedCluster(kafka),
      shutdownBy: (_command, timeoutMs) => ({ timeoutMs, stop }),
    }),
  );
}

const missing = missingForKafka(CURRENT_KAFKA);
await (missing ? onSimulatedKafka(missing) : onRealKafka());
