import { existsSync } from "node:fs";
import {
  assignmentJson,
  checkExecutable,
  namingFile,
  readReassignment,
} from "../../formats/plans/reassignment-file.ts";
import { writeText } from "../../formats/text/text-file.ts";
import { byPartitionName, partitionName } from "../../model/cluster/partition.ts";
import { holdersOf } from "../../model/cluster/snapshot.ts";
import { sameOrder } from "../../model/collections.ts";
import { configName, UNTHROTTLED } from "../../model/config/keys.ts";
import { OperatorError } from "../../model/errors.ts";
import type { SavedPlan } from "../../model/operation/plan.ts";
import { counted } from "../../model/words.ts";
import {
  type Inspection,
  inspectPlan,
  otherBalancerWarnings,
  refuseCordoned,
  refuseFactorChanges,
  refuseOverflow,
  refuseRiskyShrinks,
  setThrottles,
  submitMoves,
  throttlesFor,
} from "../../operations/apache/execute.ts";
import type { Session } from "../../operations/apache/session.ts";
import { warnOfRunningOperation } from "../../operations/apache/session.ts";
import { checkMayExecute } from "../../operations/checks/acls.ts";
import { startLogDirMoves } from "../../operations/read/log-dirs.ts";
import { preflightWarnings } from "../../plan/findings/given-plan.ts";
import { placementJson, settingJson } from "../../report/json/reassignment.ts";
import { logDirLine, rollbackLines, shortened, startedLine, throttleLines } from "../../report/text/reassignment.ts";
import { openOperations } from "../../state/fold.ts";
import { identityOf, refuseOverwritingInput, refuseUnwritable } from "../flags/overwriting.ts";
import { namedContextOf } from "../runtime/connection.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { invocationOf, logDirTimeoutMs, print, type Run, rateOf, savePlan } from "./run.ts";
import { planSourceOf, readPlanFile, withSession } from "./session.ts";

export async function execute(run: Run): Promise<ExitCode> {
  const { flags, console } = run;
  const plan = await readExecutable(run);
  namingFile(planSourceOf(run), () => checkExecutable(plan));
  const rates = {
    replication: rateOf(flags.throttle ?? (await contextThrottleOf(run))),
    logDirs: rateOf(flags.replicaAlterLogDirsThrottle),
  };
  return withSession(run, plan, async (session) => {
    const inspection = await inspectPlan(session, plan, flags.additional ?? false);
    const { snapshot, moves, placements, disks } = inspection;
    const throttles = throttlesFor(session, inspection, rates);
    await checkMayExecute(session.env, throttles.changes, flags.dryRun ?? false);
    const changed = moves.filter(({ from, replicas }) => !sameOrder(from, replicas));
    const current = assignmentJson({ moves: snapshot.partitions.map((p) => disks.located(p, holdersOf(p))) });
    print(run, { current }, flags.dryRun ? [] : rollbackLines(current));
    if (flags.disallowReplicationFactorChange) refuseFactorChanges(inspection);
    if (!flags.acceptDataLoss) refuseRiskyShrinks(inspection);
    refuseOverflow(inspection);
    if (flags.dryRun) refuseCordoned(inspection);
    const throttleBytesPerSec = rates.replication === undefined ? undefined : Number(rates.replication);
    for (const finding of [...preflightWarnings({ ...inspection, throttleBytesPerSec }), ...throttles.warnings])
      console.warn(finding);
    for (const finding of await otherBalancerWarnings(session)) console.warn(finding);
    warnOfRunningOperation(session, "leaves alone whatever this moves");
    await saveRollback(run, session, inspection);
    await savePlan(run, { clusterId: snapshot.clusterId, moves: changed });

    const planned = {
      partitions: changed.map(({ topic, partition, replicas, from }) => ({ topic, partition, replicas, from })),
      throttles: throttles.changes.map(settingJson),
    };
    print(
      run,
      {},
      flags.dryRun
        ? changed.map((move) => `Would reassign ${partitionName(move)} from ${move.from} to ${move.replicas}`)
        : [],
      console.isForReview ? await (await import("./review.ts")).reviewOfExecute(run, session, changed) : undefined,
    );
    if (flags.dryRun) {
      print(run, { result: "planned", ...planned, log_dirs: placements.map(placementJson) }, [
        ...placements.map((to) => `Would move ${partitionName(to)} on broker ${to.broker} to ${to.dir}`),
        ...throttles.changes.map((change) => `Would set ${configName(change)} to ${shortened(change.value)}`),
        "Nothing has changed. To go ahead, run this without --dry-run.",
      ]);
      return EXIT.done;
    }
    const earlier = await setThrottles(session, inspection, throttles.changes);
    print(run, {}, throttleLines(rates));
    await submitMoves(session, inspection, rates, earlier);
    print(run, { result: "started", ...planned }, [startedLine(moves)]);
    await startLogDirMoves(session.env, placements, logDirTimeoutMs(run), (started) =>
      print(run, { log_dirs: started.map(placementJson) }, started.map(logDirLine)),
    );
    const reordered = changed.filter((move) => move.source !== move.replicas[0] && move.replicas.includes(move.source));
    if (reordered.length > 0) {
      console.note(
        `The preferred leader of ${counted(reordered.length, "partition")} changes, and Kafka does not elect it at once. To do that, run --verify --elect-leaders afterwards.`,
      );
    }
    return EXIT.done;
  });
}

async function contextThrottleOf(run: Run): Promise<bigint | undefined> {
  const { name, throttle = UNTHROTTLED } = (await namedContextOf(run)) ?? {};
  if (throttle !== "auto") return throttle === UNTHROTTLED ? undefined : BigInt(throttle);
  throw new OperatorError({
    code: "USAGE",
    message: `The context ${name} has throttle: auto, which needs a command that stays to adjust the rate.`,
    next: "Add --wait, or give a fixed rate with --throttle.",
  });
}

/** The plan, once it is clear that no file that we write is one that we read. */
export function readExecutable(run: Run): Promise<SavedPlan> {
  const { output, rollbackFile, reassignmentJsonFile } = run.flags;
  const inputs = { ...invocationOf(run).flags, plan: reassignmentJsonFile };
  refuseOverwritingInput("--output", output, inputs);
  refuseOverwritingInput("--rollback-file", rollbackFile, inputs);
  const isOutput = (path: string): boolean => output !== undefined && identityOf(path) === identityOf(output);
  if (rollbackFile !== undefined && (rollbackFile === "-" || isOutput(rollbackFile)))
    throw new OperatorError({
      code: "USAGE",
      message: "--rollback-file needs a file of its own.",
      next: "Give it a path that is neither - nor that of --output.",
    });
  return readPlanFile(run);
}

/** A second run of one plan, to resume it or change its throttle, keeps what the first one saved of the moves that it began. */
export async function saveRollback(
  { flags }: Run,
  { log }: Session,
  { snapshot, moves, disks }: Inspection,
): Promise<void> {
  if (flags.rollbackFile === undefined) return;
  const file = { flag: "--rollback-file", path: flags.rollbackFile };
  if (flags.dryRun) return refuseUnwritable(file);
  const [current, isResumed] = [
    byPartitionName(snapshot.partitions),
    log && openOperations(log.state).some(({ spec }) => spec.kind === "reassignment"),
  ];
  const saved = existsSync(file.path) ? await readReassignment(file).catch(() => undefined) : undefined;
  const earlier = byPartitionName(saved?.plan.clusterId === snapshot.clusterId ? (saved?.plan.moves ?? []) : []);
  const wayBack = moves.map((move) => {
    const first = earlier.get(partitionName(move));
    const isBegun = isResumed || sameOrder(current.get(partitionName(move))?.replicas ?? [], move.replicas);
    if (first?.from && sameOrder(first.from, move.replicas) && isBegun) return first;
    return { ...disks.located(move, move.from), from: move.replicas };
  });
  await writeText(file, `${JSON.stringify(assignmentJson({ clusterId: snapshot.clusterId, moves: wayBack }))}\n`);
}
