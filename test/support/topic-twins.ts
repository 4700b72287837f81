import { expect, test } from "vitest";
import { createTopic, eventually } from "./clients.ts";
import { twins } from "./differential.ts";
import type { Lab } from "./shared-kafka.ts";

const sorted = (list: string, separator: string) => list.split(separator).sort().join(separator);

/** By tool, its stdout without the order of Java's hash maps. */
const IN_ORDER = {
  topics: (stdout: string) => {
    const lines = stdout.replace(/(?<=\tConfigs: ).*/g, (pairs) => sorted(pairs, ",")).split(/^/m);
    const topicOf = (line: string) => /^\t?Topic: (\S+)/.exec(line)?.[1] ?? "";
    return lines.toSorted((a, b) => topicOf(a).localeCompare(topicOf(b))).join("");
  },
  "leader-election": (stdout: string) =>
    sorted(
      stdout.replace(/(?<=for partitions ).*/g, (names) => sorted(names, ", ")),
      "\n",
    ),
  "log-dirs": (stdout: string) =>
    stdout.replace(/^\{.*/m, (json) =>
      JSON.stringify(
        JSON.parse(json, (_, value) =>
          Array.isArray(value) ? value.sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b))) : value,
        ),
      ),
    ),
};

type Tool = keyof typeof IN_ORDER;
/** A line is split at its spaces, unless it is a list already. */
type Line = string | string[];

/** kafka-topics, kafka-leader-election or kafka-log-dirs, beside Apache's. */
export function besideApache(lab: Pick<Lab, "kafka">, tool: Tool, connection: string[] = []) {
  const { apache, ours } = twins(lab.kafka, tool);
  const wordsOf = (line: Line) => [...connection, ...(Array.isArray(line) ? line : line.split(" "))];
  const comparable = ({ code, stdout }) => ({ code, stdout: IN_ORDER[tool](stdout) });
  const expectSame = (line: Line, mine, theirs) => {
    expect.soft(comparable(mine), `${line}\n${mine.stderr}`).toEqual(comparable(theirs));
    if (theirs.code === 0 || theirs.stdout !== "") return;
    // Java wraps some causes in the names of classes, and lists the flags of a combination in any order.
    const [cause] = theirs.stderr.replace(/^([\w.]+Exception: )+|^Option combination "\S+ \S+"/, "").split("\n");
    expect.soft(mine.stderr, String(line)).toContain(cause);
  };
  return {
    ours: (line: Line) => ours(...wordsOf(line)),
    /** For lines that change nothing. Resolves to what ours printed for each. */
    async alike(...lines: Line[]) {
      const printed: string[] = [];
      for (const line of lines) {
        const [mine, theirs] = await Promise.all([ours(...wordsOf(line)), apache(...wordsOf(line))]);
        expectSame(line, mine, theirs);
        printed.push(mine.stdout);
      }
      return printed;
    },
    /** Runs each tool from the state that `prepare` makes, and expects the same output, and the same `read`. */
    async changeAlike(line: Line, prepare: () => Promise<unknown>, read: () => Promise<unknown>) {
      await prepare();
      const mine = await ours(...wordsOf(line));
      const state = await read();
      await prepare();
      expectSame(line, mine, await apache(...wordsOf(line)));
      await eventually(async () => expect(await read(), String(line)).toEqual(state), 10_000);
      return { ...mine, state };
    },
  };
}

export async function layoutOf(lab: Lab, topic: string) {
  const { partitions } = await lab.wire.describeTopics([topic]);
  return partitions.toSorted((a, b) => a.partition - b.partition);
}

export async function listsOf(lab: Lab, topic: string) {
  return (await layoutOf(lab, topic)).map(({ replicas }) => replicas);
}

export async function succeeds(lab: Lab, line: string) {
  const outcome = await lab.run(line);
  expect(outcome.code, `${line}\n${outcome.stdout}${outcome.stderr}`).toBe(0);
  return outcome;
}

/** Gives a partition another order of its replicas, which leaves its leader as it is. */
export async function reorder(lab: Lab, topic: string, partition: number, replicas: number[]) {
  await lab.wire.reassign([{ topic, partition, replicas }]);
  await eventually(async () => expect((await layoutOf(lab, topic))[partition].replicas).toEqual(replicas));
}

/** Each action once, for each version of Kafka. */
export function testTopicTools(lab: Lab) {
  test("a topic is created, grown, elected, described and deleted, and Apache's scripts show the same", async () => {
    const [topics, election, logDirs] = ["topics", "leader-election", "log-dirs"].map((tool) =>
      besideApache(lab, tool),
    );
    await createTopic(lab.kafka, "other", [[1, 2]]);
    expect(await topics.ours("--create --topic orders --partitions 5 --replication-factor 2")).toEqual({
      code: 0,
      stdout: "Created topic orders.\n",
      stderr: "",
    });
    const grown = await topics.ours("--alter --topic orders --partitions 10");
    expect(grown, grown.stderr).toMatchObject({ code: 0, stdout: "" });
    const lists = await listsOf(lab, "orders");
    expect([1, 2, 3, 4, 5].map((id) => lists.flat().filter((one) => one === id).length)).toEqual([4, 4, 4, 4, 4]);

    await reorder(lab, "other", 0, [2, 1]);
    expect((await election.ours("--election-type preferred --all-topic-partitions")).code).toBe(0);
    await eventually(async () => (await layoutOf(lab, "other"))[0].leader === 2);
    await election.alike("--election-type preferred --topic other --partition 0");
    await topics.alike(
      "--list",
      "--describe --topic orders",
      "--create --topic orders",
      "--alter --topic other --partitions 1",
    );
    await logDirs.alike("--describe --topic-list other");
    expect(await topics.ours("--delete --topic o.*")).toEqual({ code: 0, stdout: "", stderr: "" });
    expect(await lab.partitions()).toEqual([]);
  });
}
