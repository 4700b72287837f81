import { expect, test } from "vitest";
import { range } from "../support/random.ts";
import { ServiceSchedule } from "../support/service-schedule.ts";

test("100 fault schedules of the service keep every promise, and complete", { timeout: 600_000 }, async () => {
  const replayed = process.env.SEED === undefined ? undefined : Number(process.env.SEED);
  const faults = new Set<string>();
  for (const seed of replayed === undefined ? range(100) : [replayed]) {
    const schedule = new ServiceSchedule(seed);
    await schedule.run();
    for (const fault of schedule.faults) faults.add(fault);
  }
  const expected = ["crash", "suspend", "second outage", "new broker", "emptied by hand", "given back", "switch off"];
  if (replayed === undefined) expect([...faults]).toEqual(expect.arrayContaining(expected));
});
