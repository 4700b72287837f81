import { partitionName } from "../../model/cluster/partition.ts";
import { descriptionOf } from "../../model/operation/kinds.ts";
import {
  type Cancellation,
  isEmpty,
  isRunningPhase,
  type OperationStatus,
  type Outcome,
  type Status,
} from "../../model/operation/operation.ts";
import type {
  Balance,
  BalanceReport,
  BrokerLoad,
  CrossRack,
  NetworkLoad,
  PlanSummary,
} from "../../model/operation/plan.ts";
import type { Progress } from "../../model/operation/progress.ts";
import { brokersNamedBy, leavingOf, logDirOf, taskOf } from "../../model/operation/spec.ts";
import { taskStatusOf } from "../task-status.ts";
import { displacedCount, outsideCount } from "../text/balance.ts";
import { dirMoveCount } from "../text/log-dirs.ts";
import type { Json } from "./findings.ts";
import { dirChangesJson, dirRefJson, dirStatusesJson } from "./log-dirs.ts";
import { marksJson } from "./maintenance.ts";

/** What `--format json` prints. Scripts read these names: add fields, and never rename or drop one. */

export function planJson(summary: PlanSummary): Json {
  const load = ({ replicas, leaders, bytes }: BrokerLoad, network?: NetworkLoad): Json => ({
    ...{ replicas, leaders, bytes },
    network_in_bytes_per_sec: network?.inBytesPerSec,
    network_out_bytes_per_sec: network?.outBytesPerSec,
  });
  return {
    cluster_id: summary.clusterId ?? null,
    added_brokers: summary.addedBrokers,
    moves: summary.replicasMoved,
    leader_changes: summary.leadersChanged,
    elections: summary.elections,
    bytes: summary.bytesToCopy,
    lower_bound_bytes: summary.leastBytes,
    pools: summary.pools?.map(({ name, brokerIds, bytesToCopy, leastBytes }) => ({
      name,
      broker_ids: brokerIds,
      bytes: bytesToCopy,
      lower_bound_bytes: leastBytes,
    })),
    ...crossRackJson(summary.crossRack),
    tiered: summary.tiered && {
      replicas: summary.tiered.replicas,
      local_bytes: summary.tiered.localBytes,
      disk_bytes: summary.tiered.diskBytes,
    },
    partitions_of_unknown_size: summary.unsizedMoves,
    throttle_bytes_per_sec: summary.throttleBytesPerSec,
    max_throttle_bytes_per_sec: summary.autoThrottle?.mostBytesPerSec ?? null,
    expected_seconds: Math.ceil(summary.expectedMs / 1000),
    ...(summary.balance && balanceJson(summary.balance)),
    brokers: summary.brokers.map(
      ({
        id,
        rack,
        live,
        leaving,
        replacedBy,
        excluded,
        demoted = false,
        diskBytes,
        before,
        after,
        actualLeaders,
        network,
      }) => ({
        id,
        rack: rack ?? null,
        state: live ? "live" : "dead",
        leaving,
        replaced_by: replacedBy ?? null,
        excluded,
        demoted,
        disk_bytes: diskBytes ?? null,
        before: load(before, network?.before),
        after: load(after, network?.after),
        actual_leaders: actualLeaders,
      }),
    ),
    ...(summary.dirs && { log_dir_moves: dirMoveCount(summary), ...dirChangesJson(summary.dirs) }),
    partitions: summary.moves.map(({ topic, partition, replicas, logDirs, from, sizeBytes }) => ({
      topic,
      partition,
      replicas,
      ...(logDirs && { log_dirs: logDirs }),
      from,
      size_bytes: sizeBytes,
    })),
  };
}

function crossRackJson(crossRack: CrossRack | undefined): Json {
  const otherwise = crossRack?.otherwise;
  return {
    cross_rack_bytes: crossRack?.bytes ?? null,
    copy_within_rack: otherwise && {
      saved_bytes: otherwise.bytes - crossRack.bytes,
      extra_elections: crossRack.extraElections,
      expected_seconds_without: Math.ceil(otherwise.expectedMs / 1000),
    },
  };
}

export function outcomeJson(outcome: Outcome): Json {
  return {
    result: outcome.kind,
    ...("stillUp" in outcome && { still_up: outcome.stillUp, safe_to_stop: outcome.quorumRisk === undefined }),
    ...("leads" in outcome && { partitions_led: outcome.leads.length }),
    ...(outcome.kind === "demoted" && { still_led: outcome.leads.map(partitionName) }),
    ...("cordoned" in outcome && { cordoned: outcome.cordoned }),
    ...("progress" in outcome && { progress: progressJson(outcome.progress) }),
    ...("inherited" in outcome && {
      inherited_configs: outcome.inherited.map(({ brokerId, ourKeys, otherKeys }) => ({
        broker_id: brokerId,
        ours: ourKeys,
        others: otherKeys ?? null,
      })),
    }),
  };
}

export function cancellationJson(
  { intent, wasRunning, included, opened, cleared, finished }: Cancellation,
  dryRun: boolean,
): Json {
  const result = finished ? "cancelled" : "unfinished";
  return {
    result: dryRun ? "planned" : result,
    broker_ids: leavingOf(intent),
    was_running: wasRunning,
    included,
    cleared,
    ...(opened && { opened: dirRefJson(opened) }),
  };
}

export function statusJson({ brokers, dirs, operation, suspended }: Status): Json {
  return {
    brokers: brokers.map(({ brokerId, removal, excluded, unrestoredKeys, remaining }) => {
      const status = removal && taskStatusOf(removal);
      return {
        broker_id: brokerId,
        phase: removal?.phase ?? null,
        task_status: status?.task ?? null,
        broker_replica_exclusion_status: status?.exclusion ?? null,
        partition_reassignment_status: status?.reassignment ?? null,
        broker_shutdown_status: status?.shutdown ?? null,
        shutdown_scheduled: status?.shutdownScheduled ?? null,
        error: removal?.error ?? null,
        updated_at: removal?.updatedAt ?? null,
        excluded,
        configs_still_set: unrestoredKeys,
        ...(remaining && {
          empty: isEmpty(remaining),
          replicas: remaining.replicas.length + remaining.unassigned.length,
          hidden_topics: remaining.hiddenTopics,
        }),
      };
    }),
    ...dirStatusesJson(dirs),
    running: operation && isRunningPhase(operation.phase) ? operationJson(operation) : null,
    suspended: suspended ? operationJson(suspended) : null,
  };
}

export function balancerStatusJson({ marks, operation, suspended }: Status): Json {
  const isRunning = operation !== undefined && isRunningPhase(operation.phase);
  return {
    running: isRunning ? operationJson(operation) : null,
    suspended: suspended ? operationJson(suspended) : null,
    last: operation && !isRunning ? operationJson(operation) : null,
    ...(marks && marksJson(marks)),
  };
}

export function reportJson(report: BalanceReport): Json {
  const leaders = new Map(report.leaders?.map((row) => [row.id, row]));
  const brokers = report.brokers
    .toSorted((a, b) => a.id - b.id)
    .map(({ id, rack, live, excluded, cordoned, demoted = false }) => ({
      id,
      rack: rack ?? null,
      state: live ? "live" : "dead",
      excluded: Boolean(excluded || cordoned),
      demoted,
      preferred_leaders: leaders.get(id)?.preferred ?? 0,
      actual_leaders: leaders.get(id)?.actual ?? 0,
      displaced_leaders: leaders.get(id)?.displaced ?? 0,
    }));
  return { cluster_id: report.clusterId ?? null, brokers, ...balanceJson(report), ...dirChangesJson(report.dirs) };
}

function balanceJson(balance: Balance): Json {
  const { levels, goalsWithoutData, tolerancePercent, offlinePartitions = 0 } = balance;
  return {
    displaced_leaders: displacedCount(balance),
    offline_partitions: offlinePartitions,
    tolerance_percent: tolerancePercent,
    goals: levels.map(({ goal, brokers, unlevelled = [], setAside = [] }) => ({
      goal,
      set_aside: setAside.map(({ name }) => name),
      outside_before: outsideCount(brokers, "before"),
      outside_after: outsideCount(brokers, "after"),
      brokers: brokers.map(({ id, pool, share, low, high, before, after, actual }) => ({
        id,
        pool,
        share,
        low,
        high,
        before: before.load,
        after: after.load,
        actual,
      })),
      unlevelled_brokers: unlevelled.map(({ id, load, actual }) => ({ id, load, actual })),
    })),
    goals_without_data: goalsWithoutData,
  };
}

export function operationJson({
  spec,
  autoThrottle,
  paused,
  phase,
  error,
  updatedAt,
  throttleBytesPerSec,
  cancelRequested,
  progress,
  restart,
  driver,
}: OperationStatus): Json {
  const [logDir, task] = [logDirOf(spec), taskOf(spec)];
  return {
    kind: descriptionOf(spec).jsonKind,
    broker_ids: brokersNamedBy(spec),
    ...(logDir && { log_dir: dirRefJson(logDir) }),
    ...(spec.kind === "restart" && {
      restart: {
        done: restart?.doneIds ?? [],
        current: restart?.step?.nodeIds ?? [],
        stage: restart?.step?.stage ?? null,
      },
    }),
    task: task ? { kind: task.kind, broker_ids: task.brokerIds, reason: task.reason } : null,
    phase,
    error: error ?? null,
    updated_at: updatedAt,
    throttle_bytes_per_sec: throttleBytesPerSec,
    max_throttle_bytes_per_sec: autoThrottle?.mostBytesPerSec ?? null,
    cancel_requested: cancelRequested,
    paused,
    progress: progressJson(progress),
    driver: driver ? { host: driver.host, pid: driver.pid, renewed_at: driver.renewedAt } : null,
  };
}

function progressJson(progress: Progress | undefined): Json | null {
  if (!progress) return null;
  return {
    partitions_done: progress.partitionsDone,
    partitions_moving: progress.partitionsMoving,
    partitions_total: progress.partitionsTotal,
    bytes_copied: progress.bytesCopied,
    bytes_total: progress.bytesTotal,
    bytes_per_sec: progress.bytesPerSec ?? null,
    remaining_seconds: progress.remainingMs === undefined ? null : Math.ceil(progress.remainingMs / 1000),
    waiting_for: progress.waitingFor ?? null,
    moving: progress.movingNames ?? [],
  };
}
