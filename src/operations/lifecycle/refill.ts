import { settingsInForce } from "../../model/config/setting-layers.ts";
import { unlessRefused } from "../../model/errors.ts";
import type { Cancellation, Refill } from "../../model/operation/operation.ts";
import type { Environment } from "../environment.ts";
import { stateTopicLog } from "../store/open.ts";

/** What the service will do with the brokers whose removal has been cancelled, or in a dry run would be. */
export async function refillAfter(env: Environment, { included }: Cancellation): Promise<Refill | undefined> {
  // No service reads a state file.
  if (included.length === 0 || env.openStateFile) return undefined;
  const state = await unlessRefused(stateTopicLog(env).refresh());
  if (!state?.service) return undefined;
  const { service, removals, excludedByOperator, demoted } = state;
  const brokerIds = included.filter(
    (id) =>
      (removals[id]?.emptied || service.roles[id] === "new") && !(id in excludedByOperator) && !demoted.includes(id),
  );
  if (brokerIds.length === 0) return undefined;
  const { enabled } = settingsInForce({ file: service.settings, live: state.settings }).settings;
  return { brokerIds, awaits: !enabled ? "enable" : service.stopped ? "start" : undefined };
}
