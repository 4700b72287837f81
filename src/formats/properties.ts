import { parseLines } from "dot-properties";

export const SETTINGS_LIMIT_BYTES = 1024 ** 2;

/** As Kafka reads a properties file: values are trimmed, and the last of a repeated key wins. */
export function parseProperties(text: string): Map<string, string> {
  const pairs = parseLines(text).filter((line) => Array.isArray(line));
  return new Map(pairs.map(([key = "", value = ""]) => [key, value.trim()]));
}
