import { describe, expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/model/operation/spec.ts";
import { LeaseCandidate, LeaseLost } from "../../src/state/lease.ts";
import { StateLog } from "../../src/state/state-log.ts";
import { range } from "../support/random.ts";
import { VirtualClock } from "../support/simulation/virtual-clock.ts";

const holder = (id: string) => ({ id, host: "host", pid: 1, service: false });
const submit = (id: string, moves = []) =>
  ({
    type: "submit",
    operation: {
      id,
      spec: { kind: "removal", brokerIds: [4], limits: DEFAULT_LIMITS },
      throttleBytesPerSec: 1,
      savedPlan: false,
      moves,
    },
  }) as const;

function newLog() {
  const clock = new VirtualClock();
  const store = { values: [] as string[], firstOffset: 0 };
  const records = {
    append: async (value) => void store.values.push(value),
    async read(fromOffset) {
      const startOffset = Math.max(fromOffset, store.firstOffset);
      const read = store.values.map((value, offset) => ({ offset, value })).slice(startOffset);
      return { records: read, startOffset, nextOffset: store.values.length };
    },
    trim: async (firstOffset) => void Object.assign(store, { firstOffset }),
  };
  const reader = () => new StateLog(records, clock);
  return { clock, store, records, reader, log: reader() };
}

describe("the fold", () => {
  test("the first claim wins, and any record of the holder defeats a claim made without seeing it", async () => {
    const { log } = newLog();
    await log.append({ type: "claim", holder: holder("a"), afterOffset: -1 });
    await log.append({ type: "claim", holder: holder("b"), afterOffset: -1 });
    await log.append({ type: "renew", epoch: 0, service: false });
    await log.append({ type: "claim", holder: holder("b"), afterOffset: 0 });
    expect(log.state.lease.holder.id).toBe("a");
    await log.append({ type: "claim", holder: holder("b"), afterOffset: 2 });
    expect(log.state.lease).toMatchObject({ epoch: 4, holder: { id: "b" } });

    await log.append({ type: "change", epoch: 0, number: 1, change: { type: "exclude", brokerIds: [4] } });
    await log.append({ type: "release", epoch: 0 });
    expect(log.state).toMatchObject({ excludedByRemoval: [], lease: { epoch: 4 } });
  });

  test("a record that a retry delivers again, late, changes nothing", async () => {
    const { log, store } = newLog();
    await log.request(submit("first"));
    await log.append({ type: "claim", holder: holder("a"), afterOffset: -1 });
    await log.append({ type: "change", epoch: 1, number: 1, change: { type: "exclude", brokerIds: [4] } });
    await log.append({ type: "change", epoch: 1, number: 2, change: { type: "include", brokerIds: [4] } });
    await log.append({ type: "change", epoch: 1, number: 3, change: { type: "phase", phase: "cancelled" } });
    store.values.push(...store.values);
    expect(await log.refresh()).toMatchObject({ excludedByRemoval: [], operation: { phase: "cancelled" } });
  });

  test("a second submission, and a cancel meant for another operation, are ignored", async () => {
    const { log } = newLog();
    await log.request(submit("first"));
    await log.request(submit("second"));
    await log.request({ type: "cancel", operationId: "second" });
    expect(log.state.operation).toMatchObject({ id: "first", cancelRequested: false });
  });

  test("a large record counts only whole", async () => {
    const { log, store, reader } = newLog();
    const moves = range(9000).map((partition) => ({
      topic: "t",
      partition,
      from: [4],
      replicas: [1],
      source: 4,
      sizeBytes: 1,
    }));
    await log.request(submit("large", moves));
    expect(store.values.length).toBeGreaterThan(3);
    expect((await reader().refresh()).operation.rounds).toEqual([moves]);
    store.values[1] = "lost";
    expect((await reader().refresh()).operation).toBeNull();
  });
});

describe("checkpoints", () => {
  const grown = async (filler: string) => {
    const world = newLog();
    await world.log.request(submit("first"));
    await world.log.append({ type: "claim", holder: holder("a"), afterOffset: -1 });
    world.store.values.push(filler, ...Array(2000).fill("noise"));
    await world.log.refresh();
    return world;
  };

  test("a request that lands while one is written is not lost", async () => {
    const { log, store, reader } = await grown('{"version":2}');
    await reader().request({ type: "cancel", operationId: "first" });
    await log.checkpointIfDue(1);
    expect(store.firstOffset).toBe(2003);
    expect(await reader().refresh()).toEqual(log.state);
    expect(log.state.operation.cancelRequested).toBe(true);
  });

  test("nothing is trimmed past a record of an unknown version, nor by a deposed holder", async () => {
    const newer = await grown('{"version":3,"at":"2027-01-01T00:00:00.000Z","entry":{"type":"restart"}}');
    await newer.log.checkpointIfDue(1);
    const deposed = await grown("noise");
    await deposed.reader().append({ type: "claim", holder: holder("b"), afterOffset: 1 });
    await deposed.log.checkpointIfDue(1);
    expect([newer.store.firstOffset, deposed.store.firstOffset]).toEqual([0, 0]);
  });

  test("a log cut short by someone else is refused, and not taken for an empty one", async () => {
    const { records, reader } = await grown("noise");
    await records.trim(5);
    await expect(reader().refresh()).rejects.toThrow("are gone");
  });
});

describe("the lease", () => {
  test("a rival waits while it is renewed, and wins at once after a release", async () => {
    const { log, reader, clock } = newLog();
    const lease = await new LeaseCandidate(log, clock, holder("a")).tryClaim();
    const rivalLog = reader();
    const rival = new LeaseCandidate(rivalLog, clock, holder("b"));
    for (const _ of range(60)) {
      await rivalLog.refresh();
      expect(await rival.tryClaim()).toBeUndefined();
      await clock.sleep(1000);
    }
    await lease.release();
    await rivalLog.refresh();
    await (await rival.tryClaim()).release();
  });

  test("a holder that cannot renew stops acting after 8 s, and a rival claims after 15 s", async () => {
    const { records, reader, clock } = newLog();
    let cutOff = false;
    const ownLog = new StateLog(
      { ...records, append: (value) => (cutOff ? new Promise(() => {}) : records.append(value)) },
      clock,
    );
    const lease = await new LeaseCandidate(ownLog, clock, holder("a")).tryClaim();
    cutOff = true;
    const rivalLog = reader();
    await rivalLog.refresh();
    const rival = new LeaseCandidate(rivalLog, clock, holder("b"));
    await rival.tryClaim();

    await clock.sleep(8000);
    lease.confirm();
    await clock.sleep(1);
    expect(() => lease.confirm()).toThrow("not been able to write");
    await clock.sleep(6998);
    expect(await rival.tryClaim()).toBeUndefined();
    await clock.sleep(1);
    const won = await rival.tryClaim();
    await ownLog.refresh();
    expect(() => lease.confirm()).toThrow(LeaseLost);
    await won.release();
  });

  test("a slow change is not overtaken by the next, and one that is not read back fails", async () => {
    const { records, clock } = newLog();
    const append = async (value: string) => {
      if (value.includes('"exclude"')) await clock.sleep(100);
      await records.append(value.includes('"restore"') ? "torn" : value);
    };
    const lease = await new LeaseCandidate(new StateLog({ ...records, append }, clock), clock, holder("a")).tryClaim();
    await Promise.all([
      lease.write({ type: "exclude", brokerIds: [4] }),
      lease.write({ type: "demote", brokerIds: [5] }),
    ]);
    expect(lease.state).toMatchObject({ excludedByRemoval: [4], demoted: [5] });
    await expect(lease.write({ type: "restore", brokerIds: [5] })).rejects.toMatchObject({ retriable: true });
    await lease.release();
  });

  test("a claim that loses to a late record of our own does not revive the old lease", async () => {
    const { log, reader, clock } = newLog();
    await log.append({ type: "claim", holder: holder("a"), afterOffset: -1 });
    await reader().append({ type: "change", epoch: 0, number: 1, change: { type: "demote", brokerIds: [5] } });
    const candidate = new LeaseCandidate(log, clock, holder("a"));
    expect(await candidate.tryClaim()).toBeUndefined();
    const lease = await candidate.tryClaim();
    await lease.write({ type: "exclude", brokerIds: [4] });
    expect(lease.state.excludedByRemoval).toEqual([4]);
    await lease.release();
  });

  test("a suspend, which only the wall clock sees, stops the holder too", async () => {
    const { log, clock } = newLog();
    let sleptMs = 0;
    const laptop = {
      monotonicMs: () => clock.monotonicMs(),
      wallMs: () => clock.wallMs() + sleptMs,
      sleep: clock.sleep.bind(clock),
    };
    const lease = await new LeaseCandidate(log, laptop, holder("a")).tryClaim();
    sleptMs = 60_000;
    expect(() => lease.confirm()).toThrow("not been able to write");
    await lease.release();
  });
});

describe("a log that is replaced", () => {
  const exclude = (id: number) => ({ type: "exclude", brokerIds: [id], reason: "old disks" }) as const;

  test.for([0, 1, 2, 3, 9])("by one of %i records is never folded onto the old state, or written", async (length) => {
    const { log, store, reader, clock } = newLog();
    for (const id of [1, 2]) await log.request(exclude(id));
    store.values = [];
    for (const id of range(length, 10)) await reader().request(exclude(id));
    await expect(log.refresh()).rejects.toThrow("_ballast_state");
    await clock.sleep(15_000);
    await expect(log.request(exclude(3))).rejects.toMatchObject({
      findings: [{ code: "STATE_LOST", details: ["excluded: broker 1 (old disks); broker 2 (old disks)"] }],
    });
    expect([Object.keys(log.state.excludedByOperator), store.values.length]).toEqual([["1", "2"], length]);
  });

  test("only in the view of a broker that is behind is read on afterwards", async () => {
    const { log, store, clock } = newLog();
    for (const id of [1, 2]) await log.request(exclude(id));
    const newest = store.values.pop();
    await expect(log.refresh()).rejects.toMatchObject({ retriable: true });
    await clock.sleep(15_000);
    await expect(log.refresh()).rejects.toThrow("deleted or replaced");
    store.values.push(newest);
    expect(Object.keys((await log.request(exclude(3))).excludedByOperator)).toEqual(["1", "2", "3"]);
    expect(log.loss).toBeUndefined();
  });
});
