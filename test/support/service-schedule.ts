import { balancer } from "../../src/cli/balancer/command.ts";
import { StateLog } from "../../src/state/state-log.ts";
import { range, seededRandom } from "./random.ts";
import { ServicePromises, THRESHOLD_KEY, THRESHOLD_MS } from "./service-promises.ts";
import { MIB, RACKS, World } from "./simulated-world.ts";
import { SimulatedCluster } from "./simulation/simulated-cluster.ts";
import { refusal } from "./simulation/simulated-kafka.ts";

type Process = ReturnType<World["start"]>;

const MIN_ISRS = { orders: 2, clicks: 1 };
const TICK_MS = 500;
/** Longer than the gap in its watching that a service takes for the same outage. */
const LEAST_UP_MS = 6000;
const FINISH_WITHIN_MS = 600_000;
/** An operation and its metadata have settled, and the next would have begun. */
const IDLE_MS = 7500;
const JOINER = 7;

/**
 * One seeded story: one or two services on a small cluster, a few faults and deeds of operators, and then calm. Throws
 * as soon as a promise is broken, and if the services then leave work undone or anything behind.
 */
export class ServiceSchedule {
  /** What has happened, for the report of a failure. */
  readonly story: string[] = [];
  readonly faults = new Set<string>();
  private readonly random: ReturnType<typeof seededRandom>;
  private readonly world: World;
  private readonly promises: ServicePromises;
  private readonly args: string;
  /** With how much of its log has been checked. */
  private readonly services = new Map<Process, number>();
  private readonly commands = new Set<Process>();
  private readonly upSinceMs = new Map<number, number>();
  /** Brokers that must hold replicas in the end. */
  private readonly toFill = new Set<number>();
  private lossRate: number;
  private cutUntilMs = 0;
  /** The next service to make this call dies or falls asleep. */
  private trap: { call: string; kind: "before" | "after" | "suspend" } | undefined;
  private violation: string | undefined;

  constructor(private readonly seed: number) {
    this.random = seededRandom(seed);
    const { random } = this;
    this.lossRate = random.pick([0, 0, 0.02]);
    const trigger = random.chance(0.15) ? "ANY_UNEVEN_LOAD" : "EMPTY_BROKER";
    const settings = ["enable=true", `${THRESHOLD_KEY}=${THRESHOLD_MS}`, `heal.uneven.load.trigger=${trigger}`];
    const overrides = settings.map((setting) => `--override ${setting}`).join(" ");
    this.args = `${overrides} --goals replicas --dead-after 10s --uneven-for ${trigger === "EMPTY_BROKER" ? 90 : 6}s`;
    this.world = new World({ brokers: 6, major: random.pick([3, 4]), lagMs: random.pick([0, 150, 900]) });
    const orders = range(4).map((n) => random.shuffled([1 + 3 * (n % 2), 2 + 3 * (n >> 1), 3 + 3 * (n % 2)]));
    const clicks = range(3).map((n) => [1 + n, 4 + ((n + 1) % 3)]);
    if (trigger === "ANY_UNEVEN_LOAD") clicks.push(...range(5).map(() => [1, 2]));
    this.world.topic("orders", orders, random.pick([2, 12]) * MIB).topic("clicks", clicks, random.pick([0, 5]) * MIB);
    this.world.setConfig("topic", "orders", "min.insync.replicas", String(MIN_ISRS.orders));
    this.promises = new ServicePromises(this.world, MIN_ISRS, (promise) => this.fail(promise));
  }

  async run() {
    const { world, random } = this;
    let watching = true;
    const watcher = (async () => {
      for (; watching; await world.clock.sleep(TICK_MS)) this.check();
    })();
    for (let count = random.pick([1, 1, 1, 2]); count > 0; count--) this.serve();
    await this.until(() => this.promises.state.service?.roles[1], "no service came to lead");
    // Most faults matter only while there is work.
    if (random.chance(0.6)) await this.inject(random.pick(["new broker", "crash", "lost broker", "by hand"]));
    for (let count = random.int(2, 3); count > 0 && !this.violation; count--) {
      await world.clock.sleep(random.int(0, random.pick([500, 6000])));
      await this.inject();
    }
    if (!this.violation) await this.calm();
    if (!this.violation) this.checkEnd();
    watching = false;
    for (const process of [...this.services.keys(), ...this.commands]) process.kill();
    await watcher;
    if (this.violation) throw new Error(`${this.violation}\nReplay with SEED=${this.seed}\n${this.story.join("\n")}`);
  }

  private get nowMs() {
    return this.world.clock.monotonicMs();
  }

  private tell(event: string) {
    this.story.push(`${(this.nowMs / 1000).toFixed(1)} s: ${event}`);
  }

  private fail(promise: string) {
    if (!this.violation) this.tell(`BROKEN: ${promise}`);
    this.violation ??= promise;
  }

  private check() {
    this.promises.check();
    for (const [service, checked] of this.services) {
      const { stdout } = service.output;
      this.services.set(service, stdout.length);
      for (const line of stdout.length > checked ? stdout.slice(checked, -1).split("\n") : []) {
        const event = JSON.parse(line);
        if (event.event !== "PROGRESS") this.tell(`  ${event.event}: ${event.message} ${event.details ?? ""}`);
        this.promises.checkEvent(event);
        if (event.event === "TASK_FAILED" && event.next?.includes("--cancel")) this.takeAdvice();
      }
    }
  }

  /** On Kafka 3 a move that could not be cancelled at the time waits for every broker that it names. */
  private takeAdvice() {
    const { kafka } = this.world;
    for (const { topic, partition, replicas } of this.promises.running ? [] : this.world.moving())
      if (replicas.some((id) => !kafka.isLive(id))) kafka.reassign({ topic, partition, replicas: null });
  }

  /** Without `otherwise`, it may also never come true. */
  private async until(condition: () => unknown, otherwise?: string, withinMs = otherwise ? FINISH_WITHIN_MS : 15_000) {
    const giveUpAtMs = this.nowMs + withinMs;
    while (!condition() && !this.violation && this.nowMs < giveUpAtMs) await this.world.clock.sleep(TICK_MS);
    if (otherwise && !condition()) this.fail(otherwise);
  }

  private perform<T>(call: string, perform: () => T) {
    return call === "reassign" ? this.promises.reassign(perform) : perform();
  }

  private serve() {
    const { random } = this;
    const intercept = async (call: string, perform: () => unknown) => {
      if (this.nowMs < this.cutUntilMs) throw refusal("UNREACHABLE", "no broker answers", true);
      const trap = call === this.trap?.call ? this.trap : undefined;
      if (trap) {
        this.trap = undefined;
        this.faults.add(`${trap.kind} ${call}`);
        this.tell(`${trap.kind} ${call}`);
        if (trap.kind === "suspend") service.suspend(random.int(5000, 25_000));
        else this.replace(service);
      }
      const lost = random.chance(this.lossRate);
      if (trap?.kind === "before" || (lost && random.chance(0.5))) throw refusal("REQUEST_TIMED_OUT", "lost", true);
      const result = this.perform(call, perform);
      if (lost) throw refusal("REQUEST_TIMED_OUT", "lost", true);
      return result;
    };
    const service = this.world.start(this.args, { command: balancer, intercept });
    this.services.set(service, 0);
  }

  private kill(service: Process) {
    this.check();
    service.kill();
    this.services.delete(service);
  }

  private replace(service: Process) {
    this.kill(service);
    this.serve();
  }

  private async type(args: string) {
    const options = { intercept: async (call: string, perform: () => unknown) => this.perform(call, perform) };
    const isRemoval = args.startsWith("--broker-id");
    const command = isRemoval ? this.world.start(args, options) : this.world.rebalancer(args, options);
    this.commands.add(command);
    this.tell(`typed ${args}`);
    const result = await command.finished;
    this.commands.delete(command);
    this.tell(`${args}: exit ${result.code}\n${(result.stderr + result.stdout).replace(/^(?=.)/gm, "    ")}`);
    if (result.stderr.includes("Unexpected failure")) this.fail("a command crashed");
    return result;
  }

  /** As kafka-configs does. A state topic that cannot be written refuses it. */
  private async set(key: string, value: string | null) {
    const log = new StateLog(new SimulatedCluster(this.world.kafka).openLog("_ballast_state"), this.world.clock);
    this.tell(`set ${key}=${value}`);
    return log.request({ type: "settings", changes: { [key]: value } }).catch(() => undefined);
  }

  private async stopBroker(id: number) {
    await this.world.clock.sleep(Math.max(0, (this.upSinceMs.get(id) ?? -Infinity) + LEAST_UP_MS - this.nowMs));
    this.tell(`broker ${id} stops`);
    this.world.kafka.stopBroker(id);
    this.promises.noteStop(id);
  }

  private startBroker(id: number) {
    this.tell(`broker ${id} starts`);
    this.world.kafka.startBroker(id, RACKS[(id - 1) % 3]);
    this.promises.noteStart(id);
    this.upSinceMs.set(id, this.nowMs);
  }

  private brokerIds(live: boolean) {
    return [...this.world.kafka.brokers.values()].filter((broker) => broker.live === live).map(({ id }) => id);
  }

  private replicasOn(id: number) {
    return this.world.heldBy(id).filter(({ topic }) => topic in MIN_ISRS);
  }

  /** Something that happens while no service is watching, in one of the ways in which that can be. */
  private async unwatched(meanwhile: () => Promise<unknown>) {
    const how = this.random.pick(["kill", "stop", "suspend", "cut"]);
    const services = [...this.services.keys()];
    this.tell(`unwatched: ${how}`);
    for (const service of services) {
      if (how === "suspend") service.suspend(this.random.int(8000, 20_000));
      // A signal kills a process that has yet to catch it.
      if (how === "stop" && service.output.stdout !== "") {
        let hasEnded = false;
        service.interrupt(143);
        void service.finished.then(() => (hasEnded = true));
        await this.until(() => hasEnded || !this.services.has(service), "a service did not stop");
      }
      if (how === "stop" || how === "kill") this.kill(service);
    }
    if (how === "cut") this.cutUntilMs = Infinity;
    await meanwhile();
    this.cutUntilMs = 0;
    while (this.services.size < services.length) this.serve();
  }

  /** As with Apache's script, within the rack, and only while nothing else moves. */
  private async emptyByHand(id: number) {
    const { world, promises } = this;
    this.check();
    const { state, running } = promises;
    const isOpen = (other: number) => !state.excludedByRemoval.includes(other) && !promises.emptiedAtMs.has(other);
    const heir = this.brokerIds(true).find((other) => other !== id && (other - id) % 3 === 0 && isOpen(other));
    const held = this.replicasOn(id);
    // What the record says may be older than a healing or a removal, either of which makes the broker new.
    const isInUse =
      state.service.roles[id] === "used" && state.service.heeded?.operationId === state.operation?.id && isOpen(id);
    const canMove = held.every(({ leader, replicas }) => leader !== null && !replicas.includes(heir));
    if (running || world.moving().length > 0 || !heir || !isInUse || !canMove || held.length === 0) return;
    this.faults.add("emptied by hand");
    this.tell(`broker ${id} is emptied by hand, onto ${heir}`);
    promises.othersCopy = true;
    for (const { topic, partition, replicas } of held)
      world.kafka.reassign({ topic, partition, replicas: replicas.map((old) => (old === id ? heir : old)) });
    await this.until(() => held.every(({ adding }) => adding.length === 0));
    for (const { topic, partition, adding } of held)
      if (adding.includes(heir)) world.kafka.reassign({ topic, partition, replicas: null });
    this.check();
    promises.othersCopy = false;
    this.toFill.delete(id);
    // A task that began meanwhile may have healed it, or be filling it.
    if (this.replicasOn(id).length === 0 && !promises.running) promises.emptiedAtMs.set(id, this.nowMs);
  }

  private async cancelRemoval(id: number) {
    const emptiedAtMs = this.promises.emptiedAtMs.get(id);
    this.promises.emptiedAtMs.delete(id);
    const { stdout } = await this.type(`--broker-id ${id} --cancel`);
    if (stdout.includes(`Broker ${id} will be filled`)) {
      this.faults.add("given back");
      this.toFill.add(id);
    } else if (emptiedAtMs !== undefined) this.promises.emptiedAtMs.set(id, emptiedAtMs);
  }

  private async inject(chosen?: string) {
    const { world, random, promises } = this;
    const sleep = (ms: number) => world.clock.sleep(ms);
    const briefly = (command: Promise<unknown>) => Promise.race([command, sleep(random.pick([1500, 20_000]))]);
    const service = random.pick([...this.services.keys()]);
    const id = random.pick(this.brokerIds(true));
    const mayStop = this.brokerIds(false).length < 2;
    const faults = {
      crash: () => {
        const call = random.pick(["append", "alterConfigs", "reassign", "describeLogDirs", "listReassignments"]);
        this.trap = { call, kind: random.pick(["before", "after", "suspend"]) };
        // Only a task makes some of these calls.
        return promises.running || world.kafka.brokers.has(JOINER) ? undefined : this.inject("new broker");
      },
      kill: () => this.replace(service),
      suspend: () => service.suspend(random.int(5000, 25_000)),
      "broker restart": async () => {
        if (!mayStop) return;
        await this.stopBroker(id);
        await sleep(random.pick([1000, 8000, THRESHOLD_MS + 4000]));
        this.startBroker(id);
      },
      "broker death": () => mayStop && this.stopBroker(id),
      "lost broker": async () => {
        if (!mayStop) return;
        await this.stopBroker(id);
        await sleep(THRESHOLD_MS + random.int(0, 4000));
      },
      "second outage": async () => {
        if (!mayStop) return;
        await this.stopBroker(id);
        await sleep(random.int(0.5 * THRESHOLD_MS, THRESHOLD_MS));
        await this.unwatched(() => {
          this.startBroker(id);
          return this.stopBroker(id);
        });
      },
      "new broker": async () => {
        if (world.kafka.brokers.has(JOINER)) return;
        this.startBroker(JOINER);
        this.toFill.add(JOINER);
        await this.until(() => promises.running, undefined, 5000);
      },
      "by hand": async () => {
        const deed = async () => {
          await this.emptyByHand(id);
          if (!mayStop || random.chance(0.3)) return;
          await this.stopBroker(id);
          if (random.chance(0.5)) await sleep(3000).then(() => this.startBroker(id));
        };
        await (random.chance(0.4) ? this.unwatched(deed) : deed());
      },
      removal: async () => {
        this.toFill.delete(id);
        await briefly(this.type(`--broker-id ${id} --delete --no-shutdown --dead-after 10s`));
        const ending = random.pick(["cancel", "cancel", "rollback", "keep"]);
        if (ending === "cancel") await briefly(this.cancelRemoval(id));
        if (ending === "rollback") await faults.rollback();
      },
      rebalance: () => briefly(this.type("--rebalance --goals replicas --dead-after 10s")),
      restore: () => briefly(this.type(`--restore ${this.brokerIds(false)[0] ?? id}`)),
      cancel: () => briefly(this.type("--cancel")),
      rollback: () => {
        // It may undo a fill.
        this.toFill.clear();
        return briefly(this.type("--rollback --dead-after 10s"));
      },
      "switch off": () => this.set("confluent.balancer.enable", "false"),
      setting: () =>
        random.chance(0.5)
          ? this.set(THRESHOLD_KEY, String(1.5 * THRESHOLD_MS))
          : this.set("confluent.balancer.throttle.bytes.per.second", String(random.int(5, 30) * MIB)),
    };
    const name =
      chosen ?? random.pick([...Object.keys(faults), "crash", "by hand", "by hand", "new broker", "new broker"]);
    this.faults.add(name);
    this.tell(name);
    await faults[name]();
  }

  /** One broker may stay down for good. */
  private async calm() {
    const { world, promises, random } = this;
    [this.lossRate, this.trap] = [0, undefined];
    this.tell("calm");
    // Healing needs an open broker in the rack.
    const isOpen = (id: number) => !promises.emptiedAtMs.has(id) && !promises.state.excludedByRemoval.includes(id);
    const canHeal = this.commands.size === 0 && [...world.kafka.brokers.keys()].every(isOpen);
    const mayStayDown = canHeal && Object.keys(promises.state.removals).length === 0 && !this.faults.has("by hand");
    for (const id of this.brokerIds(false).slice(mayStayDown && random.chance(0.6) ? 1 : 0)) this.startBroker(id);
    // Nothing can be copied from a broker that has the only replica in sync.
    if (world.partitions().some(({ leader }) => leader === null))
      for (const id of this.brokerIds(false)) this.startBroker(id);
    await this.until(() => this.commands.size === 0, "a command never ended");

    const undone = () => [
      ...(promises.running || world.moving().length > 0 ? ["an operation"] : []),
      ...this.brokerIds(false).flatMap((id) => (this.replicasOn(id).length > 0 ? `healing broker ${id}` : [])),
      ...this.brokerIds(true).flatMap((id) =>
        this.toFill.has(id) && isOpen(id) && this.replicasOn(id).length === 0 ? `filling broker ${id}` : [],
      ),
    ];
    // A change of setting ends the hour's wait after a cancel, which a service that is still starting may learn of later.
    const giveUpAtMs = this.nowMs + FINISH_WITHIN_MS;
    for (let busyAtMs = this.nowMs, setAtMs = -Infinity; this.nowMs - busyAtMs < IDLE_MS && !this.violation; ) {
      if (this.nowMs - setAtMs > 40_000 && (await this.set("confluent.balancer.enable", "true"))) setAtMs = this.nowMs;
      await world.clock.sleep(TICK_MS);
      if (undone().length > 0 || !promises.state.lease?.holder.service) busyAtMs = this.nowMs;
      if (this.nowMs > giveUpAtMs) this.fail(`never finished: ${undone().join(", ") || "taking the lease"}`);
    }
    const leftOver = () => this.leftOver().length === 0;
    await this.until(leftOver, undefined, 90_000);
  }

  /** Kafka lets nobody change the configs of a broker that is down. */
  private leftOver() {
    const excluded = this.promises.state.excludedByRemoval;
    const isDue = (name: string) =>
      name === "min.insync.replicas of topic orders" ||
      this.brokerIds(false).some((id) => name.endsWith(`broker ${id}`)) ||
      excluded.some((id) => name === `cordoned.log.dirs of broker ${id}`);
    return Object.keys(this.world.configs()).filter((name) => !isDue(name));
  }

  private checkEnd() {
    if (this.leftOver().length > 0) this.fail(`left over: ${this.leftOver().join(", ")}`);
    for (const { topic, partition, replicas, leader } of this.world.partitions()) {
      if (!(topic in MIN_ISRS)) continue;
      if (replicas.length !== MIN_ISRS[topic] + 1) this.fail(`${topic}-${partition} ends on [${replicas}]`);
      if (leader === null) this.fail(`${topic}-${partition} ends without a leader`);
    }
    for (const id of this.promises.emptiedAtMs.keys())
      if (this.replicasOn(id).length > 0) this.fail(`broker ${id}, which was emptied by hand, was refilled`);
  }
}
