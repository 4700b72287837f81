import type { Health } from "../../model/health.ts";
import { auditJson } from "../audit.ts";
import type { Json } from "./findings.ts";
import { dirRefJson } from "./log-dirs.ts";
import { balancerStatusJson } from "./operations.ts";
import { throttlesJson } from "./reassignment.ts";

/** Null is what could not be seen. */
export function healthJson({
  clusterId,
  takenAt,
  problems,
  gaps,
  brokers,
  quorum,
  partitions,
  throttles,
  operations,
}: Health): Json {
  const { findings, not_checked } = auditJson({ title: "", summary: [], findings: problems, gaps, ignored: [] });
  return {
    result: problems.length > 0 ? "unhealthy" : "healthy",
    cluster_id: clusterId ?? null,
    taken_at: takenAt ?? null,
    problems: findings,
    not_checked,
    brokers: brokers.map(
      ({ id, rack, state, replicaBytes, diskBytes, diskLoad, replicas, leaders, demoted, excluded, cordoned }) => ({
        id,
        rack: rack ?? null,
        state: { up: "live", down: "dead", unreachable: "unreachable" }[state],
        replica_bytes: replicaBytes ?? null,
        disk_bytes: diskBytes ?? null,
        disk_load: diskLoad ?? null,
        replicas,
        actual_leaders: leaders,
        demoted,
        excluded,
        cordoned,
      }),
    ),
    controller_quorum: quorum
      ? {
          voters: quorum.voters,
          behind: quorum.behind,
          leader: quorum.leaderId ?? null,
          dynamic: quorum.isDynamic ?? null,
        }
      : null,
    topics: partitions.topics,
    partitions: {
      total: partitions.total,
      offline: partitions.offline,
      under_min_isr: partitions.underMinIsr ?? null,
      under_replicated: partitions.underReplicated,
      moving: partitions.moving ?? null,
      changing_log_dir: partitions.changingLogDir,
    },
    throttles: throttles ? throttlesJson(throttles) : null,
    operations: operations
      ? {
          ...balancerStatusJson(operations),
          closed_log_dirs: (operations.dirs ?? []).filter(({ removal }) => removal?.closed).map(dirRefJson),
        }
      : null,
  };
}
