import { createTopic, startGroup, startPacedWrites } from "./clients.ts";
import { runCommand } from "./command.ts";
import type { LocalKafka } from "./local-kafka.ts";

/**
 * Samples two topics that are written at known rates, one read by two groups and one by none. Returns each
 * partition's estimates as fractions of the true payload rates.
 */
export async function sampleKnownTraffic(kafka: LocalKafka) {
  await Promise.all(["busy", "unread"].map((topic) => createTopic(kafka, topic, 3)));
  const writers = {
    busy: await startPacedWrites(kafka, "busy", 3, 200),
    unread: await startPacedWrites(kafka, "unread", 3, 50),
  };
  const stopGroups = await Promise.all(["first", "second"].map((group) => startGroup(kafka, "busy", group)));
  const { stdout, stderr } = await runCommand(
    ["--bootstrap-server", kafka.bootstrap, "--export-snapshot", "-", "--sample", "30s"],
    { name: "kafka-rebalance-cluster" },
  );
  await Promise.all([...stopGroups.map((stop) => stop()), writers.busy.stop(), writers.unread.stop()]);
  if (!stdout) throw new Error(stderr);

  const partitions = JSON.parse(stdout).partitions.filter(({ topic }) => topic in writers);
  return {
    writes: partitions.map(({ topic, bytes_in_per_sec }) => bytes_in_per_sec / writers[topic].bytesPerSecEach),
    reads: partitions
      .filter(({ topic }) => topic === "busy")
      .map(({ bytes_out_per_sec }) => bytes_out_per_sec / (2 * writers.busy.bytesPerSecEach)),
    unreadBytesPerSec: partitions
      .filter(({ topic }) => topic === "unread")
      .map(({ bytes_out_per_sec }) => bytes_out_per_sec),
  };
}
