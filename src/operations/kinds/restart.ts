import { pollUntil } from "../../model/clock.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { lateReplicas } from "../../model/cluster/observers.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Partition } from "../../model/cluster/snapshot.ts";
import { without } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { OperatorError } from "../../model/errors.ts";
import { operationCommand } from "../../model/operation/kinds.ts";
import type { Maintenance } from "../../model/operation/marks.ts";
import type { Reporter } from "../../model/operation/progress.ts";
import { warningsOnly } from "../../model/operation/progress.ts";
import type { KafkaNode, RestartProgress, RestartStep } from "../../model/operation/restart.ts";
import { nodeLabel } from "../../model/operation/restart.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import type { IntentOf } from "../../model/operation/spec.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersThat, nodesPhrase, nodesThat } from "../../model/words.ts";
import { NEEDS_DOWNTIME } from "../../plan/findings/stop-risks.ts";
import { restartSteps } from "../../plan/restart-order.ts";
import type { Environment } from "../environment.ts";
import type { Job } from "../lifecycle/job.ts";
import { isHalted, operationOf, waitOutPause } from "../lifecycle/job.ts";
import { checkStop, downFinding, downIds, nodesOf, readNodes, readStopFacts } from "../read/stop-check.ts";
import { catchUp } from "./catch-up.ts";
import { reorderLeaders } from "./maintenance.ts";
import { NodeWatch, notBackFinding } from "./node-watch.ts";

const UNSAFE_POLL_MS = 1000;
/** How long a cancel waits for brokers that are on their way back, so as to give them their leadership. */
const CANCEL_WAITS_MS = 30_000;

/** Restarts the nodes step by step. The record says how far a step has come, and the cluster whether a node has restarted. */
export async function driveRestart(job: Job, { brokerIds, by }: IntentOf<"restart">): Promise<void> {
  const { env, journal, shutdown: command } = job;
  if (typeof command === "string") throw new Error("a restart is driven without its command");
  while (!isHalted(job)) {
    const { doneIds, step } = progressOf(job);
    const left = without(brokerIds, doneIds);
    if (left.length === 0) return journal.write({ type: "phase", phase: "rebalanced" });
    if (step?.stage === "restoring") await restore(job, step, command);
    else if (step) await restart(job, step, command);
    else {
      const { stepGapMs } = operationOf(journal).spec.limits;
      if (stepGapMs && doneIds.length > 0) await waitFor(job, stepGapMs);
      const { nodes } = (await untilSafe(job, left, (known) => restartSteps(known, by)[0] ?? [])) ?? {};
      if (!nodes) return;
      const [nodeIds, brokers] = [nodes, nodes.filter(({ isBroker }) => isBroker)].map(idsOf) as [
        BrokerId[],
        BrokerId[],
      ];
      const restoredIds = without(brokers, journal.state.demoted);
      env.reporter.note(`Next: ${nodes.map(nodeLabel).join(", ")}. ${doneIds.length} of ${brokerIds.length} are done.`);
      await record(job, { stage: "demoting", nodeIds, brokerIds: brokers, restoredIds, marks: {}, stoppedIds: [] });
    }
  }
}

function progressOf({ journal }: Job): RestartProgress {
  return operationOf(journal).restart ?? { doneIds: [] };
}

function record(job: Job, step: RestartStep): Promise<void> {
  return job.journal.write({ type: "restart", restart: { ...progressOf(job), step } });
}

function idsOf(nodes: readonly KafkaNode[]): BrokerId[] {
  return nodes.map(({ id }) => id);
}

async function waitFor(job: Job, ms: number): Promise<void> {
  job.env.reporter.note(`Waiting ${formatDuration(ms)} (--wait-between).`);
  await pollUntil(job.env.clock, { everyMs: UNSAFE_POLL_MS, withinMs: ms, signal: job.env.signal }, () =>
    isHalted(job),
  );
}

/** Waits out a pause, and every moment at which stopping the nodes that `choose` picks would hurt. Undefined if halted. */
async function untilSafe(
  job: Job,
  ids: readonly BrokerId[],
  choose: (nodes: readonly KafkaNode[]) => readonly KafkaNode[] = (nodes) => nodes,
): Promise<{ nodes: readonly KafkaNode[]; hasWaited: boolean } | undefined> {
  const { env, journal } = job;
  let lastReason: string | undefined;
  for (let hasWaited = false; ; hasWaited = true) {
    if (await waitOutPause(job)) hasWaited = true;
    if (isHalted(job)) return undefined;
    const known = (await readNodes(env)).filter(({ id }) => ids.includes(id));
    const nodes = choose(known);
    const facts = await readStopFacts(env, idsOf(nodes));
    const { risks, unknowns } = checkStop(facts, idsOf(nodes), operationOf(journal).spec.limits.downtimeTopics);
    const lasting = risks.filter(({ code }) => code === NEEDS_DOWNTIME);
    if (lasting.length > 0) throw new OperatorError(lasting);
    const down =
      known.length > 0 ? downIds(nodesOf(facts, nodes), facts).filter((id) => idsOf(nodes).includes(id)) : ids;
    const [obstacle] = [...(down.length > 0 ? [downFinding(down)] : []), ...risks, ...unknowns];
    const reason = obstacle && reasonOf(obstacle);
    if (reason !== lastReason) journal.publish({ ...NO_PROGRESS, waitingFor: reason });
    if (reason !== undefined && reason !== lastReason) env.reporter.note(`Waiting: ${reason}`);
    if (!obstacle && !isHalted(job) && !operationOf(journal).paused) return { nodes, hasWaited };
    lastReason = reason;
    await env.clock.sleep(UNSAFE_POLL_MS, env.signal);
  }
}

const NO_PROGRESS = { partitionsDone: 0, partitionsMoving: 0, partitionsTotal: 0, bytesCopied: 0, bytesTotal: 0 };

function reasonOf({ message, details = [] }: Finding): string {
  const named = [...details.slice(0, 3), ...(details.length > 3 ? [`and ${details.length - 3} more`] : [])];
  return named.length > 0 ? `${message} ${named.join("; ")}.` : message;
}

/** Takes a step up to the point at which its nodes are shown to be new processes. */
async function restart(job: Job, recorded: RestartStep, command: Shutdown): Promise<void> {
  const { env, journal } = job;
  let dueIds = recorded.nodeIds;
  // An earlier run may have started the command. A node that is down may be recovering its logs, so it is waited for.
  if (recorded.stage === "restarting") {
    dueIds = await new NodeWatch(job, recorded, (step) => record(job, step)).afterInterruption(command.timeoutMs);
    if (isHalted(job)) return;
    if (dueIds.length === 0) return record(job, { ...recorded, stage: "restoring" });
    env.reporter.note(`Nothing shows that ${nodesPhrase(dueIds)} restarted, so the command is to run again.`);
  }

  await demote(job, recorded.brokerIds, command.timeoutMs);
  const canOthersLead = without(liveIds(await env.cluster.describeBrokers()), journal.state.demoted).length > 0;
  if (recorded.brokerIds.length > 0 && canOthersLead)
    await reorder(job, { variant: "demotion", brokerIds: recorded.brokerIds });
  const { nodes, hasWaited } = (await untilSafe(job, dueIds)) ?? {};
  // Kafka elects even a demoted broker when the others go down, so a wait is followed by another look at the leaders.
  if (!nodes || hasWaited) return;
  await demote(job, recorded.brokerIds, command.timeoutMs);
  const reachable = await reachableControllers(env, nodes);
  const mayStopUntilMs = env.clock.wallMs() + command.timeoutMs;
  const stoppedIds = without(recorded.nodeIds, dueIds);
  const step = {
    ...recorded,
    stage: "restarting",
    marks: await marksOf(env, nodes),
    stoppedIds,
    mayStopUntilMs,
  } as const;
  await record(job, step);
  if (isHalted(job) || operationOf(journal).paused) return record(job, recorded);
  journal.confirm();
  env.reporter.note(`Running the restart command for ${nodesPhrase(dueIds)}.`);
  await new NodeWatch(job, step, (seen) => record(job, seen)).run(command, nodes, reachable);
  if (!isHalted(job)) await record(job, { ...step, stage: "restoring" });
}

/** It takes a moment, so its progress is shown only when it is held up. */
function reorder(job: Job, maintenance: Maintenance): Promise<readonly Finding[]> {
  const { reporter } = job.env;
  const quiet: Reporter = {
    ...warningsOnly(reporter),
    note: (message) => reporter.note(message),
    progress: (progress) => progress.waitingFor && reporter.progress(progress),
  };
  return reorderLeaders({ ...job, env: { ...job.env, reporter: quiet } }, maintenance);
}

/** The service heals none of them for as long as their restart may take. */
async function demote({ env, journal }: Job, brokerIds: readonly BrokerId[], timeoutMs: number): Promise<void> {
  const stated = brokerIds.map((id) => journal.state.backByMs[id] ?? 0);
  const backByMs = Math.max(env.clock.wallMs() + timeoutMs, ...stated);
  if (brokerIds.length > 0) await journal.write({ type: "demote", brokerIds, backByMs });
}

async function reachableControllers({ cluster }: Environment, nodes: readonly KafkaNode[]): Promise<KafkaNode[]> {
  const controllers = nodes.filter(({ isBroker, host }) => !isBroker && host !== "");
  const ports = await Promise.all(controllers.map((node) => cluster.probePort(node)));
  return controllers.filter((_, at) => ports[at] === "open");
}

async function marksOf({ cluster }: Environment, nodes: readonly KafkaNode[]): Promise<RestartStep["marks"]> {
  const quorum = nodes.some(({ isBroker }) => !isBroker) ? await cluster.describeQuorum() : undefined;
  const marks: Record<string, number> = {};
  for (const { id, isBroker } of nodes) {
    const epoch = id === quorum?.leaderId ? quorum.leaderEpoch : undefined;
    const mark = isBroker ? await cluster.markProcess(id) : epoch;
    if (mark !== undefined) marks[id] = mark;
  }
  return marks;
}

async function restore(job: Job, step: RestartStep, { timeoutMs }: Shutdown): Promise<void> {
  const { env, journal } = job;
  if (step.brokerIds.length > 0)
    await catchUp(job, step.brokerIds, (down) => notBackFinding(down, timeoutMs), timeoutMs);
  if (!isHalted(job)) await giveLeadershipBack(job, step.restoredIds);
  if (isHalted(job)) return;
  await journal.write({ type: "restart", restart: { doneIds: [...progressOf(job).doneIds, ...step.nodeIds] } });
  env.reporter.note(
    `${nodesThat(step.nodeIds, "has", "have")} restarted${step.brokerIds.length > 0 ? ", and caught up" : ""}.`,
  );
}

async function giveLeadershipBack(job: Job, brokerIds: readonly BrokerId[]): Promise<void> {
  if (brokerIds.length === 0) return;
  await job.journal.write({ type: "restore", brokerIds });
  for (const finding of await reorder(job, { variant: "restoration", brokerIds })) job.env.reporter.warn(finding);
}

/** For a cancel. Brokers that are not back in sync soon stay demoted. */
export async function revertRestart(job: Job): Promise<void> {
  const { env, journal } = job;
  const ids = progressOf(job).step?.restoredIds ?? [];
  if (ids.length === 0) return;
  const areInSync = async (): Promise<boolean> => {
    const facts = await readStopFacts(env, ids);
    const lags = (partition: Partition): boolean =>
      partition.leader !== null && lateReplicas(facts, partition).some((id) => ids.includes(id));
    return without(ids, liveIds(facts)).length === 0 && !facts.partitions.some(lags);
  };
  const withinMs = operationOf(journal).error === undefined ? CANCEL_WAITS_MS : 0;
  if (await pollUntil(env.clock, { everyMs: UNSAFE_POLL_MS, withinMs, signal: env.signal }, areInSync)) {
    await giveLeadershipBack(job, ids);
    return journal.write({ type: "restart", restart: { doneIds: progressOf(job).doneIds } });
  }
  env.reporter.warn({
    code: "STAYS_DEMOTED",
    message: `${brokersThat(ids, "is", "are")} down or out of sync, and ${ids.length === 1 ? "stays" : "stay"} demoted.`,
    next: `To give the leadership back, run ${operationCommand({ kind: "restoration", brokerIds: ids }, "run")}.`,
  });
}
