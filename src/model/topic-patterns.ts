import { InvalidValue } from "./units.ts";

/** Names or anchored regular expressions. A comma inside braces belongs to its expression. */
export function parseTopicPatterns(text: string): RegExp[] {
  const patterns = text.split(/,(?![^{]*\})/).map((pattern) => pattern.trim());
  return patterns.filter(Boolean).map((pattern) => {
    try {
      return new RegExp(`^(?:${pattern})$`);
    } catch {
      throw new InvalidValue(`${pattern} is neither a topic name nor a regular expression; the wildcard is .*`);
    }
  });
}

export function matchesAny(topic: string, patterns: readonly RegExp[] = []): boolean {
  return patterns.some((pattern) => pattern.test(topic));
}
