import { javaMessageOf } from "../../model/errors.ts";
import { ScriptError, TerseError } from "../../model/script-error.ts";
import { defineScript } from "../drop-in/script.ts";
import { FORMATS } from "../flags/common.ts";
import type { CommandDefinition, ExitCode } from "../runtime/context.ts";
import { ACTIONS } from "./actions.ts";
import { type Action, APACHE_FLAGS, addFlags, checkUsage, type Flags, isOurOwn, onlyAction } from "./flags.ts";
import type { Run } from "./run.ts";

const WORK: Readonly<Record<Action, (run: Run) => Promise<ExitCode>>> = {
  "--generate": async (run) => (await import("./generate.ts")).generate(run),
  "--execute": async (run) =>
    run.flags.wait || run.flags.snapshot !== undefined || run.flags.addBrokers
      ? (await import("./execute-and-wait.ts")).executeAndWait(run)
      : (await import("./execute.ts")).execute(run),
  "--verify": async (run) => (await import("./verify.ts")).verify(run),
  "--cancel": async (run) => (await import("./cancel.ts")).cancel(run),
  "--list": async (run) => (await import("./list.ts")).list(run),
  "--list-throttles": async (run) => (await import("./throttles.ts")).listThrottles(run),
  "--clear-throttles": async (run) => (await import("./throttles.ts")).clearLeftovers(run),
};

export const reassignPartitions: CommandDefinition = defineScript<Flags>({
  summary: "Move partitions between brokers and log directories, as Apache's script does.",
  formats: FORMATS,
  writingActions: ["execute", "verify", "cancel", "clear-throttles"],
  actions: ACTIONS,
  apacheFlags: APACHE_FLAGS,
  addFlags,
  checkUsage,
  act: (run) => WORK[onlyAction(run.given)](run),
  failureStream: "stdout",
  isOurOwn,
  wordFailure: (error) =>
    error instanceof TerseError
      ? error.lines
      : [`Error: ${error instanceof ScriptError ? error.message : javaMessageOf(error)}`],
  epilogue: `
Exit codes:
  0 done; 1 failed. Plain --verify exits 0 whatever it finds, as Apache's does.
  With --wait or --check: 1 the layout differs from the plan; 2 still moving
  (--check); 3 --wait-timeout; 130 or 143 interrupted.

Examples:
  # Spread a topic over six brokers, copying the least
  kafka-reassign-partitions --bootstrap-server localhost:9092 --generate \\
    --topics orders --broker-list 1,2,3,4,5,6 --output plan.json

  # A third replica for each partition, with a page to review
  kafka-reassign-partitions --bootstrap-server localhost:9092 --generate \\
    --topics orders --replication-factor 3 --output plan.json \\
    --format html > plan.html

  # Move in throttled batches, and tidy up afterwards
  kafka-reassign-partitions --bootstrap-server localhost:9092 --execute \\
    --reassignment-json-file plan.json --throttle 50MB --wait

  # Wait for a move that either tool began
  kafka-reassign-partitions --bootstrap-server localhost:9092 --verify \\
    --reassignment-json-file plan.json --wait`,
});
