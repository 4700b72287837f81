import { applyRules } from "../../advise/rule.ts";
import { RULES } from "../../advise/rules.ts";
import { DEFAULT_PARTITION_BYTES_PER_SEC } from "../../advise/sizing.ts";
import type { Audit } from "../../model/advice.ts";
import type { ConnectionSettings } from "../../model/cluster/connection.ts";
import type { Finding } from "../../model/errors.ts";
import { counted } from "../../model/words.ts";
import type { MoveRequest } from "../../operations/lifecycle/request.ts";
import { type Observed, observeCluster, plannerView } from "../../operations/read/audit.ts";
import { settingsOf } from "../../plan/context.ts";
import { clusterLabel } from "../../report/text/style.ts";
import { unmatchedTopicWarnings } from "../flags/warnings.ts";
import { requestOf, surveyFor } from "../operation/request.ts";
import { connectionOf } from "../runtime/connection.ts";
import { withCluster } from "../runtime/with-cluster.ts";
import { type Run, repeatedOf } from "./run.ts";

/** A saved report must say itself what it could not see. */
const BLIND_SPOTS: Readonly<Record<string, string>> = {
  HIDDEN_TOPICS: "ACLs hide some topics from this user.",
  HIDDEN_GROUPS: "ACLs hide some consumer groups from this user.",
};

export async function auditCluster(run: Run): Promise<Audit> {
  const { flags, console } = run;
  // As for a rebalance, so that every topic's placement constraints are read.
  const request = await requestOf(run, { kind: "rebalance" }, { levelling: {} });
  const { warnings, connection, ...observed } = await observe(run, request);
  const { snapshot } = observed;
  for (const finding of [...warnings, ...unmatchedTopicWarnings(snapshot, flags)]) console.warn(finding);
  const facts = {
    ...observed,
    repeated: repeatedOf(run, connection),
    maxDiskLoad: settingsOf(request.planning, snapshot.liveSettings).maxDiskLoad,
    partitionBytesPerSec: flags.partitionRate ?? DEFAULT_PARTITION_BYTES_PER_SEC,
    planner: plannerView(snapshot, request.planning),
  };
  const verdict = applyRules(RULES.cluster, facts, flags.ignore ?? []);
  const blindSpots = [
    ...warnings.flatMap(({ code }) => BLIND_SPOTS[code] ?? []),
    ...(snapshot.partial ? ["The listing leaves partitions out."] : []),
  ];
  const { clusterId, brokers, partitions } = snapshot;
  console.result({ cluster_id: clusterId ?? null }, () => "");
  return {
    ...verdict,
    title: `Audit of ${clusterId ? `cluster ${clusterLabel(clusterId, console)}` : "the cluster"}: ${counted(brokers.length, "broker")}, ${counted(partitions.length, "partition")}`,
    summary: [],
    gaps: [...verdict.gaps, ...blindSpots.map((reason) => ({ ids: [], reason }))],
  };
}

async function observe(run: Run, request: MoveRequest): Promise<Observed & { connection?: ConnectionSettings }> {
  const { flags, context, console } = run;
  if (flags.snapshot !== undefined) {
    const survey = await surveyFor(run, request);
    return { ...survey, minIsrOf: (topic) => survey.snapshot.minIsrs?.get(topic) ?? flags.minIsr };
  }
  // The state topic is read more than once, and one complaint about it is enough.
  const said = new Set<string>();
  const reporter = {
    note: (message: string) => console.note(message),
    progress: () => {},
    warn(finding: Finding) {
      if (!said.has(finding.code)) console.warn(finding);
      said.add(finding.code);
    },
  };
  const connection = await connectionOf(run);
  return withCluster(run, async ({ env }) => {
    const admin = await context.connectConfigs(connection);
    const observed = await observeCluster({ ...env, reporter }, admin, request).finally(() => admin.close());
    return { ...observed, connection };
  });
}
