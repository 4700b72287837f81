import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { EventLog } from "../../src/balancer/event-log.ts";
import { threadProposer } from "../../src/balancer/plan-thread.ts";
import { decide, healthOf } from "../../src/balancer/tasks/policy.ts";
import { isOpen, parseWindow } from "../../src/balancer/tasks/window.ts";
import { brokerChanges } from "../../src/balancer/watch/broker-changes.ts";
import { nextKnownBrokers } from "../../src/balancer/watch/roles.ts";
import { DEFAULT_SETTINGS } from "../../src/model/config/settings.ts";
import { InvalidValue } from "../../src/model/units.ts";
import { propose } from "../../src/operations/lifecycle/propose.ts";
import { plainOptions } from "../../src/plan/context.ts";
import { emptyState } from "../../src/state/fold.ts";
import { captureOutput } from "../support/captured-output.ts";
import { eventually } from "../support/clients.ts";
import { runCommand, startCommand } from "../support/command.ts";
import { range } from "../support/random.ts";
import { watchService } from "../support/real-service.ts";
import { scratchFile } from "../support/scratch.ts";
import { levelLayout } from "../support/simulated-service.ts";
import { VirtualClock } from "../support/simulation/virtual-clock.ts";

const snapshotOf = (layout: number[][], marks: Record<number, object> = {}, brokers = 7) => ({
  brokers: range(brokers, 1).map((id) => ({ id, rack: "abc"[(id - 1) % 3], live: true, ...marks[id] })),
  partitions: layout.map((replicas, partition) => {
    const isr = replicas.filter((id) => marks[id]?.live !== false);
    const topic = partition % 2 ? "orders" : "clicks";
    return { topic, partition, replicas, isr, leader: isr[0] ?? null, adding: [], removing: [], sizeBytes: 1000 };
  }),
  rackBoundTopics: [],
  factorSettings: {},
});

describe("--window", () => {
  const at = (time: string) => Date.parse(`2026-03-29T${time}:00Z`);

  test.for([
    ["22:00-06:00", ["22:00", "00:00", "05:59"], ["06:00", "21:59"]],
    ["1-3, 13:30-24:00 UTC", ["01:00", "13:30", "23:59"], ["00:00", "03:00", "13:29"]],
  ])("%s", ([text, open, closed]) => {
    expect([...open, ...closed].filter((time) => isOpen(parseWindow(text), at(time)))).toEqual(open);
  });

  test.for(["22:00", "25:00-01:00", "1:60-2", "3-3", "0-24", "1-2-3", "night", ","])("%s is refused", (text) => {
    expect(() => parseWindow(text)).toThrow(InvalidValue);
  });

  test("every minute is in a window or in its opposite", () => {
    const minute = fc.integer({ min: 0, max: 1439 });
    const clock = (value: number) => `${Math.floor(value / 60)}:${String(value % 60).padStart(2, "0")}`;
    const property = fc.property(minute, minute, fc.nat(2 ** 31), (from, to, seconds) => {
      fc.pre(from !== to);
      const [window, opposite] = [`${clock(from)}-${clock(to)}`, `${clock(to)}-${clock(from)}`].map(parseWindow);
      expect(parseWindow(window.text)).toEqual(window);
      expect(isOpen(window, 1000 * seconds)).toBe(!isOpen(opposite, 1000 * seconds));
    });
    fc.assert(property, { seed: 1 });
  });
});

test("the policy heals only what is overdue and no outage, and fills only what is open", () => {
  const broker = fc.record({
    live: fc.constantFrom(true, true, true, false),
    excluded: fc.constantFrom(false, false, true),
    role: fc.constantFrom("new", "used", "used", "drained"),
    goneForMs: fc.nat(2000),
  });
  const seen = new Set<string>();
  const property = fc.property(
    fc.array(broker, { minLength: 7, maxLength: 7 }),
    fc.boolean(),
    fc.constantFrom(-1, 0, 1000),
    (brokers, enabled, brokerFailureThresholdMs) => {
      const byId = (pick) => Object.fromEntries(brokers.map((each, index) => [index + 1, pick(each)]));
      const settings = { ...DEFAULT_SETTINGS, enabled, brokerFailureThresholdMs };
      const snapshot = snapshotOf(
        levelLayout(24),
        byId(({ live, excluded }) => ({ live, excluded })),
      );
      const { action } = decide({
        health: healthOf(snapshot, settings),
        settings,
        roles: byId(({ role }) => role),
        goneForMs: byId(({ goneForMs }) => goneForMs),
        sinceReturnMs: Infinity,
        imbalances: [],
        unevenForMs: 500,
        wallMs: 0,
        heldBack: [],
      });
      if (action.kind === "wait") return;
      seen.add(action.task.kind);
      const down = range(6, 1).filter((id) => !brokers[id - 1].live);
      expect(enabled).toBe(true);
      expect(down.length).toBeLessThan(3);
      expect(down.includes(2) && down.includes(5)).toBe(false);
      for (const subject of action.task.brokerIds.map((id) => brokers[id - 1])) {
        if (action.task.kind === "fill") expect(subject).toMatchObject({ live: true, excluded: false, role: "new" });
        else
          expect(!subject.live && brokerFailureThresholdMs >= 0 && subject.goneForMs >= brokerFailureThresholdMs).toBe(
            true,
          );
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
  expect(seen).toEqual(new Set(["heal", "fill"]));
});

test("a broker is drained if its partitions went elsewhere, and not if their topics were deleted", () => {
  const previous = snapshotOf([[1], [2], [3]]);
  const sighting = { previous, changes: brokerChanges(emptyState(), undefined), unregistered: [], short: [] };
  const roleOf3 = (layout: number[][]) =>
    nextKnownBrokers({ roles: { 3: "used" } }, { ...sighting, snapshot: snapshotOf(layout) }).roles[3];
  expect([roleOf3([[1], [2], [1]]), roleOf3([[1], [2]])]).toEqual(["drained", "unused"]);
});

test.for([
  [undefined, '"and 10 more"]'],
  [80, "and 50 more\n"],
] as const)("the log says how many details it leaves out (columns: %s)", ([columns, ending]) => {
  const { output, streams } = captureOutput(columns);
  const events = new EventLog(streams.stdout, new VirtualClock());
  events.begin({ code: "ENABLED", message: "On." });
  events.warn({ code: "MANY", message: "Many.", details: range(60).map(String) });
  expect(output.stdout).toContain(ending);
});

describe("planning in a thread", () => {
  const inThread = threadProposer(new URL("../../dist/cli/plan-worker.cjs", import.meta.url));
  const survey = { snapshot: snapshotOf(levelLayout(24)), warnings: [] };
  const requestOf = (options: object) => ({
    planning: { ...plainOptions(DEFAULT_SETTINGS), ...options },
    facts: {},
    shutdown: { timeoutMs: 1, stop: async () => undefined },
  });

  test("gives the same plan, with excluded topics and pinned partitions left alone", async () => {
    const request = requestOf({
      rebalance: { onProgress() {} },
      isExcluded: (topic) => topic === "clicks",
      pinned: new Set(["orders-1", "orders-3"]),
    });
    const proposal = await inThread(survey, request, new AbortController().signal);
    expect(proposal).toEqual(propose(survey, request));
    expect(proposal.summary.moves.length).toBeGreaterThan(0);
    expect(proposal.summary.moves.filter(({ topic, partition }) => topic === "clicks" || partition < 4)).toEqual([]);
  });

  test("passes on a refusal, and can be stopped", async () => {
    await expect(
      inThread(survey, requestOf({ leaving: range(7, 1) }), new AbortController().signal),
    ).rejects.toMatchObject({
      findings: [{ code: "NO_BROKERS_LEFT" }],
    });
    await expect(inThread(survey, requestOf({ rebalance: {} }), AbortSignal.abort())).rejects.toThrow("stopped");
  });
});

describe("the executable", () => {
  const name = "kafka-balancer";

  test("refuses a misspelt setting before it connects", async () => {
    const path = scratchFile("balancer.properties");
    writeFileSync(path, "log.dirs=/data\nconfluent.balancer.enabled=true\n");
    expect(await runCommand(["--bootstrap-server", "127.0.0.1:1", "--config", path], { name })).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("Did you mean confluent.balancer.enable?"),
    });
  });

  test("refuses a port that is in use, before its first line", async () => {
    const server = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const address = `127.0.0.1:${server.address().port}`;
    expect(await runCommand(["--bootstrap-server", address, "--listen", address], { name })).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("the port is in use"),
    });
  });

  test("says first that it is off, outlives a cluster that hangs up, and exits 0 on SIGTERM", async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const warned = scratchFile("balancer.properties", "confluent.balancer.throttle.bytes.per.second=-1");
    const bootstrap = `127.0.0.1:${server.address().port}`;
    const args = ["--bootstrap-server", bootstrap, "--listen", "0", "--config", warned];
    const service = watchService(startCommand(args, { name }));
    onTestFinished(() => void service.child.kill("SIGKILL"));
    await eventually(() => /LISTENING.*"level":"(warn|error)"/s.test(service.output.stdout));
    expect((await service.fetch("/healthz")).status).toBe(200);
    expect(await service.metrics()).toMatchObject({ kafka_balancer_leader: 0 });
    service.child.kill("SIGTERM");
    const { code } = await service.finished;
    const events = service.events().map(({ event }) => event);
    expect([code, events[0], events.at(-1)]).toEqual([0, "DISABLED", "STOPPED"]);
  });
});
