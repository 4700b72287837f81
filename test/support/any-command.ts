import { SUBCOMMANDS } from "../../src/cli/ballast.ts";
import { fakeConfigAdmin } from "./fake-config-admin.ts";
import type { World } from "./simulated-world.ts";

/** What the commands say of a line that they do not take, or take only in part. */
export const MISUSE =
  /cannot be used with|can't be used with|only goes with|needs option|has no effect with|unknown option|not a recognized option|Missing required|No action is named|must be specified|--help/;

/**
 * Starts any command on a simulated cluster, with exactly these words. Its result has all that it did besides printing:
 * its calls to the cluster, and what it was to connect to or listen on.
 */
export async function startAny(world: World, name: string, words: string[], options = {}) {
  const definition = await SUBCOMMANDS.get(name.replace(/^kafka-/, ""))();
  const admin = fakeConfigAdmin({}, [
    { entity: { type: "quotas", user: "etl" }, values: new Map([["consumer_byte_rate", 1e6]]) },
  ]);
  const deeds: unknown[] = [admin.sent];
  const noting =
    (work) =>
    (...args) => {
      deeds.push(args);
      return work(...args);
    };
  const run = (_name, _args, context) =>
    definition.run(name, words, {
      ...context,
      connect: noting(context.connect),
      // Connecting lets the clock run.
      connectConfigs: noting((settings) => context.connect(settings).then(() => admin)),
      connectPrometheus: ({ url }) => ({ origin: url.origin, query: noting(async () => []) }),
      shutdownBy: noting(context.shutdownBy),
      listen: async (_, { listen, tlsCert, tlsKey, tokenFile, readTokenFile }) =>
        void deeds.push([listen, tlsCert, tlsKey, tokenFile, readTokenFile]),
      webhookAt: noting(async () => async () => undefined),
    });
  const intercept = async (call, perform, items) => {
    deeds.push([call, items]);
    return perform();
  };
  const shutdown = name.endsWith("rolling-restart") ? (ids: number[]) => world.restart(ids) : undefined;
  const started = world.start("", { command: { run }, intercept, shutdown, holdsClock: true, ...options });
  return { ...started, finished: started.finished.then((result) => ({ ...result, deeds })) };
}

export async function runAny(...args: Parameters<typeof startAny>) {
  return (await startAny(...args)).finished;
}
