import type { Finding } from "../model/errors.ts";
import { printable } from "../report/text/style.ts";
import type { ServiceContext } from "./context.ts";
import type { LogLine } from "./event-log.ts";
import type { Webhook } from "./http/webhook.ts";

type Kind = "begun" | "ended" | "needs_attention";

/** By event. Besides these, every error needs attention. */
const KINDS: Readonly<Record<string, Kind>> = {
  TASK_BEGUN: "begun",
  OPERATION_TAKEN_ON: "begun",
  WOULD_BEGIN: "begun",
  OPERATION_ENDED: "ended",
  TASK_FAILED: "needs_attention",
  RACK_DOWN: "needs_attention",
  MANY_DOWN: "needs_attention",
  OFFLINE_PARTITIONS: "needs_attention",
  MISSING_ACLS: "needs_attention",
  OTHER_BALANCER: "needs_attention",
};

const REPEAT_AFTER_MS = 3_600_000;
const RETRY_AFTER_MS = [2000, 10_000, 60_000];
const MOST_WAITING = 100;
const MOST_DETAILS_IN_TEXT = 5;
const LAST_CHANCE_MS = 1000;

/** Posts the events that a person wants to hear of, in order. Nothing in the service waits for it. */
export class Notifier {
  private readonly waiting: { event: string; body: string }[] = [];
  private readonly postedAtMs = new Map<string, number>();
  private readonly closed = new AbortController();
  private sending: Promise<void> | undefined;
  private wasStandby = false;
  private wasInError = false;

  constructor(
    private readonly service: ServiceContext,
    private readonly webhook: Webhook,
  ) {
    service.events.listener = (line) => {
      const kind = this.kindOf(line);
      if (kind && !this.isStandby) this.post(kind, line);
    };
  }

  /** After each cycle. A standby speaks for itself here, since the leader may have gone down with the cluster. */
  noteStatus(error: Finding | undefined): void {
    this.wasStandby = this.isStandby;
    if (error && !this.wasInError) this.post("needs_attention", this.service.events.lineOf("error", error));
    this.wasInError = error !== undefined;
  }

  /** Once the lease is handed over, what is still waiting gets a moment. */
  async close(): Promise<void> {
    if (this.sending)
      await Promise.race([this.sending, this.service.env.clock.sleep(LAST_CHANCE_MS, this.closed.signal)]);
    this.closed.abort();
    for (const { event } of this.waiting.splice(0)) this.giveUp(event, "the service has stopped");
  }

  /** It stays one while a command has borrowed the lease from the leader. */
  private get isStandby(): boolean {
    return this.service.standsBy || (this.wasStandby && !this.service.leads);
  }

  private kindOf({ event, level, phase }: LogLine): Kind | undefined {
    // A command that was given a shutdown command stops the brokers itself.
    const awaitsPerson =
      phase === "awaiting-shutdown" && this.service.state.operation?.spec.limits.shutdown !== "command";
    return level === "error" || awaitsPerson ? "needs_attention" : KINDS[event];
  }

  private post(kind: Kind, line: LogLine): void {
    const { env, watch, options } = this.service;
    if (this.isRepeat(line)) return;
    const sender = { cluster_id: watch.clusterId, host: env.self.host, dry_run: options.dryRun };
    const cluster = options.clusterName ?? watch.clusterId;
    const text = textOf(kind, line, cluster ? `cluster ${cluster}` : `on ${env.self.host}`);
    // Slack shows `text`, and passes over the fields that it does not know.
    const body = JSON.stringify({ text, mrkdwn: false, kind, ...sender, ...line });
    this.waiting.push({ event: line.event, body });
    // The first is being sent.
    if (this.waiting.length > MOST_WAITING)
      for (const { event } of this.waiting.splice(1, 1)) this.giveUp(event, `${MOST_WAITING} newer events are waiting`);
    this.sending ??= this.sendAll();
  }

  private isRepeat({ id, message }: LogLine): boolean {
    const nowMs = this.service.env.clock.monotonicMs();
    for (const [key, atMs] of this.postedAtMs) if (nowMs - atMs >= REPEAT_AFTER_MS) this.postedAtMs.delete(key);
    // A task that fails again for the same cause only names a longer wait.
    const key = `${id} ${message.replace(/tried again after [^.]*/, "")}`;
    if (this.postedAtMs.has(key)) return true;
    this.postedAtMs.set(key, nowMs);
    return false;
  }

  private async sendAll(): Promise<void> {
    const { signal } = this.closed;
    for (let next = this.waiting[0]; next; next = this.waiting[0]) {
      let failure = await this.webhook(next.body, signal);
      for (const waitMs of RETRY_AFTER_MS) {
        if (!failure?.retriable) break;
        await this.service.env.clock.sleep(waitMs, signal);
        if (!signal.aborted) failure = await this.webhook(next.body, signal);
      }
      if (signal.aborted) break;
      this.waiting.shift();
      if (failure) this.giveUp(next.event, failure.reason);
    }
    this.sending = undefined;
  }

  private giveUp(event: string, reason: string): void {
    this.service.events.warn({
      code: "NOTIFY_FAILED",
      message: `The event ${event} was not delivered to the notification URL: ${reason}.`,
    });
  }
}

function textOf(kind: Kind, { message, details = [], next }: LogLine, where: string): string {
  const more = details.length > MOST_DETAILS_IN_TEXT ? ["and more"] : [];
  const lines = [
    `${kind === "needs_attention" ? "Needs attention: " : ""}kafka-balancer, ${where}: ${message}`,
    ...[...details.slice(0, MOST_DETAILS_IN_TEXT), ...more].map((detail) => `  ${detail}`),
    ...(next ? [next] : []),
  ];
  // Slack would take a rack named <!channel> as a call to everybody.
  return lines.map(printable).join("\n").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}
