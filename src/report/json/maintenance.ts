import { policyDocument } from "../../model/cluster/placement-policy.ts";
import { without } from "../../model/collections.ts";
import type { ExclusionChange, Marks } from "../../model/operation/marks.ts";
import type { Json } from "./findings.ts";

export function marksJson({ demoted, backByMs = {}, exclusions, placement }: Marks): Json {
  return {
    demoted,
    due_back: Object.entries(backByMs).map(([id, atMs]) => ({
      broker_id: Number(id),
      by: new Date(atMs).toISOString(),
    })),
    excluded: exclusions.map(({ brokerId, reason }) => ({ broker_id: brokerId, reason })),
    placement: placement && policyDocument(placement),
  };
}

export function exclusionJson(
  { action, brokerIds, changed, canCordon, down, deferred, finished }: ExclusionChange,
  dryRun: boolean,
): Json {
  const result = finished ? `${action}d` : "unfinished";
  const cordoned = action === "exclude" && canCordon && finished ? without(brokerIds, [...down, ...deferred]) : [];
  return { result: dryRun ? "planned" : result, broker_ids: brokerIds, changed, cordoned };
}
