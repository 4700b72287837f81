import { expect, test } from "vitest";
import { refusal } from "../../src/simulation/simulated-kafka.ts";
import { DISK_LOAD, makeWorld, Promises } from "./promises.ts";
import { range, seededRandom } from "./random.ts";
import type { World } from "./simulated-world.ts";

type Process = ReturnType<World["start"]>;

const WRITES = ["createTopic", "append", "alterConfigs", "reassign", "electPreferredLeaders", "unregisterBroker"];
const CONTROLLER_CALLS = [...WRITES.filter((call) => call !== "append"), "listReassignments"];
const TICK_MS = 250;
const RESUME_WITHIN_MS = 30_000;
/** After these, the end may differ from an undisturbed run's. */
const RESHAPING = ["broker death", "slow brokers", "cancel", "outside cancel", "deleted topic", "full disk"];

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
  private readonly ending: string;
  private readonly args: string;
  private readonly promises: Promises;
  private readonly processes = new Set<Process>();
  private lossRate: number;
  private controllerBackAtMs = 0;
  /** The next process to write dies, or falls asleep, that many such writes from now. */
  private trap: { call: string; writes: number; kind: "before" | "after" | "suspend" } | undefined;
  private violation: string | undefined;
  private readonly sleepers = new Set<Process>();

  constructor(private readonly seed: number) {
    this.random = seededRandom(seed);
    const { random } = this;
    this.isRemoval = random.chance(0.6);
    this.ending = random.pick(["finish", "finish", "rollback", "cancel"]);
    this.lossRate = random.pick([0, 0.01, 0.05]);
    const mostMoves = random.chance(0.25) ? random.int(1, 3) : undefined;
    const removal = `--broker-id 4 --delete ${this.ending === "finish" ? "--shutdown-command stop" : "--no-shutdown"}`;
    this.args = `${this.isRemoval ? removal : "--rebalance --goals replicas,leaders"} --dead-after 20s${mostMoves ? ` --max-moves-per-broker ${mostMoves}` : ""}`;
    this.world = makeWorld(seed, this.isRemoval);
    this.promises = new Promises(this.world, mostMoves, (promise) => this.fail(promise));
  }

  async run() {
    const { world, random } = this;
    // Until every broker has applied what the operator set.
    await world.clock.sleep(2000);
    let watching = true;
    const watcher = (async () => {
      for (; watching && !this.violation; await world.clock.sleep(TICK_MS)) this.promises.check();
    })();
    this.launch();
    for (let count = random.int(1, 5); count > 0; count--) {
      await world.clock.sleep(random.int(0, random.pick([500, 8000])));
      await this.inject();
      if (this.processes.size === 0) this.launch();
    }

    await world.clock.sleep(random.int(0, this.trap ? 20_000 : 3000));
    [this.lossRate, this.trap] = [0, undefined];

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

  private tell(event: string) {
    this.story.push(`${(this.world.clock.monotonicMs() / 1000).toFixed(1)} s: ${event}`);
  }

  private fail(promise: string) {
    if (!this.violation) this.tell(`BROKEN: ${promise}`);
    this.violation ??= promise;
  }

  private start(world: World, args: string, options = {}) {
    return this.isRemoval ? world.start(args, options) : world.rebalancer(args, options);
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
      // While the state cannot be written, a cancel acts without the lease.
      const actsAlone = args === "--cancel" && (this.faults.has("slow brokers") || this.faults.has("broker death"));
      const lateWritesAllowed = actsAlone ? Infinity : Number(this.sleepers.has(process));
      const result = WRITES.includes(call)
        ? this.promises.write(process, call, perform, { lateWritesAllowed })
        : perform();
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

  private spring(kind: string, call: string, process: Process) {
    this.faults.add(kind === "suspend" ? kind : `crash ${kind} ${call}`);
    this.tell(`${kind} ${call}`);
    this.trap = undefined;
    if (kind === "suspend") this.suspend(process);
    else this.kill(process);
  }

  private suspend(process: Process) {
    this.sleepers.add(process);
    process.suspend(this.random.int(5000, 40_000));
    this.launch();
  }

  private kill(process: Process) {
    process.kill();
    this.processes.delete(process);
  }

  private async inject() {
    const { world, random } = this;
    const { kafka } = world;
    const process = random.pick([...this.processes]);
    const during = async (ms: number, begin: () => unknown, end: () => unknown, meanwhile = async () => {}) => {
      begin();
      this.promises.disturb();
      await meanwhile();
      await world.clock.sleep(ms);
      end();
      this.promises.disturb();
    };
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
        if (!kafka.isLive(id)) return;
        await during(
          random.pick([2000, 12_000, 35_000]),
          () => kafka.stopBroker(id),
          () => kafka.brokers.get(id).registered && kafka.startBroker(id),
        );
      },
      // First a move is held open by a replica that stays, and then the partition comes to depend on the new one.
      "slow brokers": async () => {
        const slow = (ids: number[], ms: number, meanwhile = async () => {}) =>
          during(
            ms,
            () => ids.map((id) => kafka.setLagging(id, true)),
            () => ids.map((id) => kafka.setLagging(id, false)),
            meanwhile,
          );
        await slow([2, 5], 0, async () => {
          await world.clock.sleep(random.int(0, 10_000));
          await slow(
            random.pick([
              [3, 6],
              [1, 4],
            ]),
            3000,
            async () => {
              await world.clock.sleep(2500);
              if (random.chance(0.5)) await faults.cancel();
            },
          );
        });
      },
      "full disk": () => {
        const id = random.pick([1, 5, 7]);
        const roomBytes = DISK_LOAD * kafka.brokers.get(id).diskBytes - kafka.usedBytes.of(id);
        return during(
          random.int(5000, 20_000),
          () => kafka.usedBytes.add(id, roomBytes),
          () => kafka.usedBytes.add(id, -roomBytes),
        );
      },
      "deleted topic": () => kafka.deleteTopic("clicks"),
      "outside cancel": () =>
        world
          .moving()
          .slice(0, 1)
          .map(({ topic, partition }) => kafka.reassign({ topic, partition, replicas: null })),
      "erased throttle": () => {
        this.promises.throttleErased = true;
        world.setConfig("topic", "orders", "follower.replication.throttled.replicas", null);
        world.setConfig("broker", 2, "leader.replication.throttled.rate", null);
      },
      cancel: () => {
        this.faults.add("cancel");
        return Promise.race([this.launch("--cancel"), world.clock.sleep(25_000)]);
      },
      "new rate": () => void this.launch(`--throttle ${random.int(8, 30)}MiB`),
      pause: async () => {
        await Promise.race([this.launch("--pause"), world.clock.sleep(30_000)]);
        await world.clock.sleep(random.int(0, 10_000));
      },
    };
    const name = random.pick([...Object.keys(faults), "crash", "crash", "crash", "crash", "broker death"]);
    this.faults.add(name);
    this.tell(name);
    await faults[name]();
  }

  /** The operator's part: the same command, again if the process in charge gives up under it; or a cancel. */
  private async finish() {
    await this.world.until(() => ![...this.processes].some(({ args }) => /^--(pause|cancel)/.test(args)));
    if (this.ending === "cancel") return this.untilDone("--cancel");
    const result = await this.untilDone(this.args);
    return this.ending === "rollback" && result.code === 0 && this.world.kafka.logs.size > 0
      ? this.untilDone(`--rollback ${this.args.slice(this.args.indexOf("--dead-after"))}`)
      : result;
  }

  private async untilDone(args: string) {
    const { clock } = this.world;
    let result: Awaited<ReturnType<FaultSchedule["launch"]>>;
    for (let tries = 0; tries < 3 && (result?.code !== 0 || (args === "--cancel" && tries < 2)); tries++) {
      if (this.faults.has("pause")) await this.launch("--resume");
      const [startedAtMs, running] = [clock.monotonicMs(), this.launch(args)];
      let ended = false;
      void running.then(() => (ended = true));
      await this.world.until(() => ended || [...this.processes].some((process) => this.promises.holdsLease(process)));
      if (clock.monotonicMs() - startedAtMs > RESUME_WITHIN_MS) this.fail("nobody took over within 30 s");
      result = await running;
      await this.world.until(() => this.processes.size === 0);
    }
    return result;
  }

  private async checkEnd(result) {
    const { world, ending, faults } = this;
    const { original } = this.promises;
    const expectSame = (what: string, actual: unknown, wanted: unknown) => {
      if (JSON.stringify(actual) !== JSON.stringify(wanted))
        this.fail(`${what}: ${JSON.stringify(actual)}, not ${JSON.stringify(wanted)}`);
    };
    const undisturbed = makeWorld(this.seed, this.isRemoval);
    const isDrained = this.isRemoval && ending === "finish";
    // Kafka lets nobody change the configs of a broker that is gone.
    const configsOf = (of: World) =>
      Object.entries(of.configs())
        .filter(([name]) => !(isDrained && name.endsWith("broker 4")))
        .sort();
    expectSame("exit code", result?.code, 0);
    expectSame("configs", configsOf(world), configsOf(undisturbed));
    expectSame("moves in flight", world.moving(), []);
    if (isDrained) expectSame("broker 4", [world.heldBy(4), world.kafka.brokers.get(4).registered], [[], false]);

    const partitions = world.partitions().filter(({ topic }) => topic !== "_ballast_state");
    const expectLists = (wantedOf: (name: string, replicas: number[]) => number[]) => {
      for (const { topic, partition, replicas } of partitions)
        expectSame(`${topic}-${partition}`, replicas, wantedOf(`${topic}-${partition}`, replicas));
    };
    const isReshaped = RESHAPING.some((fault) => faults.has(fault));
    if (ending === "rollback" && (this.isRemoval ? !faults.has("cancel") : !isReshaped))
      expectLists((name) => original[name]);
    if (isReshaped || ending === "rollback") return;

    const planned = JSON.parse((await this.start(undisturbed, `${this.args} --dry-run --format json`).finished).stdout);
    const moved = Object.fromEntries(
      planned.partitions.map((move) => [`${move.topic}-${move.partition}`, move.replicas]),
    );
    const isMoved = (name: string, replicas: number[]) =>
      moved[name] && (ending === "finish" || `${replicas}` === `${moved[name]}`);
    expectLists((name, replicas) => (isMoved(name, replicas) ? moved[name] : original[name]));
    for (const { topic, partition, leader, replicas } of partitions)
      expectSame(`the leader of ${topic}-${partition}`, leader, replicas[0]);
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
      expect([...faults]).toEqual(expect.arrayContaining([...crashes, "suspend", "rival", ...RESHAPING]));
  });
}
