import type { Option } from "commander";
import { closest, distance } from "fastest-levenshtein";

/** Apache's scripts print their whole table of flags under a usage error. That is kept for the lines that are theirs. */

const IN_EVERY_SCRIPT = ["bootstrap-server", "bootstrap-controller", "command-config", "zookeeper", "help", "version"];
const NEVER_APACHES = ["context", "format", "debug", "dry-run", "check", "yes", "snapshot", "reason", "wait", "output"];
const MOST_TYPOS = 2;
/** A shorter word is within two typos of too many others. */
const SHORTEST_NAME = 4;

/** What to print in place of that table. Undefined unless the line has a flag of ours, or a slip of the pen for one. */
export function ownUsageAdvice(
  command: string,
  options: readonly Option[],
  args: readonly string[],
  apacheFlags: readonly string[] | undefined,
  isKnownAsOurs = false,
): string[] | undefined {
  const names = options.map((option) => option.name());
  const isOurs = (name: string): boolean =>
    apacheFlags ? ![...IN_EVERY_SCRIPT, ...apacheFlags].includes(name) : NEVER_APACHES.includes(name);
  const typed = args.flatMap((word) => /^--?([a-z][\w-]*)/i.exec(word)?.[1] ?? []);
  const unknown = typed.find((name) => !names.includes(name)) ?? "";
  const nearest = closest(unknown, names);
  const meant = unknown.length >= SHORTEST_NAME && distance(unknown, nearest) <= MOST_TYPOS ? [nearest] : [];
  if (!isKnownAsOurs && ![...typed.filter((name) => names.includes(name)), ...meant].some(isOurs)) return undefined;
  return [...meant.map((name) => `  Did you mean --${name}?`), `  See ${command} --help.`];
}
