import { sameMembers } from "../../model/collections.ts";
import { badFile, type Source } from "../text/text-file.ts";
import { END_THE_LINE, IDS, idsOf, type ListedPartition, Listing } from "./listing.ts";
import { isOutputOfFilter } from "./pasted-commands.ts";
import {
  cutOff,
  matchRecord,
  type PrintedRecord,
  printedRecords,
  refuseUnreadable,
  SAVE_AGAIN,
  tightened,
} from "./printed-records.ts";

/** The output of `kafka-topics --describe`, of Apache Kafka since 0.8 and of Confluent's. */

const LABEL = /(?:TopicId|PartitionCount|ReplicationFactor|Partition|Leader|Replicas|Isr|Elr):/;
const DIALECT = { opening: /Topic:/g, label: LABEL };

const NAME = String.raw`Topic:([\w.-]{1,249})`;
const HEADING = new RegExp(String.raw`^${NAME}(?:TopicId:[\w-]{0,40})?PartitionCount:(\d+)ReplicationFactor:\d`);
/** Versions differ only in the fields that follow the ISR. */
const PARTITION = new RegExp(
  String.raw`^${NAME}Partition:(\d+)Leader:(none|-1|\d+)Replicas:(${IDS})Isr:(${IDS})((?:[A-Z][A-Za-z]*:(?:N/A|true|false|${IDS}))*)$`,
);
const LATER_FIELD = /([A-Z][A-Za-z]*):(N\/A|true|false|[\d,]*)/g;
const ALWAYS_FOLLOWED_BY = { AddingReplicas: "RemovingReplicas", Elr: "LastKnownElr" };
/** A tool that prints one of these prints it for every partition. */
const ON_EVERY_LINE = ["Elr", "Offline"];
/** Of the tool itself, of a shell, and of `kubectl exec`. */
const BROKE_OFF =
  /^(?:Error while executing topic command|Exception in thread "main"|\^C|Killed$|command terminated with exit code 1(?:37|43))/;
/** A line that a person, a chat or a remote shell puts in place of what it leaves out. */
const LEFT_OUT =
  /^[[(<\s-]{0,9}(?:\.{3,9}|…|(?:\.{3} ?)?(?:snip|(?:output |message )?truncated)(?: ?\.{3})?)[\])>\s-]{0,9}$/i;

interface PartitionLine {
  readonly partition: ListedPartition;
  readonly later: ReadonlyMap<string, string>;
  readonly hasLineBreak: boolean;
}

export function readDescribe(source: Source, text: string): Listing {
  const listing = new Listing(source);
  let [previous, last]: (PartitionLine | undefined)[] = [];
  for (const record of printedRecords(source, text, DIALECT)) {
    const found = readPartition(source, record);
    if (found) {
      listing.addPartition(found.partition);
      const gap = record.pieces.find(({ text }) => LEFT_OUT.test(text));
      if (gap) throw badFile(source, `line ${gap.line} marks a part that was left out`, SAVE_AGAIN);
      if (found.partition.observers?.length) listing.topic(found.partition.topic).isRackBound = true;
      [previous, last] = [last, found];
    } else if (!readHeading(listing, record)) refuseUnreadable(source, record, LABEL, "topic or partition");
    if (record.isLast) refuseTruncated(source, record);
  }
  listing.checkComplete();
  if (last) checkLastLine(listing, last, previous);
  listing.isPartial ||= isOutputOfFilter(text);
  return listing;
}

function readHeading(listing: Listing, { line, pieces }: PrintedRecord): boolean {
  const whole = pieces.map(({ text }) => text.trim()).join("");
  const [, name, count] = HEADING.exec(tightened(whole.slice(0, 1000))) ?? [];
  if (name === undefined) return false;
  const topic = listing.addHeading(name, Number(count), line);
  const [, minIsr] = /[:,\s]min\.insync\.replicas=(\d{1,5})/.exec(whole) ?? [];
  if (minIsr) topic.minIsr = Number(minIsr);
  topic.isRackBound ||= whole.includes("confluent.placement.constraints={");
  topic.isBeingDeleted ||= /MarkedForDeletion: ?true/.test(whole);
  return true;
}

function readPartition(source: Source, record: PrintedRecord): PartitionLine | undefined {
  const { groups, hasLineBreak } = matchRecord(source, record, PARTITION, LABEL);
  const [topic, number, leader, holders, isr, rest = ""] = groups;
  if (topic === undefined) return undefined;
  const later = new Map(Array.from(rest.matchAll(LATER_FIELD), ([, label = "", value = ""]) => [label, value]));
  if (Object.entries(ALWAYS_FOLLOWED_BY).some(([first, second]) => later.has(first) && !later.has(second)))
    return undefined;
  const idsAt = (label: string): number[] | undefined => {
    const ids = later.get(label);
    return ids === undefined || /^\D/.test(ids) ? undefined : idsOf(ids);
  };
  const partition = {
    line: record.line,
    topic,
    partition: Number(number),
    holders: idsOf(holders),
    leader: leader === "none" || leader === "-1" ? null : Number(leader),
    isr: idsOf(isr),
    adding: idsAt("AddingReplicas"),
    removing: idsAt("RemovingReplicas"),
    observers: idsAt("Observers"),
    offline: idsAt("Offline"),
  };
  return { partition, later, hasLineBreak };
}

function refuseTruncated(source: Source, { pieces }: PrintedRecord): void {
  const stump = pieces.slice(1).find(({ text }) => BROKE_OFF.test(text) || "Topic".startsWith(text.trim()));
  if (stump) throw cutOff(source, `the listing breaks off at line ${stump.line}`);
}

/** Nothing marks the end of this output, so a cut shows only in how its last line ends. */
function checkLastLine(
  listing: Listing,
  { partition, later, hasLineBreak }: PartitionLine,
  previous?: PartitionLine,
): void {
  const { source } = listing;
  const where = `line ${partition.line}, the last,`;
  const lost = ON_EVERY_LINE.find((label) => previous?.later.has(label) && !later.has(label));
  if (lost) throw cutOff(source, `${where} ends before its ${lost} field`);
  if (later.size === 0) listing.checkLastIsr(hasLineBreak);
  const { holders, removing = [] } = partition;
  // Kafka prints the leavers last among the replicas.
  const isWhole = removing.length > 0 && sameMembers(removing, holders.slice(-removing.length));
  if (!hasLineBreak && [...later.keys()].at(-1) === "RemovingReplicas" && !isWhole)
    throw cutOff(source, `${where} ends in its removing replicas with no line break`, END_THE_LINE);
}
