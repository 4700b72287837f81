import { testFaultSchedules } from "../support/fault-schedule.ts";

testFaultSchedules(0, 500);
