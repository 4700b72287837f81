import { expect, test } from "vitest";
import { Tally } from "../../src/model/collections.ts";
import { refusal } from "../../src/simulation/simulated-kafka.ts";
import { emptyState, fold } from "../../src/state/fold.ts";
import { range, seededRandom } from "./random.ts";
import { MIB, World } from "./simulated-world.ts";

const WRITES = ["createTopic", "append", "alterConfigs", "reassign", "electPreferredLeaders", "unregisterBroker"];
const CLUSTER_WRITES = ["alterConfigs", "reassign", "electPreferredLeaders", "unregisterBroker"];
const CONTROLLER_CALLS = [...CLUSTER_WRITES, "listReassignments", "createTopic"];
const THEIR_RATE = ["broker", 1, "follower.replication.throttled.rate", "777000000"] as const;
const THEIR_ENTRY = ["topic", "orders", "leader.replication.throttled.replicas", "99:5"] as const;
const TICK_MS = 250;
const DISK_LOAD = 0.85;

/**
 * One seeded story: an operation on a random cluster, a minute of faults, and then calm. Throws as soon as a promise
 * is broken, which is checked four times a second and at every write; and if the operation then does not complete.
 */
export class FaultSchedule {
  /** What has happened, for the report of a failure. */
  readonly story: string[] = [];
  readonly faults = new Set<string>();
  private readonly random: ReturnType<typeof seededRandom>;
  private readonly world: World;
  private readonly isRemoval: boolean;
  private readonly mostMoves: number | undefined;
  private readonly args: string;
  private readonly original: Record<string, number[]>;
  private readonly down = new Set<number>();
  private readonly processes = new Set<ReturnType<World["start"]>>();
  private lossRate: number;
  private controllerBackAtMs = 0;
  /** The next process to write dies, or falls asleep, that many such writes from now. */
  private trap: { call: string; writes: number; kind: "before" | "after" | "suspend" } | undefined;
  private violation: string | undefined;
  private readonly state = emptyState();
  private folded = 0;
  private readonly holderIds = new Map<object, string>();
  private readonly sleepers = new Set<object>();
  private readonly lateWrites = new Tally<object>();
  /** Set by faults after which the end may differ from an undisturbed run's. */
  private replanned = false;

  constructor(private readonly seed: number) {
    this.random = seededRandom(seed);
    const { random } = this;
    this.isRemoval = random.chance(0.6);
    this.mostMoves = random.chance(0.25) ? random.int(1, 3) : undefined;
    this.lossRate = random.pick([0, 0.01, 0.05]);
    this.args = [
      this.isRemoval ? "--broker-id 4 --delete --shutdown-command stop" : "--rebalance --goals replicas,leaders",
      `--dead-after 20s${this.mostMoves ? ` --max-moves-per-broker ${this.mostMoves}` : ""}`,
    ].join(" ");
    this.world = this.makeWorld();
    this.original = this.world.layout();
  }

  async run() {
    const { world, random } = this;
    // Until every broker has applied what the operator set.
    await world.clock.sleep(2000);
    let watching = true;
    const watcher = (async () => {
      for (; watching && !this.violation; await world.clock.sleep(TICK_MS)) this.checkPromises();
    })();
    this.launch();
    for (let count = random.int(1, 5); count > 0; count--) {
      await world.clock.sleep(random.int(0, random.pick([500, 8000])));
      await this.inject();
      if (this.processes.size === 0) this.launch();
    }

    await world.clock.sleep(random.int(0, this.trap ? 20_000 : 3000));
    [this.lossRate, this.trap] = [0, undefined];
    for (const id of this.down) world.kafka.startBroker(id);
    this.tell("calm");
    await world.clock.sleep(Math.max(2000, this.controllerBackAtMs - world.clock.monotonicMs()));
    const timeLimit = new AbortController();
    const result = await Promise.race([this.finish(), world.clock.sleep(600_000, timeLimit.signal)]);
    timeLimit.abort("over");
    watching = false;
    await watcher;
    for (const process of this.processes) process.kill();
    if (!this.violation) await this.checkEnd(result);
    if (this.violation) throw new Error(`${this.violation}\nReplay with SEED=${this.seed}\n${this.story.join("\n")}`);
  }

  private makeWorld() {
    const random = seededRandom(this.seed + 1e6);
    const world = new World({ brokers: 7, major: random.pick([3, 4]), lagMs: random.pick([0, 150, 900]) });
    for (const broker of world.kafka.brokers.values()) broker.extraLagMs = random.pick([0, 0, 700]);
    const racks = this.isRemoval
      ? [
          [4, 4, 4, 1],
          [2, 5],
          [3, 6],
        ]
      : [[1, 1, 4], [2], [3, 6]];
    const hasFullDisks = !this.isRemoval && random.chance(0.5);
    const ledByLeaver = random.chance(0.4);
    const layout = (count: number, factor: number) =>
      range(count).map(() =>
        (ledByLeaver ? racks : random.shuffled(racks)).slice(0, factor).map((rack) => random.pick(rack)),
      );
    world.topic(
      "orders",
      layout(random.int(3, 6), 3),
      random.pick([20, 40]) * MIB,
      hasFullDisks ? 0 : random.pick([0, 50_000]),
    );
    world.topic("clicks", layout(random.int(1, 4), 2), random.pick([0, 5]) * MIB);
    world.setConfig("topic", "orders", "min.insync.replicas", "2");
    world.setConfig(...THEIR_RATE);
    world.setConfig(...THEIR_ENTRY);
    // Others must live through it all: on a topic that none of our plans may touch.
    world.topic("theirs", [[5, 6]], 0);
    for (const broker of hasFullDisks ? world.kafka.brokers.values() : [])
      broker.diskBytes = Math.ceil((world.kafka.usedBytes.of(broker.id) + random.pick([1, 45, 90]) * MIB) / DISK_LOAD);
    return world;
  }

  private tell(event: string) {
    this.story.push(`${(this.world.clock.monotonicMs() / 1000).toFixed(1)} s: ${event}`);
  }

  private fail(promise: string) {
    if (!this.violation) this.tell(`BROKEN: ${promise}`);
    this.violation ??= promise;
  }

  private start(world: World, args: string, options = {}) {
    const all = `${args} --exclude-topics theirs`;
    return this.isRemoval ? world.start(all, options) : world.rebalancer(all, options);
  }

  private launch(args = this.args) {
    const { world, random } = this;
    const intercept = async (call: string, perform: () => unknown) => {
      if (CONTROLLER_CALLS.includes(call) && world.clock.monotonicMs() < this.controllerBackAtMs)
        throw refusal("NOT_CONTROLLER", "no controller", true);
      const trap = call === this.trap?.call && this.trap.writes-- === 0 ? this.trap : undefined;
      if (trap) this.spring(trap.kind, call, process);
      const lost = random.chance(this.lossRate);
      if (trap?.kind === "before" || (lost && random.chance(0.5))) throw refusal("REQUEST_TIMED_OUT", "lost", true);
      if (CLUSTER_WRITES.includes(call)) this.noteWriter(process);
      const result = perform();
      const claim =
        call === "append" &&
        /"type":"claim","holder":\{"id":"(.*?)"/.exec(world.kafka.logs.get("_ballast_state").values.at(-1));
      if (claim) this.holderIds.set(process, claim[1]);
      if (WRITES.includes(call)) this.checkPromises();
      if (lost) throw refusal("REQUEST_TIMED_OUT", "lost", true);
      return result;
    };
    const process = this.start(world, args, { intercept });
    this.processes.add(process);
    this.tell(`start ${args}`);
    return process.finished.then((result) => {
      this.processes.delete(process);
      this.tell(`exit ${result.code}\n${result.stderr.replace(/^(?=.)/gm, "    ")}`);

      if (result.stderr.includes("Unexpected failure")) this.fail("a command crashed");
      return result;
    });
  }

  private spring(kind: string, call: string, process: ReturnType<World["start"]>) {
    this.faults.add(kind === "suspend" ? kind : `crash ${kind} ${call}`);
    this.tell(`${kind} ${call}`);
    this.trap = undefined;
    if (kind === "suspend") this.suspend(process);
    else this.kill(process);
  }

  private suspend(process: ReturnType<World["start"]>) {
    this.sleepers.add(process);
    process.suspend(this.random.int(5000, 40_000));
    this.launch();
  }

  private kill(process: ReturnType<World["start"]>) {
    process.kill();
    this.processes.delete(process);
  }

  private async inject() {
    const { world, random } = this;
    const process = random.pick([...this.processes]);
    const faults = {
      crash: () => {
        this.trap = {
          call: random.pick(WRITES.slice(1)),
          writes: random.int(0, 2),
          kind: random.pick(["before", "after", "before", "after", "suspend"]),
        };
      },
      kill: () => process && this.kill(process),
      interrupt: () => process?.interrupt(),
      rival: () => void this.launch(),
      "closed laptop": () => process && this.suspend(process),
      "controller change": () => {
        this.controllerBackAtMs = world.clock.monotonicMs() + random.int(500, 9000);
      },
      "broker death": async () => {
        const id = random.int(1, 7);
        if (!world.kafka.isLive(id)) return;
        this.replanned = true;
        this.down.add(id);
        world.kafka.stopBroker(id);
        this.tell(`broker ${id} is down`);
        await world.clock.sleep(random.pick([2000, 12_000, 35_000]));
        if (world.kafka.brokers.get(id).registered) world.kafka.startBroker(id);
        this.down.delete(id);
      },
      "new rate": () => void this.launch(`--throttle ${random.int(8, 30)}MiB`),
      pause: async () => {
        await Promise.race([this.launch("--pause"), world.clock.sleep(30_000)]);
        await world.clock.sleep(random.int(0, 10_000));
      },
    };
    const name = random.pick([...Object.keys(faults), "crash", "crash", "broker death"]);
    this.faults.add(name);
    this.tell(name);
    await faults[name]();
  }

  /** The operator's part: the same command, once more if the process in charge gives up under it. */
  private async finish() {
    await this.world.until(() => ![...this.processes].some(({ args }) => args.startsWith("--pause")));
    let result: Awaited<ReturnType<FaultSchedule["launch"]>>;
    for (let tries = 0; tries < 2 && result?.code !== 0; tries++) {
      if (this.faults.has("pause")) await this.launch("--resume");
      result = await this.launch();
    }
    await this.world.until(() => this.processes.size === 0);
    return result;
  }

  /** One driver at a time: whoever changes the cluster is the holder by the log, but for one batch after a sleep. */
  private noteWriter(process: ReturnType<World["start"]>) {
    const { values } = this.world.kafka.logs.get("_ballast_state") ?? { values: [] };
    for (; this.folded < values.length; this.folded++) fold(this.state, JSON.parse(values[this.folded]), this.folded);
    if (this.state.lease && this.holderIds.get(process) === this.state.lease.holder.id) return;
    this.lateWrites.add(process);
    if (this.lateWrites.of(process) > 1) this.fail("a process without the lease changed the cluster twice");
    else if (!this.sleepers.has(process)) this.fail("a process without the lease changed the cluster");
  }

  private checkPromises() {
    const { world, mostMoves } = this;
    const { kafka } = world;
    const arriving = new Map<number, number>();
    for (const { topic, partition, replicas, adding, removing, isr, leader } of world.partitions()) {
      const [name, original] = [`${topic}-${partition}`, this.original[`${topic}-${partition}`]];
      if (!original) continue;
      if (new Set(replicas).size < replicas.length) this.fail(`${name} names a broker twice`);
      if (replicas.length - adding.length !== original.length || adding.length !== removing.length)
        this.fail(`${name} has another replication factor`);
      const downHolders = replicas.filter((id) => !kafka.isLive(id) && !adding.includes(id)).length;
      if (leader !== null && isr.length < original.length - downHolders) this.fail(`${name} lost an in-sync replica`);
      if (leader === null && downHolders === 0) this.fail(`${name} lost its leader`);
      for (const id of adding) arriving.set(id, (arriving.get(id) ?? 0) + 1);
    }
    if (mostMoves && [...arriving.values()].some((count) => count > mostMoves))
      this.fail("a broker takes too many moves");
    for (const { id, diskBytes } of kafka.brokers.values())
      if (kafka.usedBytes.of(id) > DISK_LOAD * diskBytes) this.fail(`the disk of broker ${id} is too full`);
    if (kafka.unthrottledBytes.of("orders") + kafka.unthrottledBytes.of("clicks") > 0)
      this.fail("data was copied unthrottled");
    const [type, name, key, entry] = THEIR_ENTRY;
    if (!kafka.configs.stored({ resource: { type, name }, key })?.includes(entry))
      this.fail("someone's throttle entry is gone");
  }

  private async checkEnd(result) {
    const { world } = this;
    const expectSame = (what: string, actual: unknown, wanted: unknown) => {
      if (JSON.stringify(actual) !== JSON.stringify(wanted))
        this.fail(`${what}: ${JSON.stringify(actual)}, not ${JSON.stringify(wanted)}`);
    };
    const undisturbed = this.makeWorld();
    // Kafka lets nobody change the configs of a broker that is gone.
    const configsOf = (of: World) =>
      Object.entries(of.configs())
        .filter(([name]) => !name.endsWith("broker 4") || world.kafka.isLive(4))
        .sort();
    expectSame("exit code", result?.code, 0);
    expectSame("configs", configsOf(world), configsOf(undisturbed));
    expectSame("moves in flight", world.moving(), []);
    if (this.isRemoval) expectSame("broker 4", [world.heldBy(4), world.kafka.brokers.get(4).registered], [[], false]);
    if (this.replanned) return;

    const planned = JSON.parse((await this.start(undisturbed, `${this.args} --dry-run --format json`).finished).stdout);
    const moved = Object.fromEntries(
      planned.partitions.map((move) => [`${move.topic}-${move.partition}`, move.replicas]),
    );
    const { "_ballast_state-0": _, ...layout } = world.layout();
    expectSame("layout", layout, { ...this.original, ...moved });
    const misled = world.partitions().filter((p) => moved[`${p.topic}-${p.partition}`] && p.leader !== p.replicas[0]);
    expectSame(
      "led by another than the preferred replica",
      misled.map(({ topic, partition }) => `${topic}-${partition}`),
      [],
    );
  }
}

/** The schedules are spread over two files, which run side by side. */
export function testFaultSchedules(firstSeed: number, count: number) {
  const replayed = process.env.SEED === undefined ? undefined : Number(process.env.SEED);
  test(`${count} fault schedules keep every promise, and complete`, { timeout: 600_000 }, async () => {
    const faults = new Set<string>();
    for (const seed of replayed === undefined ? range(count, firstSeed) : [replayed]) {
      const schedule = new FaultSchedule(seed);
      await schedule.run();
      for (const fault of schedule.faults) faults.add(fault);
    }
    const crashes = ["append", "alterConfigs", "reassign", "electPreferredLeaders"].flatMap((call) => [
      `crash before ${call}`,
      `crash after ${call}`,
    ]);
    if (replayed === undefined)
      expect([...faults]).toEqual(expect.arrayContaining([...crashes, "suspend", "rival", "broker death"]));
  });
}
