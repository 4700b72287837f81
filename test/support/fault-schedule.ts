import { rebalanceCluster } from "../../src/cli/rebalance-cluster/command.ts";
import { removeBrokers } from "../../src/cli/remove-brokers/command.ts";
import { STATE_TOPIC } from "../../src/model/cluster/partition.ts";
import { DISK_LOAD, makeWorld, Promises, UNSEEN_FOR_MS } from "./promises.ts";
import { range, seededRandom } from "./random.ts";
import { type Ending, KINDS, type Kind, type KindName, planFlag } from "./schedule-kinds.ts";
import { MIB, type World } from "./simulated-world.ts";
import { refusal } from "./simulation/simulated-kafka.ts";

type Process = ReturnType<World["start"]>;

const WRITES = ["createTopic", "append", "alterConfigs", "reassign", "electPreferredLeaders", "unregisterBroker"];
const CONTROLLER_CALLS = [...WRITES.filter((call) => call !== "append"), "listReassignments"];
const DISK_WATCH_CALLS = ["describeBrokers", "listReassignments", "describeTopics", "describeLogDirs", "reassign"];
const TICK_MS = 250;
const RETRY_MS = 1000;
const RESUME_WITHIN_MS = 30_000;
/** After these, the end may differ from an undisturbed run's. */
export const RESHAPING = [
  "broker death",
  "state brokers die",
  "slow brokers",
  "cancel",
  "outside cancel",
  "deleted topic",
  "recreated topic",
  "deleted state",
  "full disk",
  "filling disk",
  "write burst",
  "policy",
];
const KIND_NAMES = [...Object.keys(KINDS), "removal", "removal", "rebalance", "rebalance"] as KindName[];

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
  private readonly kindName: KindName;
  private readonly kind: Kind;
  private readonly isScript: boolean;
  private readonly ending: Ending;
  private readonly mostMoves: number | undefined;
  private readonly limits: string;
  private args: string;
  private promises: Promises;
  private readonly processes = new Set<Process>();
  private lossRate: number;
  private controllerBackAtMs = 0;
  /** The next process to write dies, or falls asleep, that many such writes from now. */
  private trap: { call: string; writes: number; kind: "before" | "after" | "suspend" } | undefined;
  private violation: string | undefined;
  /** Configs of ours that nothing shows to be ours any more. */
  private readonly unknown = new Set<string>();
  /** With when each wakes. */
  private readonly sleepers = new Map<Process, number>();
  /** Since a disk was filled at a stroke: for how long a driver has been there to cancel, and a controller to hear it. */
  private fullDisk: { id: number; attendedMs: number } | undefined;
  /** Those under which the state topic was deleted. Their lease is good for a few seconds more. */
  private readonly orphaned = new Set<Process>();

  /** The last process to end has lost its state, and has said that the next run puts its throttles back. */
  private isRerunAdvised = false;

  constructor(private readonly seed: number) {
    this.random = seededRandom(seed);
    const { random } = this;
    this.kindName = KIND_NAMES[seed % KIND_NAMES.length];
    this.kind = KINDS[this.kindName];
    this.isScript = this.kindName === "script";
    this.faults.add(this.kindName);
    this.ending = random.pick(this.kind.endings);
    this.lossRate = random.pick([0, 0.01, 0.05]);
    this.mostMoves = random.chance(0.25) && !this.isScript ? random.int(1, 3) : undefined;
    this.limits = this.isScript
      ? ""
      : ` --dead-after 20s${this.mostMoves ? ` --max-moves-per-broker ${this.mostMoves}` : ""}`;
    this.world = this.newWorld();
  }

  private newWorld() {
    return makeWorld(this.seed, this.kindName !== "rebalance");
  }

  async run() {
    const { world, random, kind } = this;
    this.promises = new Promises(world, this.mostMoves, (promise) => this.fail(promise));
    Object.assign(this.promises, { throttleErased: kind.mayCopyUnthrottled, isScript: this.isScript });
    await kind.prepare?.(world);
    this.args = kind.args(this.ending, world) + this.limits;
    // Until every broker has applied what the operator set.
    await world.clock.sleep(2000);
    let watching = true;
    const watcher = (async () => {
      for (; watching && !this.violation; await world.clock.sleep(TICK_MS)) {
        if (this.fullDisk && this.canCancel()) this.fullDisk.attendedMs += TICK_MS;
        this.promises.check();
      }
    })();
    this.launch();
    const followed =
      kind.follow && world.clock.sleep(random.int(0, 6000)).then(() => this.disturbing(() => kind.follow(world)));
    for (let count = random.int(1, 5); count > 0; count--) {
      await world.clock.sleep(random.int(0, random.pick([500, 8000])));
      await this.inject();
      if (this.processes.size === 0) this.launch();
    }

    await world.clock.sleep(random.int(0, this.trap ? 20_000 : 3000));
    await followed;
    [this.lossRate, this.trap] = [0, undefined];

    this.tell("calm");
    await world.clock.sleep(Math.max(2000, this.controllerBackAtMs - world.clock.monotonicMs()));
    const timeLimit = new AbortController();
    const result = await Promise.race([this.finish(), world.clock.sleep(600_000, timeLimit.signal)]);
    timeLimit.abort("over");
    watching = false;
    await watcher;
    for (const process of this.processes) {
      this.tell(`still running\n${process.output.stderr}`);
      process.kill();
    }
    if (!this.violation) await this.checkEnd(result);
    if (this.violation) throw new Error(`${this.violation}\nReplay with SEED=${this.seed}\n${this.story.join("\n")}`);
  }

  private tell(event: string) {
    this.story.push(`${(this.world.clock.monotonicMs() / 1000).toFixed(1)} s: ${event}`);
  }

  private canCancel() {
    const nowMs = this.world.clock.monotonicMs();
    const isDriving = (process: Process) =>
      nowMs >= (this.sleepers.get(process) ?? 0) && this.promises.holdsLease(process);
    return nowMs >= this.controllerBackAtMs && [...this.processes].some(isDriving);
  }

  private fail(promise: string) {
    // Kafka copies on by itself, and fills the rest of a small disk in a second. Only a cancel can stop it.
    if (promise === `a full disk shut broker ${this.fullDisk?.id} down` && this.fullDisk.attendedMs < UNSEEN_FOR_MS) {
      this.world.kafka.casualties.length = 0;
      this.promises.disturb();
      return;
    }
    if (!this.violation) this.tell(`BROKEN: ${promise}`);
    this.violation ??= promise;
  }

  private disturbing(change: () => unknown) {
    change();
    this.promises.disturb();
  }

  private start(world: World, args: string, options = {}) {
    const steerer = this.kind.command === removeBrokers ? removeBrokers : rebalanceCluster;
    const command = this.isScript || args.startsWith("--execute") ? this.kind.command : steerer;
    return world.start(args, { ...options, command, holdsClock: true });
  }

  private get cancelArgs() {
    if (this.isScript) return "--cancel --all";
    if (this.kindName === "log directory") return "--cancel --broker-id 4 --log-dir /a";
    // A new state knows of no removal, so its broker is named.
    return this.faults.has("deleted state") && this.kind.retires ? "--cancel --broker-id 4" : "--cancel";
  }

  private launch(args = this.args) {
    const { world, random } = this;
    let hasAppended = false;
    const intercept = async (call: string, perform: () => unknown, items: unknown[]) => {
      hasAppended ||= call === "append";
      if (CONTROLLER_CALLS.includes(call) && world.clock.monotonicMs() < this.controllerBackAtMs)
        throw refusal("NOT_CONTROLLER", "no controller", true);
      const trap = call === this.trap?.call && this.trap.writes-- === 0 ? this.trap : undefined;
      if (trap) this.spring(trap.kind, call, process);
      const lost = random.chance(this.lossRate);
      // Until its next try, a driver whose request is lost has no controller to hear it.
      if (lost && this.fullDisk && DISK_WATCH_CALLS.includes(call)) this.fullDisk.attendedMs -= RETRY_MS;
      if (trap?.kind === "before" || (lost && random.chance(0.5))) throw refusal("REQUEST_TIMED_OUT", "lost", true);
      // While the state cannot be written, a cancel acts without the lease.
      const actsAlone =
        args.startsWith("--cancel") &&
        ["slow brokers", "broker death", "state brokers die"].some((name) => this.faults.has(name));
      const lateWritesAllowed = actsAlone || this.orphaned.has(process) ? Infinity : Number(this.sleepers.has(process));
      const result = WRITES.includes(call)
        ? this.promises.write(process, call, items, perform, { lateWritesAllowed })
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

      this.isRerunAdvised = result.stderr.includes("has been deleted or replaced");
      // A run that is refused before its first record has no occasion to notice the loss.
      if (this.orphaned.has(process) && !hasAppended && !this.isRerunAdvised) this.noteUnknown();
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
    const [ms, nowMs] = [this.random.int(5000, 40_000), this.world.clock.monotonicMs()];
    if (nowMs >= (this.sleepers.get(process) ?? 0)) this.sleepers.set(process, nowMs + ms);
    process.suspend(ms);
    this.launch();
  }

  private kill(process: Process) {
    process.kill();
    this.processes.delete(process);
    if (this.orphaned.has(process)) this.noteUnknown();
  }

  /** Without the state or a driver that has read it, only the lists tell our rates and cordons from an operator's. */
  private noteUnknown() {
    const configs = this.world.configs();
    if (configs["follower.replication.throttled.replicas of topic orders"]) return;
    for (const name of Object.keys(configs)) if (name.includes("of broker")) this.unknown.add(name);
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
    const restart = (id: number) => {
      const isRetired = id === 4 && (world.shutdowns.length > 0 || this.kindName === "dead broker");
      if (!kafka.brokers.get(id).registered || isRetired) return;
      kafka.startBroker(id);
      this.promises.noteReturn(id);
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
          () => kafka[random.pick(["stopBroker", "crashBroker"])](id),
          () => restart(id),
        );
      },
      "state brokers die": () => {
        const ids = kafka.partitions.get(`${STATE_TOPIC}-0`)?.isr.slice(1, 3) ?? [];
        return during(
          random.pick([5000, 25_000]),
          () => ids.map((id) => kafka.stopBroker(id)),
          () => ids.map(restart),
        );
      },
      "deleted state": () => {
        for (const running of this.processes) this.orphaned.add(running);
        this.noteUnknown();
        kafka.deleteTopic(STATE_TOPIC);
        this.promises.forgetState();
      },
      "stray record": () => kafka.logs.get(STATE_TOPIC)?.values.push('{"version":7}'),
      "write burst": () => {
        const written = kafka.topics.get("orders").map((partition) => [partition, partition.writeBytesPerSec]);
        if (this.kindName === "rebalance") return undefined;
        return during(
          random.pick([5000, 16_000]),
          () => written.map(([partition]) => kafka.setWriteRate(partition, 2 * MIB)),
          () => written.map(([partition, rate]) => kafka.setWriteRate(partition, rate)),
        );
      },
      "filling disk": async () => {
        const id = random.pick([1, 7]);
        const rate = Math.max(0, Math.floor((0.9 * kafka.brokers.get(id).diskBytes - kafka.usedBytes.of(id)) / 8));
        if (this.kindName === "rebalance") return;
        for (const _ of range(8)) {
          this.disturbing(() => kafka.usedBytes.add(id, rate));
          await world.clock.sleep(1000);
        }
        this.disturbing(() => kafka.usedBytes.add(id, -8 * rate));
      },
      policy: () =>
        during(
          random.int(1000, 8000),
          () => Object.assign(kafka.policy, { config: ({ key }) => key.includes("throttled") }),
          () => Object.assign(kafka.policy, { config: undefined }),
        ),
      "recreated topic": () => {
        const layout = kafka.topics
          .get("clicks")
          ?.map(({ partition }) => this.promises.original[`clicks-${partition}`]);
        // Kafka places no new topic on a broker that is down or cordoned, or that we have told it to stop.
        if (!layout?.flat().every((id) => kafka.answers(id)) || world.shutdowns.length > 0) return;
        kafka.deleteTopic("clicks");
        this.disturbing(() => world.topic("clicks", layout, 0));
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
        const wasLive = kafka.isLive(id);
        this.fullDisk = { id, attendedMs: 0 };
        return during(
          random.int(5000, 20_000),
          () => kafka.usedBytes.add(id, roomBytes),
          () => {
            this.promises.check();
            this.fullDisk = undefined;
            kafka.usedBytes.add(id, -roomBytes);
            if (wasLive && !kafka.isLive(id)) restart(id);
          },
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
        const isRemembered = [...this.orphaned].some((orphan) => this.processes.has(orphan));
        if (this.faults.has("deleted state") && !isRemembered) this.noteUnknown();
      },
      cancel: () => {
        this.faults.add("cancel");
        this.promises.wasCancelled = true;
        return Promise.race([this.launch(this.cancelArgs), world.clock.sleep(25_000)]);
      },
      "new rate": () => {
        const rate = `--throttle ${random.int(8, 30)}MiB`;
        void this.launch(this.isScript ? this.args.replace("--throttle 10MiB", rate) : rate);
      },
      pause: async () => {
        await Promise.race([
          this.launch(this.isScript ? `--verify ${planFlag(world)}` : "--pause"),
          world.clock.sleep(30_000),
        ]);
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
    if (this.isScript) return this.finishScript();
    if (this.ending === "cancel") return this.untilDone(this.cancelArgs);
    const result = await this.untilDone(this.args);
    const isOnRecord = this.world.kafka.logs.get(STATE_TOPIC)?.values.some((value) => value.includes('"submit"'));
    if (this.ending !== "rollback" || result.code !== 0 || !isOnRecord) return result;
    // A cordon that passes for the operator's is theirs to lift.
    if (this.kind.retires && this.unknown.has("cordoned.log.dirs of broker 4")) {
      this.world.setConfig("broker", 4, "cordoned.log.dirs", null);
      await this.world.clock.sleep(2000);
    }
    return this.untilDone(`--rollback${this.limits}`);
  }

  private async finishScript() {
    await this.world.until(() => this.processes.size === 0);
    const plan = planFlag(this.world);
    const steps = this.ending === "cancel" ? ["--cancel --all"] : [this.args, `--verify --wait ${plan}`];
    let result: Awaited<ReturnType<FaultSchedule["launch"]>>;
    for (const args of [...steps, "--clear-throttles"]) {
      result = await this.launch(args);
      if (result.code !== 0) break;
    }
    return result;
  }

  private async untilDone(args: string) {
    const { clock } = this.world;
    let result: Awaited<ReturnType<FaultSchedule["launch"]>>;
    const isDue = (tries: number) =>
      result?.code !== 0 || this.isRerunAdvised || (args.startsWith("--cancel") && tries < 2);
    for (let tries = 0; tries < 3 && isDue(tries); tries++) {
      if (this.faults.has("pause")) await this.launch("--resume");
      // Kafka frees the room of a moved replica a minute later.
      if (result?.stderr.includes("room")) await clock.sleep(60_000);
      // Each try is for the partitions that there are by then, unless a run of the earlier file is unfinished.
      if (tries > 0 && args.startsWith("--execute")) planFlag(this.world);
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

  /** Where partitions are written to, a plan depends on the moment at which it is made, and so on every delay before it. */
  private async plannedMoves(undisturbed: World) {
    if (undisturbed.partitions().every(({ writeBytesPerSec }) => !writeBytesPerSec))
      return JSON.parse((await this.start(undisturbed, `${this.args} --dry-run --format json`).finished).stdout)
        .partitions;
    const submitted = this.world.kafka.logs.get(STATE_TOPIC)?.values.find((value) => value.includes('"submit"'));
    return submitted ? JSON.parse(submitted).entry.request.operation.moves : [];
  }

  private async checkEnd(result) {
    const { world, ending, faults, kind } = this;
    const { original } = this.promises;
    const expectSame = (what: string, actual: unknown, wanted: unknown) => {
      if (JSON.stringify(actual) !== JSON.stringify(wanted))
        this.fail(`${what}: ${JSON.stringify(actual)}, not ${JSON.stringify(wanted)}`);
    };
    const undisturbed = this.newWorld();
    const isDrained = kind.retires && ending === "finish";
    // Apache's actions replace others' throttles. With the state, an earlier rate may be lost, but none of ours is left.
    const mayLose = (name: string) => this.isScript || (faults.has("deleted state") && name.includes("rate"));
    // Without the state, our entries in the leader list are known only by those in the follower list.
    const isUnpaired = faults.has("deleted state") && faults.has("erased throttle");
    // Kafka lets nobody change the configs of a broker that is gone.
    const configsOf = (of: World) =>
      Object.entries(of.configs())
        .filter(
          ([name]) => !(isDrained && name.endsWith("broker 4")) && !(ending === "finish" && kind.keeps?.test(name)),
        )
        .filter(([name]) => name.includes("throttled") || !name.includes("clicks"))
        .filter(([name]) => !this.unknown.has(name))
        .filter(([name]) => !(isUnpaired && name.startsWith("leader.replication.throttled.replicas")))
        .filter(([name, value]) => !(mayLose(name) && undisturbed.configs()[name] === value))
        .sort();
    // Only the state knew that the broker had ever been there.
    const isForgotten = faults.has("deleted state") && result?.stderr.includes("has no broker 4");
    expectSame("exit code", result?.code, isForgotten ? 1 : 0);
    expectSame("configs", configsOf(world), configsOf(undisturbed));
    expectSame("moves in flight", world.moving(), []);
    if (isDrained) expectSame("broker 4", [world.heldBy(4), world.kafka.brokers.get(4).registered], [[], false]);

    // A plan's moves are skipped with their topic, though another has taken its name.
    if (faults.has("recreated topic")) world.kafka.deleteTopic("clicks");
    if (ending === "finish" && kind.unfinished?.(world)) this.fail("it exited 0 with its work undone");

    const partitions = world.partitions().filter(({ topic }) => topic !== STATE_TOPIC);
    const expectLists = (wantedOf: (name: string, replicas: number[]) => number[]) => {
      for (const { topic, partition, replicas } of partitions)
        expectSame(`${topic}-${partition}`, replicas, wantedOf(`${topic}-${partition}`, replicas));
    };
    const isReshaped = RESHAPING.some((fault) => faults.has(fault));
    if (
      ending === "rollback" &&
      (this.kindName === "removal"
        ? !["cancel", "recreated topic", "deleted state"].some((name) => faults.has(name))
        : !isReshaped)
    )
      expectLists((name) => original[name]);
    if (isReshaped || ending === "rollback" || !kind.isPlanned) return;

    const moved = Object.fromEntries(
      (await this.plannedMoves(undisturbed)).map((move) => [`${move.topic}-${move.partition}`, move.replicas]),
    );
    const isMoved = (name: string, replicas: number[]) =>
      moved[name] && (ending === "finish" || `${replicas}` === `${moved[name]}`);
    expectLists((name, replicas) => (isMoved(name, replicas) ? moved[name] : original[name]));
    for (const { topic, partition, leader, replicas } of partitions)
      expectSame(`the leader of ${topic}-${partition}`, leader, replicas[0]);
  }
}
