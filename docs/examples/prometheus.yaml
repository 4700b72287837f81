version: 1
selector: namespace="prod" # Label matchers that pick this cluster's series.
broker_label: server # The label whose value is the broker's id or host, or ends in its id.
queries:
  bytes_in: sum by (server, topic) (rate(acme_kafka_bytes_in_total{$selector}[$interval]))
  bytes_out: sum by (server, topic) (rate(acme_kafka_bytes_out_total{$selector}[$interval]))
  cpu_used_cores: sum by (server) (rate(acme_kafka_cpu_seconds_total{$selector}[$interval]))
  cpu_cores: acme_kafka_cores{$selector}
