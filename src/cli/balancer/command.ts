import { EventLog } from "../../balancer/event-log.ts";
import type { HttpServer } from "../../balancer/http/server.ts";
import { DEFAULT_UNEVEN_FOR_MS, type ServiceOptions } from "../../balancer/options.ts";
import { Service } from "../../balancer/service.ts";
import { messageOf, OperatorError } from "../../model/errors.ts";
import { newCommand, parseArguments } from "../flags/parse.ts";
import { requestWithoutPlan } from "../flags/request.ts";
import { shutdownOf } from "../flags/shutdown.ts";
import { connectionOf } from "../shared/connection.ts";
import { Console } from "../shared/console.ts";
import { type CommandDefinition, type Context, EXIT, type ExitCode } from "../shared/context.ts";
import { STOP_WITHIN_MS, thisProcess } from "../shared/with-cluster.ts";
import { addFlags, type BalancerFlags, EPILOGUE } from "./flags.ts";

const summary = "Keep a cluster level, fill new brokers and heal lost ones, as a service.";

export const balancer: CommandDefinition = {
  summary,
  async run(name, args, context) {
    const command = addFlags(newCommand(name, context).description(summary)).addHelpText("after", EPILOGUE);
    const exitCode = parseArguments(command, args);
    if (exitCode !== undefined) return exitCode;
    const flags = command.opts() as BalancerFlags;
    // A mistake in the flags or files is told as any command would, on stderr.
    return new Console(context, flags).run(() => serve(flags, context));
  },
};

async function serve(flags: BalancerFlags, context: Context): Promise<ExitCode> {
  const { clock } = context;
  const events = new EventLog(context.stdout, clock);
  const options = await optionsOf(flags, context, events);
  const cluster = await context.connect(await connectionOf({ flags, console: events }));
  const signal = context.catchInterrupts();
  const ended = new AbortController();
  signal.addEventListener("abort", () => void clock.sleep(STOP_WITHIN_MS, ended.signal).then(() => cluster.close()));
  const self = { ...thisProcess(), service: true };
  const service = new Service(
    { cluster, clock, reporter: events, signal, self, propose: await context.planAside?.() },
    events,
    options,
  );
  let http: HttpServer | undefined;
  try {
    http = await context.listen?.(service, flags, events);
    await service.announce();
    if (http) {
      const message = `The status page, /metrics and the REST API are at ${http.url}`;
      events.event("info", { code: "LISTENING", message }, { url: http.url });
    }
    await service.run();
    return EXIT.done;
  } catch (error) {
    if (error instanceof OperatorError) throw error;
    const stack = error instanceof Error ? error.stack?.split("\n").slice(1) : undefined;
    events.event("error", {
      code: "INTERNAL",
      message: `Unexpected failure: ${messageOf(error)}`,
      details: stack?.map((line) => line.trim()),
      next: "This is a bug; please report it. A service that is started again carries on where this one was.",
    });
    return EXIT.failed;
  } finally {
    ended.abort();
    cluster.close();
    await http?.close();
  }
}

async function optionsOf(flags: BalancerFlags, context: Context, console: EventLog): Promise<ServiceOptions> {
  const { planning, facts, maxMovesPerBroker, deadAfterMs } = await requestWithoutPlan({ flags, console }, {});
  return {
    file: { ...planning.given?.file, ...planning.given?.override },
    planning,
    facts,
    maxMovesPerBroker,
    deadAfterMs,
    shutdown: shutdownOf(context, flags),
    window: flags.window,
    unevenForMs: flags.unevenFor ?? DEFAULT_UNEVEN_FOR_MS,
    dryRun: flags.dryRun ?? false,
  };
}
