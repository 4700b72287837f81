import { InvalidValue } from "../model/units.ts";

/** As many numbers as were given. */
export type Version = readonly number[];

export function parseVersion(text: string): Version {
  const [, numbers, suffix = ""] = /^v?(\d{1,3}(?:\.\d{1,3}){1,3})(-[\w.-]+)?$/i.exec(text.trim()) ?? [];
  if (numbers === undefined) throw new InvalidValue("write a version such as 3.7 or 0.10.2.1");
  if (/^-(ccs|ce)$/.test(suffix))
    throw new InvalidValue("that is Confluent's numbering; give the Apache Kafka version that it is built on");
  return numbers.split(".").map(Number);
}

/** A number that is left out counts as 0. */
export function isBefore(version: Version, ...other: Version): boolean {
  const difference = other.map((number, at) => (version[at] ?? 0) - number).find((amount) => amount !== 0);
  return (difference ?? 0) < 0;
}
