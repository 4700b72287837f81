import { type PartitionRef, partitionName } from "../../model/partition.ts";
import { replicaName } from "../../model/reassignment.ts";
import { startLogDirMoves } from "../../operations/log-dirs.ts";
import { cancelReassignments, findActive } from "../../operations/script-cancel.ts";
import { warnOfRunningOperation } from "../../operations/script-session.ts";
import { placementJson } from "../../report/reassignment-json.ts";
import { cancelledLine, logDirLine, NO_ACTIVE_MOVES } from "../../report/reassignment-text.ts";
import { EXIT, type ExitCode } from "../context.ts";
import { logDirTimeoutMs, print, type Run } from "./run.ts";
import { readPlanFile, withSession } from "./session.ts";
import { clearForPlan } from "./throttles.ts";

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
          "A controller shows no log directories, configs or saved throttle values, so only reassignments are cancelled, and throttles are deleted unseen.",
      });
    }
    if (flags.dryRun) {
      print(run, { result: "planned", partitions, log_dirs: placements.map(placementJson) }, [
        ...reassignments.map((move) => `Would cancel the reassignment of ${partitionName(move)}`),
        ...placements.map((placement) => `Would keep replica ${replicaName(placement)} in ${placement.dir}`),
        reassignments.length + placements.length > 0 ? "Nothing has changed." : "There is nothing to cancel.",
      ]);
      return EXIT.done;
    }

    await cancelReassignments(session, reassignments, plan?.moves ?? []);
    print(run, { result: "cancelled", partitions }, [cancelledLine(reassignments)]);
    await startLogDirMoves(session.env, placements, logDirTimeoutMs(run), (started) =>
      print(run, { log_dirs: started.map(placementJson) }, started.map(logDirLine)),
    );
    if (placements.length === 0) console.result({}, () => NO_ACTIVE_MOVES + (flags.all ? "\n" : ""));
    if (flags.preserveThrottles) return EXIT.done;
    const inDirs = placements.map(({ dir, broker, ...partition }) => ({
      ...partition,
      replicas: [broker],
      logDirs: [dir],
    }));
    await clearForPlan(run, session, [...(plan?.moves ?? inDirs), ...reassignments], others);
    return EXIT.done;
  });
}
