import { isIP } from "node:net";
import type { Member } from "../../model/cluster/cluster.ts";
import type { BrokerId } from "../../model/cluster/partition.ts";
import { groupBy, unique } from "../../model/collections.ts";
import type { Finding } from "../../model/errors.ts";
import type { Labels } from "../../model/monitoring.ts";
import { formatDuration } from "../../model/units.ts";
import { brokersPhrase, listed } from "../../model/words.ts";
import { combined, hasValue, type Line, type Timeline, type Values } from "./timeline.ts";

/** Which broker a series is about, and whether every broker has one. Kafka's own metrics do not say. */

export type Matcher = (labels: Labels) => BrokerId | undefined;
export type ByBroker = ReadonlyMap<BrokerId, readonly Line[]>;

const ID_LABELS = ["broker_id", "kafka_broker_id", "brokerId", "node_id", "nodeId", "broker"];
/** Two Prometheus servers, or two jobs, that scrape one exporter differ only in these. */
const SCRAPE_LABELS = ["__name__", "job", "service", "endpoint", "prometheus", "prometheus_replica", "replica"];
const CLUSTER_LABELS = ["cluster", "kafka_cluster", "cluster_name", "env", "environment"];

const podOf = (labels: Labels): string | undefined => labels.pod ?? labels.kubernetes_pod_name;
const namespaceOf = (labels: Labels): string | undefined => labels.namespace ?? labels.kubernetes_namespace;

export function hostOf(address = ""): string {
  return address
    .replace(/:\d+$/, "")
    .replace(/^\[|\]$|\.$/g, "")
    .toLowerCase();
}

/** What tells one scraped thing from another of its kind. */
export const TARGETS = {
  instance: (labels: Labels) => labels.instance,
  pod: (labels: Labels) => podOf(labels) && `${namespaceOf(labels)}/${podOf(labels)}`,
  host: (labels: Labels) => hostOf(labels.instance) || undefined,
} as const;

/** A pod's own name in Kubernetes: pod, service and namespace. */
const POD_HOST = /^([^.]+\.){3}svc(\.|$)/;

/** Takes only a series that names one of this cluster's own hosts, which an id cannot show: other clusters use the same. */
export function hostMatcher(members: readonly Member[], brokerLabel: string | undefined): Matcher {
  const hosts = members.map(({ id, host }) => ({ id, host: hostOf(host) }));
  const sole = (isIt: (host: string) => boolean): BrokerId | undefined => {
    const [found, another] = hosts.filter(({ host }) => isIt(host));
    return another ? undefined : found?.id;
  };
  const byHost = (address: string | undefined): BrokerId | undefined => {
    const name = hostOf(address);
    const isShortFor = (short: string, long: string): boolean =>
      long[short.length] === "." && long.startsWith(short) && !isIP(long);
    return name ? sole((host) => host === name || isShortFor(name, host) || isShortFor(host, name)) : undefined;
  };
  const byPod = (labels: Labels): BrokerId | undefined =>
    podOf(labels) === undefined
      ? undefined
      : sole((host) => host.startsWith(`${podOf(labels)}.`) && `${host}.`.includes(`.${namespaceOf(labels)}.`));
  return (labels) =>
    brokerLabel === undefined ? (byPod(labels) ?? byHost(labels.instance)) : byHost(labels[brokerLabel]);
}

/** By host first, and then by id. */
export function matchersFor(members: readonly Member[], brokerLabel: string | undefined): Matcher[] {
  const byHost = hostMatcher(members, brokerLabel);
  const numberIn = (value = ""): BrokerId | undefined => {
    const [, digits] = /(?:^|[a-z_-])(\d+)$/i.exec(value) ?? [];
    return digits === undefined ? undefined : Number(digits);
  };
  if (brokerLabel !== undefined) return [byHost, (labels) => numberIn(labels[brokerLabel])];
  // Where brokers advertise their pods, any other pod is another cluster's, whatever number it ends in.
  const arePods = members.every(({ host }) => POD_HOST.test(host));
  return [
    byHost,
    ...ID_LABELS.map(
      (label): Matcher =>
        (labels) =>
          numberIn(labels[label]),
    ),
    (labels) => (arePods && namespaceOf(labels) ? undefined : numberIn(podOf(labels))),
  ];
}

/** By a target that the series has in common with one broker's traffic, and with no other broker's. */
export function sameTarget(traffic: ByBroker, target: keyof typeof TARGETS): Matcher {
  const ids = new Map<string, BrokerId | undefined>();
  for (const [id, lines] of traffic)
    for (const key of unique(lines.flatMap(({ labels }) => TARGETS[target](labels) ?? [])))
      ids.set(key, ids.has(key) ? undefined : id);
  return (labels) => ids.get(TARGETS[target](labels) ?? "");
}

/**
 * Under the first of the matchers that finds the most of the `wanted` brokers. The first is the surest, and the others
 * must agree with it, or a fuller cluster would be taken for one that is scraped only in part.
 */
export function byBroker(lines: readonly Line[], matchers: readonly Matcher[], wanted: readonly BrokerId[]): ByBroker {
  let best = { found: 0, groups: new Map<BrokerId, Line[]>() };
  let surest: ByBroker | undefined;
  for (const matcher of matchers) {
    if (![...(surest ?? [])].every(([id, own]) => own.some(({ labels }) => matcher(labels) === id))) continue;
    const groups = groupBy(lines, ({ labels }) => matcher(labels) ?? -1);
    groups.delete(-1);
    surest ??= groups;
    const found = wanted.filter((id) => groups.has(id)).length;
    if (found > best.found) best = { found, groups };
    if (found === wanted.length) break;
  }
  return best.groups;
}

/** Several series of one thing are copies of each other, or follow each other in time. */
export function merged(lines: readonly Line[]): Values {
  return combined(
    lines.map(({ values }) => values),
    Math.max,
  );
}

/** Why `what` cannot be planned on, if it cannot. `parts` are the labels that a broker's series rightly differ in. */
export function coverageFault(
  what: string,
  found: ByBroker,
  needed: readonly BrokerId[],
  timeline: Timeline,
  parts: readonly string[] = [],
): Finding | undefined {
  const isCurrent = ({ values }: Line): boolean => hasValue(values, timeline.latest);
  for (const id of needed) {
    const details = differences(found.get(id)?.filter(isCurrent) ?? [], parts);
    if (details.length === 0) continue;
    return {
      code: "METRICS_AMBIGUOUS",
      message: `Prometheus has ${what} of more than one broker ${id}, as it would of several clusters. They differ in:`,
      details,
      next: 'Pick this cluster\'s with a line such as selector: namespace="prod" in the file of --prometheus-config.',
    };
  }
  const missing = needed.filter((id) => !found.has(id));
  if (missing.length > 0) {
    return {
      code: "METRICS_PARTIAL",
      message: `Prometheus has ${what} of some brokers, but not of ${brokersPhrase(missing)}.`,
      next: "Check that it scrapes every broker, and that a selector or broker_label does not leave one out.",
    };
  }
  const stale = needed.filter((id) => !found.get(id)?.some(isCurrent));
  if (stale.length === 0) return undefined;
  const last = (id: BrokerId): number => merged(found.get(id) ?? []).findLastIndex((value) => value >= 0);
  return staleFinding(what, stale, (id) => `about ${formatDuration(timeline.agoMs(last(id) - 1))}`);
}

export function staleFinding(what: string, stale: readonly BrokerId[], ageOf: (id: BrokerId) => string): Finding {
  return {
    code: "METRICS_STALE",
    message: `Prometheus has no recent ${what} of ${brokersPhrase(stale)}.`,
    details: stale.map((id) => `broker ${id}: none for ${ageOf(id)}`),
    next: "Check the exporter, and its target in Prometheus.",
  };
}

/** A pod that is made again has new labels of many kinds, and its old series last for one more interval. */
function differences(lines: readonly Line[], parts: readonly string[]): string[] {
  const values = new Map<string, Set<string>>();
  const counts = (label: string, labels: Labels): boolean =>
    podOf(labels) === undefined
      ? !SCRAPE_LABELS.includes(label) && !parts.includes(label)
      : CLUSTER_LABELS.includes(label) || /^(kubernetes_)?(namespace|pod(_name)?)$/.test(label);
  for (const { labels } of lines)
    for (const label in labels)
      if (counts(label, labels)) values.set(label, (values.get(label) ?? new Set<string>()).add(labels[label] ?? ""));
  return [...values].flatMap(([label, seen]) => (seen.size > 1 ? `${label}: ${listed([...seen], 4)}` : []));
}
