import type { Broker } from "../../model/cluster/snapshot.ts";
import { sum } from "../../model/collections.ts";
import type { BalancerView } from "../../model/operation/balancer.ts";
import { leavingOf } from "../../model/operation/spec.ts";
import { formatGoalLoad } from "../../model/units.ts";
import { counted, formatCount, listed } from "../../model/words.ts";
import { bullets, type Content, html, type Markup } from "../html.ts";
import { readingsOf } from "../readings.ts";
import { scaled } from "../review/balance.ts";
import { rackCell } from "../review/loads.ts";
import { MOST_UNFOLDED_ROWS } from "../review/review.ts";
import { cellHtml, chartHtml, tableHtml } from "../review/to-html.ts";
import { deviationOf, goalVerdict, healthFacts } from "../text/balance.ts";

/** With more brokers than a table shows at a glance, charts show them all, and the table those that matter. */
export function brokersHtml(view: BalancerView, showAll: Markup | undefined): Content {
  const { balance, brokers } = view;
  if (brokers.length === 0) return html`<p>None has been seen yet.</p>`;
  const hasRacks = brokers.some(({ rack }) => rack !== undefined);
  const goals = (balance?.levels ?? []).map((levels) => {
    const readings = readingsOf(levels, brokers);
    return { levels, byId: new Map(readings.map((one) => [one.id, one])), ...scaled(levels.goal, "broker", readings) };
  });

  const rows = brokers
    .toSorted((a, b) => a.id - b.id)
    .map((broker) => {
      const marks = marksOf(broker, view);
      const readings = goals.map(({ byId }) => byId.get(broker.id));
      const loads = goals.map(({ barOf, levels: { goal } }, at) => {
        const reading = readings[at];
        if (!reading) return html`<td></td>`;
        const { load, actual = load, share, flagged } = reading;
        const off = flagged && share !== undefined && html` <strong>${deviationOf(load, share)}</strong>`;
        const [preferred, led] = [formatGoalLoad(goal, load), formatGoalLoad(goal, actual)];
        const now = led !== preferred && html`<br><strong>${led} actual</strong>`;
        return html`<td${flagged && html` class="flagged"`}>${cellHtml(barOf(reading))}${off}${now}</td>`;
      });
      const offBy = sum(readings, (one) =>
        one
          ? Number(one.flagged) +
            Number(one.load !== (one.actual ?? one.load)) +
            Math.abs(one.load / (one.share || 1) - 1)
          : 0,
      );
      const [id, rack] = [
        html`<th scope="row">${broker.id}</th>`,
        hasRacks && html`<td>${cellHtml(rackCell(broker.rack))}</td>`,
      ];
      const remark = marks.length > 0 && html`<strong>${marks.join(", ")}</strong>`;
      const isLevelled = readings.some(Boolean);
      const rest = isLevelled
        ? [loads, html`<td>${remark}</td>`]
        : html`<td class="prose" colspan="${goals.length + 1}">${remark}</td>`;
      return {
        markup: html`<tr${!broker.live && html` class="flagged"`}>${id}${rack}${rest}</tr>`,
        weight: marks.length > 0 ? Number.MAX_SAFE_INTEGER : offBy,
      };
    });
  const isCut = showAll !== undefined && rows.length > MOST_UNFOLDED_ROWS;
  const shown = isCut ? rows.toSorted((a, b) => b.weight - a.weight).slice(0, MOST_UNFOLDED_ROWS) : rows;

  const down = brokers.filter(({ live }) => !live).length;
  const uneven = goals.filter(({ levels }) => levels.brokers.some(({ before }) => !before.nearBand));
  const verdicts = balance ? uneven.map(({ levels }) => `${levels.goal}: ${goalVerdict(levels, balance)}.`) : [];
  const problems = balance ? healthFacts({ ...balance, brokers: [] }).map(([label, text]) => `${label}: ${text}.`) : [];
  return [
    html`<p>${formatCount(brokers.length - down)} up${down > 0 && html`, <strong>${formatCount(down)} down</strong>`}.
${goals.length > 0 && uneven.length + problems.length === 0 && "Every load is within its band."}</p>`,
    problems.length + verdicts.length > 0 && bullets([...problems, ...verdicts]),
    rows.length > MOST_UNFOLDED_ROWS && html`<div class="panels">${goals.map(({ chart }) => chartHtml(chart))}</div>`,
    tableHtml(
      ["Broker", ...(hasRacks ? ["Rack"] : []), ...goals.map(({ levels }) => levels.goal), ""],
      shown.map(({ markup }) => markup),
    ),
    isCut &&
      html`<p>The ${shown.length} of ${counted(rows.length, "broker")} that are marked or least level. ${showAll}</p>`,
    goals.length > 0 &&
      html`<p><small>The line is the fair share; a load outside its band is orange. Leaders and network-out are as preferred, with the actual load where that differs.
${balance && balance.goalsWithoutData.length > 0 && `No load has been measured for ${listed(balance.goalsWithoutData)}.`}</small></p>`,
  ];
}

function marksOf({ id, live, excluded, cordoned, demoted, offlineLogDirs = [] }: Broker, view: BalancerView): string[] {
  const reason = view.exclusions.find(({ brokerId }) => brokerId === id)?.reason;
  const isLeaving = leavingOf(view.running?.spec).includes(id);
  return [
    !live && "down",
    isLeaving && "leaving",
    !isLeaving && (excluded || reason !== undefined) && (reason ? `excluded: ${reason}` : "excluded"),
    cordoned && !excluded && "cordoned",
    demoted && "demoted",
    offlineLogDirs.length > 0 && `offline: ${listed(offlineLogDirs)}`,
  ].filter((mark) => typeof mark === "string");
}
