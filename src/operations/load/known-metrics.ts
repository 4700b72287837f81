import type { Queries } from "../../model/monitoring.ts";

/** What the usual exporters call the metrics. `$hosts` matches the `instance` of every broker's host. */

export type TrafficNames = Required<Pick<Queries, "bytesIn" | "bytesOut">>;

/** `*` in a name stands for `in` or `out`, and `^` for `In` or `Out`. */
function traffic(expression: string): TrafficNames {
  const of = (word: string): string => expression.replaceAll("*", word.toLowerCase()).replaceAll("^", word);
  return { bytesIn: of("In"), bytesOut: of("Out") };
}

const rate = (name: string, matchers = ""): string => `rate(${name}{${matchers}$selector}[$interval])`;
const mean = (name: string, matchers = ""): string => `avg_over_time(${name}{${matchers}$selector}[$interval])`;
const LOWER = "kafka_server_brokertopicmetrics";
const MIXED = "kafka_server_BrokerTopicMetrics";

export const TRAFFIC_NAMES: readonly TrafficNames[] = [
  // Strimzi's rules and the JMX exporter's example, in lower case or not.
  traffic(rate(`${LOWER}_bytes*_total`)),
  traffic(rate(`${MIXED}_Bytes^_total`)),
  // Strimzi's metrics reporter.
  traffic(rate(`${LOWER}_bytes*persec_total`)),
  // MSK, and the JMX exporter with no rules.
  traffic(mean(`${MIXED}_OneMinuteRate`, 'name="Bytes^PerSec",')),
  traffic(rate(`${LOWER}_count`, 'name="Bytes^PerSec",')),
  // Bitnami's chart, which gives a broker's total another name.
  traffic(`${rate(`${LOWER}_bytes*persec_count`)} or ${rate(`${LOWER}_total_bytes*persec_count`)}`),
  // Confluent's rules.
  traffic(rate(`${LOWER}_bytes*persec`)),
];

export interface CpuNames extends Required<Pick<Queries, "cpuUsedCores" | "cpuCores">> {
  /** What a series has in common with its broker's traffic. */
  readonly shares: "instance" | "pod" | "host";
}

const PROCESS = 'process_cpu_seconds_total{instance=~"$hosts"}';
const CONTAINER = '{container="kafka"}';

export const CPU_NAMES: readonly CpuNames[] = [
  {
    shares: "instance",
    // A JVM that has just started is busy compiling. One that the stand-alone exporter names is not a broker.
    cpuUsedCores: `rate(${PROCESS}[$interval]) unless resets(${PROCESS}[$interval]) > 0 unless on (instance) jmx_exporter_build_info{name=~".*(httpserver|standalone)"}`,
    cpuCores:
      'java_lang_operatingsystem_availableprocessors{instance=~"$hosts"} or java_lang_OperatingSystem_AvailableProcessors{instance=~"$hosts"}',
  },
  {
    shares: "pod",
    cpuUsedCores: `sum without (cpu) (rate(container_cpu_usage_seconds_total${CONTAINER}[$interval]))`,
    cpuCores: `container_spec_cpu_quota${CONTAINER} / container_spec_cpu_period${CONTAINER}`,
  },
  {
    shares: "host",
    cpuUsedCores:
      'sum without (cpu, mode) (rate(node_cpu_seconds_total{instance=~"$hosts",mode!~"idle|iowait"}[$interval]))',
    cpuCores: 'count without (cpu, mode) (node_cpu_seconds_total{instance=~"$hosts",mode="idle"})',
  },
];

/** Kafka's quota metrics, which exist only while some quota is set. */
export function clientQueries(request: "Produce" | "Fetch"): string[] {
  return [
    ...["resource", "type", "quota_type"].map((label) =>
      mean("kafka_server_quota_byte_rate", `${label}=~"${request}.*",`),
    ),
    ...[request.toLowerCase(), request].map((word) => mean(`kafka_server_${word}_byte_rate`)),
  ];
}
