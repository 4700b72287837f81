import type { ContextInUse } from "../model/cluster/named-context.ts";
import { isOurCommand } from "../model/cluster/named-context.ts";
import { shellWord } from "../model/shell.ts";

/** The flags of this run that a printed command repeats, as words. */
export interface Repeated {
  readonly connection: readonly string[];
  /** Stands for `connection` in our own commands. Apache's know no contexts. */
  readonly context?: ContextInUse;
  /** Those that shape a plan, such as `--exclude-topics`. */
  readonly planning: readonly string[];
}

export function commandLine(
  { connection, context }: Repeated,
  tool: string,
  ...words: readonly (string | number)[]
): string {
  const cluster = context && isOurCommand(tool) ? [context.flags] : connection.map(shellWord);
  return [tool, ...cluster, ...words.map((word) => shellWord(String(word)))].join(" ");
}

export function rebalanceCommand(repeated: Repeated, ...words: readonly string[]): string {
  return commandLine(repeated, "kafka-rebalance-cluster", ...repeated.planning, "--rebalance", ...words);
}

export function addPartitionsCommand(repeated: Repeated, topic: string, partitions: number): string {
  return commandLine(repeated, "kafka-topics", "--alter", "--topic", topic, "--partitions", partitions);
}

export function setConfigCommand(repeated: Repeated, type: string, name: string | number, pair: string): string {
  const entity = ["--entity-type", type, "--entity-name", name];
  return commandLine(repeated, "kafka-configs", "--alter", ...entity, "--add-config", pair);
}
