import { EventLog } from "../../balancer/event-log.ts";
import type { HttpServer } from "../../balancer/http/server.ts";
import { DEFAULT_UNEVEN_FOR_MS, type ServiceOptions } from "../../balancer/options.ts";
import { Service } from "../../balancer/service.ts";
import { UNTHROTTLED } from "../../model/config/keys.ts";
import type { SettingValues } from "../../model/config/setting-layers.ts";
import { THROTTLE_KEY } from "../../model/config/setting-layers.ts";
import { messageOf, OperatorError } from "../../model/errors.ts";
import { monitoringOf } from "../../session/monitoring.ts";
import { inSession } from "../../session/open.ts";
import { checkFlags } from "../flags/actions.ts";
import { newCommand, parseArguments } from "../flags/parse.ts";
import { limitsOf } from "../flags/request.ts";
import { shutdownOf } from "../flags/shutdown.ts";
import { connectionOf, contextNameOf, namedContextOf } from "../runtime/connection.ts";
import { Console } from "../runtime/console.ts";
import { type CommandDefinition, type Context, EXIT, type ExitCode } from "../runtime/context.ts";
import { ACTIONS, addFlags, type BalancerFlags, EPILOGUE } from "./flags.ts";
import { notifyUrlOf } from "./notify-flag.ts";

const summary =
  "Run a service that keeps a cluster balanced, fills new brokers, and rebuilds the replicas of lost ones.";

export const balancer: CommandDefinition = {
  summary,
  actions: ACTIONS,
  async run(name, args, context) {
    const command = addFlags(newCommand(name, context).description(summary)).addHelpText("after", EPILOGUE);
    const exitCode = parseArguments(command, args);
    if (exitCode !== undefined) return exitCode;
    const flags = command.opts() as BalancerFlags;
    // A mistake in the flags or files is told as any command would, on stderr.
    const console = new Console(context, flags);
    return console.run(async () => {
      checkFlags(ACTIONS, command, console);
      return serve(flags, context);
    });
  },
};

async function serve(flags: BalancerFlags, context: Context): Promise<ExitCode> {
  const events = new EventLog(context.stdout, context.clock);
  const options = await optionsOf(flags, context, events);
  const connection = await connectionOf({ flags, console: events });
  const propose = await context.planAside?.();
  return inSession(context, { connection, reporter: events, propose, isService: true }, ({ env, stop }) => {
    context.catchInterrupts().addEventListener("abort", () => stop());
    return runService(new Service(env, events, options), flags, context, events);
  });
}

async function runService(
  service: Service,
  flags: BalancerFlags,
  context: Context,
  events: EventLog,
): Promise<ExitCode> {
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
    await http?.close();
    await service.close();
  }
}

async function optionsOf(flags: BalancerFlags, context: Context, console: EventLog): Promise<ServiceOptions> {
  const notifyUrl = notifyUrlOf(flags, process.env);
  const limits = await limitsOf({ flags, console });
  const file = { ...(await contextSettingsOf(flags, console)), ...limits.settings.file, ...limits.settings.override };
  return {
    file,
    limits: { ...limits, settings: { file } },
    shutdown: shutdownOf(context, flags),
    webhook: notifyUrl && (await context.webhookAt?.(notifyUrl)),
    clusterName: contextNameOf(flags),
    monitoring: await monitoringOf(context, flags),
    window: flags.window,
    unevenForMs: flags.unevenFor ?? DEFAULT_UNEVEN_FOR_MS,
    dryRun: flags.dryRun ?? false,
  };
}

/** The service takes its rate from a setting, which can only be a fixed one. */
async function contextSettingsOf(flags: BalancerFlags, console: EventLog): Promise<SettingValues> {
  const { name, throttle } = (await namedContextOf({ flags, console })) ?? {};
  if (name !== undefined)
    console.event("info", { code: "CONTEXT", message: `Using the context ${name}.` }, { context: name });
  if (throttle === undefined) return {};
  if (throttle !== "auto" && throttle !== UNTHROTTLED) return { [THROTTLE_KEY]: String(throttle) };
  console.warn({
    code: "CONTEXT_THROTTLE_IGNORED",
    message: `The service needs a fixed rate, so it does not use the throttle of the context ${name}.`,
    next: `It takes its rate from the setting ${THROTTLE_KEY}.`,
  });
  return {};
}
