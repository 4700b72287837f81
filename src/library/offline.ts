import { formatPlan as formatPlanFile, planOf, readPlan as readPlanFile } from "../formats/plans/file.ts";
import { readSnapshot as readSnapshotFile } from "../formats/snapshots/file.ts";
import type { Snapshot } from "../model/cluster/snapshot.ts";
import { type Finding, OperatorError } from "../model/errors.ts";
import type { SavedPlan } from "../model/operation/plan.ts";
import { propose, proposeHere } from "../operations/lifecycle/propose.ts";
import { surveySnapshot } from "../operations/read/survey.ts";
import { checked, READ_SNAPSHOT_OPTIONS, reporterFor, requestOf } from "./options.ts";
import type { EventOptions, Plan, PlanOptions, ProposedPlan, ReadSnapshotOptions } from "./types.ts";

/** The part of the library that needs no cluster. */

/** Whatever `--snapshot` takes: our JSON or YAML, or saved output of `kafka-topics --describe` or `kcat -L`. */
export async function readSnapshot(path: string, options: ReadSnapshotOptions = {}): Promise<Snapshot> {
  const { logDirs } = checked("options", READ_SNAPSHOT_OPTIONS, options);
  return readSnapshotFile(path, { logDirs }, reporterFor(options.onEvent).warn);
}

/** Whatever `--plan` takes. The file holds only moves, so `options` says what they are for. */
export async function readPlan(path: string, options: PlanOptions, { onEvent }: EventOptions = {}): Promise<Plan> {
  return { ...(await readPlanFile(path, reporterFor(onEvent).warn)), options };
}

/** Apache's reassignment JSON, as `--output` writes it. */
export function formatPlan(plan: Plan): string {
  return formatPlanFile(plan);
}

/** Rejects with an `OperatorError` where no plan can keep the rules. */
export async function plan(snapshot: Snapshot, options: PlanOptions): Promise<ProposedPlan> {
  const warnings: Finding[] = [];
  const request = await requestOf(
    options,
    reporterFor((event) => event.type === "warning" && warnings.push(event.finding)),
  );
  const proposal = await proposeHere(surveySnapshot(snapshot, request), request);
  return { ...proposal.summary, options, warnings: [...warnings, ...proposal.warnings, ...proposal.leftBehind] };
}

/** Why a plan would be refused on this snapshot, or would leave a removed broker in use. None if it is sound. */
export async function validate(snapshot: Snapshot, plan: Plan): Promise<readonly Finding[]> {
  const request = await requestOf(plan.options, reporterFor(undefined));
  try {
    return propose(surveySnapshot(snapshot, request), { ...request, savedPlan: savedPlanOf(plan) }).leftBehind;
  } catch (error) {
    if (error instanceof OperatorError) return error.findings;
    throw error;
  }
}

/** A caller may have edited the moves, so they are checked as a file's are. */
export function savedPlanOf({ clusterId, addedBrokers, moves }: Plan): SavedPlan {
  // Whatever is no list of objects is passed on as it is, to be refused in a file's words.
  const partitions = Array.isArray(moves)
    ? moves.map((move) => (move?.logDirs ? { ...move, log_dirs: move.logDirs } : move))
    : moves;
  return planOf(
    { flag: "The library", path: "plan" },
    { cluster_id: clusterId, added_brokers: addedBrokers, partitions },
  );
}
