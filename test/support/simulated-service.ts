import { onTestFinished } from "vitest";
import type { Webhook } from "../../src/balancer/http/webhook.ts";
import { balancer } from "../../src/cli/balancer/command.ts";
import { StateLog } from "../../src/state/state-log.ts";
import { range } from "./random.ts";
import { eventsOf } from "./real-service.ts";
import { MIB, World } from "./simulated-world.ts";
import { SimulatedCluster } from "./simulation/simulated-cluster.ts";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const ON = "--override enable=true";
export const UNEVEN = `${ON} --override heal.uneven.load.trigger=ANY_UNEVEN_LOAD`;

/** Three replicas each, one in every rack, level over six brokers for any multiple of 24 partitions. */
export function levelLayout(partitions: number) {
  return range(partitions).map((n) => {
    const replicas = [1 + 3 * (n % 2), 2 + 3 * ((n >> 1) % 2), 3 + 3 * ((n >> 2) % 2)];
    const first = (n >> 3) % 3;
    return [...replicas.slice(first), ...replicas.slice(0, first)];
  });
}

/** Six brokers in three racks, with twelve replicas of `orders` each. */
export function levelWorld({ sizeBytes = 100 * MIB, ...options } = {}) {
  return new World({ brokers: 6, lagMs: 100, ...options }).topic("orders", levelLayout(24), sizeBytes);
}

/** `clockAheadMs` is how wrong the time of the service's machine is. */
type ServiceOptions = Parameters<World["start"]>[1] & { clockAheadMs?: number; webhook?: Webhook };

/** The real command, on a simulated cluster. It ends with the test. */
export function startService(world: World, args = ON, { clockAheadMs = 0, webhook, ...options }: ServiceOptions = {}) {
  const run: typeof balancer.run = (name, argv, { clock, ...context }) =>
    balancer.run(name, argv, {
      ...context,
      webhookAt: async () => webhook,
      clock: { ...clock, wallMs: () => clock.wallMs() + clockAheadMs },
    });
  const command = world.start(args, { ...options, command: { ...balancer, run } });
  onTestFinished(command.kill);
  const events = (...codes: string[]) =>
    eventsOf(command.output.stdout).filter(({ event }) => codes.length === 0 || codes.includes(event));
  return {
    ...command,
    events,
    said: (text: string) => world.until(() => command.output.stdout.includes(text)),
    stop() {
      command.interrupt(143);
      return command.finished;
    },
  };
}

function stateLogOf(world: World) {
  return new StateLog(new SimulatedCluster(world.kafka).openLog("_ballast_state"), world.clock);
}

export function stateOf(world: World) {
  return stateLogOf(world).refresh();
}

/** What kafka-configs appends. */
export function setLive(world: World, key: string, value: string | null) {
  return stateLogOf(world).request({ type: "settings", changes: { [`confluent.balancer.${key}`]: value } });
}

/** Without the service's own topics. */
export function replicasOn(world: World, id: number) {
  return world.heldBy(id).filter(({ topic }) => !topic.startsWith("_ballast_")).length;
}

export function userLayout(world: World) {
  return Object.fromEntries(Object.entries(world.layout()).filter(([name]) => !name.startsWith("_ballast_")));
}

/** Writes to partitions at the rates that `rateOf` gives, ten seconds at a time, until the test ends. */
export function writeTraffic(world: World, rateOf: (name: string, nowMs: number) => number) {
  let writing = true;
  onTestFinished(() => {
    writing = false;
  });
  void (async () => {
    for (; writing; await world.clock.sleep(10_000)) {
      for (const [name, partition] of world.kafka.partitions) {
        if (name.startsWith("_ballast_")) continue;
        const bytes = Math.round(10 * rateOf(name, world.clock.monotonicMs()));
        for (const id of partition.replicas) world.kafka.usedBytes.add(id, -world.kafka.bytesOn(partition, id));
        partition.sizeBytes += bytes;
        for (const id of partition.replicas) world.kafka.usedBytes.add(id, world.kafka.bytesOn(partition, id));
      }
    }
  })();
}
