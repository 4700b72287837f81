import { InvalidArgumentError, Option } from "commander";
import { setsSecret } from "../../model/config/admin.ts";
import type { Finding } from "../../model/errors.ts";
import { ScriptError, UsageError } from "../../model/script-error.ts";
import { InvalidValue } from "../../model/units.ts";

/** Reads arguments as Apache's scripts do, whose parser is jopt-simple. */

/** One flag as it stood on the command line. */
export interface GivenFlag {
  /** Without dashes. */
  readonly name: string;
  /** Undefined for a switch. */
  readonly value?: string;
}

export interface Arguments {
  /** In their order, repeats included. */
  readonly given: readonly GivenFlag[];
  /** About what Apache's scripts pass over in silence. They quote no value, since one may be part of a password. */
  readonly warnings: readonly Finding[];
}

export function isGiven(given: readonly GivenFlag[], flag: string): boolean {
  return given.some(({ name }) => name === flag);
}

/** As the tables of actions write them. */
export function flagNames(given: readonly GivenFlag[]): string[] {
  return given.map(({ name }) => `--${name}`);
}

export function readArguments(options: readonly Option[], args: readonly string[]): Arguments {
  const byName = new Map(options.map((option) => [option.long?.slice(2), option]));
  const given: GivenFlag[] = [];
  const warnings: Finding[] = [];
  const strays: string[] = [];
  let flagsEnded = false;
  for (let at = 0; at < args.length; at++) {
    const word = args[at] ?? "";
    if (word === "--" && !flagsEnded) {
      flagsEnded = true;
      continue;
    }
    const [, name, attached] = (flagsEnded ? null : /^--?(?=.)([^=]*)(?:=(.*))?$/s.exec(word)) ?? [];
    const last = given.at(-1);
    const place = `argument ${at + 1}${last ? `, after --${last.name}` : ""}`;
    if (name === undefined) {
      strays.push(place);
      continue;
    }
    const option = byName.get(name);
    if (!option && last?.value !== undefined && (last.name === "password-env" || setsSecret(last.value)))
      throw new UsageError(`${place}, is not a recognized option. If it is part of a password, put that in quotes.`);
    if (!option) throw new UsageError(`${name} is not a recognized option`);
    if (option.required) {
      const value = attached ?? args[++at];
      if (value === undefined) throw new UsageError(`Option ${name} requires an argument`);
      given.push({ name, value });
    } else if (option.optional) {
      given.push({ name, value: attached ?? (/^-./.test(args[at + 1] ?? "--") ? undefined : args[++at]) });
    } else {
      given.push({ name });
      if (attached !== undefined) warnings.push(valueOnSwitch(name));
    }
  }
  return { given, warnings: strays.length > 0 ? [...warnings, strayWords(strays)] : warnings };
}

/** The flags' values, under the names and by the parsers that commander would use. */
export function valuesOf(options: readonly Option[], given: readonly GivenFlag[]): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const option of options) {
    const key = option.attributeName();
    for (const { name, value } of given.filter(({ name }) => name === option.long?.slice(2))) {
      try {
        if (value === undefined) values[key] = !option.negate;
        else values[key] = option.parseArg ? option.parseArg(value, values[key]) : value;
      } catch (error) {
        if (!(error instanceof InvalidArgumentError || error instanceof InvalidValue)) throw error;
        const reason = error instanceof InvalidValue ? `It is invalid: ${error.message}.` : error.message;
        throw new ScriptError("USAGE", `Cannot parse argument '${value}' of option ${name}`, { next: reason });
      }
    }
    values[key] ??= option.defaultValue;
  }
  return values;
}

/** One of Apache's flags with one value, which may be anything, even empty or another flag. */
export function scriptFlag(flags: string, description: string, parse = (text: string): unknown => text): Option {
  const option = new Option(flags, description);
  return option.argParser((text, earlier: unknown) => {
    if (earlier === undefined) return parse(text);
    throw new ScriptError("USAGE", `Found multiple arguments for option ${option.name()}, but you asked for only one`);
  });
}

/** Apache's flags take the next word whatever it is, which must not turn a dry run into a change. */
export function refuseSwallowed(given: readonly GivenFlag[], ...switches: readonly string[]): void {
  const hungry = given.find(({ value = "" }) => switches.includes(value));
  if (hungry)
    throw new ScriptError("USAGE", `Option ${hungry.name} requires an argument`, {
      next: `It is followed by ${hungry.value}; is a shell variable unset?`,
    });
}

export function refuseEmptyTopic(given: readonly GivenFlag[], next: string): void {
  if (given.some(({ name, value }) => name === "topic" && value?.trim() === ""))
    throw new ScriptError("USAGE", "--topic is empty", { next: `Is a shell variable unset? ${next}` });
}

function isInteger(text: string): boolean {
  return /^[+-]?\d+$/.test(text) && (Number(text) | 0) === Number(text);
}

/** A flag's whole value, of 32 bits. */
export function parseInteger(text: string): number {
  if (!isInteger(text)) throw new InvalidValue("write a whole number");
  return Number(text);
}

/** An item of a list, which Java refuses in other words. */
export function javaInteger(text: string, next: string): number {
  if (!isInteger(text)) throw new ScriptError("USAGE", `For input string: "${text}"`, { next });
  return Number(text);
}

/** As in Java, empty items at the end are dropped. */
export function javaSplit(text: string, separator: string | RegExp): string[] {
  const items = text.split(separator);
  return items.length === 1 ? items : items.slice(0, 1 + items.findLastIndex(Boolean));
}

function valueOnSwitch(name: string): Finding {
  return {
    code: "VALUE_ON_SWITCH",
    message: `--${name} takes no value, so it would be switched on whatever follows the = sign.`,
    next: "To have it off, leave it out.",
  };
}

function strayWords(places: readonly string[]): Finding {
  return {
    code: "STRAY_WORDS",
    message: `${places.length === 1 ? "A word belongs" : "Some words belong"} to no flag:`,
    details: places,
    next: "Write lists without spaces, or put them in quotes. Begin a flag with two plain hyphens.",
  };
}
