import type { Command, Option } from "commander";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { without } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import type { ExclusionChange } from "../../model/operation/marks.ts";
import type { Intent } from "../../model/operation/spec.ts";
import { parseDurationMs } from "../../model/units.ts";
import { excludeBrokers, includeBrokers, refuseExclusion } from "../../operations/exclusions.ts";
import { NO_AUTO_THROTTLE } from "../../operations/kinds/maintenance.ts";
import { refuseUnknown } from "../../operations/read/survey.ts";
import { exclusionJson } from "../../report/json/maintenance.ts";
import { exclusionLines } from "../../report/text/maintenance.ts";
import type { CommonFlags } from "../flags/common.ts";
import { isDryRun, refuseCheckWithoutDryRun } from "../flags/dry-run.ts";
import { valueFlag } from "../flags/parse.ts";
import { parseBrokerIds } from "../flags/values.ts";
import { planAndRun } from "../operation/plan-and-run.ts";
import { requestOf, surveyFor } from "../operation/request.ts";
import type { Invocation } from "../runtime/console.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";

/** The actions of kafka-rebalance-cluster that mark brokers and move no replica. */
export interface MaintenanceFlags extends CommonFlags {
  readonly demote?: readonly BrokerId[];
  readonly restore?: readonly BrokerId[];
  readonly recover?: readonly BrokerId[];
  readonly exclude?: readonly BrokerId[];
  readonly include?: readonly BrokerId[];
  readonly backWithin?: number;
}

export function addMaintenanceFlags(command: Command): Command {
  const action = (name: string, description: string): Option =>
    valueFlag(`--${name} <ids>`, description, parseBrokerIds);
  return command
    .optionsGroup("Maintenance:")
    .addOption(action("demote", "move the leaders off these brokers and keep them off, until --restore"))
    .addOption(action("restore", "wait until these brokers are in sync, then give them their leaders back"))
    .addOption(
      action(
        "recover",
        "before you start a broker on an empty disk: limit its catching up to --throttle, then give it its leaders back",
      ),
    )
    .addOption(action("exclude", "keep new replicas off these brokers, until --include"))
    .addOption(action("include", "let these brokers take new replicas again"))
    .addOption(
      valueFlag(
        "--back-within <time>",
        "with --demote: the brokers may be down this long before their replicas are rebuilt elsewhere, or moves to them are given up",
        parseDurationMs,
      ),
    );
}

/** Undefined if the flags ask for none of these. */
export function actOnBrokers(invocation: Invocation<MaintenanceFlags>): Promise<ExitCode> | undefined {
  const { demote, restore, recover, exclude, include, backWithin } = invocation.flags;
  const backByMs = backWithin === undefined ? undefined : invocation.context.clock.wallMs() + backWithin;
  if (demote) return maintain(invocation, { kind: "demotion", brokerIds: demote, backByMs });
  if (restore) return maintain(invocation, { kind: "restoration", brokerIds: restore });
  if (recover) return maintain(invocation, { kind: "recovery", brokerIds: recover });
  if (exclude) return changeExclusion(invocation, "exclude", exclude);
  return include && changeExclusion(invocation, "include", include);
}

async function maintain(invocation: Invocation, intent: Intent): Promise<ExitCode> {
  if (invocation.flags.throttle === "auto") throw new OperatorError(NO_AUTO_THROTTLE);
  return planAndRun(invocation, await requestOf(invocation, intent));
}

async function changeExclusion(
  invocation: Invocation<MaintenanceFlags>,
  action: ExclusionChange["action"],
  ids: readonly BrokerId[],
): Promise<ExitCode> {
  const { flags, console } = invocation;
  const dryRun = isDryRun(flags);
  refuseCheckWithoutDryRun(flags);
  const request = await requestOf(invocation, { kind: "rebalance" });
  const show = (change: ExclusionChange): ExitCode => {
    console.resultLines(exclusionJson(change, dryRun), exclusionLines(change, dryRun));
    return flags.check && change.changed.length > 0 ? EXIT.pending : EXIT.done;
  };

  if (flags.snapshot !== undefined) {
    const { snapshot } = await surveyFor(invocation, request);
    const known = snapshot.brokers.map(({ id }) => id);
    refuseUnknown(without(ids, known), known);
    if (action === "exclude") refuseExclusion(snapshot, ids);
    const changed = ids.filter((id) =>
      snapshot.brokers.some((one) => one.id === id && !one.excluded === (action === "exclude")),
    );
    return show({ action, brokerIds: ids, changed, down: [], deferred: [], finished: false });
  }
  return withCluster(invocation, async (connected) => {
    connected.guardChanges();
    const options = { dryRun, settings: request.planning.settings };
    const change = await (action === "exclude"
      ? excludeBrokers(connected.env, ids, flags.reason, options)
      : includeBrokers(connected.env, ids, options));
    const code = show(change);
    return change.finished || dryRun ? code : connected.stoppedCode();
  });
}
