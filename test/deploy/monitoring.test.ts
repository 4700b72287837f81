import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { eventually } from "../support/clients.ts";
import { busyView, READ_TOKEN, serve } from "../support/fake-balancer.ts";
import { hasPrometheus, startPrometheus } from "../support/prometheus.ts";
import { scratchFile } from "../support/scratch.ts";
import { ALERT_CASES } from "./alert-cases.ts";

const ALERTS = resolve("deploy/prometheus/alerts.yaml");
const RULES = parse(readFileSync(ALERTS, "utf8")).groups.flatMap(({ rules }) => rules);
const DASHBOARD = JSON.parse(readFileSync("deploy/grafana/kafka-balancer.json", "utf8"));

describe.runIf(hasPrometheus())("with real Prometheus", () => {
  test("each alert fires when it should, once for both services, and no other does", () => {
    const tests = ALERT_CASES.map(({ name, series, firing }) => ({
      name,
      interval: "1m",
      input_series: Object.entries(series).flatMap(([selector, values]) => {
        const [, metric, labels = ""] = /^(\w+)(?:{(.*)})?$/.exec(selector);
        const pods = labels.includes("instance") ? [""] : ['instance="a",pod="a",', 'instance="b",pod="b",'];
        return pods.map((pod) => ({ series: `kafka_balancer_${metric}{job="prod",${pod}${labels}}`, values }));
      }),
      promql_expr_test: Object.entries(firing).map(([eval_time, alerts]) => ({
        eval_time,
        expr: 'count by (alertname, broker, instance) (ALERTS{alertstate="firing"})',
        exp_samples: alerts.map((alert) => {
          const [alertname, ...labels] = alert.split(" ");
          return { labels: `{${[`alertname="${alertname}"`, ...labels]}}`, value: 1 };
        }),
      })),
    }));
    const file = scratchFile("tests.yaml", { rule_files: [ALERTS], evaluation_interval: "1m", tests });
    const { status, stdout, stderr } = spawnSync("promtool", ["test", "rules", file], { encoding: "utf8" });
    expect(status, stdout + stderr).toBe(0);
    for (const { alert } of RULES) {
      expect(JSON.stringify(tests)).toContain(`alertname=\\"${alert}\\"`);
      expect(readFileSync("docs/monitoring.md", "utf8")).toContain(`\`${alert}\``);
    }
  });

  test("scraped with the read-only token, a leader and a standby answer every query of the dashboard", async () => {
    const { balance, brokers } = busyView();
    const view = busyView(4, {
      brokers: brokers.map((broker) => ({ ...broker, live: broker.id !== 2 })),
      balance: { ...balance, offlinePartitions: 2, leaders: [{ id: 1, preferred: 40, actual: 38, displaced: 2 }] },
      demoted: [{ brokerId: 2, backByMs: Date.now() }],
      findings: [{ code: "RACK_DOWN", message: "" }],
    });
    const access = { isLoopback: false, readToken: READ_TOKEN };
    const services = [await serve(view, access), await serve({ ...view, leads: false }, access)];
    const prometheus = await startPrometheus({
      targets: services.map(({ url }) => ({ address: new URL(url).host })),
      job: { authorization: { credentials: READ_TOKEN } },
      ruleFiles: [ALERTS],
    });
    onTestFinished(prometheus.stop);
    const ask = (expression: string) =>
      prometheus.query(
        expression.replaceAll("$job", "kafka").replaceAll("$goal", "disk").replace("$__rate_interval", "1m"),
      );
    await eventually(async () => expect(await ask("count_over_time(kafka_balancer_leader[1m]) > 1")).toHaveLength(2));

    const shown = {};
    for (const { title, targets } of DASHBOARD.panels) {
      for (const { expr, legendFormat = "" } of targets) {
        const series = await ask(expr);
        const legends = series.map(({ labels }) => legendFormat.replace(/{{(\w+)}}/g, (_, label) => labels[label]));
        expect(series.length, expr).toBeGreaterThan(0);
        expect(legends, expr).toEqual([...new Set(legends)].filter((legend) => !legend.includes("undefined")));
        shown[title] = series.map(({ value }) => value);
      }
    }
    expect(shown).toMatchObject({
      ...{ "Brokers down": [1], Offline: [2], "Under min ISR": [1], "Under-replicated": [7] },
      ...{ "Brokers demoted": [1], "Brokers excluded": [1], "Operation: time left": [5400] },
      "Load against the fair share: $goal": expect.arrayContaining([expect.closeTo(1.4)]),
    });
    for (const { query } of DASHBOARD.templating.list.filter(({ type }) => type === "query")) {
      const [, selector, label] = /^label_values\((.*), (\w+)\)$/.exec(query);
      expect((await ask(selector))[0].labels).toHaveProperty(label);
    }

    // The rules' own tests make their series up, so the names are held to the service's here.
    for (const [selector] of RULES.flatMap(({ expr }) => [...expr.matchAll(/kafka_balancer_\w+(?:{.*?})?/g)]))
      expect(await ask(selector), selector).not.toEqual([]);
    await eventually(async () => expect(await ask('ALERTS{alertname="KafkaBrokerDown",broker="2"}')).toHaveLength(1));
  });
});
