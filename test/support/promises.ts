import { STATE_TOPIC } from "../../src/model/cluster/partition.ts";
import { Tally } from "../../src/model/collections.ts";
import { decodeRecord } from "../../src/state/codec.ts";
import { emptyState, fold } from "../../src/state/fold.ts";
import { range, seededRandom } from "./random.ts";
import { MIB, World } from "./simulated-world.ts";

const THEIR_RATE = ["broker", 1, "follower.replication.throttled.rate", "777000000"] as const;
const THEIR_ENTRY = ["topic", "orders", "leader.replication.throttled.replicas", "99:5"] as const;
const MIN_ISR = { orders: 2 };
export const DISK_LOAD = 0.85;
/** Nobody can act on what metadata has not shown yet. */
export const UNSEEN_FOR_MS = 2000;

/** Seven brokers, broker 4 with replicas to leave or broker 7 with none, and throttles that are someone else's. */
export function makeWorld(seed: number, isRemoval: boolean) {
  const random = seededRandom(seed + 1e6);
  const world = new World({
    brokers: 7,
    major: random.pick([3, 4]),
    lagMs: random.pick([0, 150, 900]),
    leaderRebalanceMs: random.pick([7000, 300_000]),
  });
  for (const broker of world.kafka.brokers.values()) broker.extraLagMs = random.pick([0, 0, 700]);
  const racks = isRemoval
    ? [
        [4, 4, 4, 1],
        [2, 5],
        [3, 6],
      ]
    : [[1, 1, 4], [2], [3, 6]];
  const hasFullDisks = !isRemoval && random.chance(0.5);
  const ledByOne = random.chance(0.4);
  const layout = (count: number, factor: number) =>
    range(count).map(() =>
      (ledByOne ? racks : random.shuffled(racks)).slice(0, factor).map((rack) => random.pick(rack)),
    );
  world.topic(
    "orders",
    layout(random.int(3, 6), 3),
    random.pick([20, 40]) * MIB,
    hasFullDisks ? 0 : random.pick([0, 50_000]),
  );
  world.topic("clicks", layout(random.int(1, 4), 2), random.pick([0, 5]) * MIB);
  world.setConfig("topic", "orders", "min.insync.replicas", String(MIN_ISR.orders));
  if (random.chance(0.3))
    for (const topic of ["orders", "clicks"]) world.setConfig("topic", topic, "unclean.leader.election.enable", "true");
  if (random.chance(0.1)) {
    world.autoCreate(STATE_TOPIC, [[2]]);
    world.setConfig(
      "topic",
      STATE_TOPIC,
      ...random.pick([
        ["cleanup.policy", "compact"],
        ["compression.type", "lz4"],
      ]),
    );
  }
  world.setConfig(...THEIR_RATE);
  world.setConfig(...THEIR_ENTRY);
  for (const broker of hasFullDisks ? world.kafka.brokers.values() : [])
    broker.diskBytes = Math.ceil((world.kafka.usedBytes.of(broker.id) + random.pick([1, 45, 90]) * MIB) / DISK_LOAD);
  return world;
}

/** What must hold of a world at every moment, whatever befalls the commands that work on it. */
export class Promises {
  readonly original: Record<string, number[]>;
  /** Set once someone has erased a throttle, since copying is then unthrottled until that is seen. */
  throttleErased = false;
  wasCancelled = false;
  private readonly returnedAtMs = new Map<number, number>();
  private excusedBytes = 0;
  /** By partition, with when a replica last fell out of sync. */
  private readonly isrs = new Map<string, { isr: number[]; fellAtMs: number }>();
  private disturbedAtMs = -Infinity;
  /** Apache's actions take no lease, and replace throttle lists. */
  isScript = false;
  private log = { state: emptyState(), folded: 0 };
  private readonly holderIds = new Map<object, string>();
  /** By partition and broker: when a new replica was last out of sync. */
  private readonly behindAtMs = new Map<string, number>();
  private readonly lateWrites = new Tally<object>();

  constructor(
    private readonly world: World,
    private readonly mostMoves: number | undefined,
    private readonly fail: (promise: string) => void,
  ) {
    this.original = world.layout();
  }

  /** For a change to brokers or disks that a command cannot have seen yet. */
  disturb() {
    this.disturbedAtMs = this.world.clock.monotonicMs();
  }

  forgetState() {
    this.log = { state: emptyState(), folded: 0 };
  }

  holdsLease(process: object) {
    const { log } = this;
    for (; log.folded < this.records.length; log.folded++) {
      const record = decodeRecord(this.records[log.folded]);
      if (typeof record !== "string") fold(log.state, record, log.folded);
    }
    return log.state.lease !== null && this.holderIds.get(process) === log.state.lease.holder.id;
  }

  /** Performs one of a command's writes, and checks what that has done. */
  write<T>(
    process: object,
    call: string,
    items,
    perform: () => T,
    { lateWritesAllowed }: { lateWritesAllowed: number },
  ) {
    // While the state topic cannot be written nobody can hold a lease, so anyone may mend it.
    const isOfState = items.every((item) => (item.topic ?? item.resource?.name) === STATE_TOPIC);
    if (
      call !== "append" &&
      call !== "createTopic" &&
      !this.isScript &&
      !(items.length > 0 && isOfState) &&
      !this.holdsLease(process)
    ) {
      this.lateWrites.add(process);
      if (this.lateWrites.of(process) > lateWritesAllowed) this.fail("a process without the lease changed the cluster");
    }
    const before =
      call === "reassign" ? this.world.partitions().map((partition) => ({ ...partition, now: partition })) : [];
    const result = perform();
    const [, holderId] =
      (call === "append" && /"type":"claim","holder":\{"id":"(.*?)"/.exec(this.records.at(-1))) || [];
    if (holderId) this.holderIds.set(process, holderId);
    if (this.world.clock.monotonicMs() - this.disturbedAtMs > UNSEEN_FOR_MS)
      for (const was of before) this.checkChange(was, was.now);
    this.check();
    return result;
  }

  check() {
    const { kafka } = this.world;
    const arriving = new Tally<number>();
    for (const casualty of kafka.casualties) this.fail(casualty);
    for (const { topic, partition, replicas, adding, removing, isr, leader } of this.world.partitions()) {
      const [name, original] = [`${topic}-${partition}`, this.original[`${topic}-${partition}`]];
      if (!original || topic === STATE_TOPIC) continue;
      this.noteIsr(name, replicas, isr);
      if (new Set(replicas).size < replicas.length) this.fail(`${name} names a broker twice`);
      if (replicas.length - adding.length !== original.length || adding.length !== removing.length)
        this.fail(`${name} has another replication factor`);
      if (leader === null && replicas.every((id) => kafka.isLive(id))) this.fail(`${name} lost its leader`);
      for (const id of adding) {
        // A move that a cancel had to leave copies nothing more, and is no part of the next operation.
        if (!(this.wasCancelled && isr.includes(id))) arriving.add(id);
        if (!isr.includes(id)) this.behindAtMs.set(`${name} ${id}`, this.world.clock.monotonicMs());
      }
    }
    if (arriving.most > (this.mostMoves ?? Infinity)) this.fail("a broker takes too many moves");
    const unthrottledBytes = kafka.unthrottledBytes.of("orders") + kafka.unthrottledBytes.of("clicks");
    if (unthrottledBytes > this.excusedBytes && this.hasLeaderJustReturned()) this.excusedBytes = unthrottledBytes;
    if (!this.throttleErased && unthrottledBytes > this.excusedBytes) this.fail("data was copied unthrottled");
    const [type, name, key, entry] = THEIR_ENTRY;
    if (!this.isScript && !kafka.configs.stored({ resource: { type, name }, key })?.includes(entry))
      this.fail("someone's throttle entry is gone");
  }

  noteReturn(id: number) {
    this.returnedAtMs.set(id, this.world.clock.monotonicMs());
  }

  /**
   * Kafka gives no rate to a broker that is down, and may elect it as soon as it is back. Until that has been seen and
   * its rate applied, only the receiver's rate holds.
   */
  private hasLeaderJustReturned() {
    const sinceMs = this.world.clock.monotonicMs() - 2 * UNSEEN_FOR_MS;
    return this.world
      .partitions()
      .some(
        ({ topic, partition, replicas, leader }) =>
          (this.returnedAtMs.get(leader) ?? -Infinity) > sinceMs &&
          replicas.some((id) => (this.behindAtMs.get(`${topic}-${partition} ${id}`) ?? -Infinity) > sinceMs),
      );
  }

  private noteIsr(name: string, replicas: number[], isr: number[]) {
    const last = this.isrs.get(name);
    if (last?.isr === isr) return;
    const hasFallen = last?.isr.some((id) => replicas.includes(id) && !isr.includes(id));
    this.isrs.set(name, { isr, fellAtMs: hasFallen ? this.world.clock.monotonicMs() : (last?.fellAtMs ?? -Infinity) });
  }

  private checkChange(was, now) {
    const { kafka } = this.world;
    // A slow leader stays in sync until the controller elects another, which may be just before our change.
    this.noteIsr(`${now.topic}-${now.partition}`, was.replicas, was.isr);
    const hasJustShrunk =
      this.world.clock.monotonicMs() - this.isrs.get(`${now.topic}-${now.partition}`).fellAtMs <= UNSEEN_FOR_MS;
    // Kafka has no conditional cancel, so one may drop a new replica that has caught up since the last look.
    const wasSeenInSync = (id: number) =>
      now.replicas.includes(id) ||
      this.world.clock.monotonicMs() - (this.behindAtMs.get(`${now.topic}-${now.partition} ${id}`) ?? -Infinity) >
        UNSEEN_FOR_MS;
    if (!hasJustShrunk && now.isr.length < Math.min(was.isr.filter(wasSeenInSync).length, MIN_ISR[now.topic] ?? 1))
      this.fail(`${now.topic}-${now.partition} was taken below its minimum of in-sync replicas`);
    for (const id of now.adding.filter((added) => !was.adding.includes(added) && !this.isScript)) {
      const toCome = this.world
        .moving()
        .filter(({ adding }) => adding.includes(id))
        .reduce((bytes, moving) => bytes + moving.sizeBytes - kafka.bytesOn(moving, id), 0);
      // The megabyte is for writes since the last look.
      if (now.sizeBytes > 0 && kafka.usedBytes.of(id) + toCome > DISK_LOAD * kafka.brokers.get(id).diskBytes + MIB)
        this.fail(`a move was started that overfills the disk of broker ${id}`);
    }
  }

  private get records() {
    return this.world.kafka.logs.get(STATE_TOPIC)?.values ?? [];
  }
}
