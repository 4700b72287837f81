import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import GithubSlugger from "github-slugger";
import { expect, test } from "vitest";
import { commandReference, helpTexts } from "../support/help-texts.ts";

const HELP_TEXTS = await helpTexts();
const PAGES = ["README.md", ...readdirSync("docs", { recursive: true }).map((name) => join("docs", name))].filter(
  (path) => path.endsWith(".md"),
);

const proseOf = (page: string) => readFileSync(page, "utf8").replace(/^```[\s\S]*?^```/gm, "");

test.each([...HELP_TEXTS])("%s --help has examples, and fits 80 columns", (name, text) => {
  expect(text.slice(text.search(/^Examples\b/m))).toContain(name);
  expect(text.split("\n").filter((line) => line.length > 80)).toEqual([]);
});

test("the command reference is what --help prints; npm run docs writes it again", async () => {
  expect(readFileSync("docs/commands.md", "utf8")).toBe(await commandReference());
});

test("every relative link leads to a file, and to a heading in it if it names one", () => {
  const links = PAGES.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  const anchorsOf = (page: string) => {
    const slugger = new GithubSlugger();
    return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) => slugger.slug(heading));
  };
  expect(links.filter(({ anchor }) => anchor).length).toBeGreaterThan(20);
  expect(
    links.filter(({ target, anchor }) => !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor))),
  ).toEqual([]);
});
