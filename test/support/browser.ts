import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, beforeAll, describe, onTestFinished } from "vitest";

const executablePath = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, name)))
  .find((path) => existsSync(path));

/** Tests of a page in real Chromium. Without one on PATH they are skipped, and in CI they fail. */
export function describeInChromium(title: string, body: (newPage: () => Promise<Page>) => void) {
  if (!executablePath && process.env.CI === "true") throw new Error("The browser tests need chromium on PATH.");
  if (!executablePath) console.error(`Skipped, since no chromium is on PATH: ${title}`);
  describe.runIf(executablePath)(`${title}, in Chromium`, () => {
    let browser: Browser;
    beforeAll(async () => {
      // Chromium would otherwise look up its maker's hosts at every start.
      const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
      browser = await chromium.launch({ executablePath, args });
    }, 60_000);
    afterAll(() => browser?.close());
    body(async () => {
      const page = await browser.newPage();
      onTestFinished(() => page.close());
      return page;
    });
  });
}
