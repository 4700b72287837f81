import { settingsInForce } from "../model/config/setting-layers.ts";
import { SETTING_PREFIX, type Settings } from "../model/config/settings.ts";
import type { Finding } from "../model/errors.ts";
import { type ServiceReport, STARTING_REPORT } from "../model/operation/service.ts";
import type { ServiceRecord } from "../state/service-record.ts";
import type { ServiceContext } from "./context.ts";
import type { TaskScheduler } from "./tasks/scheduler.ts";
import { nextUnevenLoads, type UnevenLoads } from "./tasks/uneven-load.ts";
import { longestGapMs } from "./watch/failure-clocks.ts";

/** Without the lease there are no renewals to show that the service runs. */
const HEARTBEAT_MS = 3000;
/** Of the longest gap. The rest is left for a service that crashes to be started again. */
const CLOCKS_EVERY_FRACTION = 0.2;
/** Things that will pass, or that ask nothing of anyone. */
const INFORMATIVE = new Set(["UNEVEN_LOAD", "TASK_WAITS", "WOULD_BEGIN", "BROKER_IN_MAINTENANCE"]);

/** How the service stands: logged when it changes, and put on record for commands and for the next leader. */
export class StatusPublisher {
  report: ServiceReport = STARTING_REPORT;
  private loads: UnevenLoads | undefined;
  private logged = new Set<string>();
  private settings: Settings | undefined;
  private written: { text: string; atMs: number } | undefined;

  constructor(
    private readonly service: ServiceContext,
    private readonly scheduler: TaskScheduler,
    private readonly others: readonly { readonly findings: readonly Finding[] }[],
  ) {}

  /** The service's first line, and again whenever a live setting changes. */
  announce(): void {
    const { settings, events, options, state } = this.service;
    if (settings === this.settings) return;
    const last = this.settings;
    this.settings = settings;
    const { inForce } = settingsInForce({ file: options.file, live: state.settings });
    const details = inForce.filter(({ source }) => source !== "default").map(({ key, value }) => `${key}=${value}`);
    if (settings.enabled === last?.enabled)
      events.event("info", { code: "SETTINGS_CHANGED", message: "The live settings have changed.", details });
    else if (settings.enabled) {
      const message = `Self-balancing is on${options.dryRun ? ", as a dry run that changes nothing" : ""}.`;
      events.begin({ code: "ENABLED", message, details });
    } else {
      const key = `${SETTING_PREFIX}enable`;
      const inFile = key in state.settings ? "" : `put ${key}=true in the file that --config names, or `;
      events.begin({
        code: "DISABLED",
        message: `Self-balancing is off, since ${key} is false. To switch it on, ${inFile}run kafka-configs --bootstrap-server HOST:PORT --entity-type brokers --entity-default --alter --add-config ${key}=true`,
        next: options.dryRun
          ? undefined
          : "Meanwhile the service still carries out removals and rebalances that people ask for.",
      });
    }
  }

  /** From memory. */
  update(error: Finding | undefined): void {
    const { settings, state, watch, env, standsBy } = this.service;
    const own = this.others.flatMap(({ findings }) => findings);
    const { backoff, findings: decided } = this.scheduler;
    this.announce();
    if (standsBy && state.service) {
      const { unevenLoad, previousUnevenLoad } = state.service.report;
      this.loads = { unevenLoad, previousUnevenLoad };
      this.report = error ? { ...state.service.report, status: "ERROR", error } : state.service.report;
      this.logNew(own);
      return;
    }
    if (decided) {
      const { unevenLoad, previousUnevenLoad } = this.loads ?? state.service?.report ?? this.report;
      this.loads = nextUnevenLoads(
        { unevenLoad, previousUnevenLoad },
        {
          settings,
          operation: state.operation,
          isLevel: watch.observation?.isLevel,
          failure: backoff.findingOf("balance"),
          at: new Date(env.clock.wallMs()).toISOString(),
        },
      );
    }
    const held = settings.enabled ? backoff.findings : [];
    const findings = [...(decided ?? []), ...held, ...own];
    const status = error ? "ERROR" : !decided ? "STARTING" : settings.enabled ? "ENABLED" : "DISABLED";
    this.report = { status, error, unevenLoad: this.report.unevenLoad, ...this.loads, findings };
    this.logNew(findings);
  }

  private logNew(findings: readonly Finding[]): void {
    const { events } = this.service;
    for (const finding of findings)
      if (!this.logged.has(finding.message)) events.event(INFORMATIVE.has(finding.code) ? "info" : "warn", finding);
    this.logged = new Set(findings.map(({ message }) => message));
  }

  /** Unless another service leads. */
  async publish({ stopped }: Pick<ServiceRecord, "stopped">): Promise<void> {
    const { log, env, watch, options, settings, state, leads, standsBy } = this.service;
    if (standsBy) return;
    watch.catchUp(state);
    const lasting = { report: this.report, stopped, settings: options.file, ...watch.knownBrokers };
    const { saved, areRunning } = watch.clocks;
    const text = JSON.stringify([lasting, Object.keys(saved.goneForMs)]);
    const clocksEveryMs =
      areRunning && settings.brokerFailureThresholdMs >= 0 ? CLOCKS_EVERY_FRACTION * longestGapMs(settings) : Infinity;
    const nowMs = env.clock.monotonicMs();
    const isCurrent =
      text === this.written?.text &&
      state.service?.holder.id === env.self.id &&
      nowMs - this.written.atMs < Math.min(clocksEveryMs, leads ? Infinity : HEARTBEAT_MS);
    if (isCurrent) return;
    await log.append({ type: "service", holder: env.self, service: { ...lasting, ...saved } });
    this.written = { text, atMs: nowMs };
  }
}
