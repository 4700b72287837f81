import { diskOutlookOf } from "../../advise/disk-outlook.ts";
import { applyRules } from "../../advise/rule.ts";
import { RULES } from "../../advise/rules.ts";
import { capacityCommands } from "../../advise/what-if.ts";
import { readSnapshot } from "../../formats/snapshots/file.ts";
import type { ConnectionSettings } from "../../model/cluster/connection.ts";
import type { SavedSnapshot } from "../../model/cluster/quorum.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import type { Finding } from "../../model/errors.ts";
import { OperatorError } from "../../model/errors.ts";
import type { PlanSummary } from "../../model/operation/plan.ts";
import { DEFAULT_MAX_CPU_PERCENT, type TrafficLimits } from "../../model/what-if.ts";
import type { MoveRequest } from "../../operations/lifecycle/request.ts";
import { withSolver } from "../../operations/lifecycle/solver.ts";
import { busiestReplicationRate, throttleSettingOf } from "../../operations/lifecycle/throttle-setting.ts";
import { surveyToSave } from "../../operations/read/export-snapshot.ts";
import { restartQuorumFindings } from "../../operations/read/quorum.ts";
import { settingsOf } from "../../plan/context.ts";
import { summarizePlan } from "../../plan/summary.ts";
import type { PlanResult } from "../../plan/targets.ts";
import { capacityOf } from "../../plan/what-if/capacity.ts";
import { hasTraffic } from "../../plan/what-if/loads.ts";
import { outageOf } from "../../plan/what-if/outage.ts";
import type { AuditReport } from "../../report/audit.ts";
import { clusterLabel } from "../../report/text/style.ts";
import { capacityJson, capacityLines, capacitySections, capacityTitle } from "../../report/what-if/capacity.ts";
import { outageJson, outageLines, outageSections, outageTitle } from "../../report/what-if/outage.ts";
import { unmatchedTopicWarnings } from "../flags/warnings.ts";
import { requestOf, surveyFor } from "../operation/request.ts";
import { connectionOf } from "../runtime/connection.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import { lostBrokersOf } from "./lost-brokers.ts";
import { type Run, repeatedOf } from "./run.ts";

const NO_TRAFFIC: Finding = {
  code: "TRAFFIC_UNKNOWN",
  message: "The traffic is unknown, so it cannot be held against --network-capacity.",
  next: "Add --sample 30s, or export the snapshot with that.",
};

const CANNOT_TELL: Finding = {
  code: "OUTAGE_UNKNOWN",
  message:
    "--check cannot show that this outage is harmless, since some topics or their min.insync.replicas are unknown.",
  next: "With --snapshot, give a listing of every topic, and --min-isr N. On a cluster, use a login that may describe every topic and its configs.",
};

export async function auditCapacity(run: Run): Promise<AuditReport> {
  const { flags, console } = run;
  const earlier = flags.earlier === undefined ? undefined : await readSnapshot(flags.earlier, { flag: "--earlier" });
  const { snapshot, request, connection, limits, summarize } = await observe(run);
  const outlook = diskOutlookOf(snapshot, settingsOf(request.planning, snapshot.liveSettings).maxDiskLoad, earlier);
  const question = {
    ...limits,
    growthPercent: flags.growth ?? 0,
    survive: flags.survive ?? "broker",
    voters: typeof snapshot.quorum === "object" ? snapshot.quorum.voters : [],
  };
  const { planning } = await withSolver(snapshot, request);
  const { capacity, warnings } = capacityOf(snapshot, planning, question, summarize);
  for (const finding of warnings) console.warn(finding);

  const repeated = { ...repeatedOf(run, connection), planning: planningWordsOf(run, snapshot) };
  const facts = { capacity, snapshot, repeated };
  const json = capacityJson(capacity, outlook, capacityCommands(facts));
  console.result({ cluster_id: snapshot.clusterId ?? null, capacity: json }, () => "");
  return {
    title: capacityTitle(capacity, clusterLabel(snapshot.clusterId, console)),
    summary: capacityLines(capacity, outlook),
    sections: capacitySections(capacity),
    ...applyRules(RULES.capacity, facts, flags.ignore ?? []),
  };
}

/** The printed command must measure the traffic too, or it would make another plan. */
function planningWordsOf({ flags, planningWords }: Run, { partitions }: Snapshot): string[] {
  const isMeasured = flags.sample !== undefined || flags.prometheus !== undefined;
  // Anything but its host and port may be a secret.
  const shown = (word: string): string =>
    word === flags.prometheus && !/^https?:\/\/[\w.:[\]-]+\/?$/.test(word) ? "URL" : word;
  const hasCpu = partitions.some(({ leaderCpuCores }) => leaderCpuCores !== undefined);
  const measuring = hasCpu ? ["--prometheus", "URL"] : hasTraffic(partitions) ? ["--sample", "30s"] : [];
  return [...planningWords.map(shown), ...(isMeasured ? [] : measuring)];
}

export async function auditOutage(run: Run): Promise<AuditReport> {
  const { flags, console } = run;
  const { snapshot, request, limits, summarize } = await observe(run);
  const { quorum, brokers } = snapshot;
  const lost = lostBrokersOf(flags.lose ?? [], brokers);
  const minIsrOf = (topic: string): number | undefined => snapshot.minIsrs?.get(topic) ?? flags.minIsr;
  const [quorumLoss] = quorum === "unknown" ? [] : restartQuorumFindings(quorum, lost.lostIds);
  const outage = outageOf(snapshot, request.planning, { ...lost, ...limits, quorumLoss, minIsrOf }, summarize);
  const knowsControllers =
    quorum === "unknown" ? undefined : (quorum?.voters.every((id) => brokers.some((one) => one.id === id)) ?? false);
  const verdict = applyRules(RULES.outage, { outage, snapshot, knowsControllers }, flags.ignore ?? []);
  const missesMinIsr = outage.unknownMinIsrs > 0 && !flags.ignore?.includes("WOULD_STOP_WRITES");
  if (flags.check && verdict.findings.length === 0 && (missesMinIsr || snapshot.partial))
    throw new OperatorError(CANNOT_TELL);
  console.result({ cluster_id: snapshot.clusterId ?? null, outage: outageJson(outage) }, () => "");
  const unseen = snapshot.partial ? [{ ids: [], reason: "Some topics are not listed, and are left out." }] : [];
  return {
    ...verdict,
    title: outageTitle(outage, clusterLabel(snapshot.clusterId, console)),
    summary: outageLines(outage),
    sections: outageSections(outage),
    gaps: [...verdict.gaps, ...unseen],
  };
}

interface Observed {
  readonly snapshot: SavedSnapshot;
  readonly request: MoveRequest;
  readonly connection?: ConnectionSettings;
  readonly limits: TrafficLimits;
  summarize(plan: PlanResult): PlanSummary;
}

async function observe(run: Run): Promise<Observed> {
  const { flags, console } = run;
  const onPlanningProgress = console.planningProgress();
  const request = await requestOf(run, { kind: "rebalance" }, { levelling: {} }, { onPlanningProgress });
  const connection = flags.snapshot === undefined ? await connectionOf(run) : undefined;
  const { snapshot, warnings, busiestBytesPerSec } = await (connection
    ? withCluster(run, ({ env }) => surveyToSave(env, request))
    : surveyFor(run, request));
  for (const finding of [...warnings, ...unmatchedTopicWarnings(snapshot, flags)]) console.warn(finding);
  if (flags.networkCapacity !== undefined && !hasTraffic(snapshot.partitions)) throw new OperatorError(NO_TRAFFIC);
  const { throttleBytesPerSec } = throttleSettingOf(
    request.throttle ?? settingsOf(request.planning, snapshot.liveSettings).throttleBytesPerSec,
    busiestBytesPerSec ?? busiestReplicationRate(snapshot),
  );
  return {
    ...{ snapshot, request, connection },
    limits: { networkBytesPerSec: flags.networkCapacity, maxCpuLoad: (flags.maxCpu ?? DEFAULT_MAX_CPU_PERCENT) / 100 },
    summarize: (plan) => summarizePlan(plan, throttleBytesPerSec),
  };
}
