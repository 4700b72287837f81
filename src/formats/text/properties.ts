import { type Pair, parseLines } from "dot-properties";

export const SETTINGS_LIMIT_BYTES = 1024 ** 2;

export interface Property {
  readonly value: string;
  /** With its backslashes, for a file that was not written for Java. */
  readonly asWritten: string;
  readonly line: number;
  /** A backslash has joined a further line to it. */
  readonly isJoined: boolean;
}

/** As Kafka reads a properties file: values are trimmed, and the last of a repeated key wins. */
export function locateProperties(anyLineEnds: string): Map<string, Property> {
  const text = anyLineEnds.replace(/\r\n?/g, "\n");
  const properties = new Map<string, Property>();
  let [line, countedTo] = [1, 0];
  for (const node of parseLines(text, true)) {
    if (node.type !== "PAIR") continue;
    const { key, value, range } = node as Required<Pair>;
    for (; countedTo < range[0]; countedTo++) if (text[countedTo] === "\n") line++;
    const isJoined = text.slice(range[0], range[3]).trim().includes("\n");
    properties.set(key, { value: value.trim(), asWritten: text.slice(range[2], range[3]).trim(), line, isJoined });
  }
  return properties;
}

export function parseProperties(text: string): Map<string, string> {
  return new Map([...locateProperties(text)].map(([key, { value }]) => [key, value]));
}

/** A key with no value, and a line indented beneath it. Read as properties, every level would lose its path. */
export function isNestedYaml(text: string): boolean {
  return /^( {0,99})[\w.-]{1,249}:[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n){0,99}\1(?:[ \t]+[^\s#]|- )/m.test(text);
}
