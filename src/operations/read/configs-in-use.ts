import type { Clock } from "../../model/clock.ts";
import { type Cluster, liveIds } from "../../model/cluster/cluster.ts";
import { STATE_TOPIC } from "../../model/cluster/partition.ts";
import type { Change } from "../../model/config/change.ts";
import {
  CORDON_KEY,
  configName,
  LIST_KEYS,
  LOG_DIR_RATE_KEY,
  RATE_KEYS,
  topicResource,
} from "../../model/config/keys.ts";
import { OperatorError } from "../../model/errors.ts";
import { StateLog } from "../../state/state-log.ts";
import { Disks } from "./log-dirs.ts";

/** Those changes that touch a throttle of a running move, or a config that an operation of ours will put back. */
export async function changesInUse(cluster: Cluster, clock: Clock, changes: readonly Change[]): Promise<Change[]> {
  const [reassignments, state] = await Promise.all([
    cluster.listReassignments(),
    new StateLog(cluster.openLog(STATE_TOPIC), clock).refresh().catch((error: unknown) => {
      // Without the state, a cordon that is in use cannot be told from a stale one.
      if (error instanceof OperatorError && !changes.some(({ key }) => key === CORDON_KEY)) return undefined;
      throw error;
    }),
  ]);
  // Any move may be living on the default rate.
  const brokers = new Set(reassignments.flatMap(({ replicas }) => [...replicas.map(String), ""]));
  const changingDirs = changes.some(({ key }) => key === LOG_DIR_RATE_KEY)
    ? (await Disks.read(cluster, liveIds(await cluster.describeBrokers()))).leaving()
    : [];
  const inUse = new Set(
    [
      ...changingDirs.flatMap(({ broker }) =>
        [String(broker), ""].map((name) => ({ resource: { type: "broker", name } as const, key: LOG_DIR_RATE_KEY })),
      ),
      ...reassignments.flatMap(({ topic }) => LIST_KEYS.map((key) => ({ resource: topicResource(topic), key }))),
      ...[...brokers].flatMap((name) => RATE_KEYS.map((key) => ({ resource: { type: "broker", name } as const, key }))),
      ...Object.values(state?.undo ?? {}),
    ].map(configName),
  );
  return changes.filter(({ entity, key }) => {
    if (entity.type !== "topics" && entity.type !== "brokers") return false;
    const type = entity.type === "topics" ? "topic" : "broker";
    return inUse.has(configName({ resource: { type, name: entity.name ?? "" }, key }));
  });
}
