import * as z from "zod";
import { counted } from "../../model/words.ts";
import { checkShape, index, list, number, text, topicName } from "../text/documents.ts";
import type { FoundJson } from "../text/json-in-text.ts";
import type { Source } from "../text/text-file.ts";
import { IDS, idsOf, Listing } from "./listing.ts";
import {
  cutOff,
  matchRecord,
  type PrintedRecord,
  printedRecords,
  type RecordMatch,
  refuseUnreadable,
} from "./printed-records.ts";

/** The output of `kcat -L`, and of `kcat -L -J`. */

const LABEL = /replicas:|isrs:|partitions:/;
const DIALECT = {
  opening: /Metadata for |\d{1,9} (?:brokers|topics):|broker \d{1,10} at|topic "|partition \d{1,10},/g,
  label: LABEL,
};
const ERROR = "(?:(?:Broker|Local):.*)";
const QUERY = /^Metadatafor(.*?)\(frombroker/;
const COUNT = /^(\d+)(brokers|topics):/;
const BROKER = /^broker(\d+)at/;
const TOPIC = new RegExp(String.raw`^topic"([\w.-]{1,249})"with(\d+)partitions:(${ERROR})?$`);
const PARTITION = new RegExp(String.raw`^partition(\d+),leader(-1|\d+),replicas:(${IDS}),isrs:(${IDS})(,${ERROR})?$`);

/** One run's output. It counts its brokers and topics, so any cut shows. */
type Run = { line: number; isOfOneTopic?: boolean } & Record<"brokers" | "topics", { promised?: number; seen: number }>;

export function readKcatText(source: Source, printed: string): Listing {
  const listing = new Listing(source);
  const runs: Run[] = [];
  let topic: string | undefined;
  let last: RecordMatch | undefined;
  for (const record of printedRecords(source, printed, DIALECT)) {
    const { line } = record;
    const match = matchRecord(source, record, PARTITION, LABEL);
    const [number, leader, holders, isr] = match.groups;
    if (number === undefined) {
      topic = readHeading(listing, record, runs) ?? topic;
      continue;
    }
    if (topic === undefined) throw cutOff(source, `line ${line} is a partition with no topic line above it`);
    const leaderId = leader === "-1" ? null : Number(leader);
    listing.addPartition({
      line,
      topic,
      partition: Number(number),
      leader: leaderId,
      holders: idsOf(holders),
      isr: idsOf(isr),
    });
    last = match;
  }
  for (const run of runs) checkCounts(source, run);
  listing.checkComplete();
  listing.isPartial ||= runs.every(({ isOfOneTopic }) => isOfOneTopic);
  if (last && last.groups.at(-1) === undefined) listing.checkLastIsr(last.hasLineBreak);
  return listing;
}

/** Any line but a partition's. Returns the topic that it opens, if any. */
function readHeading(listing: Listing, record: PrintedRecord, runs: Run[]): string | undefined {
  const { source } = listing;
  const { line } = record;
  const groupsOf = (grammar: RegExp): RecordMatch["groups"] => matchRecord(source, record, grammar, LABEL).groups;
  const runAt = (isNew: boolean): Run => {
    if (isNew || runs.length === 0) runs.push({ line, brokers: { seen: 0 }, topics: { seen: 0 } });
    return runs.at(-1) as Run;
  };
  const [name, partitionCount, error] = groupsOf(TOPIC);
  if (name !== undefined) {
    runAt(false).topics.seen++;
    addTopic(listing, name, Number(partitionCount), line, error !== undefined);
    return name;
  }
  const [[id], [count, what], [query]] = [groupsOf(BROKER), groupsOf(COUNT), groupsOf(QUERY)];
  if (id !== undefined) {
    runAt(false).brokers.seen++;
    listing.addLiveBroker(Number(id));
  } else if (what === "brokers" || what === "topics")
    runAt(runs.at(-1)?.[what].promised !== undefined)[what].promised = Number(count);
  else if (query !== undefined) runAt(true).isOfOneTopic = query !== "alltopics";
  else refuseUnreadable(source, record, LABEL, "line of kcat -L");
  return undefined;
}

function checkCounts(source: Source, run: Run): void {
  for (const what of ["broker", "topic"] as const) {
    const { promised, seen } = run[`${what}s`];
    const listing = `the listing from line ${run.line}`;
    if (promised === undefined) throw cutOff(source, `${listing} lacks the line that counts its ${what}s`);
    if (seen !== promised) throw cutOff(source, `${listing} counts ${counted(promised, what)} but has ${seen}`);
  }
}

/** kcat lists a topic that it may not read, or that is missing, with an error and no partitions. */
function addTopic(listing: Listing, name: string, partitionCount: number, line: number, hasError: boolean): void {
  if (hasError && partitionCount === 0) listing.isPartial = true;
  else listing.addHeading(name, partitionCount, line);
}

const brokers = list(z.object({ id: index }, 'an object with an "id"'));
const leader = number("a broker id or -1", (id) => Number.isInteger(id) && id >= -1);
const partitions = list(z.object({ partition: index, leader, replicas: brokers, isrs: brokers }, "an object"));
const listSchema = z.object({
  query: z.object({ topic: text }, "an object").nullish(),
  brokers,
  topics: list(z.object({ topic: topicName, error: text.nullish(), partitions }, "an object")),
});

export function readKcatJson(source: Source, documents: readonly FoundJson[]): Listing {
  const listing = new Listing(source);
  const idsIn = (entries: readonly { id: number }[]): number[] => entries.map(({ id }) => id);
  let listsAll = false;
  for (const { value, line } of documents) {
    const file = checkShape(source, listSchema, value, "the output of kcat -L -J");
    listsAll ||= (file.query?.topic ?? "*") === "*";
    for (const { id } of file.brokers) listing.addLiveBroker(id);
    for (const { topic, error, partitions } of file.topics) {
      addTopic(listing, topic, partitions.length, line, Boolean(error));
      for (const { partition, leader, replicas, isrs } of partitions)
        listing.addPartition({
          line,
          topic,
          partition,
          leader: leader < 0 ? null : leader,
          holders: idsIn(replicas),
          isr: idsIn(isrs),
        });
    }
  }
  listing.checkComplete();
  listing.isPartial ||= !listsAll;
  return listing;
}
