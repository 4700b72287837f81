import type { AddedBrokers } from "../../model/cluster/added-brokers.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { firstRepeated } from "../../model/collections.ts";
import { oneOf, splitList } from "../../model/config/settings.ts";
import { GOAL_NAMES, type GoalName } from "../../model/operation/plan.ts";
import { InvalidValue, parseBytes, parseWholeNumber } from "../../model/units.ts";

/** Parsers of flag values. Each throws InvalidValue. */

export function parseBrokerId(text: string): BrokerId {
  if (text.includes(",")) throw new InvalidValue("several ids go to --broker-ids");
  return parseWholeNumber(text, 0, 2 ** 31 - 1);
}

/** An empty item is refused: it is what an unset shell variable leaves. */
export function parseBrokerIds(text: string): BrokerId[] {
  if (!/^\s*\d+\s*(,\s*\d+\s*)*$/.test(text))
    throw new InvalidValue("write broker ids with commas between them, such as 4,5");
  return withoutRepeats(text.split(",").map(parseBrokerId));
}

export function parseRacks(text: string): Map<BrokerId, string> {
  return parseByBroker(text, "1=zone-a,2=zone-b", (rack) => rack);
}

export function parseAddedBrokers(text: string): AddedBrokers {
  if (/^[\d\s,]+$/.test(text)) return new Map(parseBrokerIds(text).map((id) => [id, undefined]));
  const added = parseByBroker(text, "7=zone-a,8=zone-b, or ids alone where there are no racks", (rack) => rack);
  if (added.size === 0) throw new InvalidValue("name at least one broker, such as 7=zone-a");
  return added;
}

export function parseDiskSizes(text: string): number | Map<BrokerId, number> {
  return text.includes("=") ? parseByBroker(text, "1=2TiB,2=4TiB", parseBytes) : parseBytes(text);
}

export function parseOverride(text: string, earlier: ReadonlyMap<string, string> | undefined): Map<string, string> {
  const [key, value] = splitPair(text);
  if (!key || value === undefined) throw new InvalidValue("write KEY=VALUE");
  return new Map(earlier).set(key, value);
}

export function parseGoals(text: string): GoalName[] {
  const goals = splitList(text).map((goal) => oneOf(goal, GOAL_NAMES));
  if (goals.length === 0) throw new InvalidValue(`choose from ${GOAL_NAMES.join(", ")}`);
  return goals;
}

export function parsePercent(text: string): number {
  const percent = Number(/^\s*(\d+(?:\.\d+)?)\s*%?\s*$/.exec(text)?.[1]);
  if (!(percent <= 100)) throw new InvalidValue("write a percentage from 0 to 100, such as 10");
  return percent;
}

function parseByBroker<T>(text: string, example: string, parse: (value: string) => T): Map<BrokerId, T> {
  const pairs = splitList(text).map((item): [BrokerId, T] => {
    const [id, value] = splitPair(item);
    if (!/^\d+$/.test(id) || !value) throw new InvalidValue(`write ID=VALUE pairs, such as ${example}`);
    return [parseBrokerId(id), parse(value)];
  });
  withoutRepeats(pairs.map(([id]) => id));
  return new Map(pairs);
}

function splitPair(text: string): [string, string | undefined] {
  const at = text.indexOf("=");
  return at < 0 ? [text.trim(), undefined] : [text.slice(0, at).trim(), text.slice(at + 1).trim()];
}

function withoutRepeats(ids: BrokerId[]): BrokerId[] {
  const repeated = firstRepeated(ids);
  if (repeated !== undefined) throw new InvalidValue(`broker ${repeated} is named twice`);
  return ids;
}

/** How many rows to show. */
export function parseLimit(text: string): number {
  return text.trim().toLowerCase() === "all" ? Infinity : parseWholeNumber(text, 1, 1_000_000);
}
