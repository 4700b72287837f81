import { type Command, Option } from "commander";
import type { Cluster } from "../../model/cluster/cluster.ts";
import { parseAddresses } from "../../model/cluster/connection.ts";
import type { Finding } from "../../model/errors.ts";
import { OperatorError } from "../../model/errors.ts";
import { ScriptError, UsageError } from "../../model/script-error.ts";
import { printable } from "../../report/text/style.ts";
import type { Actions } from "../flags/actions.ts";
import { ignoredFlagWarnings } from "../flags/actions.ts";
import { type CommonFlags, type Format, formatFlag } from "../flags/common.ts";
import { addContextFlag, inheritedContextName, newCommand } from "../flags/parse.ts";
import type { ConnectionFlags } from "../runtime/connection.ts";
import { connectionOf, contextNameOf } from "../runtime/connection.ts";
import { Console } from "../runtime/console.ts";
import { type CommandDefinition, type Context, EXIT, type ExitCode, type Stream } from "../runtime/context.ts";
import { flagNames, type GivenFlag, isGiven, readArguments, scriptFlag, valuesOf } from "./arguments.ts";
import { ownUsageAdvice } from "./own-usage.ts";

/** The flags that every script has. */
export interface ScriptFlags extends ConnectionFlags, Pick<CommonFlags, "snapshot" | "format" | "debug"> {}

/** One run of a script. */
export interface ScriptInvocation<Flags extends ScriptFlags> {
  readonly flags: Flags;
  readonly given: readonly GivenFlag[];
  readonly context: Context;
  readonly console: Console;
}

interface ScriptSpecification<Flags extends ScriptFlags> {
  readonly summary: string;
  readonly epilogue: string;
  /** Left out, text and JSON. */
  readonly formats?: readonly Format[];
  readonly actions: Actions;
  /** The flags with which it changes the cluster. */
  readonly writingActions: readonly string[];
  /** Those of its flags that Apache's script has too, without dashes. Left out, all but the ones that any command of ours may add. */
  readonly apacheFlags?: readonly string[];
  addFlags(command: Command): Command;
  /**
   * Throws UsageError or ScriptError, also for the flags that `actions` refuses. It runs before any value is parsed, as
   * Apache's checks do.
   */
  checkUsage(given: readonly GivenFlag[]): void;
  act(invocation: ScriptInvocation<Flags>): Promise<ExitCode>;
  /** Where Apache's script prints a failure other than a usage error. */
  readonly failureStream: "stdout" | "stderr";
  /** Whether flags of ours rule out an old runbook, so that failures are reported as by our other commands. */
  isOurOwn?(given: readonly GivenFlag[]): boolean;
  /** The lines that it prints there, less the stack trace. Our details and advice follow on stderr. */
  wordFailure(error: OperatorError, given: readonly GivenFlag[]): readonly string[];
}

/** A command that stands in for one of Apache's scripts, and keeps its parsing, streams and exit codes. */
export function defineScript<Flags extends ScriptFlags>(script: ScriptSpecification<Flags>): CommandDefinition {
  return {
    summary: script.summary,
    actions: script.actions,
    async run(name, args, context) {
      const command = addScriptFlags(script.addFlags(newCommand(name, context).description(script.summary)), script);
      addContextFlag(command);
      command.helpOption("--help", "show this help").configureOutput({
        getErrHelpWidth: () => context.stderr.columns ?? 80,
      });
      const options = [...command.options, new Option("--help")];
      let given: readonly GivenFlag[] = [];
      let console: Console | undefined;
      const fail = (error: unknown): ExitCode => {
        if (!(error instanceof OperatorError)) throw error;
        if (error instanceof UsageError) {
          writeLines(context.stderr, error.lines);
          const advice = ownUsageAdvice(name, options, args, script.apacheFlags, script.isOurOwn?.(given));
          context.stderr.write(advice ? scriptLines(advice) : command.helpInformation({ error: true }));
        } else {
          const lines = script.wordFailure(error, given);
          writeLines(context[script.failureStream], lines);
          // Java's words often leave out what failed.
          const isUnsaid = !(error instanceof ScriptError || lines.join(" ").includes(error.message));
          if (script.failureStream === "stdout" && isUnsaid) writeLines(context.stderr, [`    ${error.message}`]);
          writeLines(
            context.stderr,
            error.findings.flatMap((finding) => adviceOf(console?.inContext(finding) ?? finding)),
          );
        }
        return EXIT.failed;
      };

      try {
        const read = readArguments(options, args);
        given = read.given;
        if (args.length === 0 || isGiven(given, "help")) {
          command.addHelpText("after", script.epilogue).outputHelp({ error: true });
          return EXIT.failed;
        }
        if (isGiven(given, "version")) {
          context.stdout.write(`${command.version()}\n`);
          return EXIT.done;
        }
        if (isGiven(given, "zookeeper"))
          throw new UsageError("zookeeper is not a recognized option; give a broker with --bootstrap-server HOST:PORT");
        script.checkUsage(withContextAsAddress(given));
        const flags = valuesOf(options, given) as Flags;
        const run = { flags, given, context, console: new Console(context, flags) };
        console = run.console;
        // A pasted "–dry-run", with a dash that is no hyphen, must not make the run a real one.
        if (read.warnings.length > 0 && script.writingActions.some((action) => isGiven(read.given, action)))
          throw new OperatorError(read.warnings);
        // Without an address in the file either, the usage error is Apache's.
        if (await lacksAddress(run)) script.checkUsage(given.filter(({ name }) => name !== "command-config"));
        for (const warning of [...read.warnings, ...ignoredFlagWarnings(script.actions, flagNames(given))])
          console.warn(warning);
        const failAsApache =
          (flags.format ?? "text") !== "text" || flags.debug || script.isOurOwn?.(given) ? undefined : fail;
        return await console.run(() => script.act(run).catch(failAsApache));
      } catch (error) {
        return fail(error);
      }
    },
  };
}

/** To a script's own checks, a context is an address like any other. */
function withContextAsAddress(given: readonly GivenFlag[]): readonly GivenFlag[] {
  if (isGiven(given, "context") && isGiven(given, "snapshot"))
    throw new UsageError(`Option "[snapshot]" can't be used with option "[context]"`);
  const isNamed = isGiven(given, "context") || inheritedContextName() !== undefined;
  const hasOther = ["bootstrap-server", "bootstrap-controller", "snapshot"].some((name) => isGiven(given, name));
  return isNamed && !hasOther ? [...given, { name: "bootstrap-server", value: "" }] : given;
}

/** Any other fault of the file is reported by whatever connects. */
async function lacksAddress(run: Pick<ScriptInvocation<ScriptFlags>, "flags" | "console">): Promise<boolean> {
  const { flags } = run;
  if (flags.bootstrapServer || flags.bootstrapController || flags.snapshot !== undefined || contextNameOf(flags))
    return false;
  return connectionOf(run).then(
    () => false,
    (error: unknown) => error instanceof OperatorError && error.findings[0]?.code === "USAGE",
  );
}

export async function onCluster<T>(
  run: ScriptInvocation<ScriptFlags>,
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const cluster = await run.context.connect(await connectionOf(run));
  return work(cluster).finally(() => cluster.close());
}

/** Lines that scripts parse: never wrapped or coloured. */
export function scriptLines(lines: readonly string[]): string {
  return lines.map((line) => `${printable(line)}\n`).join("");
}

function writeLines(stream: Stream, lines: readonly string[]): void {
  if (lines.length > 0) stream.write(scriptLines(lines));
}

function adviceOf({ details = [], next }: Finding): string[] {
  return [...details.map((detail) => `    ${detail}`), ...(next ? [`  ${next}`] : [])];
}

function addScriptFlags(
  command: Command,
  { actions, formats = ["text", "json"] }: Pick<ScriptSpecification<ScriptFlags>, "actions" | "formats">,
): Command {
  command
    .optionsGroup("Cluster:")
    .addOption(
      scriptFlag(
        "--bootstrap-server <host:port>",
        "brokers to connect to, with commas between several",
        parseAddresses,
      ),
    );
  if (Object.values(actions).some(({ uses }) => uses.includes("--bootstrap-controller")))
    command.addOption(
      scriptFlag("--bootstrap-controller <host:port>", "controllers to connect to instead", parseAddresses),
    );
  return command
    .addOption(scriptFlag("--command-config <file>", "Kafka client properties, for TLS and logins"))
    .addOption(new Option("--zookeeper").hideHelp())
    .optionsGroup("Output:")
    .addOption(formatFlag(formats))
    .option("--debug", "show stack traces");
}
