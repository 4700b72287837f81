import { expect, test } from "vitest";
import { loadOrders, ORDER_BYTES, ORDERS } from "./main-path.ts";
import { SMALL_FETCHER } from "./recipes.ts";
import { type Lab, MIB } from "./shared-kafka.ts";

/** This is about fetch sizes: at Kafka's defaults, the burst of a single fetch would hide a throttle that is wrong. */
export function testThrottleAccuracy(lab: Lab) {
  test("with small fetches, a removal under traffic never outruns its throttle", async () => {
    const throttle = 2 * MIB;
    // A broker divides by the age of its oldest sample, so only a new one is sure to allow no burst.
    await Promise.all([loadOrders(lab), lab.kafka.start(SMALL_FETCHER)]);
    const expectNothingLost = await lab.underTraffic("orders", ORDERS.length);
    const stopBytes = lab.watch(() => lab.bytesOnDisk(SMALL_FETCHER, "orders"));
    const result = await lab.run(
      `--broker-id 4 --delete --no-shutdown --replace-with ${SMALL_FETCHER} --throttle 2MiB/s`,
    );
    const byteSamples = await stopBytes();
    expect(result.code, result.stderr).toBe(0);

    // Kafka's gate lets one fetch from each of three senders through at once; the traffic adds a little too.
    const [{ value: bytesAtStart }] = byteSamples;
    const copyStartMs = byteSamples.findLast(({ value }) => value - bytesAtStart < 64 * 1024).atMs;
    const excess = byteSamples.map(
      ({ atMs, value }) => value - bytesAtStart - (throttle * Math.max(0, atMs - copyStartMs)) / 1000,
    );
    expect(byteSamples.at(-1).value - bytesAtStart).toBeGreaterThan(4 * ORDER_BYTES);
    // Its meter also counts its first second as a whole one.
    expect(Math.max(...excess)).toBeLessThan(throttle + 3 * 256 * 1024 + 256 * 1024);
    await expectNothingLost({ moreThan: 100 });
  });
}
