import { addedBy } from "../../src/model/operation/plan.ts";
import { taskOf } from "../../src/model/operation/spec.ts";
import { decodeRecord } from "../../src/state/codec.ts";
import { emptyState, fold, runningOperation } from "../../src/state/fold.ts";
import type { World } from "./simulated-world.ts";

export const THRESHOLD_KEY = "confluent.balancer.heal.broker.failure.threshold.ms";
export const THRESHOLD_MS = 20_000;
/** Nobody can act on what metadata has not shown yet. */
const UNSEEN_FOR_MS = 2000;

/** What must hold at every moment, whatever befalls the services and the cluster. */
export class ServicePromises {
  /** The fold of the state topic, as of the last check. */
  readonly state = emptyState();
  /** By broker: since when it has been kept empty by somebody's wish. */
  readonly emptiedAtMs = new Map<number, number>();
  /** Set while somebody else copies, which is not throttled. */
  othersCopy = false;
  private folded = 0;
  /** By id, since a task that was suspended comes back with decisions that are old. */
  private readonly checkedRounds = new Map<string, number>();
  private excusedBytes = 0;
  private disturbedAtMs = -Infinity;
  private readonly outages: { id: number; fromMs: number; toMs: number }[] = [];
  private readonly thresholds = [{ fromMs: -Infinity, ms: THRESHOLD_MS }];

  constructor(
    private readonly world: World,
    private readonly minIsrs: Record<string, number>,
    private readonly fail: (promise: string) => void,
  ) {}

  get running() {
    return runningOperation(this.state);
  }

  noteStop(id: number) {
    this.disturbedAtMs = this.nowMs;
    this.outages.push({ id, fromMs: this.nowMs, toMs: Infinity });
  }

  noteStart(id: number) {
    this.disturbedAtMs = this.nowMs;
    for (const outage of this.outages) if (outage.id === id) outage.toMs = Math.min(outage.toMs, this.nowMs);
  }

  /** Performs a reassignment of ours, and checks what that has done. */
  reassign<T>(perform: () => T) {
    const before = this.world.partitions().map((now) => ({ ...now, now }));
    const result = perform();
    this.check();
    if (this.nowMs - this.disturbedAtMs <= UNSEEN_FOR_MS) return result;
    for (const { topic, partition, isr, leader, now } of before) {
      if (leader !== null && now.leader === null) this.fail(`${topic}-${partition} was left without a leader`);
      if (now.isr.length < Math.min(isr.length, this.minIsrs[topic] ?? 1))
        this.fail(`${topic}-${partition} was taken below its minimum of in-sync replicas`);
    }
    return result;
  }

  check() {
    const { kafka } = this.world;
    const records = kafka.logs.get("_ballast_state")?.values ?? [];
    for (; this.folded < records.length; this.folded++) this.checkRecord(decodeRecord(records[this.folded]));
    kafka.catchUp();
    const unthrottled = Object.keys(this.minIsrs).reduce((sum, topic) => sum + kafka.unthrottledBytes.of(topic), 0);
    if (this.othersCopy) this.excusedBytes = unthrottled;
    else if (unthrottled > this.excusedBytes) this.fail("data was copied unthrottled");
    // What a person types may put replicas anywhere.
    if (this.running && this.running.spec.kind !== "task")
      for (const id of this.running.rounds.flat().flatMap(addedBy)) this.emptiedAtMs.delete(id);
  }

  checkEvent({ event, message, details = [] }: { event: string; message: string; details?: string[] }) {
    if (event === "INTERNAL") this.fail(`a service crashed: ${message}\n${details.join("\n")}`);
    if (event !== "TASK_FAILED") return;
    const cause = message.replace(/^.*? tried again after \S+( \d\S*)*/, "").replace(/No move that .*/, "");
    if (cause.trim() === "" && details.length === 0) this.fail(`a task failed without a cause: ${message}`);
  }

  private checkRecord(record) {
    fold(this.state, record, this.folded);
    const thresholdMs = Number(this.state.settings[THRESHOLD_KEY] ?? THRESHOLD_MS);
    if (thresholdMs !== this.thresholds.at(-1).ms) this.thresholds.push({ fromMs: this.nowMs, ms: thresholdMs });
    const { id, spec, rounds } = this.state.operation ?? {};
    const task = taskOf(spec);
    const checked = this.checkedRounds.get(id);
    if (!task || rounds.length === checked) return;
    this.checkedRounds.set(id, rounds.length);

    // A service that is suspended as it sends a record cannot take that back.
    const decidedAtMs = this.nowMs - (this.world.clock.wallMs() - Date.parse(record.at));
    for (const move of rounds.at(-1).filter(({ topic }) => topic in this.minIsrs))
      for (const added of addedBy(move))
        if ((this.emptiedAtMs.get(added) ?? Infinity) < decidedAtMs - UNSEEN_FOR_MS)
          this.fail(`a ${task.kind} task refills broker ${added}, which was emptied by hand`);
    if (task.kind !== "heal" || checked !== undefined) return;
    const inForce = (atMs: number) => this.thresholds.findLast(({ fromMs }) => fromMs <= atMs).ms;
    const leastMs = Math.min(inForce(decidedAtMs), inForce(decidedAtMs - 100));
    for (const healed of task.brokerIds) {
      const isOverdue = ({ id, fromMs, toMs }) =>
        id === healed && fromMs + leastMs <= decidedAtMs && toMs >= decidedAtMs - UNSEEN_FOR_MS;
      if (!this.outages.some(isOverdue)) this.fail(`broker ${healed} is healed before its threshold`);
    }
  }

  private get nowMs() {
    return this.world.clock.monotonicMs();
  }
}
