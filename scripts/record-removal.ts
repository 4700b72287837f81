// npm run docs:recording: removes one of five real brokers under traffic, and saves the README's picture of that.
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createTopic, fill, startTraffic } from "../test/support/clients.ts";
import { binPath } from "../test/support/command.ts";
import { CURRENT_KAFKA } from "../test/support/kafka-jars.ts";
import { LocalKafka } from "../test/support/local-kafka.ts";
import { TerminalRecording } from "./terminal-recording.ts";

const PARTITIONS = 12;
const PARTITION_BYTES = 12 * 1024 ** 2;
// The brokers share this machine's disk, so the command is told how much of it each has.
const COMMAND = `kafka-remove-brokers --bootstrap-server $KAFKA --broker-id 4 --delete \\
    --throttle 10MB --disk-size 256MiB --shutdown-command 'kill $BROKER_4_PID'`;

const dir = mkdtempSync(join(tmpdir(), "ballast-recording-"));
const kafka = await LocalKafka.start([1, 2, 3, 4, 5], { version: CURRENT_KAFKA, dir });
try {
  await createTopic(kafka, "orders", PARTITIONS, { "min.insync.replicas": 2 });
  await fill(kafka, "orders", PARTITIONS, PARTITION_BYTES);
  const stopTraffic = await startTraffic(kafka, "orders", PARTITIONS);
  const recording = new TerminalRecording();
  await recording
    .run(COMMAND, {
      PATH: [dirname(binPath("kafka-remove-brokers")), process.env.PATH].join(delimiter),
      TERM: "xterm",
      KAFKA: kafka.addressOf(1),
      BROKER_4_PID: String(kafka.pidOf(4)),
    })
    .finally(stopTraffic);
  writeFileSync("docs/removal.svg", recording.toSvg(`Removing a broker from Apache Kafka ${CURRENT_KAFKA}`));
} finally {
  await kafka.destroy();
}
