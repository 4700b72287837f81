import { testFaultSchedules } from "../support/fault-schedule.ts";

testFaultSchedules(500, 500);
