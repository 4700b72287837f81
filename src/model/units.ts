import { sum } from "./collections.ts";
import type { GoalName } from "./operation/plan.ts";
import { formatCount } from "./words.ts";

/** A value that a person typed and that has no single reading. The message continues "<value> is invalid: ". */
export class InvalidValue extends Error {}

const BINARY_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const MS_PER_UNIT = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
/** Node's timers overflow just under 25 days. */
const LONGEST_DAYS = 24;

/** "50MB" is decimal, "50MiB" binary, and a bare number is bytes. */
export function parseBytes(text: string): number {
  const [, digits, unit = ""] = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/i.exec(text.trim()) ?? [];
  if (digits === undefined) throw new InvalidValue("write a number with an optional unit, such as 50MB or 2TiB");
  if (/^[KMGTP]i?b$/.test(unit) || /bits?$|bps$/i.test(unit)) {
    throw new InvalidValue(`${unit} reads as bits; give bytes, such as 50MB or 50MiB`);
  }
  const [known, prefix = "", binary] = /^(?:([kmgtp])(i)?b|b|)$/i.exec(unit) ?? [];
  if (known === undefined)
    throw new InvalidValue(`${unit} is not a unit; write MB or GB (decimal), or MiB or GiB (binary)`);
  if (!prefix && digits.includes(".")) throw new InvalidValue("a fraction needs a unit, such as 1.5MB");
  const power = prefix ? "kmgtp".indexOf(prefix.toLowerCase()) + 1 : 0;
  const bytes = Math.round(Number(digits) * (binary ? 1024 : 1000) ** power);
  if (bytes < 1) throw new InvalidValue("it must be above zero");
  if (!Number.isSafeInteger(bytes)) throw new InvalidValue("it is too large");
  return bytes;
}

export function parseBytesPerSec(text: string): number {
  return parseBytes(text.trim().replace(/\s*\/s(ec)?$/i, ""));
}

/** "90s", "2h", "1h30m". A bare number could be seconds or Kafka's milliseconds, so it is refused. */
export function parseDurationMs(text: string): number {
  const compact = text.replace(/\s+/g, "").toLowerCase();
  const parts = [...compact.matchAll(/(\d+(?:\.\d+)?)(ms|[dhms])/gy)];
  if (parts.length === 0 || sum(parts, ([part]) => part.length) < compact.length) {
    throw new InvalidValue("write a time with its unit, such as 90s, 10m or 1h30m");
  }
  const ms = sum(parts, ([, amount, unit]) => Number(amount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT]);
  if (ms < 1) throw new InvalidValue("it must be above zero");
  if (ms > LONGEST_DAYS * MS_PER_UNIT.d) throw new InvalidValue(`it may be ${LONGEST_DAYS}d at most`);
  return Math.round(ms);
}

export function parseWholeNumber(text: string, least: number, most: number): number {
  const value = /^-?\d+$/.test(text.trim()) ? Number(text) : Number.NaN;
  if (!(value >= least && value <= most)) throw new InvalidValue(`write a whole number from ${least} to ${most}`);
  return value;
}

export function formatBytes(bytes: number): string {
  let power = 0;
  while (bytes / 1024 ** power >= 1023.5 && power < BINARY_UNITS.length - 1) power++;
  const amount = bytes / 1024 ** power;
  return `${Number(amount.toFixed(power > 0 && amount < 100 ? 1 : 0))} ${BINARY_UNITS[power]}`;
}

export function formatRate(bytesPerSec: number): string {
  return Number.isFinite(bytesPerSec) ? `${formatBytes(bytesPerSec)}/s` : "full speed";
}

export function formatThrottle(bytesPerSec: number): string {
  return Number.isFinite(bytesPerSec) ? `${formatRate(bytesPerSec)} per broker` : formatRate(bytesPerSec);
}

export function formatCores(cores: number): string {
  return `${cores.toFixed(cores < 10 ? 2 : 1)} cores`;
}

export function formatGoalLoad(goal: GoalName, load: number): string {
  if (goal === "cpu") return formatCores(load);
  if (goal === "disk") return formatBytes(load);
  if (goal === "log-dirs") return `${Math.round(load)}%`;
  return goal === "network-in" || goal === "network-out" ? formatRate(load) : formatCount(Number(load.toFixed(1)));
}

/** The two largest units: "42s", "3m 20s", "1h 42m". */
export function formatDuration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  const both = (large: number, largeUnit: string, small: number, smallUnit: string): string =>
    `${Math.floor(large)}${largeUnit}${small >= 1 ? ` ${Math.floor(small)}${smallUnit}` : ""}`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return both(seconds / 60, "m", seconds % 60, "s");
  if (seconds < 86_400) return both(seconds / 3600, "h", (seconds % 3600) / 60, "m");
  return both(seconds / 86_400, "d", (seconds % 86_400) / 3600, "h");
}
