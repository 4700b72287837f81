import type { Partition } from "../model/cluster/snapshot.ts";
import { groupBy, inBatches } from "../model/collections.ts";
import { MIN_ISR_KEY } from "../model/config/keys.ts";
import { counted, listed } from "../model/words.ts";
import type { ClusterFacts } from "./cluster-facts.ts";
import { commandLine, type Repeated, setConfigCommand } from "./commands.ts";

/** The fix for topics that have no replica to spare. It never lets a write rest on one copy. */

const SAFE_FACTOR = 3;
/** So that the list fits in one argument. */
const TOPICS_PER_COMMAND = 200;

export function spareReplicaFix(facts: ClusterFacts, topics: Iterable<string>): { fix: string; commands: string[] } {
  const { snapshot, repeated, planner, minIsrOf } = facts;
  const open = snapshot.brokers.filter(({ live, excluded, cordoned }) => live && !excluded && !cordoned).length;
  const partitionsOf = groupBy(snapshot.partitions, ({ topic }) => topic);
  const goals = [...topics].map((topic) => {
    const [minIsr, partitions] = [minIsrOf(topic) ?? 1, partitionsOf.get(topic) ?? []];
    // One factor is planned for the whole topic, and must take no replica from its widest partition.
    const factor = Math.max(SAFE_FACTOR, Math.min(minIsr + 1, open), widthOf(partitions));
    return { topic, factor, minIsr, isShort: partitions.some(({ replicas }) => replicas.length < factor) };
  });
  const short = goals.filter(({ isShort }) => isShort);
  const excluded = short.map(({ topic }) => topic).filter(planner.isExcluded);
  const movable = short.filter(({ topic }) => !planner.isExcluded(topic));
  const tooStrict = goals.filter(({ factor, minIsr }) => minIsr >= factor);
  const lacking = short.length > 0 ? SAFE_FACTOR - open : 0;
  const steps = [
    lacking > 0 && `First add ${counted(lacking, "broker")}.`,
    excluded.length > 0 &&
      `These topics are excluded from moves, and keep their replication factor until that is lifted: ${listed(excluded, 5)}.`,
    movable.length > 0 && "Plan more replicas, and copy them under a throttle.",
    tooStrict.length > 0 && `Where there are too few brokers for a spare replica, ask for one fewer in ${MIN_ISR_KEY}.`,
  ];
  return {
    fix: steps.filter(Boolean).join(" "),
    commands: [
      ...[...groupBy(movable, ({ factor }) => factor)].flatMap(([factor, alike]) =>
        inBatches(alike, TOPICS_PER_COMMAND).flatMap((some, at) =>
          raiseCommands(
            repeated,
            some.map(({ topic }) => topic),
            factor,
            `factor-${factor}${at > 0 ? `-${at + 1}` : ""}.json`,
          ),
        ),
      ),
      ...tooStrict.map(({ topic, factor }) =>
        setConfigCommand(repeated, "topics", topic, `${MIN_ISR_KEY}=${factor - 1}`),
      ),
    ],
  };
}

function widthOf(partitions: readonly Partition[]): number {
  return partitions.reduce((most, { replicas }) => Math.max(most, replicas.length), 0);
}

function raiseCommands(repeated: Repeated, topics: readonly string[], factor: number, file: string): string[] {
  const run = (unused: readonly string[], ...words: (string | number)[]): string => {
    const { planning } = repeated;
    const kept = planning.filter((word, at) => !unused.includes(word) && !unused.includes(planning[at - 1] ?? ""));
    return commandLine(repeated, "kafka-reassign-partitions", ...kept, ...words);
  };
  // --topics takes regular expressions, in which a dot would match other topics too.
  const names = topics.join().replaceAll(".", "\\.");
  return [
    run(["--state-file"], "--generate", "--topics", names, "--replication-factor", factor, "--output", file),
    run(["--tolerance", "--exclude-topics"], "--execute", "--reassignment-json-file", file, "--wait"),
  ];
}
