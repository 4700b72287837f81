import { targetOf } from "../../model/cluster/cluster.ts";
import { type BrokerId, byPartitionName, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import { ANY_DIR, type SavedMove } from "../../model/cluster/reassignment.ts";
import { isOfEarlierTopic } from "../../model/cluster/topic-ids.ts";
import { groupBy, sameMembers, unique } from "../../model/collections.ts";
import { type Finding, OperatorError, withDetails } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import { arrivalsOf, departuresOf, type SavedPlan } from "../../model/operation/plan.ts";
import type { IntentOf } from "../../model/operation/spec.ts";
import { brokersNamedBy, isMaintenance, leavingOf, logDirOf, maintenanceOf } from "../../model/operation/spec.ts";
import { stepsOf } from "../../model/operation/steps.ts";
import { counted } from "../../model/words.ts";
import { runningOperation, startedMoves } from "../../state/fold.ts";
import { isClosedDir } from "../../state/marks.ts";
import type { Operation } from "../../state/records.ts";
import { refuseConflicts } from "../checks/conflicts.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { openState } from "../store/open.ts";

export interface Rollback {
  /** What is undone, in words. */
  readonly subject: string;
  /** None for a rollback that is under way, and resumes its own plan. */
  readonly plan?: SavedPlan;
  readonly intent: IntentOf<"rollback">;
  /** Whether the operation was left unfinished, and must be cancelled first. */
  readonly cancelsFirst: boolean;
  readonly warnings: readonly Finding[];
  /** Partitions that someone has moved elsewhere since, for which the rollback fails once the rest are back. */
  readonly leftBehind?: Finding;
}

/** Works out what returns the last operation's partitions to where they were. After a rollback, what remains of that. */
export async function planRollback(env: Environment, named: readonly BrokerId[]): Promise<Rollback> {
  const membership = await env.cluster.describeBrokers();
  const store = await openState(env, membership);
  const { state } = store.log;
  const { operation } = state;
  if (!operation) {
    throw new OperatorError({
      code: "NOTHING_TO_ROLL_BACK",
      message: "No operation is on record, so there is none to roll back.",
      next: "If it ran with --state-file, give that file. To undo a plain --execute, run the rollback plan that it printed.",
    });
  }
  refuseConflicts(store, ({ spec }) => spec.kind === "rollback" || (state.lease?.holder.service ?? true));
  const { spec } = operation;
  if (isMaintenance(spec)) {
    const kind = spec.kind === "demotion" ? "restoration" : "demotion";
    throw new OperatorError({
      code: "NOTHING_TO_ROLL_BACK",
      message: `The last operation, the ${operationPhrase(operation.spec)}, moved no replica.`,
      next:
        maintenanceOf(spec) &&
        `To move the leadership back, run ${operationCommand({ kind, brokerIds: brokersNamedBy(spec) }, "run")}.`,
    });
  }
  const isRollback = spec.kind === "rollback";
  if (!isRollback && named.length > 0 && !sameMembers(named, leavingOf(spec))) {
    throw new OperatorError({
      code: "NOT_THE_LAST_OPERATION",
      message: `Only the last operation can be rolled back, and that is the ${operationPhrase(operation.spec)}.`,
      next: "To roll that back, name no broker.",
    });
  }
  const subject = isRollback ? "operation" : operationPhrase(operation.spec);
  const reopens = leavingOf(spec).filter((id) => state.excludedByRemoval.includes(id));
  const isRunning = runningOperation(state) !== undefined;
  if (isRollback && isRunning)
    return { subject, intent: { kind: "rollback", reopens }, cancelsFirst: false, warnings: [] };

  const { moves, warnings, leftBehind } = await retryBriefly(env, () => movesBack(env, operation));
  const reopensDir = isClosedDir(state, logDirOf(spec)) ? logDirOf(spec) : undefined;
  return {
    subject,
    plan: { clusterId: membership.clusterId, moves },
    intent: { kind: "rollback", reopens, reopensDir },
    cancelsFirst: isRunning,
    warnings,
    leftBehind,
  };
}

async function movesBack(
  { cluster }: Environment,
  operation: Operation,
): Promise<{ moves: SavedMove[]; warnings: Finding[]; leftBehind?: Finding }> {
  const isRollback = operation.spec.kind === "rollback";
  const made = (isRollback ? operation.rounds.flat() : startedMoves(operation)).filter(
    ({ topic }) => !isOwnTopic(topic),
  );
  const moving = byPartitionName(await cluster.listReassignments());
  const partitions = byPartitionName((await cluster.describeTopics(unique(made.map(({ topic }) => topic)))).partitions);

  const [moves, deleted, movedOn]: [SavedMove[], string[], string[]] = [[], [], []];
  for (const [name, all] of groupBy(made, partitionName)) {
    const history = all.filter((move) => !isOfEarlierTopic(move, partitions.get(name)));
    const [first, reassignment] = [history[0], moving.get(name)];
    const current = reassignment ? targetOf(reassignment) : partitions.get(name)?.replicas;
    if (!first || !current) deleted.push(`${name} was deleted`);
    else if (
      !history
        .flatMap(stepsOf)
        .some(({ from, replicas }) => sameMembers(current, from) || sameMembers(current, replicas))
    )
      movedOn.push(`${name} has since been moved to [${current}]`);
    else {
      const replicas = isRollback ? first.replicas : first.from;
      const places = history.flatMap(isRollback ? arrivalsOf : departuresOf);
      const logDirs = replicas.map((id) => places.find(({ broker }) => broker === id)?.dir ?? ANY_DIR);
      moves.push({ topic: first.topic, partition: first.partition, replicas, ...(places.length > 0 && { logDirs }) });
    }
  }
  const notRolledBack = (details: string[]): Finding[] =>
    withDetails({
      code: "NOT_ROLLED_BACK",
      message: `${counted(details.length, "partition")} cannot be rolled back:`,
      details,
      next: "If they should go back too, move them with kafka-reassign-partitions.",
    });
  return { moves, warnings: notRolledBack([...deleted, ...movedOn]), leftBehind: notRolledBack(movedOn)[0] };
}
