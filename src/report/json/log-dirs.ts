import type { DirChange, DirLoad, DirRef } from "../../model/cluster/log-dirs.ts";
import { type DirStatus, isEmpty } from "../../model/operation/operation.ts";
import type { Json } from "./findings.ts";

export function dirRefJson({ brokerId, path }: DirRef): Json {
  return { broker_id: brokerId, path };
}

/** These two add nothing where there is nothing to tell. */
export function dirChangesJson(dirs: readonly DirChange[] = []): Json {
  const load = ({ replicas, bytes, usedBytes, inBand, pastLimit }: DirLoad): Json => ({
    replicas,
    bytes,
    volume_used_bytes: usedBytes,
    in_band: inBand,
    past_limit: pastLimit,
  });
  const described = dirs.map(({ brokerId, path, state, volume, diskBytes, before, after }) => ({
    broker_id: brokerId,
    path,
    state,
    volume: volume ?? null,
    disk_bytes: diskBytes ?? null,
    before: load(before),
    after: load(after),
  }));
  return dirs.length > 0 ? { directories: described } : {};
}

export function dirStatusesJson(dirs: readonly DirStatus[] = []): Json {
  const described = dirs.map(({ brokerId, path, removal, remaining }) => ({
    broker_id: brokerId,
    path,
    phase: removal?.phase === "rebalanced" ? "emptied" : (removal?.phase ?? null),
    closed: removal?.closed ?? false,
    error: removal?.error ?? null,
    updated_at: removal?.updatedAt ?? null,
    ...(remaining && { empty: isEmpty(remaining), replicas: remaining.replicas.length + remaining.unassigned.length }),
  }));
  return dirs.length > 0 ? { directories: described } : {};
}
