import { expect, test } from "vitest";
import { range } from "../support/random.ts";
import { RestartSchedule } from "../support/restart-schedule.ts";

/** Seeds of the soak, each of which has shown a fault. */
const REGRESSIONS = [50443, 76226];

test("100 fault schedules of rolling restarts keep every promise, and complete", { timeout: 900_000 }, async () => {
  const faults = new Set<string>();
  for (const seed of process.env.SEED === undefined ? [...range(100), ...REGRESSIONS] : [Number(process.env.SEED)]) {
    const schedule = new RestartSchedule(seed);
    await schedule.run();
    for (const fault of schedule.faults) faults.add(fault);
  }
  if (process.env.SEED === undefined)
    expect([...faults]).toEqual(
      expect.arrayContaining(["kill", "closed laptop", "failed command", "suspended removal"]),
    );
});
