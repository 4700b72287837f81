import { rebalanceCluster } from "../../src/cli/rebalance-cluster/command.ts";
import { removeBrokers } from "../../src/cli/remove-brokers/command.ts";
import { rollingRestart } from "../../src/cli/rolling-restart/command.ts";
import type { CommandDefinition, Context } from "../../src/cli/runtime/context.ts";
import { changeTo } from "../../src/model/config/keys.ts";
import { captureOutput } from "./captured-output.ts";
import { type Interceptor, SimulatedCluster } from "./simulation/simulated-cluster.ts";
import { SimulatedKafka, type SimulationOptions } from "./simulation/simulated-kafka.ts";
import { VirtualClock } from "./simulation/virtual-clock.ts";

export const MIB = 1024 ** 2;
export const RACKS = ["zone-a", "zone-b", "zone-c"];
const never = () => new Promise<never>(() => {});

interface StartOptions {
  intercept?: Interceptor;
  /** Stands in for the shell. By default it stops the brokers. */
  shutdown?: (ids: number[]) => Promise<string | undefined>;
  answer?: boolean;
  command?: CommandDefinition;
  columns?: number;
  /** No time passes until it connects, however long its files take to read. */
  holdsClock?: boolean;
}

/** A simulated cluster, and the real command run against it. */
export class World {
  readonly clock = new VirtualClock();
  readonly kafka: SimulatedKafka;
  readonly shutdowns: number[][] = [];

  constructor({ brokers = 5, ...options }: SimulationOptions & { brokers?: number } = {}) {
    this.kafka = new SimulatedKafka(this.clock, options);
    for (let id = 1; id <= brokers; id++) this.kafka.startBroker(id, RACKS[(id - 1) % 3]);
  }

  topic(topic: string, layout: number[][], sizeBytes = 100 * MIB, writeBytesPerSec = 0) {
    for (const [partition, replicas] of layout.entries())
      this.kafka.addPartition({ topic, partition }, replicas, sizeBytes, writeBytesPerSec);
    return this;
  }

  /** As a client's request for a missing topic makes it: with no config of its own. */
  autoCreate(topic: string, layout: number[][]) {
    this.kafka.logs.set(topic, { firstOffset: 0, values: [] });
    return this.topic(topic, layout, 0);
  }

  /** Gives a broker the log directories /a, /b and so on, each a disk of that size. What it holds is in /a. */
  disks(id: number, ...sizes: number[]) {
    this.kafka.disks.mount(
      id,
      sizes.map((totalBytes, at) => ({ path: `/${"abcd"[at]}`, volume: { totalBytes } })),
    );
    return this;
  }

  /** What each log directory of a broker holds, less our own topics. */
  dirs(id: number) {
    this.kafka.catchUp();
    const namesIn = ({ replicas }) =>
      replicas
        .filter(({ topic }) => !topic.startsWith("_ballast_"))
        .map(({ topic, partition, future }) => `${topic}-${partition}${future ? " future" : ""}`)
        .sort();
    return Object.fromEntries(this.kafka.disks.describe(id).map((dir) => [dir.path, namesIn(dir)]));
  }

  /** The cluster of a snapshot file. */
  static from({ brokers, partitions }, options: SimulationOptions = {}) {
    const world = new World({ ...options, brokers: 0 });
    for (const { id, rack, disk_bytes } of brokers) {
      world.kafka.startBroker(id, rack);
      world.kafka.brokers.get(id).diskBytes = disk_bytes;
    }
    for (const { topic, partition, replicas, size_bytes } of partitions)
      world.kafka.addPartition({ topic, partition }, replicas, size_bytes);
    return world;
  }

  /** Eight partitions over three racks, half of them on broker 4, and four with two replicas. */
  usualTopics(sizeBytes = 100 * MIB) {
    const wide = [
      [4, 2, 3],
      [5, 3, 1],
      [3, 4, 5],
      [1, 2, 3],
      [4, 5, 3],
      [2, 3, 1],
      [3, 2, 4],
      [1, 5, 3],
    ];
    return this.topic("orders", wide, sizeBytes).topic(
      "clicks",
      [
        [4, 2],
        [5, 1],
        [3, 4],
        [1, 3],
      ],
      sizeBytes / 2,
    );
  }

  setConfig(type: "topic" | "broker", name: string | number, key: string, value: string | null) {
    this.kafka.configs.alter(changeTo({ resource: { type, name: String(name) }, key }, value));
  }

  /** Every dynamic config but those of our own topic. */
  configs() {
    return Object.fromEntries(Object.entries(this.kafka.configs.all()).filter(([name]) => !name.includes("_ballast_")));
  }

  partitions() {
    this.kafka.catchUp();
    return [...this.kafka.partitions.values()];
  }

  layout() {
    return Object.fromEntries(this.partitions().map((p) => [`${p.topic}-${p.partition}`, p.replicas]));
  }

  heldBy(id: number) {
    return this.partitions().filter(({ replicas }) => replicas.includes(id));
  }

  moving() {
    this.kafka.catchUp();
    return [...this.kafka.moving].filter(({ adding }) => adding.length > 0);
  }

  async until(condition: () => unknown) {
    const giveUpAtMs = this.clock.monotonicMs() + 3_600_000;
    while (!condition()) {
      if (this.clock.monotonicMs() > giveUpAtMs) throw new Error(`never came true: ${condition}`);
      await this.clock.sleep(50);
    }
  }

  run(args: string, options?: StartOptions) {
    return this.start(args, options).finished;
  }

  rebalancer(args: string, options?: StartOptions) {
    return this.start(args, { ...options, command: rebalanceCluster });
  }

  /** The command of `--execute` restarts its nodes, unless `shutdown` stands in for it. */
  restarter(args: string, options?: StartOptions) {
    return this.start(args, { shutdown: (ids) => this.restart(ids), ...options, command: rollingRestart });
  }

  /** As `systemctl restart` does: it returns once the new processes are launched, and before they are up. */
  async restart(ids: number[], downMs = 5000) {
    for (const id of ids) this.stopNode(id);
    await this.clock.sleep(1000);
    void this.clock.sleep(downMs).then(() => ids.map((id) => this.startNode(id)));
    return undefined;
  }

  stopNode(id: number) {
    if (this.kafka.brokers.has(id)) this.kafka.stopBroker(id);
    else this.kafka.quorum.stopped.add(id);
  }

  startNode(id: number) {
    if (!this.kafka.quorum.stopped.delete(id) && this.kafka.brokers.has(id)) this.kafka.startBroker(id);
  }

  start(
    args: string,
    {
      intercept = async (_, perform) => perform(),
      shutdown,
      answer,
      columns,
      holdsClock = false,
      command = removeBrokers,
    }: StartOptions = {},
  ) {
    const { output, streams } = captureOutput(columns);
    const interrupts = new AbortController();
    let killed = false;
    // A suspended process runs no code, and its monotonic clock stands still.
    const suspension = { untilMs: 0, lostMs: 0 };
    const awake = async () => {
      while (this.clock.monotonicMs() < suspension.untilMs)
        await this.clock.sleep(suspension.untilMs - this.clock.monotonicMs());
      if (killed) await never();
    };
    const clock = {
      monotonicMs: () => Math.max(this.clock.monotonicMs(), suspension.untilMs) - suspension.lostMs,
      wallMs: () => this.clock.wallMs(),
      sleep: async (ms: number, signal?: AbortSignal) => {
        const wakeAtMs = clock.monotonicMs() + ms;
        do await this.clock.sleep(wakeAtMs - clock.monotonicMs(), signal).then(awake);
        while (clock.monotonicMs() < wakeAtMs && !signal?.aborted);
      },
    };
    let releaseClock = () => {};
    const context: Context = {
      ...streams,
      confirm: answer === undefined ? undefined : async () => answer,
      clock,
      catchInterrupts: () => interrupts.signal,
      connect: async () => {
        releaseClock();
        return new SimulatedCluster(this.kafka, async (call, perform, items) => {
          await awake();
          return intercept(call, perform, items).finally(awake);
        });
      },
      shutdownBy: (_command, timeoutMs) => ({
        timeoutMs,
        stop: async (brokers) => {
          const ids = brokers.map(({ id }) => id);
          this.shutdowns.push(ids);
          if (shutdown) return shutdown(ids);
          for (const id of ids) this.kafka.stopBroker(id);
          return undefined;
        },
      }),
    };
    const argv = args.split(" ");
    const connection =
      argv.includes("--snapshot") || argv.includes("--bootstrap-server")
        ? []
        : ["--bootstrap-server", "simulated:9092"];
    const finished = this.clock
      .sleep(this.kafka.lagMs)
      .then(() => {
        if (holdsClock) releaseClock = this.clock.hold();
        return command.run("command", [...connection, ...argv], context).finally(releaseClock);
      })
      .then((code) => ({ code, ...output }));
    return {
      args,
      finished,
      output,
      interrupt: (code = 130) => interrupts.abort(code),
      suspend: (ms: number) => {
        if (this.clock.monotonicMs() < suspension.untilMs) return;
        Object.assign(suspension, { untilMs: this.clock.monotonicMs() + ms, lostMs: suspension.lostMs + ms });
      },
      kill() {
        killed = true;
      },
    };
  }
}
