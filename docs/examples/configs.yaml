# kafka-configs --bootstrap-server localhost:9092 --apply docs/examples/configs.yaml --check
version: 1

quotas:
  # Each user who has no quota below gets this much on each broker.
  - user: <default>
    producer_byte_rate: 5MiB
    consumer_byte_rate: 10MiB
  - user: etl
    producer_byte_rate: 50MiB
    request_percentage: 150
  - user: etl
    client: backfill
    producer_byte_rate: 10MB/s
  - ip: <default>
    connection_creation_rate: 100

topics:
  orders:
    cleanup.policy: [compact, delete]
    retention.ms: 1209600000
    max.message.bytes: null # Deleted, so that the brokers' value applies.

brokers:
  <default>:
    unclean.leader.election.enable: false
