import { marked } from "marked";
import { expect, test } from "vitest";
import { reportBalance } from "../../src/operations/read/balance-report.ts";
import { PlanningContext } from "../../src/plan/context.ts";
import { summarizePlan } from "../../src/plan/summary.ts";
import { movesOf } from "../../src/plan/targets.ts";
import { reviewDocument } from "../../src/report/review/document.ts";
import { printable } from "../../src/report/text/style.ts";
import { describeInChromium } from "../support/browser.ts";
import { range, seededRandom } from "../support/random.ts";
import { removing, snapshotOf } from "../support/snapshots.ts";

const GITHUB_LIMIT = 65_536;
const GIB = 1024 ** 3;
const MARKUP = [
  "<script>document.title='run'</script>",
  '"><img src=x>',
  "</style></pre></details>",
  "a|b\\|c",
  "`x`` [link](//127.0.0.1) **b** _i_ &amp;",
  "@someone #1 :smile: www.example.invalid",
  "```\n# heading",
];

/** Broker 1 hands all that it has to the last broker. */
function clusterOf({
  brokers = 4,
  moves = 3,
  rack = (id: number) => `zone-${id % 3}`,
  topic = (p: number) => `topic-${p % 900}`,
  clusterId = "prod",
}) {
  const snapshot = snapshotOf(
    range(brokers, 1).map((id) => ({ id, rack: rack(id) })),
    range(moves).map((p) => ({ topic: topic(p), replicas: [1, 2 + (p % (brokers - 2))], sizeBytes: (1 + p) * GIB })),
    { clusterId },
  );
  const targets = new Map(snapshot.partitions.map((partition) => [partition, [brokers, partition.replicas[1]]]));
  const plan = summarizePlan(
    { context: new PlanningContext(snapshot, removing([1])), moves: movesOf(targets), targets },
    GIB,
  );
  const { report } = reportBalance({ snapshot, warnings: [] }, { planning: removing([]) });
  return { plan: { plan }, report: { report } };
}

const render = (format: "markdown" | "html", about, warnings = []) =>
  reviewDocument(format, about, { errors: [], remarks: [], warnings });
const LARGE = clusterOf({ brokers: 200, moves: 50_000 });

test("Markdown of 200 brokers and 50,000 moves fits a comment, with every broker and the largest moves", () => {
  const warning = { code: "W", message: "Mind these:", details: range(5000).map((at) => `topic-${at}`) };
  const text = render("markdown", LARGE.plan, [warning]);
  expect(Buffer.byteLength(text)).toBeLessThan(GITHUB_LIMIT);
  for (const part of [
    "<summary>200 brokers",
    "The 100 largest of 50,000 moves",
    "-49999` |",
    "and 4,988 more",
    "**Lower bound:**",
  ])
    expect(text).toContain(part);
  expect(Buffer.byteLength(render("markdown", LARGE.report))).toBeLessThan(GITHUB_LIMIT);
});

test("Markdown fits whatever the names and warnings are, and keeps the broker that changes most", () => {
  const long = (at: number) => `${at}${"\u0001|".repeat(3000)}`;
  const { plan, report } = clusterOf({ brokers: 400, moves: 400, rack: long, topic: long, clusterId: long(0) });
  const warnings = range(300).map((at) => ({
    code: "W",
    message: long(at),
    details: range(20).map(long),
    next: long(at),
  }));
  for (const about of [plan, report])
    expect(Buffer.byteLength(render("markdown", about, warnings))).toBeLessThan(GITHUB_LIMIT);
  expect(render("markdown", plan, warnings)).toMatch(
    /And \d+ more warnings.*most changed of 400 brokers.*\| 1 leaving \|/s,
  );
});

describeInChromium("plans and reports", (newPage) => {
  const open = async (source: string) => {
    const page = await newPage();
    const requests: string[] = [];
    await page.route("**", (route) => {
      requests.push(route.request().url());
      return route.abort();
    });
    await page.setContent(source);
    return { page, requests };
  };

  test.each(["html", "markdown"] as const)("names stay text in %s", async (format) => {
    const random = seededRandom(1);
    const names = [
      ...MARKUP,
      ...range(40).map(
        () =>
          `x${range(8)
            .map(() => random.pick([..."\\|`*_[]()<>&#@!~ "]))
            .join("")}x`,
      ),
    ];
    const name = (at: number) => names[at % names.length];
    const [ordinary, hostile] = [(at: number) => `n${at % names.length}`, name].map((of) => ({
      ...clusterOf({ brokers: names.length, moves: names.length, rack: of, topic: of, clusterId: of(0) }),
      warnings: range(MARKUP.length).map((at) => ({
        code: "W",
        message: `Of ${of(at)}.`,
        details: [of(at)],
        next: `See ${of(at)}`,
      })),
    }));
    for (const subject of ["plan", "report"]) {
      const look = async (cluster) => {
        const source = render(format, cluster[subject], cluster.warnings);
        const { page, requests } = await open(format === "html" ? source : await marked(source));
        const tags = await page.$$eval("body *:not(code)", (all) => all.map(({ tagName }) => tagName));
        const prose = await page.$$eval("p, h2", (all) =>
          all.flatMap(({ childNodes }) =>
            [...childNodes].filter(({ nodeType }) => nodeType === 3).map(({ data }) => data),
          ),
        );
        return {
          tags,
          requests,
          prose: prose.join(),
          text: await page.textContent("body"),
          cells: await page.locator("td").allTextContents(),
        };
      };
      const [expected, seen] = [await look(ordinary), await look(hostile)];
      expect([seen.tags, seen.requests]).toEqual([expected.tags, []]);
      for (const one of MARKUP) expect(seen.text).toContain(`Of ${printable(one)}.`);
      const shown = seen.cells.map((cell) => cell.replaceAll("\\u007c", "|"));
      expect(shown).toEqual(expect.arrayContaining(names.map(printable)));
      if (format === "markdown") expect(seen.prose).not.toMatch(/@someone|#1/);
    }
  });

  test("columns stand for the loads, before and after on one scale", async () => {
    const { page } = await open(render("html", clusterOf({}).plan));
    const heights = (label: string) =>
      page
        .getByRole("img", { name: label })
        .locator("span")
        .evaluateAll((columns) =>
          Object.fromEntries(
            columns.map(({ title, firstChild, offsetHeight }) => [
              title,
              Math.round((6 * firstChild.offsetHeight) / offsetHeight),
            ]),
          ),
        );
    expect(await heights("Data per broker. Before")).toEqual({
      "1: 6 GiB": 6,
      "2: 4 GiB": 4,
      "3: 2 GiB": 2,
      "4: 0 B": 0,
    });
    expect(await heights("Data per broker. After")).toEqual({
      "1: 0 B": 0,
      "2: 4 GiB": 4,
      "3: 2 GiB": 2,
      "4: 6 GiB": 6,
    });
    expect(await heights("Data per rack. After")).toEqual({
      "zone-0: 2 GiB": 2,
      "zone-1: 6 GiB": 6,
      "zone-2: 4 GiB": 4,
    });
  });

  test("charts side by side line up, and a rack's label shows the end of its name", async () => {
    const { page } = await open(render("html", clusterOf({ rack: (id) => `ap-southeast-1${"abc"[id % 3]}` }).plan));
    const racks = page.getByRole("img", { name: /per rack/ });
    const tops = await racks.evaluateAll((plots) => plots.map((plot) => plot.getBoundingClientRect().top));
    expect([tops.length, new Set(tops).size]).toEqual([6, 1]);
    const hidden = await racks
      .locator("bdi")
      .evaluateAll((names) =>
        names.map((name) => name.getBoundingClientRect().right - name.parentElement.getBoundingClientRect().right),
      );
    expect([hidden.length, Math.max(...hidden) < 1]).toEqual([18, true]);
  });

  test("a page of 200 brokers and 50,000 moves is a few screens, fits a phone, and holds every move", async () => {
    const { page } = await open(render("html", LARGE.plan));
    const size = () => page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]");
    expect((await size())[1]).toBeLessThan(3000);
    const widths = await page
      .getByRole("img", { name: "Data per broker. After" })
      .locator("span")
      .evaluateAll((all) => all.map(({ offsetWidth }) => offsetWidth));
    expect([widths.length, Math.min(...widths) >= 2]).toEqual([200, true]);
    expect((await page.locator("pre").allTextContents()).join("\n").split("\n")).toHaveLength(50_000);
    await page.getByText("200 brokers").click();
    await page.setViewportSize({ width: 375, height: 700 });
    expect((await size())[0]).toBe(375);
  });
});
