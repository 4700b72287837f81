/** From the name of the tool, or the flag where an alias hides that, to its output or the next command. */
const COMMAND = /(?:kafka-topics|\s--describe\b)(?:(?!kafka-topics|Topic:)[\s\S]){0,4000}/g;
const LONGEST_LINE = 1000;
/** A pattern for every topic, or a grep for labels alone, which only drops log lines. */
const KEEPS_ALL =
  /--topic[= ]+["']?\.\*["']?(?=\s)|\| *e?grep (?:-E )?(["'])(?:(?:Topic|Partition|Isr):? ?\|?){1,3}\1/g;
const FILTER =
  /--(?:topic|under-|unavailable-|at-min-isr-|exclude-internal)|\|(?:[ef]?grep|rg|awk|sed|head|tail|findstr|select-string)/i;

/** Whether a paste shows the commands that printed it, and each of them leaves topics or partitions out. */
export function isOutputOfFilter(text: string): boolean {
  const commands = [...text.matchAll(COMMAND)]
    .filter(({ 0: found, index }) => text.startsWith("Topic:", index + found.length))
    .map(({ 0: found, index }) => {
      const end = index + found.length;
      const before = text
        .slice(Math.max(0, index - LONGEST_LINE), index)
        .split("\n")
        .at(-1);
      const [after] = text.slice(end, end + LONGEST_LINE).split("\n");
      // A terminal may have wrapped it anywhere.
      return `${before}${found}${after}`.replace(KEEPS_ALL, "").replace(/[\s\\]/g, "");
    })
    .filter((command) => command.includes("--describe"));
  return commands.length > 0 && commands.every((command) => FILTER.test(command));
}
