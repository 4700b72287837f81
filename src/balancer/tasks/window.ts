import { splitList } from "../../model/config/settings.ts";
import { InvalidValue } from "../../model/units.ts";

/** The hours in which ordinary balancing may run. They are UTC, so that a leader and its standby agree. */
export interface Window {
  readonly text: string;
  readonly spans: readonly { readonly fromMinute: number; readonly toMinute: number }[];
}

const MINUTES_A_DAY = 1440;

/** "22:00-06:00", or several with commas between. */
export function parseWindow(text: string): Window {
  const spans = splitList(text.replace(/\s*UTC\s*$/i, "")).map((span) => {
    const [fromMinute, toMinute, extra] = span.split(/\s*[-–]\s*/).map(parseMinute);
    if (fromMinute === undefined || toMinute === undefined || extra !== undefined) throw notAWindow();
    if (fromMinute % MINUTES_A_DAY === toMinute % MINUTES_A_DAY)
      throw new InvalidValue(`${span} ends when it begins; to balance all day, leave this flag out`);
    return { fromMinute, toMinute };
  });
  if (spans.length === 0) throw notAWindow();
  const clockTime = (minute: number): string =>
    [Math.floor(minute / 60), minute % 60].map((part) => String(part).padStart(2, "0")).join(":");
  return { text: `${spans.map((span) => `${clockTime(span.fromMinute)}-${clockTime(span.toMinute)}`)} UTC`, spans };
}

export function isOpen({ spans }: Window, wallMs: number): boolean {
  const minute = Math.floor(wallMs / 60_000) % MINUTES_A_DAY;
  return spans.some(({ fromMinute, toMinute }) =>
    fromMinute < toMinute ? minute >= fromMinute && minute < toMinute : minute >= fromMinute || minute < toMinute,
  );
}

function parseMinute(text: string): number {
  const [, hours, minutes = "0"] = /^(\d{1,2})(?::([0-5]\d))?$/.exec(text) ?? [];
  const minute = 60 * Number(hours) + Number(minutes);
  if (!(minute <= MINUTES_A_DAY)) throw notAWindow();
  return minute;
}

function notAWindow(): InvalidValue {
  return new InvalidValue("write hours in UTC, such as 22:00-06:00 or 01:00-03:00,13:00-14:00");
}
