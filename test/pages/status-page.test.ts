import { expect, test } from "vitest";
import { statusPage } from "../../src/report/status-page/page.ts";
import { describeInChromium } from "../support/browser.ts";
import { busyView, serve, TOKEN } from "../support/fake-balancer.ts";

test("a demotion is not shown as moving replicas under a throttle", () => {
  const view = busyView();
  const demotion = { spec: { kind: "demotion", brokerIds: [3] } };
  const tasks = [{ ...view.tasks[0], ...demotion, kind: "other" }];
  const page = statusPage({ ...view, running: { ...view.running, ...demotion }, tasks }, { all: true, still: true });
  expect(page).toContain("Demotion of broker 3</strong>: under way");
  expect(page).not.toMatch(/moving replicas|<dt>Throttle/);
});

describeInChromium("the status page", (newPage) => {
  async function open(view = busyView(), path = "/?still") {
    const [server, page] = [await serve(view), await newPage()];
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.goto(server.url + path);
    return { ...server, page, requests };
  }

  test("it shows the operation, bars to scale, the history and the settings, and loads nothing else", async () => {
    const { page, url, requests } = await open();
    expect(await page.title()).toBe("25% · ENABLED · kafka-balancer · prod-eu");
    expect(await page.innerText("#operation")).toMatch(/Removal of broker 4: moving.*30 of 120.*orders-7.*50 MiB\/s/s);
    expect(await page.innerText("#history")).toMatch(/Filling of brokers 1 and 2.*No room\.\s+failed/s);
    expect(await page.innerText("#settings")).toMatch(/throttle\.bytes\.per\.second\s+live\s+52428800 50 MiB\/s/);
    expect(await page.innerText("#brokers")).toMatch(/840 GiB \+40%.*leaving/s);
    const diskBar = (row: number) => page.locator(`#brokers tbody tr:nth-child(${row}) i`).nth(2).boundingBox();
    const [{ before: hot }, { before: other }] = busyView().balance.levels[2].brokers;
    expect((await diskBar(1)).width / (await diskBar(2)).width).toBeCloseTo(hot.load / other.load, 1);
    expect(requests).toEqual([`${url}/?still`]);
  });

  test("names from the cluster stay text", async () => {
    const name = `"'><img src=x onerror=alert(1)></title></style>&amp;`;
    const view = busyView(30);
    const finding = { code: name, message: name, details: [name], next: name };
    const { page } = await open({
      ...view,
      clusterId: name,
      error: finding,
      findings: [finding],
      unevenLoad: { status: "BALANCING_FAILED", error: name },
      brokers: view.brokers.map((broker) => ({ ...broker, rack: name, offlineLogDirs: [name] })),
      exclusions: [{ brokerId: 1, reason: name }],
      running: {
        ...view.running,
        driver: { ...view.running.driver, host: name },
        progress: { ...view.running.progress, movingNames: [name], waitingFor: name },
      },
      tasks: view.tasks.map((task) => ({ ...task, reason: name, error: name, createdAt: name })),
      settings: view.settings.map((setting) => ({ ...setting, value: name })),
    });
    expect(await page.locator("img").count()).toBe(0);
    expect(await page.title()).toContain(name);
    for (const part of ["dl", "aside", "#operation", "#brokers", "#history", "#settings"])
      expect(await page.locator(part).first().innerText(), part).toContain(name);
  });

  test("of 200 brokers, charts show all and the table those that matter, also on a phone", async () => {
    const { page } = await open(busyView(200));
    await page.setViewportSize({ width: 380, height: 800 });
    const ids = () => page.locator("#brokers tbody th").allInnerTexts();
    expect(await page.locator("figure").first().locator("i").count()).toBe(199);
    expect(await ids()).toHaveLength(24);
    expect((await ids()).slice(0, 2)).toEqual(["200", "1"]);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(380);
    await page.getByText("Show all").click();
    await expect.poll(ids).toHaveLength(200);
  });

  test("it refreshes by itself, and keeps its place", { timeout: 30_000 }, async () => {
    const { page, balancer } = await open(busyView(), "/");
    await page.evaluate("scrollTo(0, 300)");
    balancer.view.mockReturnValue(busyView(4, { status: "DISABLED" }));
    await page.waitForSelector(".status.DISABLED");
    await expect.poll(() => page.evaluate("scrollY")).toBe(300);
  });

  test("where it needs the token, the browser can give it as a password", async () => {
    const [{ url }, page] = [await serve(busyView(), { isLoopback: false }), await newPage()];
    await page.goto(url.replace("//", `//anyone:${TOKEN}@`));
    expect(await page.innerText(".status")).toBe("ENABLED");
  });
});
