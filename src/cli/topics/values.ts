import type { BrokerId } from "../../model/cluster/partition.ts";
import { isInternalTopic, type ListedTopic } from "../../model/cluster/topic-admin.ts";
import { repeatedIn } from "../../model/collections.ts";
import { ScriptError } from "../../model/script-error.ts";
import { javaInteger, javaSplit } from "../drop-in/arguments.ts";
import type { TopicsFlags } from "./flags.ts";

/** The values of kafka-topics's flags, read as Java reads them and refused in its words. */

/** What means one thing to Java and another, or nothing, to JavaScript. */
const JAVA_ONLY = /\\[^dDwWsSbBAzZ\W_]|\[\^?\]|\[[^\]]*(?:\[|&&)/;
/** Errors to Java alone: a brace that opens no count, an anchor in a class, and a group's name with a symbol. */
const JAVA_REFUSES = /\{(?!\d+\})|\[[^\]]*\\[AzZbB]|\(\?<(?![=!]|[a-zA-Z][a-zA-Z\d]*>)/;
/** Java also refuses a range that ends in a class, as in `[.-\w]`. In `[a-z-\d]` and `[\w-\d]` the hyphen is only itself. */
const CLASS = /\[\^?([^\]]*)/g;
const CLASS_ITEM = /\\[dDwWsS]|\\?.(-\\[dDwWsS]|-\\?.)?/gs;
const ANCHORS: Readonly<Record<string, string>> = { "\\A": "^", "\\z": "$", "\\Z": "$" };
const ZERO_ID = "A".repeat(22);

/** Java's pattern for `--topic`. One that we could misread is refused, since it may choose what to delete. */
export function topicPattern(text: string): RegExp {
  const regex = javaTrim(text)
    .replaceAll(",", "|")
    .replaceAll(" ", "")
    .replace(/^["']+|["']+$/g, "");
  const unquoted = regex
    .replace(/^\(\?i\)/, "")
    .replace(/\\Q(.*?)(?:\\E|$)|\\./gs, (written, quoted?: string) => quoted?.replace(/\W/g, "\\$&") ?? written);
  const source = unquoted.replace(/\\./gs, (written) => ANCHORS[written] ?? written);
  try {
    // By itself first, so that it cannot close the group that anchors it.
    if (isReadAlike(unquoted))
      return new RegExp(`^(?:${new RegExp(source).source})$`, regex.startsWith("(?i)") ? "i" : "");
  } catch {
    // It is refused below.
  }
  throw new ScriptError("USAGE", `${regex} is an invalid regex.`, {
    next: "For any text write .* and not *. What only Java reads, such as \\p{Alpha}, a++ or [a-z&&[^b]], is not taken.",
  });
}

function isReadAlike(pattern: string): boolean {
  const plain = pattern.replace(/\\\W/g, "_");
  const items = [...plain.matchAll(CLASS)].flatMap(([, inside = ""]) => [...inside.matchAll(CLASS_ITEM)]);
  return !JAVA_ONLY.test(plain) && !JAVA_REFUSES.test(plain) && !items.some(([, end = ""]) => /\\[dws]/i.test(end));
}

/** Java leaves a no-break space or a byte-order mark, so a name that was pasted with one matches nothing. */
function javaTrim(text: string): string {
  return text.replace(/^[\0- ]+|[\0- ]+$/g, "");
}

/** Those that the flags choose. With `mustExist`, none is an error unless `--if-exists` is given. */
export function chosenTopics(all: readonly ListedTopic[], flags: TopicsFlags, mustExist: boolean): ListedTopic[] {
  const pattern = flags.topic === undefined ? undefined : topicPattern(flags.topic);
  const chosen = all.filter(
    ({ topic }) => (pattern?.test(topic) ?? true) && !(flags.excludeInternal && isInternalTopic(topic)),
  );
  if (pattern && mustExist && !flags.ifExists && chosen.length === 0) throw notFound(`Topic '${flags.topic}'`);
  return chosen;
}

export function notFound(subject: string): ScriptError {
  return new ScriptError("NO_SUCH_TOPIC", `${subject} does not exist as expected`, {
    next: "--list shows the topics. One that this user may not describe looks the same.",
  });
}

/** Undefined for the id of zeros, which stands for none. */
export function parseTopicId(text: string | undefined): string | undefined {
  if (text === undefined) return undefined;
  const bytes = Buffer.from(text, "base64url");
  const illegal = /[^\w=-]/.exec(text)?.[0].charCodeAt(0).toString(16);
  const fault =
    text.length > 24
      ? `Input string with prefix \`${text.slice(0, 24)}\` is too long to be decoded as a base64 UUID`
      : illegal
        ? `Illegal base64 character ${illegal}`
        : bytes.length !== 16 &&
          `Input string \`${text}\` decoded as ${bytes.length} bytes, which is not equal to the expected 16 bytes of a base64-encoded UUID`;
  if (fault) throw new ScriptError("USAGE", fault, { next: "Give the TopicId as --describe prints it." });
  return bytes.toString("base64url") === ZERO_ID ? undefined : bytes.toString("base64url");
}

export function parseAssignment(text: string | undefined): BrokerId[][] | undefined {
  if (!text) return undefined;
  const next = "Write each partition's brokers with colons between them, and commas between partitions: 1:2,2:3.";
  const lists: BrokerId[][] = [];
  for (const item of javaSplit(text, ",")) {
    const list = javaSplit(item, ":").map((id) => javaInteger(id.trim(), next));
    const twice = repeatedIn(list);
    if (twice.length > 0)
      throw new ScriptError("USAGE", `Partition replica lists may not contain duplicate entries: ${twice}`, { next });
    if (list.length !== (lists[0] ?? list).length)
      throw new ScriptError(
        "USAGE",
        `Partition ${lists.length} has different replication factor: [${list.join(", ")}]`,
      );
    lists.push(list);
  }
  return lists.length > 0 ? lists : undefined;
}

export function parseConfigs(pairs: readonly string[] = []): Map<string, string> {
  return new Map(
    pairs.map((pair) => {
      const [key = "", value, more] = javaSplit(pair, /\s*=\s*/);
      if (value !== undefined && more === undefined) return [key.trim(), value.trim()];
      throw new ScriptError(
        "USAGE",
        'requirement failed: Invalid topic config: all configs to be added must be in the format "key=val".',
        { next: "Give each config a --config of its own." },
      );
    }),
  );
}
