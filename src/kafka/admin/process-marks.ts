import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Router } from "../connection/router.ts";
import { CODE } from "../protocol/error-codes.ts";
import { fetch } from "../protocol/record-apis.ts";

/**
 * No request tells when a broker was started. But an empty fetch session lives in its memory alone, so one that is
 * still there shows the same process to any machine. It needs no ACL, and is the first that a full cache evicts.
 */

const NO_SESSION = 0;
const EPOCH = { open: 0, close: -1, neverExpected: 2 ** 30 };

export async function markProcess(router: Router, id: BrokerId): Promise<number | undefined> {
  const { sessionId } = await fetchNothing(router, id, NO_SESSION, EPOCH.open);
  return sessionId === NO_SESSION ? undefined : sessionId;
}

export async function isSameProcess(router: Router, id: BrokerId, mark: number): Promise<boolean | undefined> {
  const { errorCode } = await fetchNothing(router, id, mark, EPOCH.neverExpected);
  if (errorCode === CODE.INVALID_FETCH_SESSION_EPOCH) return true;
  if (errorCode !== CODE.FETCH_SESSION_ID_NOT_FOUND) return undefined;
  // A cache with no room for another session may have evicted ours. So, rarely, may one that makes room by evicting.
  const probe = await markProcess(router, id);
  if (probe === undefined) return undefined;
  await fetchNothing(router, id, probe, EPOCH.close);
  return false;
}

function fetchNothing(
  router: Router,
  id: BrokerId,
  sessionId: number,
  sessionEpoch: number,
): Promise<{ errorCode: number; sessionId: number }> {
  const nothing = { maxWaitMs: 0, minBytes: 0, maxBytes: 0, topics: [], forgottenTopics: [] };
  return router.broker(id, (link) =>
    link.send(fetch, { ...nothing, replicaId: -1, isolationLevel: 0, sessionId, sessionEpoch }),
  );
}
