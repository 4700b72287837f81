# Alerts for kafka-balancer and its cluster; docs/monitoring.md explains them. Scrape each Kafka cluster's services
# under a job of their own. Leader and standby report the same facts, so `without (instance, pod)` makes one alert of both.
groups:
  - name: kafka-balancer-cluster
    rules:
      - alert: KafkaPartitionsOffline
        expr: max without (instance, pod) (kafka_balancer_offline_partitions) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }}: partitions have no leader ({{ $value }})."
          description: They can be neither read nor written. kafka-ballast status names them and the brokers to start.

      - alert: KafkaPartitionsUnderMinIsr
        expr: max without (instance, pod) (kafka_balancer_under_min_isr_partitions) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }}: partitions are below min.insync.replicas ({{ $value }})."
          description: Writes with acks=all fail. kafka-ballast status names the replicas that are out of sync.

      - alert: KafkaPartitionsUnderReplicated
        expr: max without (instance, pod) (kafka_balancer_under_replicated_partitions) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: partitions have a replica out of sync ({{ $value }})."
          description: kafka-ballast status names the brokers that are behind.

      # A demoted broker is down on purpose, until it is due back.
      - alert: KafkaBrokerDown
        expr: |
          max without (instance, pod, rack) (kafka_balancer_broker_up) == 0
          unless (
            max without (instance, pod) (kafka_balancer_broker_demoted) == 1
            unless max without (instance, pod) (kafka_balancer_broker_due_back_timestamp_seconds) < time()
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: broker {{ $labels.broker }} is down."
          description: Start it. If it is gone for good, remove it with kafka-remove-brokers.

      - alert: KafkaBrokerStillDemoted
        expr: |
          max without (instance, pod) (kafka_balancer_broker_demoted) == 1
          unless max without (instance, pod) (kafka_balancer_broker_due_back_timestamp_seconds) > time()
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: broker {{ $labels.broker }} is still demoted."
          description: If its maintenance is over, run kafka-rebalance-cluster --restore with its id.

      - alert: KafkaLeadersDisplaced
        expr: max without (instance, pod) (kafka_balancer_broker_displaced_leaders) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: broker {{ $labels.broker }} does not lead partitions that prefer it ({{ $value }})."
          description: Other brokers carry its load. kafka-rebalance-cluster --rebalance elects the preferred leaders.

  - name: kafka-balancer-service
    rules:
      # The first part tells one cluster's silence among several, and the second a service that was never scraped.
      - alert: KafkaBalancerMissing
        expr: |
          (
            max without (instance, pod) (max_over_time(kafka_balancer_leader[1d]))
            unless max without (instance, pod) (kafka_balancer_leader)
          ) or absent_over_time(kafka_balancer_leader[1d])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ with $labels.job }}{{ . }}: {{ end }}Prometheus gets no metrics from kafka-balancer."
          description: None of the other alerts can fire. Check that it runs, and that Prometheus has its token.

      - alert: KafkaBalancerNoLeader
        expr: max without (instance, pod) (kafka_balancer_leader and kafka_balancer_dry_run == 0) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: no kafka-balancer leads."
          description: Nothing is healed or filled. kafka-ballast status shows whether a command is in charge instead.

      - alert: KafkaBalancerError
        expr: max without (status) (kafka_balancer_status{status="ERROR"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }}: kafka-balancer on {{ $labels.instance }} cannot work."
          description: Kafka may be down, and its other metrics may be old. Its log and status page give the cause.

      - alert: KafkaBalancerStalled
        expr: |
          time() - kafka_balancer_last_check_timestamp_seconds > 600
          unless ignoring (status) kafka_balancer_status{status="ERROR"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: kafka-balancer on {{ $labels.instance }} has stopped looking at the cluster."
          description: Its other metrics are old. Check its log, its CPU limit and its clock.

      - alert: KafkaBalancerNeedsAttention
        expr: |
          max without (instance, pod) (
            kafka_balancer_findings{code=~"RACK_DOWN|MANY_DOWN|TASK_FAILED|MISSING_ACLS|OTHER_BALANCER"}
          ) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: kafka-balancer reports {{ $labels.code }}."
          description: It cannot mend this by itself. kafka-rebalance-cluster --status says what to do.

      # The metric stays 1 until the next operation of that kind, so the alert lasts an hour.
      - alert: KafkaOperationFailed
        expr: |
          max without (instance, pod) (kafka_balancer_last_task_failed) == 1
          unless max without (instance, pod) (kafka_balancer_last_task_failed offset 1h) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: an operation has failed ({{ $labels.kind }})."
          description: The status page of kafka-balancer gives the cause.

      - alert: KafkaOperationStuck
        expr: |
          max without (instance, pod) (
            changes(kafka_balancer_operation_copied_bytes[15m]) + changes(kafka_balancer_operation_moved_partitions[15m])
          ) == 0
          and max without (instance, pod) (kafka_balancer_operation_paused) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }}: the running operation makes no progress."
          description: kafka-rebalance-cluster --describe says what it waits for.
