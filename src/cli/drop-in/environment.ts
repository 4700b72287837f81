import type { Environment } from "../../operations/environment.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import type { ScriptFlags, ScriptInvocation } from "./script.ts";

/** For a script's work that needs more than a `Cluster`, such as the state. Only that work loads this code. */
export function inEnvironment<T>(
  { flags, context, console }: ScriptInvocation<ScriptFlags>,
  work: (env: Environment) => Promise<T>,
): Promise<T> {
  return withCluster({ flags: { ...flags, wait: true }, context, console }, ({ env }) => work(env));
}
