import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { planOf, readPlan } from "../../src/formats/plans/file.ts";
import { readPlanDocument, readTopicsToMove } from "../../src/formats/plans/reassignment-file.ts";
import { binPath } from "../support/command.ts";
import { fixturePath, fixtureText, samplesOf } from "../support/fixtures.ts";
import { scratchFile } from "../support/scratch.ts";

const sourceOf = (path: string) => ({ flag: "--plan", path });
const read = async (path: string) => {
  const { document, warnings } = await readPlanDocument(sourceOf(path));
  const { moves } = planOf(sourceOf(path), document);
  return { moves: moves.map(({ logDirs, ...move }) => ({ ...move, log_dirs: logDirs })), warnings };
};

const REFUSALS = {
  "two-documents-no-headings.json": "2 JSON documents, at lines 1 and 2, and nothing says which is the plan",
  "trailing-commas.json": "line 4 has a comma with nothing after it",
  "duplicate-partition.json": "ticket-sales-1 is listed twice",
  "log-dirs-length-mismatch.json": "loyalty-points-1 has 3 replicas but 1 in log_dirs",
};

test.each(samplesOf("plans"))("the sample %s", async (name, expected) => {
  const path = fixturePath(`plans/${name}`);
  if (expected.reject) await expect(read(path)).rejects.toThrow(REFUSALS[name] ?? expected.reject);
  else if (expected.topics) expect(await readTopicsToMove(sourceOf(path))).toEqual(expected.topics);
  else {
    const warnings = name.startsWith("execute") ? [expect.objectContaining({ code: "ROLLBACK_PLAN" })] : [];
    expect(await read(path)).toEqual({ moves: expected, warnings });
  }
});

describe("the output of --generate", () => {
  const saved = fixtureText("plans/generate-whole-output.txt");
  const [, current, , heading, proposal] = saved.split("\n");

  test.each([
    ["under a prompt", `ops@host:~$ kafka-reassign-partitions.sh --generate --broker-list 1,2\n${saved}ops@host:~$ `],
    ["among log lines", `[2025-03-04 02:17:45,118] WARN {x} (a.B)\n{"level":"WARN","message":"slow"}\n${saved}`],
    ["in colour", saved.replace(/^[A-Z].*/gm, "\u001b[1m$&\u001b[0m")],
    ["with CRLF and blank lines", saved.replaceAll("\n", "\r\n\r\n")],
    ["in UTF-16", Buffer.from(`\ufeff${saved}`, "utf16le")],
    ["on one line, as `echo $(…)` leaves it", saved.replaceAll("\n", " ")],
    ["in a code fence", `\`\`\`\n${saved}\`\`\`\n`],
    ["behind line numbers", saved.replace(/^./gm, "     1\t$&")],
    ["as the command that wrote it", `echo '${proposal}' > plan.json`],
    [
      "behind a time, with its keys sorted",
      `02:17:45 {"partitions":${JSON.stringify(JSON.parse(proposal).partitions)}}`,
    ],
    ["pasted twice", saved + saved],
    ["from its second heading", `${heading}\n${proposal}`],
  ])("%s gives the proposal", async (_, content) => {
    expect(await read(scratchFile("plan", content))).toEqual(await read(scratchFile("plan", proposal)));
  });

  test.each([
    [saved.slice(0, saved.indexOf(heading)), "line 2 is the current assignment, and no proposal follows it"],
    [saved.replaceAll('"', "”"), "line 2, column 2 has a single or curly quote"],
    [saved.slice(0, -30), "it ends too soon, at line 5, as if cut off"],
    [`${current.slice(40)}\n${proposal}`, "line 1 has a piece of JSON outside the document"],
    [saved + saved.replace("[4,1,2]", "[4,2,1]"), "at lines 5 and 10, and nothing says which is the plan"],
  ])("damage %# is refused with its line", async (content, cause) => {
    await expect(readPlan(scratchFile("plan", content))).rejects.toThrow(cause);
  });
});

test("--plan - reads stdin", () => {
  const snapshot = scratchFile("cluster.json", {
    brokers: [{ id: 1 }, { id: 2 }],
    partitions: [{ topic: "a", partition: 0, replicas: [1] }],
  });
  const run = (input: string) =>
    spawnSync(
      binPath("kafka-remove-brokers"),
      ["--snapshot", snapshot, "--broker-id", "1", "--delete", "--plan", "-", "--format", "json"],
      { input, encoding: "utf8" },
    );
  const planned = run('{"partitions":[{"topic":"a","partition":0,"replicas":[2]}]}');
  expect(JSON.parse(planned.stdout)).toMatchObject({ result: "planned", moves: 1 });
  expect(run("").stderr).toContain("stdin: it is empty");
});
