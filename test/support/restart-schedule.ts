import { STATE_TOPIC } from "../../src/model/cluster/partition.ts";
import { range, seededRandom } from "./random.ts";
import { MIB, World } from "./simulated-world.ts";
import { refusal } from "./simulation/simulated-kafka.ts";

const TICK_MS = 250;
/** Nobody can act on what metadata has not shown yet. */
const UNSEEN_FOR_MS = 2500;
const REMOVE_4 = "--broker-id 4 --delete --no-shutdown";

/** One replica in each rack. */
const LAYOUT = range(8).map((n) => {
  const replicas = [1 + 3 * (n % 2), 2 + 3 * ((n >> 1) % 2), 3 + 3 * (n >> 2)];
  return [...replicas.slice(n % 3), ...replicas.slice(0, n % 3)];
});

type Process = ReturnType<World["start"]>;

/**
 * One seeded story of a rolling restart, in half of them in the middle of a removal: faults, and then calm. Throws if
 * a command is run when stopping would hurt, if a node is restarted twice or not at all, or if anything is left over.
 */
export class RestartSchedule {
  readonly faults = new Set(["restart"]);
  private readonly story: string[] = [];
  private readonly random: ReturnType<typeof seededRandom>;
  private readonly world: World;
  private readonly args: string;
  private readonly processes = new Set<Process>();
  private readonly restarted: number[] = [];
  private lossRate: number;
  private disturbedAtMs = -Infinity;
  private isCalm = false;
  private isOver = false;
  private violation: string | undefined;

  constructor(private readonly seed: number) {
    this.random = seededRandom(seed);
    const { random } = this;
    this.world = new World({
      brokers: 6,
      major: random.pick([3, 4]),
      lagMs: random.pick([0, 150, 900]),
      leaderRebalanceMs: random.pick([7000, 300_000]),
    });
    this.world.topic("orders", LAYOUT, random.pick([5, 60]) * MIB, random.pick([0, 50_000]));
    this.world.setConfig("topic", "orders", "min.insync.replicas", "2");
    this.world.kafka.voters = random.pick([
      [1, 2, 3],
      [100, 2, 3],
    ]);
    this.world.kafka.quorum.isReachable = seed % 2 === 1;
    const ids = random.shuffled([this.world.kafka.voters[0], 2, 4, 5]).slice(0, random.int(1, 3));
    this.args = `--execute --restart-command restart --broker-ids ${ids} --by ${random.pick(["broker", "rack"])}`;
    this.lossRate = random.pick([0, 0.01, 0.05]);
  }

  async run() {
    const { world, random } = this;
    const [layout, configs] = [world.layout(), world.configs()];
    await world.clock.sleep(2000);
    const removal = random.chance(0.5) ? world.start(REMOVE_4) : undefined;
    if (removal) {
      this.faults.add("suspended removal");
      await world.until(() => world.moving().length > 0);
      await world.clock.sleep(random.int(0, 8000));
      if (random.chance(0.3)) removal.kill();
    }
    this.launch(this.args);
    for (let count = random.int(1, 5); count > 0 && !this.isOver; count--) {
      await world.clock.sleep(random.int(0, random.pick([1000, 12_000])));
      await this.inject();
      if (this.processes.size === 0 && !this.isOver) this.launch(this.args);
    }

    [this.lossRate, this.isCalm] = [0, true];
    this.tell("calm");
    const timeLimit = new AbortController();
    const isFinished = await Promise.race([this.finish(removal), world.clock.sleep(3_600_000, timeLimit.signal)]);
    timeLimit.abort("over");
    for (const process of this.processes) this.tell(`still running\n${process.output.stderr}`);
    for (const process of [...this.processes, removal]) process?.kill();
    if (!isFinished) this.fail("it did not finish");
    else this.checkEnd(layout, configs, removal !== undefined);
    if (this.violation) throw new Error(`${this.violation}\nReplay with SEED=${this.seed}\n${this.story.join("\n")}`);
  }

  private async finish(removal: Process | undefined) {
    const { world } = this;
    if (this.faults.has("pause")) await this.launch("--resume");
    while (this.processes.size > 0) await world.clock.sleep(TICK_MS);
    for (let tries = 0; tries < 3 && !this.isOver; tries++) await this.launch(this.args);
    if (!removal) return this.isOver;
    const { code, stderr } = await world.run(REMOVE_4);
    this.tell(`the removal: exit ${code}\n${removal.output.stderr}${stderr}`);
    return this.isOver && code === 0;
  }

  private launch(args: string) {
    const { world, random } = this;
    const intercept = async (_call: string, perform: () => unknown) => {
      const isLost = random.chance(this.lossRate);
      if (isLost && random.chance(0.5)) throw refusal("REQUEST_TIMED_OUT", "lost", true);
      const result = perform();
      // A run that began before the end, and submits after it, would be a second restart.
      if (this.hasEnded()) this.endOthers(process);
      if (isLost) throw refusal("REQUEST_TIMED_OUT", "lost", true);
      return result;
    };
    const process = world.restarter(args, { intercept, shutdown: (ids) => this.restartCommand(ids) });
    this.processes.add(process);
    this.tell(`start ${args}`);
    return process.finished.then(({ code, stderr }) => {
      this.processes.delete(process);
      this.tell(`exit ${code}\n${stderr.replace(/^(?=.)/gm, "    ")}`);
      if (stderr.includes("Unexpected failure")) this.fail("a command crashed");
    });
  }

  private hasEnded() {
    const newest = this.world.kafka.logs.get(STATE_TOPIC)?.values.at(-1);
    return !this.isOver && newest?.includes('"phase":"rebalanced"');
  }

  private endOthers(driver: Process) {
    this.isOver = true;
    for (const other of [...this.processes].filter((one) => one !== driver && one.args === this.args)) this.kill(other);
  }

  private async restartCommand(ids: number[]) {
    const { world, random } = this;
    const { kafka } = world;
    this.tell(`the command runs for ${ids}`);
    if (world.clock.monotonicMs() - this.disturbedAtMs > UNSEEN_FOR_MS) {
      if (ids.some((id) => !kafka.quorum.runs(id))) this.fail("a node that is down is restarted");
      if (
        kafka.voters.filter((id) => kafka.quorum.runs(id) && !ids.includes(id)).length < 2 &&
        ids.some((id) => kafka.voters.includes(id))
      )
        this.fail("the quorum is lost");
      for (const { topic, partition, replicas, isr, adding } of world.partitions()) {
        if (topic === STATE_TOPIC || !replicas.some((id) => ids.includes(id))) continue;
        if (isr.filter((id) => !ids.includes(id)).length < 2)
          this.fail(`${topic}-${partition} is taken below its minimum`);
        if (adding.length > 0) this.fail(`${topic}-${partition} is in mid-move`);
      }
    }
    if (!this.isCalm && random.chance(0.1)) {
      this.faults.add("failed command");
      return "exited with status 255";
    }
    this.restarted.push(...ids);
    // It may take its time before it stops anything, and outlive its driver.
    await world.clock.sleep(random.pick([0, 0, 25_000]));
    return world.restart(ids, random.pick([2000, 6000, 25_000]));
  }

  private async inject() {
    const { world, random } = this;
    const process = random.pick([...this.processes].filter(({ args }) => args === this.args));
    const during = async (begin: () => unknown, end: () => unknown) => {
      begin();
      this.disturbedAtMs = world.clock.monotonicMs();
      await world.clock.sleep(random.pick([2000, 12_000]));
      end();
    };
    // Neither is ever restarted, which would hide a second restart.
    const id = random.pick([3, 6]);
    const faults = {
      kill: () => process && this.kill(process),
      interrupt: () => process?.interrupt(),
      rival: () => this.isOver || void this.launch(this.args),
      "closed laptop": () => {
        process?.suspend(random.int(5000, 40_000));
        return faults.rival();
      },
      "broker death": () =>
        during(
          () => world.stopNode(id),
          () => world.startNode(id),
        ),
      "slow broker": () =>
        during(
          () => world.kafka.setLagging(id, true),
          () => world.kafka.setLagging(id, false),
        ),
      pause: () => Promise.race([this.launch("--pause"), world.clock.sleep(30_000)]),
    };
    const name = random.pick([...Object.keys(faults), "kill", "kill"]);
    this.faults.add(name);
    this.tell(name);
    await faults[name]();
  }

  private checkEnd(layout: Record<string, readonly number[]>, configs: object, hasRemoved: boolean) {
    const { world, restarted } = this;
    const named = /--broker-ids (\S+)/.exec(this.args)[1].split(",").map(Number);
    for (const id of named) {
      const times = restarted.filter((other) => other === id).length;
      // A standby controller that comes back while nobody watches leaves no sign of that.
      const mayRepeat = id === 100 && ["kill", "interrupt", "closed laptop"].some((name) => this.faults.has(name));
      if (times === 0 || (times > 1 && !mayRepeat)) this.fail(`node ${id} was restarted ${times} times`);
    }
    const left = Object.keys(world.configs()).filter((name) => !(name in configs) && !name.startsWith("cordoned"));
    if (left.length > 0) this.fail(`configs are left: ${left}`);
    if (hasRemoved && world.heldBy(4).length > 0) this.fail("broker 4 is not empty");
    for (const partition of hasRemoved ? [] : range(8)) {
      const { replicas, leader } = world.kafka.partitions.get(`orders-${partition}`);
      if (`${replicas}` !== `${layout[`orders-${partition}`]}`)
        this.fail(`orders-${partition} is left as [${replicas}]`);
      if (named.includes(replicas[0]) && leader !== replicas[0]) this.fail(`orders-${partition} is led by ${leader}`);
    }
  }

  private kill(process: Process) {
    process.kill();
    this.processes.delete(process);
  }

  private tell(event: string) {
    this.story.push(`${(this.world.clock.monotonicMs() / 1000).toFixed(1)} s: ${event}`);
  }

  private fail(promise: string) {
    if (!this.violation) this.tell(`BROKEN: ${promise}`);
    this.violation ??= promise;
  }
}
