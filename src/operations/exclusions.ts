import type { Acl } from "../model/cluster/acl.ts";
import { liveIds } from "../model/cluster/cluster.ts";
import type { BrokerId } from "../model/cluster/partition.ts";
import type { Snapshot } from "../model/cluster/snapshot.ts";
import { without } from "../model/collections.ts";
import { DEFAULT_SETTINGS, type Settings } from "../model/config/settings.ts";
import { OperatorError } from "../model/errors.ts";
import { operationCommand } from "../model/operation/kinds.ts";
import type { ExclusionChange } from "../model/operation/marks.ts";
import { warningsOnly } from "../model/operation/progress.ts";
import { leavingOf } from "../model/operation/spec.ts";
import { brokersThat } from "../model/words.ts";
import { PlanningContext, plainOptions } from "../plan/context.ts";
import { openOperations } from "../state/fold.ts";
import { areCordonsDue } from "../state/marks.ts";
import type { Request, State } from "../state/records.ts";
import type { StateLog } from "../state/state-log.ts";
import { checkAcls, stateWriteAcls } from "./checks/acls.ts";
import { syncCordons, wantedCordons } from "./cordons.ts";
import { type Environment, retryBriefly, retryUntilStopped } from "./environment.ts";
import { underLease } from "./lifecycle/take-lease.ts";
import { scanCluster } from "./read/scan.ts";
import { snapshotOf } from "./read/snapshot.ts";
import { goneBrokers } from "./read/survey.ts";
import { offeringStateFile, openState, type StateStore, statesOf } from "./store/open.ts";
import { checkStateTopic, readyStateTopic } from "./store/state-topic.ts";

export interface ExclusionOptions {
  readonly dryRun?: boolean;
  /** For a state topic that has yet to be created. */
  readonly settings?: Settings;
}

/**
 * Keeps new replicas off brokers until they are included again. Returns once the lease holder, or else this process,
 * has set the cordons. A service may call it too, as long as it goes on with `keepingCordons` or `syncCordons`.
 */
export async function excludeBrokers(
  env: Environment,
  ids: readonly BrokerId[],
  reason: string | undefined,
  { dryRun = false, settings = DEFAULT_SETTINGS }: ExclusionOptions = {},
): Promise<ExclusionChange> {
  const store = await openState(env);
  const snapshot = await retryBriefly(env, () => readBrokers(env, store, ids, settings));
  refuseExclusion(snapshot, ids);
  const changed = ids.filter((id) => !(id in store.log.state.excludedByOperator));
  const mayChange = await checkAcls(env, await markingAcls(env), dryRun);
  const others = snapshot.brokers.map((broker) => (ids.includes(broker.id) ? { ...broker, excluded: true } : broker));
  const context = new PlanningContext({ ...snapshot, brokers: others }, plainOptions(settings));
  if (dryRun && mayChange) await offeringStateFile(checkStateTopic(env, context));
  if (!dryRun && !env.openStateFile) await offeringStateFile(retryBriefly(env, () => readyStateTopic(env, context)));
  if (!dryRun) await record(env, store.log, { type: "exclude", brokerIds: ids, reason });
  return changeOf(env, store.log.state, "exclude", ids, changed, dryRun);
}

/** Lifts an operator's exclusion. That of a removal is lifted only by cancelling it. */
export async function includeBrokers(
  env: Environment,
  ids: readonly BrokerId[],
  { dryRun = false }: ExclusionOptions = {},
): Promise<ExclusionChange> {
  const store = await openState(env);
  const { log, shared } = store;
  const changed = ids.filter((id) => id in log.state.excludedByOperator);
  const scan = await retryBriefly(env, () => scanCluster(env.cluster));
  await goneBrokers(env, scan, statesOf(store), without(ids, changed));
  for (const state of statesOf(store)) refuseLeaving(state, ids);
  const elsewhere = ids.filter((id) => shared && id in shared.excludedByOperator);
  if (elsewhere.length > 0) {
    throw new OperatorError({
      code: "EXCLUDED_IN_STATE_TOPIC",
      message: `${brokersThat(elsewhere, "is", "are")} excluded in the state topic, which a state file cannot change.`,
      next: "Run this without --state-file.",
    });
  }
  // Also with nothing to lift: a broker that was down at the time has kept its cordon.
  const isOnRecord = changed.length > 0 || log.state.cordonsAsked > 0;
  if (isOnRecord) await checkAcls(env, await markingAcls(env), dryRun);
  if (!dryRun && isOnRecord) await record(env, log, { type: "include", brokerIds: ids });
  return changeOf(env, log.state, "include", ids, changed, dryRun);
}

async function markingAcls(env: Environment): Promise<Acl[]> {
  return [...stateWriteAcls(env), ...((await env.cluster.canCordon()) ? [{ operation: "AlterConfigs" } as const] : [])];
}

async function readBrokers(
  env: Environment,
  store: StateStore,
  ids: readonly BrokerId[],
  settings: Settings,
): Promise<Snapshot> {
  const scan = await scanCluster(env.cluster);
  // With no record to excuse them, ids that Kafka does not know are refused.
  await goneBrokers(env, scan, [], ids);
  return snapshotOf(env.cluster, scan, statesOf(store), plainOptions(settings));
}

export function refuseExclusion({ brokers }: Snapshot, ids: readonly BrokerId[]): void {
  if (brokers.some(({ id, live, excluded, cordoned }) => live && !excluded && !cordoned && !ids.includes(id))) return;
  throw new OperatorError({
    code: "NO_BROKER_LEFT",
    message: "That would leave no live broker open to new replicas, so no topic could be created.",
    next: "Exclude fewer brokers, or first include others with kafka-rebalance-cluster --include.",
  });
}

function refuseLeaving(state: State, ids: readonly BrokerId[]): void {
  const running = openOperations(state).flatMap(({ spec }) => leavingOf(spec));
  const leaving = ids.filter((id) => state.excludedByRemoval.includes(id) || running.includes(id));
  if (leaving.length === 0) return;
  const brokerIds = leaving.some((id) => running.includes(id)) ? running : leaving;
  throw new OperatorError({
    code: "BEING_REMOVED",
    message: `${brokersThat(leaving, "is", "are")} being removed, and must stay closed to new replicas.`,
    next: `To give up the removal, run ${operationCommand({ kind: "removal", brokerIds }, "cancel")}.`,
  });
}

async function record(env: Environment, log: StateLog, request: Request): Promise<void> {
  const { cordonsAsked } = await offeringStateFile(retryBriefly(env, () => log.request(request, env.origin)));
  const quiet: Environment = {
    ...env,
    // Were this the holder's own id, the claim would take the lease from under it.
    self: { ...env.self, id: `${env.self.id}-cordons`, service: false },
    reporter: warningsOnly(env.reporter),
  };
  await underLease(
    quiet,
    log,
    ({ cordonsSynced }) => cordonsSynced < cordonsAsked,
    (journal) => retryUntilStopped(env, () => syncCordons(env, journal)),
  );
}

async function changeOf(
  { cluster, signal }: Environment,
  state: State,
  action: ExclusionChange["action"],
  brokerIds: readonly BrokerId[],
  changed: readonly BrokerId[],
  dryRun: boolean,
): Promise<ExclusionChange> {
  const down = without(brokerIds, liveIds(await cluster.describeBrokers()));
  return {
    action,
    brokerIds,
    changed,
    canCordon: await cluster.canCordon(),
    down,
    deferred: action === "exclude" && !dryRun ? without(brokerIds, [...wantedCordons(state), ...down]) : [],
    finished: !dryRun && !(signal.aborted && areCordonsDue(state)),
  };
}
