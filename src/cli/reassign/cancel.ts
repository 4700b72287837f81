import { type PartitionRef, partitionName } from "../../model/cluster/partition.ts";
import { replicaName } from "../../model/cluster/reassignment.ts";
import {
  cancelReassignments,
  cancelRefused,
  findActive,
  UNSAFE_CANCEL_ADVICE,
  unsafeCancels,
} from "../../operations/apache/cancel.ts";
import { warnOfRunningOperation } from "../../operations/apache/session.ts";
import { checkAcls } from "../../operations/checks/acls.ts";
import { dropLines } from "../../operations/checks/drops.ts";
import { startLogDirMoves } from "../../operations/read/log-dirs.ts";
import { placementJson } from "../../report/json/reassignment.ts";
import { cancelledLine, logDirLine, NO_ACTIVE_MOVES } from "../../report/text/reassignment.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { logDirTimeoutMs, print, type Run } from "./run.ts";
import { readPlanFile, withSession } from "./session.ts";
import { clearForPlan, validateClearing } from "./throttles.ts";

export async function cancel(run: Run): Promise<ExitCode> {
  const { flags, console } = run;
  const plan = flags.all ? undefined : await readPlanFile(run);
  return withSession(run, plan, async (session) => {
    const { reassignments, others, placements } = await findActive(session, plan?.moves);
    const partitions = reassignments.map(({ topic, partition }): PartitionRef => ({ topic, partition }));
    warnOfRunningOperation(session, "goes on with the rest of its plan");
    if (session.viaController) {
      console.warn({
        code: "CONTROLLER_ONLY",
        message:
          "A controller shows no log directories, configs or saved throttle values. So only moves between brokers are cancelled, and throttles are deleted without restoring earlier values.",
      });
    }
    const unsafe = flags.acceptDataLoss ? [] : await unsafeCancels(session, reassignments);
    const inDirs = placements.map(({ dir, broker, ...partition }) => ({
      ...partition,
      replicas: [broker],
      logDirs: [dir],
    }));
    const cleared = [...(plan?.moves ?? inDirs), ...reassignments];
    if (flags.dryRun) {
      if (unsafe.length > 0) throw cancelRefused(dropLines(unsafe), [], UNSAFE_CANCEL_ADVICE);
      const mayAlter =
        session.viaController ||
        (await checkAcls(
          session.env,
          reassignments.length + placements.length > 0 ? [{ operation: "Alter" }] : [],
          true,
        ));
      if (mayAlter && !flags.preserveThrottles) await validateClearing(session, cleared, others);
      print(run, { result: "planned", partitions, log_dirs: placements.map(placementJson) }, [
        ...reassignments.map((move) => `Would cancel the reassignment of ${partitionName(move)}`),
        ...placements.map((placement) => `Would keep replica ${replicaName(placement)} in ${placement.dir}`),
        reassignments.length + placements.length > 0 ? "Nothing has changed." : "There is nothing to cancel.",
      ]);
      return EXIT.done;
    }

    await cancelReassignments(session, reassignments, unsafe, plan?.moves ?? []);
    print(run, { result: "cancelled", partitions }, [cancelledLine(reassignments)]);
    await startLogDirMoves(session.env, placements, logDirTimeoutMs(run), (started) =>
      print(run, { log_dirs: started.map(placementJson) }, started.map(logDirLine)),
    );
    if (placements.length === 0) console.result({}, () => NO_ACTIVE_MOVES + (flags.all ? "\n" : ""));
    if (flags.preserveThrottles) return EXIT.done;
    await clearForPlan(run, session, cleared, others);
    return EXIT.done;
  });
}
