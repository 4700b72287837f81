import type { BrokerId } from "../../model/cluster/partition.ts";
import { describeStatus } from "../../operations/read/status.ts";
import { checkStop } from "../../operations/read/stop-check.ts";
import { balancerStatusJson } from "../../report/json/operations.ts";
import { stopVerdict } from "../../report/text/restart.ts";
import { renderOperations } from "../../report/text/status.ts";
import { cancel } from "../operation/cancel.ts";
import { steer } from "../operation/steering.ts";
import { defineCommand } from "../runtime/command.ts";
import type { Invocation } from "../runtime/console.ts";
import type { CommandDefinition, ExitCode } from "../runtime/context.ts";
import { EXIT } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import { execute, readRestartFacts } from "./execute.ts";
import type { RestartFlags } from "./flags.ts";
import { ACTIONS, addRestartFlags } from "./flags.ts";

export const rollingRestart: CommandDefinition = defineCommand<RestartFlags>({
  summary: "Tell what is safe to stop, and restart brokers and controllers in turn.",
  addFlags: addRestartFlags,
  actions: ACTIONS,
  act,
  epilogue: `
Exit codes:
  0 done, or safe to stop; 1 failed or refused, or cannot tell; 2 not safe to
  stop; 3 --wait-timeout; 130 or 143 interrupted. After 1, 3, 130, 143 or a
  crash, run it again to go on.

Examples:
  # In a script of your own: go on only if both can be stopped now
  kafka-rolling-restart --bootstrap-server localhost:9092 --ok-to-stop 1,4

  # See the steps
  kafka-rolling-restart --bootstrap-server localhost:9092 --execute --by rack \\
    --dry-run

  # Restart every controller and broker
  kafka-rolling-restart --bootstrap-server localhost:9092 --execute \\
    --restart-command 'ssh "$BALLAST_BROKER_HOSTS" sudo systemctl restart kafka'`,
});

async function act(invocation: Invocation<RestartFlags>): Promise<ExitCode> {
  const { flags } = invocation;
  if (flags.okToStop) return okToStop(invocation, flags.okToStop);
  if (flags.execute) return execute(invocation);
  if (flags.describe) return describe(invocation);
  if (flags.cancel) return cancel(invocation, { named: [], orLatestRemoval: false, kind: "restart" });
  return steer(invocation, [], "restart");
}

async function okToStop(invocation: Invocation<RestartFlags>, ids: readonly BrokerId[]): Promise<ExitCode> {
  const { flags, console } = invocation;
  const { facts } = await readRestartFacts(invocation, ids);
  const { risks, unknowns } = checkStop(facts, ids, flags.acceptDowntime);
  const verdict = risks.length > 0 ? "unsafe" : unknowns.length > 0 ? "unknown" : "safe";
  for (const finding of [...risks, ...unknowns]) console.warn(finding);
  const json = {
    broker_ids: ids,
    result: verdict,
    safe_to_stop: verdict === "safe",
    stop_risks: [...risks, ...unknowns].map(({ code }) => code),
    partitions_at_risk: risks.flatMap(({ code, partitions }) =>
      partitions.map(({ topic, partition }) => ({ topic, partition, code })),
    ),
  };
  console.resultLines(json, [stopVerdict(ids, verdict)]);
  return { safe: EXIT.done, unsafe: EXIT.pending, unknown: EXIT.failed }[verdict];
}

function describe(invocation: Invocation): Promise<ExitCode> {
  return withCluster(invocation, async ({ env }) => {
    const status = await describeStatus(env, [], { check: false });
    invocation.console.result(balancerStatusJson(status), (style) => renderOperations(status, style));
    return EXIT.done;
  });
}
