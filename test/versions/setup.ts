import { OTHER_RELEASES, releaseName } from "../support/capabilities.ts";
import setUpKafka from "../support/kafka-setup.ts";

/** KAFKA_RELEASES=3.3.2-zookeeper,4.1.0 runs those in place of the usual ones. */
export const RELEASES = (process.env.KAFKA_RELEASES?.split(",") ?? OTHER_RELEASES.map(releaseName)).map((name) => {
  const [, version, zooKeeper] = /^(\d+\.\d+\.\d+)(-zookeeper)?$/.exec(name) ?? [];
  if (!version) throw new Error(`KAFKA_RELEASES names "${name}"; write 3.6.2 or 3.6.2-zookeeper.`);
  return { version, zooKeeper: zooKeeper !== undefined };
});

export default function setUp(project) {
  // Whoever asks for these must not be told that they passed when they were skipped.
  process.env.CI = "true";
  return setUpKafka(project, [...new Set(RELEASES.map(({ version }) => version))]);
}
