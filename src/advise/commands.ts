import { shellWord } from "../model/shell.ts";

/** The flags of this run that a printed command repeats, as words. */
export interface Repeated {
  readonly connection: readonly string[];
  /** Those that shape a plan, such as `--exclude-topics`. */
  readonly planning: readonly string[];
}

export function commandLine({ connection }: Repeated, tool: string, ...words: readonly (string | number)[]): string {
  return [tool, ...connection, ...words].map((word) => shellWord(String(word))).join(" ");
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
