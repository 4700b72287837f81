import { testFaultSchedules } from "../support/test-schedules.ts";

testFaultSchedules(500, 500);
