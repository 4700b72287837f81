import { testFaultSchedules } from "../support/test-schedules.ts";

testFaultSchedules(0, 500);
