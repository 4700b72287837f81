import type { BrokerId } from "../../model/cluster/partition.ts";
import { groupBy } from "../../model/collections.ts";
import { OperatorError } from "../../model/errors.ts";
import type { Labels, Monitoring } from "../../model/monitoring.ts";
import type { ClientRate, Traffic } from "../../model/ranking.ts";
import { clientQueries } from "./known-metrics.ts";
import { byBroker, coverageFault, matchersFor, merged, sameTarget } from "./match-brokers.ts";
import { ownMatchers } from "./read-cpu.ts";
import type { MeasuredCluster, TrafficMetrics } from "./read-traffic.ts";
import { type Line, peakOf, total } from "./timeline.ts";

const CLIENT_LABELS = ["client_id", "clientId", "clientid", "client"];
const KIND_LABELS = ["resource", "type", "quota_type"];

const NAMES = {
  clients: (labels: Labels) => CLIENT_LABELS.map((label) => labels[label]).find(Boolean),
  // The first of the JMX exporter's example rules takes "Produce, user=etl" for the resource.
  users: (labels: Labels) => labels.user ?? /, ?user=(.*)/.exec(labels.resource ?? "")?.[1],
} as const;

/** Each client id's or user's peak, over all brokers or on one. Traffic that names none has the name null. */
export async function readClientRates(
  { queries, brokerLabel }: Monitoring,
  { members }: MeasuredCluster,
  { timeline, bytesIn }: TrafficMetrics,
  { of, by, broker }: { of: keyof typeof NAMES; by: Traffic; broker?: BrokerId },
): Promise<ClientRate[]> {
  const given = by === "bytes-in" ? queries.clientBytesIn : queries.clientBytesOut;
  const matchers = given ? ownMatchers(bytesIn, matchersFor(members, brokerLabel)) : [sameTarget(bytesIn, "instance")];
  const ids = members.map(({ id }) => id);
  for (const query of given ? [given] : clientQueries(by === "bytes-in" ? "Produce" : "Fetch")) {
    const found = byBroker(await timeline.read(query), matchers, ids);
    if (![...found.values()].flat().some(({ labels }) => NAMES[of](labels))) continue;
    // A broker with no series has had no client, and one whose series have ended has none now.
    const fault = coverageFault(of, found, [...found.keys()], timeline, [...CLIENT_LABELS, ...KIND_LABELS, "user"]);
    if (fault?.code === "METRICS_AMBIGUOUS") throw new OperatorError(fault);
    const pair = ({ labels }: Line): string => JSON.stringify([NAMES.clients(labels), NAMES.users(labels)]);
    const lines = [...found]
      .filter(([id]) => id === (broker ?? id))
      .flatMap(([, ofBroker]) => [...groupBy(ofBroker, pair).values()])
      .map((copies) => ({ name: NAMES[of](copies[0]?.labels ?? {}) || null, values: merged(copies) }));
    return [...groupBy(lines, ({ name }) => name)].map(([name, own]) => ({
      name,
      bytesPerSec: Math.round(peakOf(total(own.map(({ values }) => values)))),
    }));
  }
  const defaults = of === "clients" ? "--client-defaults" : "--user-defaults";
  throw new OperatorError({
    code: "METRICS_MISSING",
    message: `Prometheus has no rates of ${of}. Brokers report them only while a quota for ${of} is set.`,
    next: `A default quota that is too high to matter is enough: kafka-configs --alter ${defaults} --add-config producer_byte_rate=1000000000000,consumer_byte_rate=1000000000000`,
  });
}
