import type { BrokerId } from "../../model/cluster/partition.ts";
import { majorityOf, type QuorumReplica, type SavedSnapshot } from "../../model/cluster/quorum.ts";
import { ascending, unique, without } from "../../model/collections.ts";
import { brokerResource } from "../../model/config/keys.ts";
import { ClusterError, type Finding, OperatorError } from "../../model/errors.ts";
import { operationCommand, operationPhrase } from "../../model/operation/kinds.ts";
import type { OperationSpec } from "../../model/operation/spec.ts";
import { isSameOperation } from "../../model/operation/spec.ts";
import { brokersPhrase, brokersThat, counted, listed } from "../../model/words.ts";
import { openOperations } from "../../state/fold.ts";
import { leavingVoters } from "../../state/marks.ts";
import type { State } from "../../state/records.ts";
import type { Environment } from "../environment.ts";
import { VOTER_WATCH_MS } from "../read/quorum.ts";

/** Whether nodes can leave the controller quorum (KIP-853), and in which order. */

const AUTO_JOIN_KEY = "controller.quorum.auto.join.enable";
const FEWEST_VOTERS = 3;
/** Two leaders' clocks cannot be compared. */
const NEW_LEADER: Finding = {
  code: "NEW_QUORUM_LEADER",
  message: "The controller quorum has just elected a new leader.",
};

interface Departure {
  readonly voters: readonly number[];
  readonly caughtUp: readonly number[];
  /** The voters to be removed. */
  readonly leaving: readonly BrokerId[];
  /** Those of them that must be stopped while they still have their vote. */
  readonly stoppedFirst: readonly BrokerId[];
}

export interface VoterRemoval {
  readonly refusals: readonly Finding[];
  /** What will happen. Undefined if none of the nodes votes. */
  readonly notice?: Finding;
  /** The voter to remove next, unless the rest must be stopped first. */
  readonly due?: QuorumReplica;
}

/** Of these nodes, `upIds` are up as brokers. Kafka itself would remove any voter, also one that its majority needs. */
export async function planVoterRemoval(
  env: Environment,
  ids: readonly BrokerId[],
  upIds: readonly BrokerId[],
): Promise<VoterRemoval> {
  const { cluster, clock } = env;
  const downIds = without(ids, upIds);
  const before = await cluster.describeQuorum();
  const concerned = before.voters.filter(({ id }) => ids.includes(id));
  if (concerned.some(({ directoryId }) => directoryId === undefined))
    return { refusals: [staticQuorum(concerned.map(({ id }) => id))] };
  if (concerned.length + downIds.length === 0) return { refusals: [] };

  // Only what is heard anew counts: a node that stopped a moment ago still looks recent.
  await clock.sleep(VOTER_WATCH_MS);
  const now = await cluster.describeQuorum();
  if (now.leaderId !== before.leaderId) throw new ClusterError(NEW_LEADER, { retriable: true });
  const earlier = [...before.voters, ...before.observers];
  const advanced = (replicas: readonly QuorumReplica[], time: "lastHeardMs" | "lastCaughtUpMs"): number[] =>
    replicas.flatMap((one) => {
      const was = earlier.find(({ id, directoryId }) => id === one.id && directoryId === one.directoryId);
      return one[time] > (was?.[time] ?? -1) ? one.id : [];
    });
  const stillRunning = unique(advanced([...now.voters, ...now.observers], "lastHeardMs")).filter((id) =>
    downIds.includes(id),
  );
  const refusals = stillRunning.length > 0 ? [stillRuns(stillRunning)] : [];
  const leaving = now.voters.filter(({ id }) => ids.includes(id));
  if (leaving.length === 0) return { refusals };

  const leavingIds = leaving.map(({ id }) => id);
  const up = leavingIds.filter((id) => upIds.includes(id));
  const { stoppedFirst, reason } = await orderOf(env, up);
  const caughtUp = advanced(now.voters, "lastCaughtUpMs");
  const departure = { voters: now.voters.map(({ id }) => id), caughtUp, leaving: leavingIds, stoppedFirst };
  const timing = [
    ...without(up, stoppedFirst).map((id) => `broker ${id} loses its vote once it is empty, before it is stopped`),
    ...stoppedFirst.map((id) => `broker ${id} loses its vote once it is stopped, since ${reason}`),
  ];
  // Those behind go first, which never weakens the majority, and the leader last, which costs one election at most.
  const rank = ({ id }: QuorumReplica): number => Number(caughtUp.includes(id)) + Number(id === now.leaderId);
  return {
    refusals: [...obstaclesTo(departure), ...refusals],
    notice: noticeOf(departure, timing),
    due: leaving.filter(({ id }) => !stoppedFirst.includes(id)).sort((a, b) => rank(a) - rank(b))[0],
  };
}

async function orderOf(
  { cluster }: Environment,
  up: readonly BrokerId[],
): Promise<{ stoppedFirst: readonly BrokerId[]; reason: string }> {
  if (!(await cluster.hasPreVote()))
    return { stoppedFirst: up, reason: "before Kafka 4.0 a removed voter can force elections" };
  const described = await Promise.all(
    up.map((id) => cluster.describeConfigs(id, [brokerResource(id)], [AUTO_JOIN_KEY])),
  );
  return {
    stoppedFirst: up.filter((_, at) => described[at]?.[0]?.entries[0]?.value?.toLowerCase() === "true"),
    reason: `${AUTO_JOIN_KEY} would make it join again`,
  };
}

/** Before a removal begins or resumes. Throws its refusals, and returns the brokers whose votes it covers. */
export async function checkVoterRemoval(
  env: Environment,
  [state]: readonly State[],
  spec: OperationSpec,
  upIds: readonly BrokerId[],
): Promise<{ ids: readonly BrokerId[]; warnings: Finding[]; isDue: boolean }> {
  const none = { ids: [], warnings: [], isDue: false };
  if (spec.kind !== "removal" || spec.limits.shutdown === "none" || !state) return none;
  const onRecord = leavingVoters(state).filter((id) => spec.brokerIds.includes(id));
  const ids = spec.removeVoter ? spec.brokerIds : onRecord;
  if (ids.length === 0) return none;
  if (openOperations(state).some((open) => isSameOperation(open.spec, spec))) {
    // Its driver checks again before every step, and waits for what is only a matter of time.
    if (onRecord.length === ids.length) return { ...none, ids };
    throw new OperatorError({
      code: "VOTER_NOT_IN_REMOVAL",
      message: `The ${operationPhrase(spec)} is under way without --remove-voter.`,
      next: `Let it end and then run this again, or stop it first with ${operationCommand(spec, "cancel")}.`,
    });
  }

  const { refusals, notice } = await planVoterRemoval(env, ids, upIds);
  const inherited = {
    code: "REMOVE_VOTER_ON_RECORD",
    message: "An earlier run of this removal had --remove-voter, which holds until it is finished or cancelled.",
    next: `To drop it, run ${operationCommand(spec, "cancel")} first.`,
  };
  if (refusals.length > 0) throw new OperatorError([...refusals, ...(onRecord.length > 0 ? [inherited] : [])]);
  const isKnown = ids.some((id) => state.removals[id]?.removeVoter);
  return { ids, warnings: notice ? [notice] : isKnown ? [] : [noVoter(ids)], isDue: notice !== undefined };
}

/** As much of that as a file can show. */
export function checkSavedVoters({ quorum }: SavedSnapshot, spec: OperationSpec): Finding[] {
  if (spec.kind !== "removal" || !spec.removeVoter) return [];
  const unchecked = {
    code: "VOTERS_UNCHECKED",
    message: "A snapshot does not show all that --remove-voter needs, such as whether the quorum is dynamic.",
    next: "Check with --dry-run on the cluster.",
  };
  if (quorum === undefined || quorum === "unknown") return [unchecked];
  const leaving = spec.brokerIds.filter((id) => quorum.voters.includes(id));
  if (leaving.length === 0) return [noVoter(spec.brokerIds)];
  const departure = { voters: quorum.voters, caughtUp: quorum.running, leaving, stoppedFirst: [] };
  const refusals = obstaclesTo(departure);
  if (refusals.length > 0) throw new OperatorError(refusals);
  return [noticeOf(departure, []), unchecked];
}

function obstaclesTo({ voters, caughtUp, leaving, stoppedFirst }: Departure): Finding[] {
  const staying = ascending(without(voters, leaving));
  if (staying.length < FEWEST_VOTERS) {
    return [
      {
        code: "TOO_FEW_VOTERS",
        message: `Without ${brokersPhrase(leaving)} the controller quorum would have ${counted(staying.length, "voter")}, and it takes ${FEWEST_VOTERS} to survive the loss of one.`,
        next: `First add ${counted(FEWEST_VOTERS - staying.length, "controller")} with kafka-metadata-quorum add-controller.`,
      },
    ];
  }
  const behind = without(staying, caughtUp);
  const [ready, counting] = [staying.length - behind.length, staying.length + stoppedFirst.length];
  if (ready >= majorityOf(counting)) return [];
  const meanwhile =
    stoppedFirst.length > 0 ? ` while ${brokersPhrase(stoppedFirst)} must be stopped before leaving it` : "";
  return [
    {
      code: "NO_CAUGHT_UP_MAJORITY",
      message: `The controller quorum would have ${ready} of ${counted(counting, "voter")} caught up${meanwhile}, and it needs ${majorityOf(counting)}.`,
      details: behind.map((id) => `voter ${id} is down or behind`),
      next: behind.length > 0 ? "Start those controllers, and let them catch up." : "Remove fewer nodes at a time.",
    },
  ];
}

function noticeOf({ voters, leaving }: Departure, details: readonly string[]): Finding {
  return {
    code: "QUORUM_SHRINKS",
    message: `${brokersThat(leaving, "leaves", "leave")} the controller quorum, and voters ${listed(ascending(without(voters, leaving)))} stay. --cancel and --rollback do not add a voter back.`,
    details,
  };
}

function staticQuorum(ids: readonly BrokerId[]): Finding {
  return {
    code: "STATIC_QUORUM",
    message: `${brokersThat(ids, "votes", "vote")} in a static controller quorum, whose voters cannot be changed.`,
    next: "Leave out --remove-voter, or first make the quorum dynamic: from Kafka 4.1, kafka-features upgrade --feature kraft.version=1 does that.",
  };
}

function stillRuns(ids: readonly BrokerId[]): Finding {
  return {
    code: "NODE_STILL_RUNS",
    message: `${brokersThat(ids, "is down, but its process still follows", "are down, but their processes still follow")} the controller quorum.`,
    next: "Stop the process, then run the same command again.",
  };
}

function noVoter(ids: readonly BrokerId[]): Finding {
  return {
    code: "NOT_A_VOTER",
    message: `${brokersThat(ids, "has", "have")} no vote in the controller quorum, so --remove-voter has none to remove.`,
  };
}
