import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { seededRandom } from "../support/random.ts";
import {
  HOUR,
  levelWorld,
  MINUTE,
  startService,
  UNEVEN,
  userLayout,
  writeTraffic,
} from "../support/simulated-service.ts";
import { MIB } from "../support/simulated-world.ts";

const DAY = 24 * HOUR;

test("a week of noisy load on a level cluster moves nothing, and memory stays flat", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const world = levelWorld();
  const before = userLayout(world);
  const random = seededRandom(8);
  // A daily tide, noise of up to 80% on each partition, and every hour or two a tenfold burst of up to five minutes.
  let burst = { names: new Set<string>(), untilMs: 0 };
  writeTraffic(world, (name, nowMs) => {
    if (nowMs > burst.untilMs + HOUR && random.chance(0.0002)) {
      const names = world.heldBy(random.int(1, 6)).map(({ topic, partition }) => `${topic}-${partition}`);
      burst = { names: new Set(names), untilMs: nowMs + random.int(1, 5) * MINUTE };
    }
    const tide = 1 + 0.7 * Math.sin((2 * Math.PI * nowMs) / DAY);
    return 40_000 * tide * (random.int(20, 180) / 100) * (nowMs < burst.untilMs && burst.names.has(name) ? 10 : 1);
  });
  const service = startService(world, UNEVEN);

  const heapBytes: number[] = [];
  for (let day = 0; day < 7; day++) {
    await world.clock.sleep(DAY);
    // What the brokers would keep on disk is in this process too.
    for (const [topic, { firstOffset, values }] of world.kafka.logs)
      values.fill("", 0, topic === "_ballast_state" ? firstOffset : -10);
    collectGarbage();
    heapBytes.push(process.memoryUsage().heapUsed);
  }

  expect(service.events("UNEVEN_LOAD").length).toBeGreaterThan(20);
  expect(service.events().filter(({ event }) => !["ENABLED", "LEADING", "UNEVEN_LOAD"].includes(event))).toEqual([]);
  expect(userLayout(world)).toEqual(before);
  // Of which the slots of the simulated state topic's 200,000 records take up to 3 MiB.
  expect(heapBytes[6] - heapBytes[0]).toBeLessThan(5 * MIB);
  const { firstOffset, values } = world.kafka.logs.get("_ballast_state");
  expect(values.length - firstOffset).toBeLessThan(2100);
});
