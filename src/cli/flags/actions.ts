import type { Command } from "commander";
import { unique } from "../../model/collections.ts";
import { type Finding, OperatorError } from "../../model/errors.ts";
import type { Reporter } from "../../model/operation/progress.ts";

/** Which flags each action of a command takes, so that none is passed over in silence. */

/** A flag, and the conditions under which it counts: "--timeout", or "--timeout with --execute without --wait". */
type Entry = string;

export interface Action {
  /** Each has an effect. A dry run takes the flags of its real run. */
  readonly uses: readonly Entry[];
  /** Any of these that it does not use gets a warning, since a script may pass it. Every other flag is refused. */
  readonly ignores?: readonly Entry[];
  /** By flag, the next step after its refusal, where that is not to leave it out. */
  readonly advice?: Readonly<Record<string, string>>;
}

/** By the entry that asks for each; the first that is given wins. The one action of a command that names none is "". */
export type Actions = Readonly<Record<Entry, Action>>;

/** A given flag that the action does not use. */
export interface UnusedFlag {
  readonly flag: string;
  readonly isRefused: boolean;
  /** The flag whose presence keeps it from counting. Undefined if it is the absence of those in `needs`. */
  readonly beside?: string;
  /** It would count with any one of these. */
  readonly needs: readonly string[];
}

export const EVERYWHERE = ["--format", "--debug"];

export const CONNECTION = ["--bootstrap-server", "--command-config without --snapshot", "--context"];
export const CLUSTER = [...CONNECTION, "--state-file"];
export const CLUSTER_OR_FILE = [...CLUSTER, "--snapshot", "--log-dirs"];
export const BROKER_FACTS = ["--racks", "--disable-rack-aware", "--disk-size"];
export const SETTINGS = ["--config", "--override"];
export const LEVELLING = ["--goals", "--tolerance", "--topics", "--exclude-topics"];
export const IN_DRY_RUN = ["--add-brokers with --dry-run", "--add-brokers with --snapshot"];
export const PROMETHEUS = [
  "--prometheus",
  "--prometheus-window with --prometheus",
  "--prometheus-config with --prometheus",
];
export const MEASURING = ["--sample", ...PROMETHEUS];
/** For any operation that is planned, shown, confirmed and run. */
export const PLANNED = [
  "--dry-run",
  "--check",
  "--output",
  ...MEASURING,
  "--yes",
  "--wait-timeout",
  "--no-wait",
  ...IN_DRY_RUN,
  "--reason",
];
export const COPYING = ["--throttle", "--max-throttle", "--max-moves-per-broker", "--dead-after"];
/** What a script may keep in one variable, and give to every action. */
export const HABITUAL = [
  ...["--command-config", "--state-file", "--log-dirs", ...BROKER_FACTS, ...SETTINGS, ...LEVELLING, ...COPYING],
  ...["--dry-run", ...MEASURING.map(flagOf), "--yes", "--wait-timeout", "--no-wait", "--reason"],
];

/** The key of the action that the flags ask for. */
export function actionOf<Table extends Actions>(
  actions: Table,
  given: readonly string[],
): (keyof Table & string) | undefined {
  return Object.keys(actions).find((entry) => entry === "" || applies(entry, given));
}

/** In the order given. There are none where no action is named. */
export function unusedFlags(actions: Actions, given: readonly string[]): UnusedFlag[] {
  const key = actionOf(actions, given);
  if (key === undefined) return [];
  const { uses = [], ignores = [] } = actions[key] ?? {};
  return unique(given).flatMap((flag) => {
    const entries = [flagOf(key), ...EVERYWHERE, ...uses].filter((entry) => flagOf(entry) === flag);
    if (entries.some((entry) => applies(entry, given))) return [];
    const unmet = entries.flatMap((entry) => unmetConditions(entry, given).slice(0, 1));
    const needs = unmet.filter((other) => !given.includes(other));
    const isRefused = !ignores.some((entry) => flagOf(entry) === flag && applies(entry, given));
    return { flag, isRefused, needs, beside: needs.length > 0 ? undefined : (unmet[0] ?? flagOf(key)) };
  });
}

/** For a command of our own, before it acts. Returns the key of its action. */
export function checkFlags<Table extends Actions>(
  actions: Table,
  command: Command,
  reporter: Pick<Reporter, "warn">,
): keyof Table & string {
  const given = command.options
    .filter((option) => command.getOptionValueSource(option.attributeName()) === "cli")
    .flatMap(({ long }) => long ?? []);
  const key = actionOf(actions, given);
  if (key === undefined) {
    const next = `Add ${anyOf(Object.keys(actions).filter((entry) => entry === flagOf(entry)))}.`;
    throw new OperatorError({ code: "USAGE", message: "No action is named.", next });
  }
  const refused = unusedFlags(actions, given).find(({ isRefused }) => isRefused);
  if (refused) throw refusal(actions, key, refused);
  for (const finding of ignoredFlagWarnings(actions, given)) reporter.warn(finding);
  return key;
}

export function ignoredFlagWarnings(actions: Actions, given: readonly string[]): Finding[] {
  return unusedFlags(actions, given).map(({ flag, beside, needs }) =>
    ignoredFlag(flag, beside === undefined ? `without ${anyOf(needs)}` : `with ${beside}`),
  );
}

export function ignoredFlag(flag: string, where: string): Finding {
  return { code: "FLAG_IGNORED", message: `${flag} has no effect ${where}.` };
}

export function flagOf(entry: Entry): string {
  return entry.split(" ")[0] ?? "";
}

function refusal(actions: Actions, key: string, { flag, beside, needs }: UnusedFlag): OperatorError {
  if (beside === "")
    return new OperatorError({ code: "USAGE", message: `This command has no flag ${flag}.`, next: "Leave it out." });
  const message =
    beside === undefined ? `${flag} only goes with ${anyOf(needs)}.` : `${flag} cannot be used with ${beside}.`;
  const takers = Object.entries(actions)
    .filter(([other, { uses }]) => other !== key && uses.some((entry) => flagOf(entry) === flag))
    .map(([other]) => flagOf(other));
  const elsewhere = beside === flagOf(key) && takers.length > 0 ? `: it only goes with ${anyOf(takers)}` : "";
  const next = flag in actions ? "Run them one after the other." : `Leave it out${elsewhere}.`;
  return new OperatorError({ code: "USAGE", message, next: actions[key]?.advice?.[flag] ?? next });
}

function applies(entry: Entry, given: readonly string[]): boolean {
  return given.includes(flagOf(entry)) && unmetConditions(entry, given).length === 0;
}

/** The flags that are given and must not be, or the reverse. */
function unmetConditions(entry: Entry, given: readonly string[]): string[] {
  return [...entry.matchAll(/ (with|without) (\S+)/g)].flatMap(([, word, other = ""]) =>
    given.includes(other) === (word === "with") ? [] : other,
  );
}

function anyOf(flags: readonly string[]): string {
  return flags.join(", ").replace(/, (?=[^,]+$)/, " or ");
}
