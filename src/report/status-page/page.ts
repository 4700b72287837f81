import type { SettingInForce } from "../../model/config/setting-layers.ts";
import { THROTTLE_KEY } from "../../model/config/setting-layers.ts";
import { SETTING_PREFIX } from "../../model/config/settings.ts";
import type { BalancerView, Task, UnevenLoadStatus } from "../../model/operation/balancer.ts";
import { descriptionOf, operationPhrase, taskPhrase } from "../../model/operation/kinds.ts";
import { isRunningPhase, type OperationStatus } from "../../model/operation/operation.ts";
import { formatBytes, formatDuration, formatRate } from "../../model/units.ts";
import { counted, formatCount } from "../../model/words.ts";
import { type Content, html, lines, type Markup, page } from "../html.ts";
import { REVIEW_STYLE } from "../review/style.ts";
import { findingHtml, tableHtml } from "../review/to-html.ts";
import { movingNames, percentOf, progressLine } from "../text/progress.ts";
import { phasePhrase, throttlePhrase } from "../text/status.ts";
import { brokersHtml } from "./brokers.ts";

/** The self-balancing service's page. It runs no script: the browser loads it again. */

export interface PageOptions {
  /** Whether long tables are shown whole. */
  readonly all: boolean;
  /** Whether it stays as it is. */
  readonly still: boolean;
}

const REFRESH_SECONDS = 5;
const MOST_TASKS = 10;

const STYLE = `
body { max-width: 74rem; }
header { display: flex; flex-wrap: wrap; align-items: center; gap: 0.25rem 0.9rem; }
header h1 { margin: 0; }
header small { margin-left: auto; }
.status { padding: 0.1rem 0.7rem; border-radius: 1rem; font-size: 0.85rem; font-weight: 600; color: #fff; background: #667080; }
.status.ENABLED { background: #1a7f45; }
.status.ERROR { background: #c62828; }
progress { width: 100%; height: 0.9rem; appearance: none; border: 0; background: #8883; }
::-webkit-progress-bar { background: none; }
::-webkit-progress-value { background: var(--now); }
::-moz-progress-bar { background: var(--now); }
td { vertical-align: top; }
td.prose { width: 100%; min-width: 14rem; white-space: normal; }
.panels { grid-template-columns: repeat(auto-fit, minmax(min(28rem, 100%), 1fr)); }
.panels figure { margin: 0.5rem 0; }
.panels .columns { height: 4.5rem; }
.bar { width: 4rem; }
@media (max-width: 40rem) { dl { grid-template-columns: 1fr; } }`;

const UNEVEN_WORDS: Readonly<Record<UnevenLoadStatus, string>> = {
  STARTING: "no verdict yet",
  BALANCING: "levelling the brokers",
  BALANCED: "level at the last verdict",
  BALANCING_FAILED: "the last attempt failed",
  DISABLED: "uneven load is not acted on",
  ABORTED: "the last attempt was stopped",
};
const SOURCE_WORDS = { default: "default", file: "file", live: "live", override: "--override" } as const;

export function statusPage(view: BalancerView, options: PageOptions): string {
  const { status, clusterId, error, findings, running, tasks } = view;
  const link = (text: string, change: Partial<PageOptions>): Markup => {
    const query = Object.entries({ ...options, ...change }).flatMap(([name, isOn]) => (isOn ? name : []));
    return html`<a href="?${query.join("&")}">${text}</a>`;
  };
  const refreshing = options.still
    ? html`Not refreshing. ${link("Refresh", { still: false })}`
    : html`Refreshes every ${REFRESH_SECONDS} s. ${link("Hold still", { still: true })}`;
  const showAll = options.all ? undefined : link("Show all", { all: true, still: true });
  const stalled = {
    code: "STALLED",
    message: "The service has stopped checking the cluster, so this page is out of date.",
    next: "Read its log, and restart it.",
  };
  const body = lines([
    html`<header><h1>kafka-balancer</h1><span class="status ${status}">${status}</span><small>${refreshing}</small></header>`,
    facts(overview(view)),
    !view.alive && findingHtml("Error", stalled),
    error && findingHtml("Error", error),
    ...findings.map((finding) => findingHtml("Warning", finding)),
    section("operation", "Running operation", running ? runningHtml(running, tasks[0]) : html`<p>None.</p>`),
    section("brokers", "Brokers", brokersHtml(view, showAll)),
    section("history", "History", historyHtml(tasks, showAll)),
    section("settings", "Settings", settingsHtml(view.settings)),
  ]);
  const percent = running?.progress ? `${percentOf(running.progress)}% · ` : "";
  return page({
    title: `${percent}${status} · kafka-balancer${clusterId === undefined ? "" : ` · ${clusterId}`}`,
    style: REVIEW_STYLE + STYLE,
    head: options.still ? undefined : html`<meta http-equiv="refresh" content="${REFRESH_SECONDS}">`,
    body,
  });
}

type Fact = readonly [label: string, value: string | false | undefined];

function overview({ status, clusterId, leads, dryRun, checkedAt, unevenLoad }: BalancerView): Fact[] {
  const role = leads ? "leads" : "stands by, and shows the leader's work";
  const off = `is off until ${SETTING_PREFIX}enable is true; operations that people ask for still run`;
  const why = unevenLoad.error ?? UNEVEN_WORDS[unevenLoad.status];
  return [
    ["Cluster", clusterId ?? "has not answered yet"],
    ["This process", dryRun ? "is a dry run, and only logs what it would do" : role],
    ["Self-balancing", status === "DISABLED" ? off : status === "ENABLED" && "is on"],
    ["Uneven load", `${unevenLoad.status}: ${why}`],
    ["Last check", checkedAt === undefined ? "none yet" : timeOf(checkedAt)],
  ];
}

function runningHtml(operation: OperationStatus, latest: Task | undefined): Content {
  const { progress, paused, cancelRequested, driver } = operation;
  const task = latest && isRunningPhase(latest.phase) ? latest : undefined;
  const state = cancelRequested ? "being cancelled" : paused ? "paused" : phasePhrase(operation);
  return [
    html`<p><strong>${capitalized(operationPhrase(operation.spec))}</strong>: ${state}</p>`,
    progress && html`<progress max="100" value="${percentOf(progress)}" aria-label="Progress"></progress>`,
    facts([
      ["Progress", progress && progressLine(progress)],
      ["In flight", progress && movingNames(progress).replace(/^: /, "")],
      ["Why", task?.reason],
      ["Began", task && timeOf(task.createdAt)],
      ["Throttle", descriptionOf(operation.spec).copiesData && throttlePhrase(operation)],
      ["Driven by", driver ? `process ${driver.pid} on ${driver.host}` : "nobody"],
    ]),
  ];
}

function historyHtml(tasks: readonly Task[], showAll: Markup | undefined): Content {
  if (tasks.length === 0) return html`<p>No operation is on record.</p>`;
  const shown = showAll ? tasks.slice(0, MOST_TASKS) : tasks;
  const rows = shown.map((task) => {
    const { phase, cancelReason, reason, partitions, bytes, createdAt, updatedAt } = task;
    const error = task.error ?? (phase === "cancelled" && cancelReason && `Stopped: ${cancelReason}.`);
    const tookMs = Date.parse(updatedAt) - Date.parse(createdAt);
    return html`<tr${phase === "failed" && html` class="flagged"`}><td>${timeOf(createdAt)}</td>
<td class="prose">${capitalized(nameOf(task))}<br><small>${reason}</small>${error && html`<br>${error}`}</td>
<td>${phasePhrase(task)}</td><td class="number">${formatCount(partitions)}</td><td class="number">${formatBytes(bytes)}</td>
<td class="number">${!isRunningPhase(phase) && tookMs >= 0 && formatDuration(tookMs)}</td></tr>`;
  });
  return [
    tableHtml(["Began", "Operation", "Outcome", ">Partitions", ">Data", ">Took"], rows),
    shown.length < tasks.length &&
      html`<p>The latest ${shown.length} of ${counted(tasks.length, "operation")}. ${showAll}</p>`,
  ];
}

function nameOf(task: Task): string {
  const { kind } = task;
  return kind === "remove" || kind === "other" ? operationPhrase(task.spec) : taskPhrase({ ...task, kind });
}

function settingsHtml(settings: readonly SettingInForce[]): Content {
  const rows = settings.map(({ key, value, source }) => {
    const from = source === "default" ? SOURCE_WORDS[source] : html`<strong>${SOURCE_WORDS[source]}</strong>`;
    return html`<tr><td>${key.replace(SETTING_PREFIX, "")}</td><td>${from}</td><td class="prose">${value} <small>${glossOf(key, value)}</small></td></tr>`;
  });
  return [
    tableHtml([`${SETTING_PREFIX}*`, "From", "Value"], rows),
    html`<p><small>Change one with <code>kafka-configs --entity-type brokers --entity-default --alter --add-config KEY=VALUE</code>.</small></p>`,
  ];
}

function glossOf(key: string, value: string): string {
  if (key === THROTTLE_KEY) return formatRate(Number(value));
  if (key.endsWith(".ms")) return Number(value) < 0 ? "never" : formatDuration(Number(value));
  return value === "" ? "none" : "";
}

function section(id: string, heading: string, content: Content): Markup {
  return html`<section id="${id}"><h2>${heading}</h2>\n${content}\n</section>`;
}

function facts(all: readonly Fact[]): Markup {
  return html`<dl>${all.map(([label, value]) => value && html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`;
}

function timeOf(iso: string): string {
  return iso.replace(/T(\d\d:\d\d:\d\d).*Z$/, " $1 UTC");
}

function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
