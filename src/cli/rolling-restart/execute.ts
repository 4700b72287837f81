import { readSnapshot } from "../../formats/snapshots/file.ts";
import { withBrokerFacts } from "../../model/cluster/broker-facts.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { ascending, without } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import { operationPhrase } from "../../model/operation/kinds.ts";
import type { KafkaNode } from "../../model/operation/restart.ts";
import { DEFAULT_SHUTDOWN_TIMEOUT_MS } from "../../model/operation/shutdown.ts";
import { nodesOfSnapshot, openRestart, readNodesAndFacts, restartObstacles } from "../../operations/checks/restart.ts";
import { retryBriefly } from "../../operations/environment.ts";
import { proposeDryRun, proposeRun } from "../../operations/lifecycle/propose.ts";
import type { MoveRequest } from "../../operations/lifecycle/request.ts";
import type { StopFacts } from "../../operations/read/stop-check.ts";
import { refuseUnknown } from "../../operations/read/survey.ts";
import { restartSteps } from "../../plan/restart-order.ts";
import type { Json } from "../../report/json/findings.ts";
import { renderRestartPlan } from "../../report/text/restart.ts";
import type { Style } from "../../report/text/style.ts";
import { isDryRun } from "../flags/dry-run.ts";
import { runAndReport } from "../operation/plan-and-run.ts";
import { requestOf } from "../operation/request.ts";
import type { Invocation } from "../runtime/console.ts";
import type { ExitCode } from "../runtime/context.ts";
import { EXIT } from "../runtime/context.ts";
import type { Connected } from "../runtime/with-cluster.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import type { RestartFlags } from "./flags.ts";

/** The nodes that are named, or else all, with what a check of them needs. */
export async function readRestartFacts(
  invocation: Invocation,
  named: readonly BrokerId[] | undefined,
  restartingIds: readonly BrokerId[] = [],
): Promise<{ nodes: KafkaNode[]; facts: StopFacts }> {
  const { flags, console } = invocation;
  const { nodes, facts } = await (flags.snapshot === undefined
    ? withCluster(invocation, ({ env }) => retryBriefly(env, () => readNodesAndFacts(env, named)))
    : readSnapshot(flags.snapshot, flags, (finding) => console.warn(finding)).then((snapshot) =>
        nodesOfSnapshot(withBrokerFacts(snapshot, { racks: flags.racks })),
      ));
  const known = nodes.map(({ id }) => id);
  // Where the quorum cannot be read, an id that is no broker's may be a controller's. ZooKeeper forgets one that is down.
  if (facts.quorum !== "unknown") refuseUnknown(without(named ?? [], [...known, ...restartingIds]), known);
  return { nodes: nodes.filter(({ id }) => named?.includes(id) ?? true), facts };
}

/** Shows the steps, and unless this is a dry run, asks and takes them. */
export async function execute(invocation: Invocation<RestartFlags>): Promise<ExitCode> {
  const { flags, context, console } = invocation;
  const { restartCommand, restartTimeout = DEFAULT_SHUTDOWN_TIMEOUT_MS } = flags;
  if (restartCommand === undefined && !isDryRun(flags)) {
    throw new OperatorError({
      code: "USAGE",
      message: "Kafka's protocol cannot restart a node, so --execute needs a command that does.",
      next: "Add --restart-command CMD, or --dry-run to see the steps.",
    });
  }
  const open = flags.snapshot === undefined ? await withCluster(invocation, ({ env }) => openRestart(env)) : undefined;
  const by = flags.by ?? open?.spec.by ?? "broker";
  const { nodes, facts } = await readRestartFacts(invocation, flags.brokerIds, open?.spec.brokerIds);
  const brokerIds = flags.brokerIds ?? open?.spec.brokerIds ?? ascending(nodes.map(({ id }) => id));
  const downtimeTopics = flags.acceptDowntime ?? open?.spec.limits.downtimeTopics;
  const steps = restartSteps(
    nodes.filter(({ id }) => brokerIds.includes(id) && !open?.doneIds.includes(id)),
    by,
  );
  const show = (style: Style): string => renderRestartPlan(steps, by, style);
  if (!open || isDryRun(flags)) console.result({ by, steps: steps.map((step) => step.map(nodeJson)) }, show);
  // A resume finds out for itself how its nodes stand.
  const { refusals, waits } = open ? { refusals: [], waits: [] } : restartObstacles(facts, steps, by, downtimeTopics);
  for (const finding of waits) console.warn(finding);
  if (refusals.length > 0) throw new OperatorError(refusals);

  const limits = { shutdown: "command", downtimeTopics, stepGapMs: flags.waitBetween } as const;
  const stopBrokers = restartCommand === undefined ? undefined : context.shutdownBy(restartCommand, restartTimeout);
  const request = await requestOf(invocation, { kind: "restart", brokerIds, by }, limits, { stopBrokers });
  if (!isDryRun(flags))
    return withCluster(invocation, (connected) => run(invocation, connected, request, open ? undefined : show));

  if (flags.snapshot === undefined) {
    const { refusals = [] } = await withCluster(invocation, ({ env }) => proposeDryRun(env, request));
    if (refusals.length > 0) throw new OperatorError(refusals);
  }
  const how = flags.snapshot === undefined ? "without --dry-run" : "on the cluster, without --snapshot";
  console.resultLines({ result: "planned" }, [`Nothing has changed. To go ahead, run this ${how}.`]);
  return EXIT.done;
}

/** There are no steps to `show` for a resume. */
async function run(
  invocation: Invocation,
  connected: Connected,
  request: MoveRequest,
  show: ((style: Style) => string) | undefined,
): Promise<ExitCode> {
  const { flags, console } = invocation;
  const proposal = await proposeRun(connected.env, request);
  if (proposal.kind === "resume") console.note(`Resuming the ${operationPhrase(request.spec)}.`);
  else if (!show) {
    const next = "See how it ended with --describe. Running this again would restart every node anew.";
    throw new OperatorError({
      code: "ENDED_MEANWHILE",
      message: "The restart that was under way has just ended.",
      next,
    });
  } else if (!flags.yes) await console.confirm(`Start the ${operationPhrase(request.spec)}?`, show);
  return runAndReport(invocation, connected, request, proposal);
}

function nodeJson({ id, host, rack, isBroker, controller }: KafkaNode): Json {
  return { id, host, rack: rack ?? null, broker: isBroker, controller: controller ?? null };
}
