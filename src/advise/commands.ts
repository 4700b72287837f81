/** The flags of this run that a printed command repeats, as words. */
export interface Repeated {
  readonly connection: readonly string[];
  /** Those that shape a plan, such as `--exclude-topics`. */
  readonly planning: readonly string[];
}

const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/u;

export function commandLine({ connection }: Repeated, tool: string, ...words: readonly (string | number)[]): string {
  return [tool, ...connection, ...words].map((word) => shellWord(String(word))).join(" ");
}

export function rebalanceCommand(repeated: Repeated): string {
  return commandLine(repeated, "kafka-rebalance-cluster", ...repeated.planning, "--rebalance");
}

export function addPartitionsCommand(repeated: Repeated, topic: string, partitions: number): string {
  return commandLine(repeated, "kafka-topics", "--alter", "--topic", topic, "--partitions", partitions);
}

export function setConfigCommand(repeated: Repeated, type: string, name: string | number, pair: string): string {
  const entity = ["--entity-type", type, "--entity-name", name];
  return commandLine(repeated, "kafka-configs", "--alter", ...entity, "--add-config", pair);
}

/** What a terminal must not be sent is spelt out in bytes, as bash and zsh read it, so that it survives printing. */
export function shellWord(word: string): string {
  if (/^[\w./:@+-][\w./:@+,=-]*$/.test(word)) return word;
  if (!UNPRINTABLE.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  const spelt = [...new TextEncoder().encode(word)].map((byte) => {
    const character = String.fromCharCode(byte);
    return /[\w .-]/.test(character) ? character : `\\x${byte.toString(16).padStart(2, "0")}`;
  });
  return `$'${spelt.join("")}'`;
}
