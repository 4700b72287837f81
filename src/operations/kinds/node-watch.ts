import type { Instant } from "../../model/clock.ts";
import { deadline, instant, msSince, pollUntil } from "../../model/clock.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { QuorumState } from "../../model/cluster/quorum.ts";
import { sameMembers } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import { OperatorError, unlessUnavailable } from "../../model/errors.ts";
import type { KafkaNode, RestartStep } from "../../model/operation/restart.ts";
import type { Shutdown } from "../../model/operation/shutdown.ts";
import { formatDuration } from "../../model/units.ts";
import { nodesPhrase, nodesThat } from "../../model/words.ts";
import type { Job } from "../lifecycle/job.ts";
import { isHalted } from "../lifecycle/job.ts";

const POLL_MS = 250;
/** A running controller fetches at least twice a second. A shorter silence could be a pause, and proves no restart. */
const SILENT_AFTER_MS = 1500;
/** A command may only ask for the restart, as deleting a pod does. With no leaders to hand over, a node stops in seconds. */
const STOPS_WITHIN_MS = 120_000;

/** "old" is up, and nothing shows that it has restarted. */
type NodeStatus = "down" | "old" | "new";

/** Tells from the cluster whether the nodes of a step have really restarted, whatever their command says. */
export class NodeWatch {
  private readonly stopped: Set<BrokerId>;
  private readonly statuses = new Map<BrokerId, NodeStatus>();
  /** By controller: its last fetch, and when we first saw that, both by the clock of the quorum's leader in one epoch. */
  private readonly heard = new Map<BrokerId, { epoch: number; lastHeardMs: number; sinceMs: number }>();
  /** The controllers whose ports could be reached before the command. */
  private reachable: readonly KafkaNode[] = [];
  /** When the previous look began. */
  private lookedAt: Instant | undefined;
  private isUnsaved = false;

  constructor(
    private readonly job: Job,
    private step: RestartStep,
    private readonly save: (step: RestartStep) => Promise<void>,
  ) {
    this.stopped = new Set(step.stoppedIds);
  }

  /** Runs the command, and returns once the nodes are back or the job is halted. A command is never cut off for a halt. */
  async run(command: Shutdown, nodes: readonly KafkaNode[], reachable: readonly KafkaNode[]): Promise<void> {
    const { clock } = this.job.env;
    const giveUpAtMs = clock.monotonicMs() + command.timeoutMs;
    const timeout = deadline(clock, command.timeoutMs, new AbortController().signal);
    for (const id of this.step.nodeIds) this.statuses.set(id, this.stopped.has(id) ? "new" : "old");
    [this.reachable, this.lookedAt] = [reachable, instant(clock)];
    let failure: string | undefined;
    const running = command.stop(nodes, timeout.signal).then((result) => {
      failure = result && (timeout.signal.aborted ? `was ended after ${timeLimitOf(command.timeoutMs)}` : result);
      timeout.clear();
    });
    try {
      await pollUntil(clock, { everyMs: POLL_MS, signal: timeout.signal }, () => this.look().then(() => false));
    } finally {
      await running;
    }
    await this.look();
    const stopsWithinMs = failure ? 0 : Math.min(giveUpAtMs - clock.monotonicMs(), STOPS_WITHIN_MS);
    await this.amend({ mayStopUntilMs: clock.wallMs() + stopsWithinMs });
    if (failure && !this.job.env.signal.aborted) throw new OperatorError(this.commandFailed(failure));

    const stopsByMs = clock.monotonicMs() + stopsWithinMs;
    const isOverdue = (): boolean =>
      clock.monotonicMs() >= (this.idsThatAre("down").length > 0 ? giveUpAtMs : stopsByMs);
    await this.until(() => this.idsThatAre("new").length === this.step.nodeIds.length || isOverdue());
    this.refuseDown(command.timeoutMs);
    const old = this.idsThatAre("old");
    if (old.length === 0 || isHalted(this.job)) return;
    throw new OperatorError({
      code: "NOT_RESTARTED",
      message: `The restart command succeeded, but ${nodesPhrase(old)} did not restart.`,
      next: "Check that the command acts on BALLAST_BROKER_IDS or BALLAST_BROKER_HOSTS, and run this again with one that does.",
    });
  }

  /** Waits for the nodes that are down, and for a command that may still be at work. Returns those that it has not restarted. */
  async afterInterruption(timeoutMs: number): Promise<BrokerId[]> {
    const { clock } = this.job.env;
    const giveUpAtMs = clock.monotonicMs() + timeoutMs;
    const mayYetStop = (): boolean =>
      this.idsThatAre("old").length > 0 && clock.wallMs() < (this.step.mayStopUntilMs ?? 0);
    const isSettled = (): boolean => this.idsThatAre("down").length === 0 && !mayYetStop();
    const why =
      ", since the earlier command may still be at work. If it is not, a shorter --restart-timeout shortens this wait";
    await this.until(() => isSettled() || clock.monotonicMs() >= giveUpAtMs, why);
    this.refuseDown(timeoutMs);
    return this.idsThatAre("old");
  }

  private async until(isOver: () => boolean, why = ""): Promise<void> {
    const { clock, signal, reporter } = this.job.env;
    let lastNote: string | undefined;
    await pollUntil(clock, { everyMs: POLL_MS, signal }, async () => {
      await this.look();
      if (isOver() || isHalted(this.job)) return true;
      const [down, old] = [this.idsThatAre("down"), this.idsThatAre("old")];
      const note = `Waiting for ${down.length > 0 ? `${nodesPhrase(down)} to come back` : `${nodesPhrase(old)} to stop${why}`}.`;
      if (note !== lastNote) reporter.note(note);
      lastNote = note;
      return false;
    });
  }

  private idsThatAre(status: NodeStatus): BrokerId[] {
    return this.step.nodeIds.filter((id) => (this.statuses.get(id) ?? "down") === status);
  }

  private refuseDown(timeoutMs: number): void {
    const down = this.idsThatAre("down");
    if (down.length > 0 && !isHalted(this.job)) throw new OperatorError(notBackFinding(down, timeoutMs));
  }

  private commandFailed(failure: string): Finding {
    const down = this.idsThatAre("down");
    return {
      code: "RESTART_FAILED",
      message: `The restart command for ${nodesPhrase(this.step.nodeIds)} ${failure}. ${down.length > 0 ? `${nodesThat(down, "is", "are")} down.` : "No node is down."}`,
      next: `${down.length > 0 ? "Start what is down. " : ""}Correct the command and run this again, which goes on from here. To give up, use kafka-rolling-restart --cancel.`,
    };
  }

  /** A cluster that does not answer shows no node as up, and none as stopped either. */
  private async look(): Promise<void> {
    const { cluster, clock } = this.job.env;
    const { nodeIds, brokerIds } = this.step;
    const startedAt = instant(clock);
    const [closedIds, membership, quorum] = await Promise.all([
      this.closedPorts(),
      unlessUnavailable(cluster.describeBrokers()),
      nodeIds.length > brokerIds.length ? unlessUnavailable(cluster.describeQuorum()) : undefined,
    ]);
    for (const id of nodeIds) {
      const status = brokerIds.includes(id)
        ? membership && (await this.brokerStatus(id, liveIds(membership).includes(id)))
        : quorum && this.controllerStatus(id, quorum);
      this.statuses.set(id, status && !closedIds.includes(id) ? status : "down");
    }
    this.lookedAt = startedAt;
    if (this.isUnsaved || !sameMembers([...this.stopped], this.step.stoppedIds))
      await this.amend({ stoppedIds: [...this.stopped] });
  }

  /** Kafka closes its port first and opens it last, so this shows a restart that is too quick for a silence to. */
  private async closedPorts(): Promise<BrokerId[]> {
    const closedIds: BrokerId[] = [];
    for (const node of this.reachable) {
      const port = await this.job.env.cluster.probePort(node);
      if (port === "refused") this.stopped.add(node.id);
      if (port !== "open") closedIds.push(node.id);
    }
    return closedIds;
  }

  /** The state topic may be unwritable just because these nodes are down, so the next look tries again. */
  private async amend(change: Partial<RestartStep>): Promise<void> {
    this.step = { ...this.step, ...change };
    this.isUnsaved = !(await unlessUnavailable(this.save(this.step).then(() => true)));
  }

  private async brokerStatus(id: BrokerId, live: boolean): Promise<NodeStatus> {
    const { cluster, clock } = this.job.env;
    if (!live) this.stopped.add(id);
    if (!live) return "down";
    // A killed broker counts as live for some seconds, so only its own answer shows it to be up.
    const mark = this.step.marks[id];
    const asked =
      mark === undefined ? cluster.describeLogDirs(id, []).then(() => undefined) : cluster.isSameProcess(id, mark);
    const answer = await unlessUnavailable(asked.then((isSame) => ({ isSame })));
    if (!answer) return "down";
    if (answer.isSame === true) this.stopped.delete(id);
    // A mark that goes while the broker answers without a break has been evicted.
    const isUnbroken =
      this.statuses.get(id) === "old" && this.lookedAt && msSince(this.lookedAt, clock) < SILENT_AFTER_MS;
    if (answer.isSame === false && !isUnbroken) this.stopped.add(id);
    else if (answer.isSame === false) {
      const { [id]: _evicted, ...marks } = this.step.marks;
      await this.amend({ marks });
    }
    return this.stopped.has(id) ? "new" : "old";
  }

  /** A controller need not be reachable from here, so it is also judged by its fetches from the quorum's leader. */
  private controllerStatus(id: BrokerId, { voters, leaderId, leaderEpoch: epoch }: QuorumState): NodeStatus {
    const leader = voters.find((voter) => voter.id === leaderId);
    const { lastHeardMs = -1 } = voters.find((voter) => voter.id === id) ?? {};
    if (!leader || epoch === undefined) return "down";
    const [nowMs, mark] = [leader.lastHeardMs, this.step.marks[id]];
    const last = this.heard.get(id);
    const isUnchanged = last?.epoch === epoch && last.lastHeardMs === lastHeardMs;
    if (!isUnchanged) this.heard.set(id, { epoch, lastHeardMs, sinceMs: nowMs });
    const silentMs = lastHeardMs >= 0 ? nowMs - lastHeardMs : isUnchanged ? nowMs - last.sinceMs : 0;
    const hasLostLeadership = mark !== undefined && mark !== epoch;
    if (silentMs >= SILENT_AFTER_MS || hasLostLeadership) this.stopped.add(id);
    // Just after it has stopped, its last fetch still looks recent.
    if (last?.epoch !== epoch || lastHeardMs < 0 || silentMs >= SILENT_AFTER_MS) return "down";
    if (isUnchanged) return this.statuses.get(id) ?? "down";
    return this.stopped.has(id) ? "new" : "old";
  }
}

function timeLimitOf(timeoutMs: number): string {
  return `${formatDuration(timeoutMs)} (--restart-timeout)`;
}

export function notBackFinding(ids: readonly BrokerId[], timeoutMs: number): Finding {
  return {
    code: "NODE_NOT_BACK",
    message: `${nodesThat(ids, "has", "have")} not come back within ${timeLimitOf(timeoutMs)}. No other node has been stopped.`,
    next: "Read its log: it may still be recovering, and must not be restarted then. Once it is starting, run this again, which waits for it and goes on. If it is lost, use kafka-rolling-restart --cancel, and remove it with kafka-remove-brokers.",
  };
}
