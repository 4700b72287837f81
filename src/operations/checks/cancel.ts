import type { Acl } from "../../model/cluster/acl.ts";
import type { Reassignment } from "../../model/cluster/cluster.ts";
import type { BrokerId, PartitionRef } from "../../model/cluster/partition.ts";
import { partitionName } from "../../model/cluster/partition.ts";
import { CORDON_KEY } from "../../model/config/keys.ts";
import { OperatorError, unlessRefused } from "../../model/errors.ts";
import { operationCommand } from "../../model/operation/kinds.ts";
import type { Move } from "../../model/operation/plan.ts";
import { leavingOf } from "../../model/operation/spec.ts";
import { brokersPhrase, brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { startedMoves } from "../../state/fold.ts";
import type { Operation, State } from "../../state/records.ts";
import type { Environment } from "../environment.ts";
import { cordonedOf } from "../read/cordoned.ts";
import { dirMovesUnderWay } from "../read/log-dirs.ts";
import { aclsToAlter, checkAcls, stateWriteAcls } from "./acls.ts";
import { riskyCancels } from "./drops.ts";

/** What a cancel leaves undone: found afterwards, or by a dry run beforehand. */

/** Throws where the operation is cancelled but something that it began goes on, or cannot be taken back. */
export async function checkInTime(
  env: Environment,
  { operation, removals }: State,
  id: string,
  ids: readonly BrokerId[],
): Promise<void> {
  if (operation?.id !== id) return;
  if (ids.some((brokerId) => removals[brokerId]?.phase === "removed") && operation.phase !== "cancelled") {
    throw new OperatorError({
      code: "TOO_LATE",
      message: `Too late: the removal of ${brokersPhrase(ids)} had ended before the cancel reached it.`,
      next: "See how it ended with --describe.",
    });
  }
  refuseAfterShutdown(operation);
  await checkMovesEnded(env, operation.started);
  await checkDirMovesEnded(env, operation);
}

export async function checkMovesEnded(env: Environment, names: readonly string[]): Promise<void> {
  const goingOn = await movesInFlight(env, names);
  if (goingOn.length > 0) throw cannotCancel("Cancelled", goingOn);
}

/** Throws what the real cancel would. */
export async function validateCancel(
  env: Environment,
  { undo }: State,
  running: Operation | undefined,
  orphaned: readonly Move[],
): Promise<void> {
  const moves = await movesInFlight(env, running?.started ?? orphaned.map(partitionName));
  const alter: Acl[] = moves.length > 0 ? [{ operation: "Alter" }] : [];
  await checkAcls(env, [...stateWriteAcls(env), ...alter, ...aclsToAlter(Object.values(undo))], true);
  if (running) refuseAfterShutdown(running);
  const unsafe = await riskyCancels(env, moves);
  if (unsafe.length > 0) throw cannotCancel("It would be cancelled", unsafe);
}

/** One that is not on record as ours is never lifted, so a cancel must not seem to have opened the broker. */
export async function warnOfCordons(
  env: Environment,
  { excludedByOperator }: State,
  ids: readonly BrokerId[],
): Promise<void> {
  const cordoned =
    (await unlessRefused(
      cordonedOf(
        env,
        ids.filter((id) => !(id in excludedByOperator)),
      ),
    )) ?? [];
  if (cordoned.length === 0) return;
  env.reporter.warn({
    code: "CORDON_STAYS",
    message: `${brokersThat(cordoned, "is", "are")} still cordoned against new replicas, since no operation on record set that.`,
    next: `To lift it, run ${cordoned.map((id) => `kafka-configs --alter --broker ${id} --delete-config ${CORDON_KEY}`).join(" and ")}.`,
  });
}

function refuseAfterShutdown({ shutdownStage, spec }: Operation): void {
  if (shutdownStage === "not-run") return;
  throw new OperatorError({
    code: "TOO_LATE",
    message: `The removal is cancelled, but its shutdown command had already run: ${brokersPhrase(leavingOf(spec))} may be down.`,
    next: `Start what is down, or finish the removal with ${operationCommand(spec, "run")}.`,
  });
}

async function movesInFlight({ cluster }: Environment, names: readonly string[]): Promise<Reassignment[]> {
  if (names.length === 0) return [];
  const started = new Set(names);
  return (await cluster.listReassignments()).filter((move) => started.has(partitionName(move)));
}

function cannotCancel(opening: string, goingOn: readonly PartitionRef[]): OperatorError {
  return new OperatorError({
    code: "CANNOT_CANCEL",
    message: `${opening}, but for ${counted(goingOn.length, "move")} that must go on. Either no original replica is in sync, or a cancel would leave fewer than min.insync.replicas, or Kafka refused it.`,
    details: linesByTopic(goingOn),
    next: "They stay throttled, and other operations can start. If one waits for a dead broker, start that broker, or remove it with kafka-remove-brokers. One without a leader ends only when its broker is back, or its topic is deleted.",
  });
}

async function checkDirMovesEnded({ cluster }: Environment, operation: Operation): Promise<void> {
  const goingOn = await dirMovesUnderWay(cluster, startedMoves(operation));
  if (goingOn.length === 0) return;
  throw new OperatorError({
    code: "CANNOT_CANCEL",
    message: `Cancelled, but for ${counted(goingOn.length, "move")} between log directories. Kafka will not move a replica back into a cordoned directory.`,
    details: linesByTopic(goingOn),
    next: "They stay throttled, and block nothing.",
  });
}
