import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { type ApacheTool, runApache } from "./apache-tools.ts";
import { kafkaClassPath, quickJvm } from "./kafka-jars.ts";

const CLUSTER_ID = "YmFsbGFzdC10ZXN0LWlkMQ";
const CONTROLLER_ID = 100;
const RACKS = ["zone-a", "zone-b", "zone-c"];
const LOGGING = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn";
/** Kills the node when our end of its stdin closes, so that none outlives us however we end. */
export const DIE_WITH_PARENT =
  'exec 3<&0; (trap "" INT TERM; read -r _ <&3; kill -9 $$ 2>/dev/null) & exec "$@" </dev/null';
/**
 * Fewer threads and a smaller cleaner buffer let six JVMs share two cores. Every other setting is Kafka's default,
 * because a tidier cluster would hide faults that users meet. A test that is about a setting sets it itself.
 */
const SMALL_MACHINE = {
  "num.io.threads": 2,
  "num.network.threads": 1,
  "background.threads": 2,
  "log.cleaner.dedupe.buffer.size": 2 * 1024 ** 2,
};

export interface LocalKafkaOptions {
  version: string;
  dir: string;
  /** The voters, which are brokers too unless the id is 100. Without any, that one separate controller runs. */
  combined?: number[];
  /** The quorum of the `combined` nodes is formatted so that its voters can change. */
  dynamicQuorum?: boolean;
  /** ZooKeeper takes the separate controller's place. */
  zooKeeper?: boolean;
  /** Further listeners of each broker, with their security protocols. Null only sets a port aside. */
  listeners?: Record<string, string | null>;
  /** Further flags of every node's JVM. */
  jvm?: string[];
  /** The command, if any, that a node's JVM is run through. */
  launcher?: (id: number, dir: string) => string[];
  /** Further server properties of a node. */
  properties?: (id: number, dir: string, kafka: LocalKafka) => Record<string, string | number>;
}

/** Apache Kafka on loopback, one process a node, brokers going round three racks. */
export class LocalKafka {
  readonly version: string;
  readonly zooKeeper: boolean;
  private readonly classPath: string;
  private readonly ports = new Map<number | string, number>();
  private readonly nodes = new Map<number, ChildProcess>();

  private constructor(private readonly options: LocalKafkaOptions) {
    this.version = options.version;
    this.zooKeeper = options.zooKeeper ?? false;
    this.classPath = kafkaClassPath(options.version);
  }

  static async start(brokerIds: number[], options: LocalKafkaOptions) {
    const kafka = new LocalKafka(options);
    for (const id of kafka.voters) await kafka.reservePort(-id);
    try {
      await kafka.start(...new Set([...kafka.voters, ...brokerIds]));
    } catch (error) {
      await kafka.destroy();
      throw error;
    }
    return kafka;
  }

  /** Of every broker that was started, also those that are down. */
  get brokerIds() {
    return [...this.ports.keys()].filter((id): id is number => typeof id === "number" && id > 0);
  }

  /** Every broker's address, so that it works whichever are down. */
  get bootstrap() {
    return this.brokerIds.map((id) => this.addressOf(id)).join();
  }

  addressOf(id: number, listener?: string) {
    return `127.0.0.1:${this.ports.get(listener ? `${listener} ${id}` : id)}`;
  }

  /** For --bootstrap-controller. */
  get controllers() {
    return this.voters.map((id) => this.addressOf(-id)).join();
  }

  pidOf(id: number) {
    return this.nodes.get(id)?.pid;
  }

  dirOf(id: number) {
    return join(this.options.dir, String(id));
  }

  /** A new id makes a new, empty broker. */
  async start(...ids: number[]) {
    const stopped = ids.filter((id) => !this.nodes.has(id));
    for (const id of stopped) if (id !== CONTROLLER_ID) await this.reservePort(id);
    for (const id of stopped) for (const name in this.options.listeners) await this.reservePort(`${name} ${id}`);
    await Promise.all(stopped.map((id) => this.launch(id)));
  }

  async kill(id: number, signal: NodeJS.Signals = "SIGKILL") {
    const node = this.nodes.get(id);
    if (!node) return;
    node.kill(signal);
    await once(node, "exit");
  }

  /** Resolves once a node that something else is stopping has gone. */
  async exitOf(id: number) {
    if (this.nodes.has(id)) await once(this.nodes.get(id), "exit");
  }

  /** Kills a broker and deletes its files, so that its id makes a new broker again. */
  async discard(id: number) {
    await this.kill(id);
    rmSync(this.dirOf(id), { recursive: true, force: true });
    this.ports.delete(id);
  }

  async destroy() {
    await Promise.all([...this.nodes.keys()].map((id) => this.kill(id)));
    rmSync(this.options.dir, { recursive: true, force: true });
  }

  /** Runs one of Apache's own scripts and returns its stdout. */
  async tool(name: ApacheTool, ...args: string[]) {
    const { code, stdout, stderr } = await runApache(this.version, name, [
      ...args,
      "--bootstrap-server",
      this.bootstrap,
    ]);
    if (code !== 0) throw new Error(`kafka-${name} ${args.join(" ")} failed:\n${stdout}${stderr}`);
    return stdout;
  }

  private get voters() {
    return this.options.combined ?? [CONTROLLER_ID];
  }

  private get initialControllers() {
    return this.voters.map((id) => `${id}@${this.addressOf(-id)}:${Buffer.alloc(16, id).toString("base64url")}`).join();
  }

  private get jvm() {
    return ["-Xmx512m", ...quickJvm(this.version), LOGGING, "-cp", this.classPath, ...(this.options.jvm ?? [])];
  }

  /** Controller listeners go under the negated id. Below the ephemeral range, so that a restart finds its port free. */
  private async reservePort(key: number | string) {
    while (!this.ports.has(key)) {
      const port = 20_000 + Math.floor(Math.random() * 10_000);
      const server = createServer().listen(port, "127.0.0.1");
      const free = await once(server, "listening").then(
        () => true,
        () => false,
      );
      await new Promise((resolve) => server.close(resolve));
      if (free && ![...this.ports.values()].includes(port)) this.ports.set(key, port);
    }
  }

  private async launch(id: number) {
    const [config, log] = [join(this.dirOf(id), "server.properties"), join(this.dirOf(id), "log")];
    if (!existsSync(config)) await this.format(id, config);
    const output = openSync(log, "w");
    const command = [
      ...(this.options.launcher?.(id, this.dirOf(id)) ?? []),
      "java",
      ...this.jvm,
      this.zooKeeper && id === CONTROLLER_ID ? "org.apache.zookeeper.server.ZooKeeperServerMain" : "kafka.Kafka",
      config,
    ];
    const node = spawn("sh", ["-c", DIE_WITH_PARENT, "sh", ...command], { stdio: ["pipe", output, output] });
    closeSync(output);
    this.nodes.set(id, node);
    node.on("exit", () => this.nodes.delete(id));

    // A broker opens its port only once it is unfenced.
    const giveUpAtMs = Date.now() + 180_000;
    while (!(await accepts(this.ports.get(id === CONTROLLER_ID ? -id : id)))) {
      if (!this.nodes.has(id) || Date.now() > giveUpAtMs)
        throw new Error(`node ${id} did not start:\n${readFileSync(log, "utf8").slice(-3000)}`);
      await sleep(50);
    }
  }

  private async format(id: number, config: string) {
    const properties = this.zooKeeper ? this.zooKeeperPropertiesOf(id) : this.propertiesOf(id);
    mkdirSync(this.dirOf(id), { recursive: true });
    writeFileSync(
      config,
      Object.entries(properties)
        .map(([key, value]) => `${key}=${value}\n`)
        .join(""),
    );
    if (this.zooKeeper) return;
    if (this.voters.includes(id)) {
      await promisify(execFile)("java", [
        ...this.jvm,
        "kafka.tools.StorageTool",
        "format",
        "-t",
        CLUSTER_ID,
        "-c",
        config,
        ...(this.options.dynamicQuorum ? ["--initial-controllers", this.initialControllers] : []),
      ]);
      return;
    }
    // This is all that the formatter would write for a plain broker, and it saves starting a JVM.
    for (const dir of String(properties["log.dirs"]).split(",")) {
      mkdirSync(dir, { recursive: true });
      writeFileSync(join(dir, "meta.properties"), `version=1\ncluster.id=${CLUSTER_ID}\nnode.id=${id}\n`);
    }
  }

  private zooKeeperPropertiesOf(id: number) {
    if (id === CONTROLLER_ID)
      return {
        dataDir: join(this.dirOf(id), "data"),
        clientPort: this.ports.get(-id),
        clientPortAddress: "127.0.0.1",
        "admin.enableServer": false,
      };
    const shared = Object.entries(this.propertiesOf(id)).filter(([key]) => !/^(node|process|controller)\./.test(key));
    return { "broker.id": id, "zookeeper.connect": this.controllers, ...Object.fromEntries(shared) };
  }

  private propertiesOf(id: number) {
    const [isBroker, isVoter] = [id !== CONTROLLER_ID, this.voters.includes(id)];
    const further = Object.entries(this.options.listeners ?? {}).filter(([, protocol]) => protocol);
    return {
      "node.id": id,
      "process.roles": [isBroker && "broker", isVoter && "controller"].filter(Boolean).join(),
      listeners: [isBroker && `PLAINTEXT://${this.addressOf(id)}`, isVoter && `CONTROLLER://${this.addressOf(-id)}`]
        .concat(further.map(([name]) => isBroker && `${name}://${this.addressOf(id, name)}`))
        .filter(Boolean)
        .join(),
      "controller.listener.names": "CONTROLLER",
      "listener.security.protocol.map": [
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT",
        ...further.map((pair) => pair.join(":")),
      ].join(),
      ...(this.options.dynamicQuorum
        ? { "controller.quorum.bootstrap.servers": this.controllers }
        : { "controller.quorum.voters": this.voters.map((voter) => `${voter}@${this.addressOf(-voter)}`).join() }),
      "log.dirs": join(this.dirOf(id), "data"),
      ...(isBroker && { "broker.rack": RACKS[(id - 1) % RACKS.length] }),
      ...SMALL_MACHINE,
      ...this.options.properties?.(id, this.dirOf(id), this),
    };
  }
}

async function accepts(port: number) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
