import { pollUntil } from "../../model/clock.ts";
import { liveIds } from "../../model/cluster/cluster.ts";
import { unique } from "../../model/collections.ts";
import { brokerResource } from "../../model/config/keys.ts";
import { settingsInForce, straySettings } from "../../model/config/setting-layers.ts";
import { SETTING_PREFIX, type Settings } from "../../model/config/settings.ts";
import { type Finding, unlessRefused } from "../../model/errors.ts";
import {
  levelsUnevenLoad,
  type ServiceReport,
  type ServiceStatus,
  STARTING_REPORT,
} from "../../model/operation/service.ts";
import type { State } from "../../state/records.ts";
import type { StateLog } from "../../state/state-log.ts";
import { type Environment, retryBriefly } from "../environment.ts";
import { offeringStateFile, stateTopicLog } from "../store/open.ts";

/** A service writes every 3 s, and may not act after 8 s without that. */
const HEARD_WITHIN_MS = 8000;
const POLL_MS = 100;
const CLUSTER_DEFAULTS = { type: "broker", name: "" } as const;

/** Whether a service runs. One that has not said goodbye is watched for its next record, which needs no clock of its. */
export async function serviceStatusOf(env: Environment, known?: StateLog): Promise<ServiceStatus> {
  const log = known ?? stateTopicLog(env);
  if (!known) await offeringStateFile(retryBriefly(env, () => log.refresh()));
  const signOf = ({ lease, lastHolderOffset, service }: State): number =>
    Math.max(lease?.holder.service ? lastHolderOffset : -1, service?.offset ?? -1);
  const mayRun = ({ lease, service }: State): boolean => lease?.holder.service === true || service?.stopped === false;
  const firstSign = signOf(log.state);
  const isKnown = (state: State): boolean => !mayRun(state) || signOf(state) > firstSign;
  const refresh = (): Promise<State> => retryBriefly(env, () => log.refresh());
  if (mayRun(log.state)) await pollUntil(env.clock, { everyMs: POLL_MS, withinMs: HEARD_WITHIN_MS }, refresh, isKnown);

  const { lease, service } = log.state;
  const leader = lease?.holder.service ? lease : undefined;
  const holder = leader?.holder ?? service?.holder;
  if (!holder) return { kind: "never-run" };
  if (!mayRun(log.state) || signOf(log.state) <= firstSign)
    return { kind: "stopped", holder, lastHeardAt: leader?.renewedAt ?? service?.at ?? "" };
  if (service?.holder.id !== holder.id) return { kind: "running", holder, report: STARTING_REPORT };
  const { settings } = settingsInForce({ file: service.settings, live: log.state.settings });
  return { kind: "running", holder, report: underSettings(service.report, settings) };
}

/** A script asks straight after changing a setting, which is a moment before the service's report shows it. */
function underSettings(report: ServiceReport, settings: Settings): ServiceReport {
  const isWorking = report.status === "ENABLED" || report.status === "DISABLED";
  const status = !isWorking ? report.status : settings.enabled ? "ENABLED" : "DISABLED";
  if (!levelsUnevenLoad(settings))
    return { ...report, status, unevenLoad: { status: "DISABLED" }, previousUnevenLoad: undefined };
  return { ...report, status, ...(report.unevenLoad.status === "DISABLED" && { unevenLoad: { status: "STARTING" } }) };
}

/** Those in a broker's own server.properties are not meant: the service may be reading that very file.
 * Nor are those that the brokers show, and so act on themselves. */
export async function straySettingFindings({ cluster }: Environment): Promise<Finding[]> {
  const live = liveIds(await cluster.describeBrokers());
  const keysOn = async (id: number, index: number): Promise<string[]> => {
    const resources = [brokerResource(id), ...(index === 0 ? [CLUSTER_DEFAULTS] : [])];
    return (await cluster.describeConfigs(id, resources))
      .flatMap(({ entries }) => entries)
      .filter(
        ({ resource, key, own, value }) =>
          key.startsWith(SETTING_PREFIX) && value === null && (own || resource.name === ""),
      )
      .map(({ resource, key }) => (resource.name === "" ? key : `${key} (on broker ${id})`));
  };
  // A broker that is going down, or a user without DescribeConfigs, must not cost the status itself.
  const found = await Promise.all(live.map((id, index) => unlessRefused(keysOn(id, index))));
  const keys = unique(found.flatMap((some) => some ?? []));
  return keys.length > 0 ? [straySettings(keys)] : [];
}
