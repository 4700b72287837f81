import { liveIds } from "../../model/cluster/cluster.ts";
import { type BrokerId, isOwnTopic, partitionName } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { unique } from "../../model/collections.ts";
import { type Finding, isRetriable, OperatorError } from "../../model/errors.ts";
import { operationPhrase, taskPhrase } from "../../model/operation/kinds.ts";
import { isRunningPhase } from "../../model/operation/operation.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import { levelsUnevenLoad } from "../../model/operation/service.ts";
import { type OwnTask, taskOf } from "../../model/operation/spec.ts";
import { formatBytes, formatRate } from "../../model/units.ts";
import { brokersPhrase, counted } from "../../model/words.ts";
import { asIfCancelled } from "../../operations/lifecycle/preemption.ts";
import { PHASE_WORDS } from "../../report/text/status.ts";
import { runningOperation } from "../../state/fold.ts";
import { historyOf, partitionsInCooldown } from "../../state/history.ts";
import { awaitedBrokers } from "../../state/marks.ts";
import type { Operation, PastOperation } from "../../state/records.ts";
import type { ServiceContext } from "../context.ts";
import type { LeaseLoop } from "../lease-loop.ts";
import { SAMPLES_KEPT } from "../samples/traffic-history.ts";
import { withFilled } from "../watch/roles.ts";
import type { ClusterObservation } from "../watch/watch.ts";
import { TaskBackoff } from "./backoff.ts";
import { type Decision, decide } from "./policy.ts";
import { isNothingToDo, planTask, type TaskPlan } from "./task-plan.ts";

/** Brokers may show the old replica lists for a moment after an operation. */
const AFTER_OPERATION_MS = 5000;
/** Whoever has cancelled an operation is likely to follow it with another. */
const AFTER_CANCEL_MS = 30_000;

/** Puts the policy's decisions into effect, as requests that the lease holder carries out like anyone's. */
export class TaskScheduler {
  readonly backoff: TaskBackoff;
  /** Undefined until the first decision. */
  findings: readonly Finding[] | undefined;
  private endedId: string | undefined;
  private stoppedId: string | undefined;
  private quietUntilMs = 0;
  private beingRemoved: readonly BrokerId[] = [];

  constructor(
    private readonly service: ServiceContext,
    private readonly leaseLoop: LeaseLoop,
  ) {
    this.backoff = new TaskBackoff(service.env.clock);
  }

  /** Takes note of how each operation has ended, once. Several may end between two cycles. */
  noteEndings(): void {
    const { state, env } = this.service;
    // The cancel of a removal that has ended is no operation.
    if (this.beingRemoved.some((id) => state.removals[id]?.phase === "cancelled"))
      this.quietUntilMs = env.clock.monotonicMs() + AFTER_CANCEL_MS;
    this.beingRemoved = state.excludedByRemoval;
    const newest = runningOperation(state) ? state.history[0] : state.operation;
    if (!newest || newest.id === this.endedId) return;
    const ended = historyOf(state).filter(({ phase }) => !isRunningPhase(phase));
    const noted = ended.findIndex(({ id }) => id === this.endedId);
    for (const [at, operation] of [...ended.slice(0, noted < 0 ? undefined : noted).entries()].reverse())
      this.noteEnding(operation, ended[at + 1]);
  }

  private noteEnding(operation: PastOperation, before: PastOperation | undefined): void {
    const { env, watch, events } = this.service;
    this.endedId = operation.id;
    const { id, spec, phase, error, cancelReason, updatedAt } = operation;
    const [task, undone] = [taskOf(spec), taskOf(before?.spec)];
    // Only of one that ended before this service began is the age taken from another machine's clock.
    const agoMs = watch.observation ? 0 : Math.max(0, env.clock.wallMs() - Date.parse(updatedAt));
    const quietMs = phase === "cancelled" && id !== this.stoppedId ? AFTER_CANCEL_MS : AFTER_OPERATION_MS;
    this.quietUntilMs = Math.max(this.quietUntilMs, env.clock.monotonicMs() + quietMs - agoMs);
    if (watch.observation) {
      const why = error ?? (phase === "cancelled" && cancelReason ? `The reason: ${cancelReason}.` : "");
      const message = `The ${operationPhrase(operation.spec)} has ended: ${PHASE_WORDS[phase]}. ${why}`.trim();
      events.event(phase === "failed" ? "error" : "info", { code: "OPERATION_ENDED", message }, { id, phase });
    }
    if (spec.kind === "rollback" && undone) this.backoff.cancel(undone, agoMs);
    if (!task) return;
    if (phase === "failed") this.backoff.fail(task, "failed", [{ code: "FAILED", message: error ?? "" }], agoMs);
    else if (phase !== "cancelled") this.backoff.succeed(task.kind);
    else if (cancelReason === undefined) this.backoff.cancel(task, agoMs);
  }

  /** `rescan` is given where the observation is from an earlier cycle, and so too old to move anything by. */
  async act(observation: ClusterObservation, rescan: (() => Promise<ClusterObservation>) | undefined): Promise<void> {
    const { service } = this;
    const { action, findings } = this.decide(observation);
    this.findings = findings;
    if (observation.isLevel || !levelsUnevenLoad(service.settings)) this.backoff.endCooldown("balance");
    if (action.kind === "wait" || !(service.leads || service.options.dryRun)) return;
    const { operation } = service.state;
    const running = runningOperation(service.state);
    if (running ? service.options.dryRun : service.env.clock.monotonicMs() < this.quietUntilMs) return;
    // One that has ended during this cycle is noted in the next.
    if (!running && operation?.id !== this.endedId) return;
    if (action.kind !== "stop" && rescan) return this.act(await rescan(), undefined);

    if (action.kind === "stop") return running && this.stop(running, action.reason);
    const { task } = action;
    try {
      if (!running) await this.start(task, observation);
      else if (action.kind === "join") await this.join(task, running);
      else {
        // Nothing is stopped for a task that could not run.
        await this.plan(task, observation, new Set(), asIfCancelled(observation.health.snapshot, running));
        await this.stop(running, `the ${taskPhrase(task)} comes first`);
      }
    } catch (error) {
      await this.noteNoPlan(task, observation, refusalOf(error));
    }
  }

  /**
   * Needs no look at the cluster, so it works while the cycles are slow or fail. A task that is about to be taken on
   * may have lost its reason while nobody led, and must start no move then.
   */
  async stopIfUnwanted(isTakingOn: boolean): Promise<void> {
    const { settings, running, watch } = this.service;
    if (running?.spec.kind !== "task" || running.cancelRequested) return;
    if (!settings.enabled) return this.stop(running, "self-balancing was switched off");
    const action = isTakingOn && watch.observation ? this.decide(watch.observation).action : undefined;
    if (action?.kind === "stop") await this.stop(running, action.reason);
  }

  private decide({ health, imbalances }: ClusterObservation): Decision {
    const { settings, watch, options, env, state } = this.service;
    return decide({
      health,
      settings,
      roles: watch.knownBrokers.roles,
      goneForMs: watch.clocks.goneForMs,
      awaited: awaitedBrokers(state, env.clock.wallMs()),
      sinceReturnMs: watch.sinceReturnMs,
      imbalances,
      unevenForMs: options.unevenForMs,
      window: options.window,
      wallMs: env.clock.wallMs(),
      running: runningOperation(state),
      heldBack: this.backoff.kinds,
    });
  }

  private async noteNoPlan(task: OwnTask, observation: ClusterObservation, error: OperatorError): Promise<void> {
    const { watch } = this.service;
    if (task.kind === "fill" && isNothingToDo(error) && !task.brokerIds.some((id) => isLeftEmpty(observation, id))) {
      this.backoff.succeed(task.kind);
      watch.knownBrokers = withFilled(watch.knownBrokers, task.brokerIds);
      return;
    }
    const known = this.backoff.cooldownOf(task.kind);
    if (known) return this.backoff.awaitCooldown(task, known);
    const cooldowns = this.cooldownFor(task);
    // Only a plan that may move the partitions in cooldown shows whether they are all that is in the way.
    const unhindered = cooldowns.size > 0 ? await this.plan(task, observation, new Set()).catch(refusalOf) : error;
    if (unhindered instanceof OperatorError) return this.backoff.fail(task, "is not possible now", unhindered.findings);
    const inCooldown = unhindered.summary.moves.filter((move) => cooldowns.has(partitionName(move)));
    if (inCooldown.length === 0) return this.backoff.fail(task, "is not possible now", error.findings);
    const untilMs = inCooldown.reduce(
      (latestMs, move) => Math.max(latestMs, cooldowns.get(partitionName(move)) ?? 0),
      0,
    );
    this.backoff.awaitCooldown(task, { partitions: inCooldown, untilWallMs: untilMs });
  }

  /** The partitions that this task leaves alone, each with the wall time at which that ends. */
  private cooldownFor({ kind }: OwnTask): Map<string, number> {
    const { env, state, watch } = this.service;
    const wallMs = env.clock.wallMs();
    const cooldowns = kind === "balance" ? [...partitionsInCooldown(state, wallMs), ...watch.cooldowns] : [];
    return new Map(cooldowns.filter(([, untilMs]) => untilMs > wallMs).sort(([, a], [, b]) => a - b));
  }

  private async start(task: OwnTask, observation: ClusterObservation): Promise<void> {
    const { service } = this;
    const [lastId, settings] = [service.state.operation?.id, service.settings];
    const { summary, submission, warnings } = await this.plan(
      task,
      observation,
      new Set(this.cooldownFor(task).keys()),
    );
    this.backoff.endCooldown(task.kind);
    if (service.options.dryRun) {
      const message = `Dry run: would begin the ${taskPhrase(task)}. ${task.reason}`;
      return this.backoff.noteDryRun(task, { code: "WOULD_BEGIN", message, details: [sizePhrase(summary)] });
    }
    // Planning takes a while on a large cluster.
    await service.watch.checkBrokers(service.state, settings);
    await service.log.refresh();
    const isStillDue = task.kind !== "heal" || task.brokerIds.every((id) => this.isOverdue(id));
    if (!isStillDue || !service.leads || service.state.operation?.id !== lastId || service.settings !== settings)
      return;
    const { operation } = await service.log.request({ type: "submit", operation: submission }, service.env.origin);
    if (operation?.id !== submission.id) return;
    service.events.event(
      "info",
      { code: "TASK_BEGUN", message: `Beginning the ${taskPhrase(task)}. ${task.reason} ${sizePhrase(summary)}` },
      { id: submission.id, task: task.kind, broker_ids: task.brokerIds },
    );
    for (const finding of warnings) service.events.warn(finding);
  }

  private isOverdue(id: BrokerId): boolean {
    const { watch, settings } = this.service;
    return (watch.clocks.goneForMs[id] ?? -Infinity) >= settings.brokerFailureThresholdMs;
  }

  /** What has begun goes on, and the rest is planned again for all of the new brokers. */
  private join(arrivals: OwnTask, { id }: Operation): Promise<void> {
    const { service } = this;
    return this.leaseLoop.amend(async (journal) => {
      const observation = await service.watch.scan(service.state, service.settings);
      const running = runningOperation(journal.state);
      if (running?.id !== id || running.spec.kind !== "task") return;
      const task = { ...arrivals, brokerIds: unique([...running.spec.task.brokerIds, ...arrivals.brokerIds]) };
      const started = new Set(running.started);
      const kept = running.rounds.at(-1)?.filter((move) => started.has(partitionName(move))) ?? [];
      const { summary, submission } = await this.plan(arrivals, observation, started);
      await journal.write({ type: "planned", moves: [...kept, ...submission.moves], task });
      service.events.event(
        "info",
        {
          code: "TASK_JOINED",
          message: `The service is now filling ${brokersPhrase(task.brokerIds)}. ${sizePhrase(summary)}`,
        },
        { id, task: task.kind, broker_ids: task.brokerIds },
      );
    });
  }

  private async stop(running: Operation, reason: string): Promise<void> {
    this.stoppedId = running.id;
    await this.service.log.request({ type: "cancel", operationId: running.id, reason });
    const message = `Stopping the ${operationPhrase(running.spec)}: ${reason}.`;
    this.service.events.event("info", { code: "TASK_STOPPING", message }, { id: running.id });
  }

  private plan(
    task: OwnTask,
    observation: ClusterObservation,
    pinned: ReadonlySet<string>,
    snapshot: Snapshot = observation.health.snapshot,
  ): Promise<TaskPlan> {
    const { env, watch, settings, options } = this.service;
    return planTask(env, {
      task,
      observation,
      snapshot: watch.withLoad(snapshot, this.service.state, SAMPLES_KEPT),
      planning: watch.planningOptions(settings),
      pinned,
      options,
    });
  }
}

/** Throws what may pass by itself, and any bug. */
function refusalOf(error: unknown): OperatorError {
  if (!(error instanceof OperatorError) || isRetriable(error)) throw error;
  return error;
}

/** It holds nothing, our own topics aside, although the cluster has replicas enough to go round. */
function isLeftEmpty({ snapshot }: ClusterObservation, id: BrokerId): boolean {
  const holders = snapshot.partitions.flatMap(({ topic, replicas }) => (isOwnTopic(topic) ? [] : replicas));
  return !holders.includes(id) && holders.length >= liveIds(snapshot).length;
}

function sizePhrase({ moves, bytesToCopy, throttleBytesPerSec }: PlanSummary): string {
  return `${counted(moves.length, "partition")} to move, ${formatBytes(bytesToCopy)} to copy at ${formatRate(throttleBytesPerSec)} per broker.`;
}
