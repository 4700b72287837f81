// Runs the fault schedules with seeds FIRST, FIRST + STEP, ... below END. One in 19 is the service's, and one a restart's.
import { FaultSchedule } from "../support/fault-schedule.ts";
import { RestartSchedule } from "../support/restart-schedule.ts";
import { ServiceSchedule } from "../support/service-schedule.ts";

const [first, end, step] = process.argv.slice(2).map(Number);
const isReplay = end - first === 1;
let [ran, failed] = [0, 0];
for (let seed = first; seed < end; seed += step) {
  // One that spins prints nothing, and `ps` then tells its seed.
  process.title = `soak seed ${seed}`;
  const schedule = new ({ 17: RestartSchedule, 18: ServiceSchedule }[seed % 19] ?? FaultSchedule)(seed);
  try {
    await schedule.run();
  } catch (error) {
    failed++;
    console.log(
      `Seed ${seed} (${[...schedule.faults].join(", ")}): ${isReplay ? error.stack : error.message.split("\n")[0]}`,
    );
  }
  if (++ran % 1000 === 0)
    console.log(
      `${ran} schedules in ${Math.round(process.cpuUsage().user / 1e6)} s of processor time, to seed ${seed}.`,
    );
}
console.log(`${ran - failed} passed, ${failed} failed`);
process.exit(failed > 0 ? 1 : 0);
