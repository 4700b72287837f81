import { expect, test } from "vitest";
import { FaultSchedule, RESHAPING } from "./fault-schedule.ts";
import { range } from "./random.ts";
import { KINDS } from "./schedule-kinds.ts";

/** Seeds beyond those of the suite, each of which has shown a fault. */
const REGRESSIONS = [2407, 43274, 48066, 52308, 55819, 61101, 61307, 72699, 74827, 80074, 81232, 90064, 103278];

/** The schedules are spread over two files, which run side by side. */
export function testFaultSchedules(firstSeed: number, count: number) {
  const replayed = process.env.SEED === undefined ? undefined : Number(process.env.SEED);
  test(`${count} fault schedules keep every promise, and complete`, { timeout: 900_000 }, async () => {
    const faults = new Set<string>();
    for (const seed of replayed === undefined
      ? [...range(count, firstSeed), ...(firstSeed === 0 ? REGRESSIONS : [])]
      : [replayed]) {
      const schedule = new FaultSchedule(seed);
      await schedule.run();
      for (const fault of schedule.faults) faults.add(fault);
    }
    const crashes = ["append", "alterConfigs", "reassign", "electPreferredLeaders"].flatMap((call) => [
      `crash before ${call}`,
      `crash after ${call}`,
    ]);
    if (replayed === undefined)
      expect([...faults]).toEqual(
        expect.arrayContaining([...crashes, "suspend", "rival", ...RESHAPING, ...Object.keys(KINDS)]),
      );
  });
}
