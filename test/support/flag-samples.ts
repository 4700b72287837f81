import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { MIB, World } from "./simulated-world.ts";

/** A value for every flag, and a line for every action, on one small cluster. `@name` is a file of `FILES`. */

const LAYOUT = {
  orders: [
    [1, 2],
    [1, 3],
    [1, 2],
    [4, 2],
    [1, 3],
    [4, 3],
  ],
  clicks: [
    [1, 2],
    [1, 2],
    [4, 1],
  ],
};
const PARTITIONS = Object.entries(LAYOUT).flatMap(([topic, lists]) =>
  lists.map((replicas, partition) => ({ topic, partition, replicas })),
);
const planOf = (replicas: number[]) => ({ partitions: [{ topic: "orders", partition: 3, replicas }] });

const FILES = {
  "topics.txt": PARTITIONS.map(
    ({ topic, partition, replicas }) =>
      `${partition === 0 ? `Topic: ${topic} PartitionCount: ${LAYOUT[topic].length} ReplicationFactor: 2\n` : ""}Topic: ${topic} Partition: ${partition} Leader: ${replicas[0]} Replicas: ${replicas} Isr: ${replicas}\n`,
  ).join(""),
  "sizes.txt": {
    brokers: [{ broker: 1, logDirs: [{ logDir: "/a", partitions: [{ partition: "orders-0", size: 9 }] }] }],
  },
  "plan.json": planOf([1, 2]),
  "wider.json": planOf([1, 2, 3]),
  "topics.json": { topics: [{ topic: "clicks" }] },
  "client.properties": "client.id=ops\nacks=1\n",
  "server.properties": "confluent.balancer.disk.max.load=0.0000001\nconfluent.balancer.topic.replication.factor=1\n",
  "service.properties": "enable=true\nheal.uneven.load.trigger=ANY_UNEVEN_LOAD\n",
  "damaged.state": "no state\n",
  "flush.properties": "flush.ms=7\n",
  "placement.yaml": "version: 1\ntopics: [{match: orders, leader_racks: [zone-b]}]\n",
  "prometheus.yaml": 'selector: job="kafka"\n',
  "configs.yaml": "quotas: []\ntopics: {orders: {flush.ms: 5}}\n",
};

export function sampleWorld(sizeBytes = 8 * MIB) {
  const world = new World({ brokers: 4, lagMs: 0 });
  for (const [topic, layout] of Object.entries(LAYOUT)) world.topic(topic, layout, sizeBytes);
  return world.disks(4, 1e12, 1e12);
}

/** Each differs from the default. Switches need no row. */
export const VALUES: Record<string, string> = {
  "--bootstrap-server": "simulated:9092",
  "--bootstrap-controller": "simulated:9093",
  "--command-config": "@client.properties",
  "--context": "sample",
  "--limit": "1",
  "--snapshot": "@topics.txt",
  "--log-dirs": "@sizes.txt",
  // To be refused as damaged: a virtual clock does not wait for a file.
  "--state-file": "@damaged.state",
  "--output": "@plan.out",
  "--rollback-file": "@rollback.out",
  "--export-snapshot": "@snapshot.out",
  "--plan": "@plan.json",
  "--reassignment-json-file": "@plan.json",
  "--topics-to-move-json-file": "@topics.json",
  "--sample": "10s",
  "--prometheus": "http://simulated:9090",
  "--prometheus-window": "7m",
  "--prometheus-config": "@prometheus.yaml",
  "--racks": "9=zone-a",
  "--disk-size": "10MiB",
  "--add-brokers": "8=zone-a",
  "--goals": "leaders",
  "--tolerance": "90",
  "--topics": "clicks",
  "--exclude-topics": "clicks",
  "--config": "@server.properties",
  "--override": "disk.max.load=0.0000001",
  "--throttle": "3MB",
  "--max-throttle": "7MB",
  "--replica-alter-log-dirs-throttle": "4MB",
  "--max-moves-per-broker": "1",
  "--dead-after": "7s",
  "--wait-timeout": "1ms",
  "--timeout": "1",
  "--format": "json",
  "--broker-id": "4",
  "--broker-ids": "4",
  "--broker-list": "1,2,3",
  "--log-dir": "/a",
  "--replace-with": "1",
  "--replication-factor": "3",
  "--shutdown-command": "stop",
  "--shutdown-timeout": "7m",
  "--fill": "3",
  "--max-bytes": "1",
  "--max-moves": "0",
  "--demote": "1",
  "--restore": "1",
  "--recover": "1",
  "--exclude": "1",
  "--include": "1",
  "--back-within": "1h",
  "--ok-to-stop": "3",
  "--restart-command": "restart",
  "--restart-timeout": "3s",
  "--wait-between": "1m",
  "--accept-downtime": "clicks",
  "--by": "rack",
  "--interval": "7s",
  "--placement": "@placement.yaml",
  "--set-placement": "@placement.yaml",
  "--balancer": "ballast",
  "--reason": "repairs",
  "--window": "22:00-23:00",
  "--uneven-for": "1s",
  "--listen": "8091",
  "--tls-cert": "cert.pem",
  "--tls-key": "key.pem",
  "--token-file": "token",
  "--read-token-file": "read-token",
  "--notify-url": "http://127.0.0.1/hook",
  "--apply": "@configs.yaml",
  "--export": "@configs.out",
  "--topic-id": "q1Sh-9_ISia_zwGINzRvyQ",
  "--partitions": "7",
  "--replica-assignment": "4:3",
  "--partition-size-limit-per-response": "1",
  "--election-type": "preferred",
  "--partition": "0",
  "--path-to-json-file": "@plan.json",
  "--admin.config": "@client.properties",
  "--topic-list": "clicks",
  "--entity-type": "brokers",
  "--entity-name": "1",
  "--topic": "orders",
  "--broker": "1",
  "--broker-logger": "1",
  "--client-metrics": "all",
  "--group": "billing",
  "--user": "etl",
  "--client": "loader",
  "--ip": "127.0.0.1",
  "--add-config": "flush.ms=5",
  "--add-config-file": "@flush.properties",
  "--delete-config": "flush.ms",
  "--password-env": "PATH",
  "--client-config": "@client.properties",
  "--client-version": "2.0",
  "--flink-connector-version": "1.15",
  "--record-time": "1s",
  "--min-isr": "2",
  "--lose": "zone-a",
  "--growth": "40%",
  "--survive": "none",
  "--earlier": "@topics.txt",
  "--network-capacity": "1GB",
  "--max-cpu": "10",
  "--write-rate": "100MB",
  "--consumer-rate": "1MB",
  "--partition-rate": "1MB",
  "--ignore": "ACKS_BELOW_ALL,NO_DEFAULT_QUOTA,TOO_FEW_PARTITIONS",
};

/** By command and action, the flags that it cannot do without, besides the cluster. "=" gives one another value. */
export const NEEDED: Record<string, string> = {
  "remove-brokers --delete": "--broker-id",
  "reassign-partitions --generate": "--topics=.* --broker-list",
  "reassign-partitions --execute": "--reassignment-json-file",
  "reassign-partitions --verify": "--reassignment-json-file",
  "reassign-partitions --cancel": "--reassignment-json-file",
  "rolling-restart --execute": "--restart-command --broker-ids=2,3",
  "configs --describe": "--topic",
  "configs --alter": "--topic --add-config",
  "topics --create": "--topic=new",
  "topics --alter": "--topic --partitions",
  "topics --delete": "--topic",
  "leader-election --all-topic-partitions": "--election-type",
  "leader-election --topic": "--election-type --partition",
  "leader-election --path-to-json-file": "--election-type",
  "balancer ": "--config=@service.properties --uneven-for",
  "advisor --size-topic": "--write-rate",
};

const dir = mkdtempSync(join(tmpdir(), "ballast-test-"));
afterAll(() => rmSync(dir, { recursive: true, force: true }));
for (const [name, content] of Object.entries(FILES))
  writeFileSync(join(dir, name), typeof content === "string" ? content : JSON.stringify(content));

mkdirSync(join(dir, "kafka-ballast"));
writeFileSync(
  join(dir, "kafka-ballast/contexts.yaml"),
  "contexts: {sample: {bootstrap_server: 'simulated:9092', cluster_id: simulated}}",
);
process.env.XDG_CONFIG_HOME = dir;

export const samplePath = (name: string) => join(dir, name);

/** The command line of these flags. Of one that is named twice, the last counts. A bare "=" gives it no value. */
export function lineOf(flags: string[]) {
  const values = new Map(flags.map((flag) => flag.split(/=(.*)/).slice(0, 2) as [string, string?]));
  return [...values].flatMap(([flag, value = VALUES[flag]]) =>
    !value ? [flag] : [flag, value.replace(/^@(.*)/, (_, name) => samplePath(name))],
  );
}
