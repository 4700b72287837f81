import { execFileSync } from "node:child_process";
import { beforeAll, expect, test, vi } from "vitest";
import { binPath, runCommand } from "../support/command.ts";
import { useContexts } from "../support/contexts.ts";
import { helpTexts } from "../support/help-texts.ts";

const completion = (...args: string[]) => runCommand(["completion", ...args], { name: "kafka-ballast" });
const FLAGS = [...(await helpTexts())]
  .filter(([name]) => name !== "kafka-ballast")
  .map(([name, help]) => [name, help.split(/^Examples/m)[0].match(/(?<=^ {2}(?:-\w, )?)--[a-z.-]+/gm)]);

let script: string;
beforeAll(async () => {
  script = (await completion("bash")).stdout;
});

/** What bash offers for the last word: words, and then the kinds of path that it would fall back on. */
function offered(line: string) {
  const driver = `
    fallback=" +default"
    compopt() { if [[ $1 == +o ]]; then fallback=; else fallback=" +$2"; fi; }
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    read -r _ _ _ _ completer _ < <(complete -p "\${1##*/}")
    $completer "$1"
    echo "\${COMPREPLY[*]}$fallback"`;
  const stdout = execFileSync("bash", ["-uc", script + driver, "bash", ...line.split(" ")], { encoding: "utf8" });
  return stdout.split(/\s/).filter(Boolean);
}

test.each(FLAGS)("bash offers every flag of %s, as a subcommand too", (name, flags) => {
  expect(offered(`${name} --`)).toEqual(flags);
  expect(offered(`${name.replace(/^kafka-(ballast )?/, "kafka-ballast ")} --`)).toEqual(flags);
});

test.each([
  ["kafka-ballast rem", "remove-brokers"],
  ["kafka-ballast help conf", "configs"],
  ["/opt/bin/kafka-remove-brokers --broker-id 4 --del", "--delete"],
  ["kafka-remove-brokers --zoo", ""],
  ["kafka-remove-brokers --broker-id ", ""],
  ["kafka-remove-brokers --snapshot ", "+default"],
  ["kafka-reassign-partitions --reassignment-json-file = ", "+default"],
  ["kafka-advisor --format ", "text json markdown html"],
  ["kafka-advisor --format =", "text json markdown html"],
  ["kafka-advisor --format = m", "markdown"],
  ["kafka-rebalance-cluster --goals net", "network-in network-out"],
  ["kafka-configs --entity-type br", "brokers broker-loggers"],
  ["kafka-ballast stat", "status"],
  ["kafka-ballast status --format ", "text json"],
  ["kafka-ballast link ", "+dirnames"],
  ["kafka-ballast completion ", "bash zsh"],
])("after '%s' bash offers '%s'", (line, words) => {
  expect(offered(line).join(" ")).toBe(words);
});

test("bash offers the contexts that the file has now", () => {
  useContexts(
    "contexts: {prod-eu: {bootstrap_server: 'a:1'}, prod-us: {bootstrap_server: 'b:1'}, dev: {bootstrap_server: 'c:1'}}",
  );
  vi.stubEnv("PATH", `${binPath("")}:${process.env.PATH}`);
  expect(offered("kafka-configs --context pro")).toEqual(["prod-eu", "prod-us"]);
  useContexts("not: a contexts file");
  expect(offered("kafka-ballast history --context ")).toEqual([]);
});

test("zsh's script names every flag", async () => {
  const { stdout } = await completion("zsh");
  expect(stdout.match(/(?<=^ +'\*?)--[a-z.-]+/gm)).toEqual(FLAGS.flatMap(([, flags]) => flags));
});

test("another shell is refused", async () => {
  expect(await completion("fish")).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("bash, zsh") });
});
