import { readSnapshot } from "../../formats/snapshots/file.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import type { Snapshot } from "../../model/cluster/snapshot.ts";
import { without } from "../../model/collections.ts";
import { OperatorError, withDetails } from "../../model/errors.ts";
import type { Monitoring } from "../../model/monitoring.ts";
import { amountOf, heaviestFirst, isCountedOn, type Measure, type Ranking, rank } from "../../model/ranking.ts";
import { matchesAny } from "../../model/topic-patterns.ts";
import { linesByTopic } from "../../model/words.ts";
import type { MoveRequest } from "../../operations/lifecycle/request.ts";
import { measuredCluster, readingNote } from "../../operations/load/measure.ts";
import { readClientRates } from "../../operations/load/read-clients.ts";
import { readTrafficMetrics } from "../../operations/load/read-traffic.ts";
import { scanCluster } from "../../operations/read/scan.ts";
import { refuseUnknown, surveyReadOnly } from "../../operations/read/survey.ts";
import { rankingJson } from "../../report/json/top.ts";
import { renderRanking } from "../../report/text/top.ts";
import type { CommonFlags } from "../flags/common.ts";
import { unmatchedTopicWarnings } from "../flags/warnings.ts";
import { requestOf } from "../operation/request.ts";
import type { Invocation } from "../runtime/console.ts";
import { EXIT, type ExitCode } from "../runtime/context.ts";
import { withCluster } from "../runtime/with-cluster.ts";

export interface Flags extends CommonFlags {
  readonly by?: Measure;
  readonly partitions?: boolean;
  readonly clients?: boolean;
  readonly users?: boolean;
  readonly broker?: BrokerId;
  readonly limit?: number;
}

export const DEFAULT_LIMIT = 20;
/** Reads show only in commits, which come every 5 s by default. */
const SAMPLE_MS = { size: undefined, "bytes-in": 10_000, "bytes-out": 30_000 };

export async function showTop(invocation: Invocation<Flags>): Promise<ExitCode> {
  const { flags, console } = invocation;
  const request = await requestOf(invocation, { kind: "rebalance" });
  const ranking =
    request.monitoring && (flags.clients || flags.users)
      ? await rankClients(invocation, request.monitoring)
      : await rankTopics(invocation, request);
  console.result(rankingJson(ranking), (style) => renderRanking(ranking, style));
  return EXIT.done;
}

async function rankTopics(invocation: Invocation<Flags>, request: MoveRequest): Promise<Ranking> {
  const { flags, console } = invocation;
  const { by = "size", broker, limit = DEFAULT_LIMIT, topics, excludeTopics = [] } = flags;
  const sampleMs = flags.sample ?? (request.monitoring ? undefined : SAMPLE_MS[by]);
  const snapshot = await snapshotOf(invocation, { ...request, sampleMs }, by);
  for (const finding of unmatchedTopicWarnings(snapshot, flags)) console.warn(finding);
  const chosen = snapshot.partitions.filter(
    ({ topic }) => (!topics || matchesAny(topic, topics)) && !matchesAny(topic, excludeTopics),
  );
  const counted = chosen.filter((partition) => isCountedOn(partition, by, broker));
  const unknown = counted.filter((partition) => amountOf(partition, by) === undefined);
  const what = by === "size" ? "size" : "traffic";
  if (unknown.length > 0 && unknown.length === counted.length) {
    const onFile =
      by === "size"
        ? "Add saved kafka-log-dirs output with --log-dirs FILE."
        : "Export the snapshot with --sample 30s or --prometheus URL.";
    const next = flags.snapshot === undefined ? "See what is down with kafka-ballast status." : onFile;
    throw new OperatorError({ code: "NOT_MEASURED", message: `The ${what} of no partition is known.`, next });
  }
  const message = `The ${what} of these partitions is unknown, so they are left out:`;
  for (const finding of withDetails({ code: "NOT_MEASURED", message, details: linesByTopic(unknown) }))
    console.warn(finding);
  const { clusterId, peakOfMs } = snapshot;
  const meanOfMs = peakOfMs || flags.snapshot !== undefined ? undefined : sampleMs;
  const rows = rank(chosen, flags.partitions ? "partitions" : "topics", by, broker);
  return { ...rows, clusterId, by, broker, limit, peakOfMs, meanOfMs };
}

async function snapshotOf(invocation: Invocation<Flags>, request: MoveRequest, by: Measure): Promise<Snapshot> {
  const { flags, console } = invocation;
  if (flags.snapshot !== undefined) {
    const options = { ...flags, disableRackAware: true };
    const snapshot = await readSnapshot(flags.snapshot, options, (finding) => console.warn(finding));
    checkBroker(flags, snapshot.brokers);
    return snapshot;
  }
  return withCluster(invocation, async ({ env }) => {
    // Before the sample, so that nobody waits it out to learn of a typo. Kafka 3 lists no broker that is down.
    const { brokers } = await env.cluster.describeBrokers();
    if (flags.broker !== undefined && (await env.cluster.isRegistered(flags.broker)) === false)
      checkBroker(flags, brokers);
    const monitoring = request.monitoring && { ...request.monitoring, skipsCpu: true };
    const { snapshot, warnings } = await surveyReadOnly(env, { ...request, monitoring });
    checkBroker(flags, snapshot.brokers);
    const isAboutReads = (code: string): boolean => code === "SHORT_SAMPLE" || code === "HIDDEN_GROUPS";
    for (const finding of warnings) if (by === "bytes-out" || !isAboutReads(finding.code)) console.warn(finding);
    if (by === "bytes-out" && !request.monitoring)
      console.note("Only consumers that commit offsets are counted. --prometheus URL counts all.");
    return snapshot;
  });
}

async function rankClients(invocation: Invocation<Flags>, monitoring: Monitoring): Promise<Ranking> {
  const { flags, console } = invocation;
  const { by = "bytes-in", broker, limit = DEFAULT_LIMIT } = flags;
  const of = flags.clients ? "clients" : "users";
  if (by === "size")
    throw new OperatorError({
      code: "USAGE",
      message: `--${of} have no size.`,
      next: "Use --by bytes-in or bytes-out.",
    });
  return withCluster(invocation, async ({ env }) => {
    const cluster = await measuredCluster(env, (await scanCluster(env.cluster)).partitions);
    checkBroker(flags, cluster.members);
    console.note(readingNote(monitoring));
    // The traffic shows which series are this cluster's.
    const traffic = await readTrafficMetrics(monitoring, cluster, env.signal);
    for (const finding of traffic.warnings) console.warn(finding);
    const rates = await readClientRates(monitoring, cluster, traffic, { of, by, broker });
    const rows = heaviestFirst(rates.map(({ name, bytesPerSec }) => ({ name, amount: bytesPerSec })));
    return { of, rows, clusterId: cluster.clusterId, by, broker, limit, peakOfMs: 1000 * traffic.timeline.lengthSec };
  });
}

function checkBroker({ broker }: Flags, brokers: readonly { id: BrokerId }[]): void {
  const ids = brokers.map(({ id }) => id);
  refuseUnknown(without(broker === undefined ? [] : [broker], ids), ids);
}
