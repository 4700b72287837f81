import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import { onTestFinished, vi } from "vitest";
import { serveHttp } from "../../src/balancer/http/server.ts";
import { settingsInForce } from "../../src/model/config/setting-layers.ts";
import type { BalancerView } from "../../src/model/operation/balancer.ts";
import { range } from "./random.ts";

export const TOKEN = "a-token-for-the-tests";
export const READ_TOKEN = "a-token-that-only-reads";
export const AUTHORIZED = { authorization: `Bearer ${TOKEN}` };
export const CLUSTER = "/kafka/v3/clusters/prod-eu";
const GIB = 1024 ** 3;
const at = (time: string) => `2026-01-31T${time}:00.000Z`;

/** The last broker is being removed, and broker 1 is hot. */
export function busyView(count = 4, changes: Partial<BalancerView> = {}): BalancerView {
  const ids = range(count, 1);
  const levels = Object.entries({ replicas: 120, leaders: 40, disk: 600 * GIB, "network-in": 9e6, "network-out": 3e7 });
  const task = { partitions: 120, bytes: 600 * GIB, createdAt: at("09:00"), updatedAt: at("09:01") };
  const removal = { kind: "removal", brokerIds: [count] } as const;
  const filling = (brokerIds: number[]) => ({ kind: "task", task: { kind: "fill", brokerIds, reason: "" } }) as const;
  return {
    clusterId: "prod-eu",
    status: "ENABLED",
    leads: true,
    dryRun: false,
    alive: true,
    checkedAt: at("09:30"),
    unevenLoad: { status: "ABORTED", updatedAt: at("09:00") },
    previousUnevenLoad: { status: "BALANCING", updatedAt: at("08:00") },
    brokers: ids.map((id) => ({ id, rack: `zone-${"abc"[(id - 1) % 3]}`, live: true, excluded: id === count })),
    balance: {
      tolerancePercent: 10,
      goalsWithoutData: [],
      levels: levels.map(([goal, share], index) => ({
        goal,
        brokers: ids.slice(0, -1).map((id) => {
          const load = index < 2 ? share : share * (id === 1 ? 1.4 : 1 + 0.11 * Math.sin(id * index));
          const inBand = Math.abs(load / share - 1) <= 0.1;
          const level = { load, inBand, nearBand: inBand };
          return { id, share, low: 0.9 * share, high: 1.1 * share, before: level, after: level };
        }),
      })),
    },
    partitions: { topics: 5, total: 160, offline: 0, underMinIsr: 1, underReplicated: 7, changingLogDir: 0 },
    demoted: [],
    findings: [],
    running: {
      spec: removal,
      phase: "moving",
      updatedAt: at("09:01"),
      throttleBytesPerSec: 50 * 1024 ** 2,
      cancelRequested: false,
      paused: false,
      driver: { id: "a", host: "ops-1", pid: 4242, service: true, renewedAt: at("09:30") },
      progress: {
        ...{ partitionsDone: 30, partitionsMoving: 5, partitionsTotal: 120, movingNames: ["orders-0", "orders-7"] },
        ...{ bytesCopied: 150 * GIB, bytesTotal: 600 * GIB, bytesPerSec: 9e7, remainingMs: 5_400_000 },
      },
    },
    tasks: [
      {
        ...task,
        id: "c",
        spec: removal,
        kind: "remove",
        brokerIds: [count],
        reason: "Asked for by an operator.",
        phase: "moving",
      },
      {
        ...task,
        id: "b",
        spec: filling([2, 3]),
        kind: "fill",
        brokerIds: [2, 3],
        reason: "They joined empty.",
        phase: "rebalanced",
      },
      {
        ...task,
        id: "a",
        spec: filling([1, 2]),
        kind: "fill",
        brokerIds: [1, 2],
        reason: "They joined empty.",
        phase: "failed",
        error: "No room.",
      },
    ],
    removals: [
      { brokerId: count, phase: "moving", emptied: false, shutdown: "command", updatedAt: at("09:01") },
      { brokerId: 900, phase: "removed", emptied: true, shutdown: "command", updatedAt: at("07:00") },
      { brokerId: 901, phase: "cancelled", emptied: false, shutdown: "none", updatedAt: at("07:00") },
    ],
    exclusions: [{ brokerId: count, reason: "being removed" }],
    settings: settingsInForce({
      file: { "confluent.balancer.enable": "true" },
      live: { "confluent.balancer.throttle.bytes.per.second": "52428800" },
    }).inForce,
    ...changes,
  };
}

/** The real HTTP server on a free loopback port, in front of a balancer that only records what it is asked. */
export async function serve(view = busyView(), options = {}) {
  const asked = [];
  // The last argument says who is asking.
  const ask = (name: string) => vi.fn(async (...args) => void asked.push([name, ...args.slice(0, -1)]));
  const balancer = {
    view: vi.fn(() => view),
    ...Object.fromEntries(["removeBrokers", "exclude", "include", "alterSettings"].map((name) => [name, ask(name)])),
  };
  const log: string[] = [];
  const reporter = { note: (line) => log.push(line), warn: ({ message }) => log.push(message), progress() {} };
  const address = { host: "127.0.0.1", port: 0 };
  const server = await serveHttp(balancer, { address, isLoopback: true, token: TOKEN, ...options }, reporter);
  onTestFinished(() => server.close());
  return { url: server.url, balancer, asked, log, call: callerOf(server.url) };
}

/** `line` is a path, or a method and a path. Unlike fetch, it sends any header. */
export function callerOf(url: string) {
  return (line: string, { body = undefined, headers = {}, ca = undefined } = {}) =>
    new Promise((resolve, reject) => {
      const [path, method = "GET"] = line.split(" ").reverse();
      const all = { ...(body !== undefined && { "content-type": "application/json" }), ...headers };
      const send = url.startsWith("https") ? httpsRequest : httpRequest;
      send(url + path, { method, headers: all, ca, agent: false }, async (response) => {
        const text = Buffer.concat(await response.toArray()).toString();
        const json = response.headers["content-type"]?.includes("json") && text ? JSON.parse(text) : undefined;
        resolve({ status: response.statusCode, headers: response.headers, text, json });
      })
        .on("error", reject)
        .end(typeof body === "object" ? JSON.stringify(body) : body);
    });
}
