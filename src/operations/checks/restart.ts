import { isConnectionFailure } from "../../model/cluster/connection.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { SavedSnapshot } from "../../model/cluster/quorum.ts";
import { unique } from "../../model/collections.ts";
import { MIN_ISR_KEY } from "../../model/config/keys.ts";
import type { Finding } from "../../model/errors.ts";
import { ClusterError, isRetriable, withDetails } from "../../model/errors.ts";
import type { KafkaNode, RestartUnit } from "../../model/operation/restart.ts";
import type { OperationSpec } from "../../model/operation/spec.ts";
import { brokersThat, counted, linesByTopic } from "../../model/words.ts";
import { NEEDS_DOWNTIME } from "../../plan/findings/stop-risks.ts";
import { openOperations } from "../../state/fold.ts";
import type { Environment } from "../environment.ts";
import type { StopFacts } from "../read/stop-check.ts";
import { checkStop, downFinding, downIds, NO_ADDRESS, nodesOf, readNodes, readStopFacts } from "../read/stop-check.ts";
import { openState } from "../store/open.ts";

/** What is known of a rolling restart before it begins. */

interface NodesAndFacts {
  readonly nodes: KafkaNode[];
  readonly facts: StopFacts;
}

export async function readNodesAndFacts(
  env: Environment,
  named: readonly BrokerId[] | undefined,
): Promise<NodesAndFacts> {
  const listed = await readNodes(env).catch(async (error: unknown) => {
    // The facts then say that the quorum is unknown.
    if (!(error instanceof ClusterError) || isRetriable(error) || isConnectionFailure(error)) throw error;
    return (await env.cluster.describeBrokers()).brokers.map((broker) => ({ ...broker, isBroker: true }));
  });
  const facts = await readStopFacts(env, named ?? listed.map(({ id }) => id));
  return { nodes: nodesOf(facts, listed), facts };
}

/** A file does not say which controller is active. */
export function nodesOfSnapshot(facts: SavedSnapshot): NodesAndFacts {
  const voters = typeof facts.quorum === "object" ? facts.quorum.voters : [];
  const ids = unique([...facts.brokers.map(({ id }) => id), ...voters]);
  const nodes = ids.map((id): KafkaNode => {
    const broker = facts.brokers.find((one) => one.id === id);
    const controller = voters.includes(id) ? "standby" : undefined;
    return {
      id,
      ...NO_ADDRESS,
      rack: broker?.rack,
      isBroker: broker !== undefined,
      controller,
      live: broker?.live ?? true,
    };
  });
  return { nodes, facts };
}

/** The restart that is under way, which a command without `--broker-ids` resumes. */
export async function openRestart(
  env: Environment,
): Promise<{ spec: Extract<OperationSpec, { kind: "restart" }>; doneIds: readonly BrokerId[] } | undefined> {
  for (const { spec, restart } of openOperations((await openState(env)).log.state))
    if (spec.kind === "restart") return { spec, doneIds: restart?.doneIds ?? [] };
  return undefined;
}

/** `refusals` would stop the restart at some step, and `waits` hold up its first. */
export function restartObstacles(
  facts: StopFacts,
  steps: readonly (readonly KafkaNode[])[],
  by: RestartUnit,
  downtimeTopics: readonly RegExp[] | undefined,
): { refusals: Finding[]; waits: Finding[] } {
  const nodes = steps.flat();
  const idsOf = (some: readonly KafkaNode[]): BrokerId[] => some.map(({ id }) => id);
  const checks = steps.map((step) => checkStop(facts, idsOf(step), downtimeTopics).risks);
  const lasting = checks.flat().filter(({ code }) => code === NEEDS_DOWNTIME);
  const [ofPartitions, ofQuorum] = [
    lasting.filter(({ details }) => details),
    lasting.filter(({ details }) => !details),
  ];
  const partitions = unique(ofPartitions.flatMap((risk) => risk.partitions));
  const down = downIds(nodes, facts).filter((id) => idsOf(nodes).includes(id));
  const rackless =
    by === "rack" ? idsOf(nodes.filter(({ isBroker, live, rack }) => isBroker && live && rack === undefined)) : [];
  const refusals = [
    ...(down.length > 0 ? [downFinding(down)] : []),
    ...(rackless.length > 0
      ? [
          {
            code: "NO_RACK",
            message: `${brokersThat(rackless, "has", "have")} no rack.`,
            next: "Set broker.rack, or leave out --by rack.",
          },
        ]
      : []),
    ...withDetails({
      code: NEEDS_DOWNTIME,
      message: `Restarting one ${by} at a time takes ${counted(partitions.length, "partition")} offline or below ${MIN_ISR_KEY}, even with every replica in sync:`,
      details: linesByTopic(partitions),
      next: ofPartitions[0]?.next,
    }),
    ...ofQuorum.slice(0, 1),
    ...checkStop(facts, idsOf(nodes), downtimeTopics).unknowns,
  ];
  // Moves of our own are taken back first, and others' are waited for.
  const waits = (checks[0] ?? []).filter(({ code }) => code !== NEEDS_DOWNTIME && code !== "MOVES_UNDER_WAY");
  return { refusals, waits };
}
