import type { Repeated } from "../../advise/commands.ts";
import { minIsr, outOfSync } from "../../advise/durability.ts";
import { HEALTH_RULES, type HealthFacts } from "../../advise/health.ts";
import { applyRules } from "../../advise/rule.ts";
import { DEFAULT_PARTITION_BYTES_PER_SEC } from "../../advise/sizing.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { holdersOf, isMoving, type Partition } from "../../model/cluster/snapshot.ts";
import { replicaBytesIn } from "../../model/cluster/volumes.ts";
import { Tally } from "../../model/collections.ts";
import { otherBalancerRefusal } from "../../model/config/other-balancer.ts";
import { OperatorError } from "../../model/errors.ts";
import type { BrokerHealth, Health, PartitionCounts } from "../../model/health.ts";
import { operationPhrase } from "../../model/operation/kinds.ts";
import { isRunningPhase } from "../../model/operation/operation.ts";
import { type Intent, isSameOperation } from "../../model/operation/spec.ts";
import { PlanningContext, settingsOf } from "../../plan/context.ts";
import { brokerObstacles } from "../../plan/findings/obstacles.ts";
import { planMoves } from "../../plan/planner.ts";
import { givesWay } from "../lifecycle/preemption.ts";
import type { MoveRequest } from "../lifecycle/request.ts";
import { plannerView } from "./audit.ts";
import type { Observation } from "./observe-health.ts";

/** `request` is that of a rebalance. `assumedMinIsr` is for the topics whose own a file does not show. */
export function judgeHealth(
  observation: Observation,
  request: MoveRequest,
  repeated: Repeated,
  assumedMinIsr?: number,
): Health {
  const { snapshot, quorum, throttles, operations, unseen } = observation;
  const facts: HealthFacts = {
    ...observation,
    repeated,
    minIsrOf: (topic) => snapshot.minIsrs?.get(topic) ?? assumedMinIsr,
    maxDiskLoad: settingsOf(request.planning, snapshot.liveSettings).maxDiskLoad,
    partitionBytesPerSec: DEFAULT_PARTITION_BYTES_PER_SEC,
    planner: plannerView(snapshot, request.planning),
    refusalOf: (intent) => refusalOf(observation, request, intent),
  };
  const { findings, gaps } = applyRules(HEALTH_RULES, facts, []);
  return {
    clusterId: snapshot.clusterId,
    takenAt: snapshot.takenAt,
    problems: findings,
    gaps: [...unseen.map((reason) => ({ ids: [], reason })), ...gaps],
    brokers: brokersOf(observation),
    quorum,
    partitions: partitionCountsOf(facts, observation.knowsMoves),
    throttles,
    operations,
  };
}

function refusalOf(
  { snapshot, operations, live }: Observation,
  { planning }: MoveRequest,
  intent: Intent,
): string | undefined {
  const { operation } = operations ?? {};
  if (
    operation &&
    isRunningPhase(operation.phase) &&
    !givesWay(operation, intent) &&
    !isSameOperation(operation.spec, intent)
  )
    return `The ${operationPhrase(operation.spec)} must end first.`;
  const otherBalancer = otherBalancerRefusal(snapshot, settingsOf(planning, snapshot.liveSettings));
  if (otherBalancer) return otherBalancer.message;
  // A rebalance's search takes seconds on a large cluster, and refuses nothing.
  if (intent.kind !== "removal") return brokerObstacles(new PlanningContext(snapshot, planning))[0]?.message;
  if (live && snapshot.partial) return "ACLs hide topics from this user.";
  try {
    planMoves(snapshot, { ...planning, rebalance: undefined, leaving: intent.brokerIds });
    return undefined;
  } catch (error) {
    if (error instanceof OperatorError) return error.findings[0]?.message;
    throw error;
  }
}

function brokersOf({ snapshot: { brokers, partitions }, silent, live: cluster }: Observation): BrokerHealth[] {
  const [replicas, leaders, bytes] = [new Tally<BrokerId>(), new Tally<BrokerId | null>(), new Tally<BrokerId>()];
  for (const partition of partitions) {
    leaders.add(partition.leader);
    for (const id of holdersOf(partition)) {
      replicas.add(id);
      bytes.add(id, partition.sizeBytes ?? 0);
    }
  }
  const hasSizes = partitions.some(({ sizeBytes }) => sizeBytes !== undefined);
  const bytesOn = (id: BrokerId): number | undefined => {
    if (!cluster) return hasSizes ? bytes.of(id) : undefined;
    const dirs = cluster.logDirs.get(id);
    return dirs?.length ? replicaBytesIn(dirs) : undefined;
  };
  return brokers
    .map(
      ({
        id,
        rack,
        live,
        diskBytes,
        otherBytes = 0,
        demoted = false,
        excluded = false,
        cordoned = false,
      }): BrokerHealth => {
        const replicaBytes = live ? bytesOn(id) : undefined;
        return {
          id,
          rack,
          state: !live ? "down" : silent.brokers.has(id) ? "unreachable" : "up",
          replicaBytes,
          diskBytes,
          diskLoad: diskBytes && replicaBytes !== undefined ? (replicaBytes + otherBytes) / diskBytes : undefined,
          replicas: replicas.of(id),
          leaders: leaders.of(id),
          demoted,
          excluded,
          cordoned,
        };
      },
    )
    .sort((a, b) => a.id - b.id);
}

export function partitionCountsOf(
  facts: Pick<HealthFacts, "snapshot" | "minIsrOf" | "live">,
  knowsMoves: boolean,
): PartitionCounts {
  const { partitions } = facts.snapshot;
  const led = partitions.filter(({ leader }) => leader !== null);
  const lateIn = outOfSync(facts);
  const late = led.filter((partition) => lateIn(partition).length > 0);
  const isUnknown = ({ topic }: Partition): boolean => facts.minIsrOf(topic) === undefined;
  return {
    topics: new Set(partitions.map(({ topic }) => topic)).size,
    total: partitions.length,
    offline: partitions.length - led.length,
    // With every replica in sync, no setting can put a partition below it.
    underMinIsr: late.some(isUnknown) ? undefined : led.filter((one) => one.isr.length < minIsr(facts, one)).length,
    underReplicated: late.length,
    moving: knowsMoves ? partitions.filter(isMoving).length : undefined,
    changingLogDir: partitions.filter(({ futureDirs }) => futureDirs?.size).length,
  };
}
