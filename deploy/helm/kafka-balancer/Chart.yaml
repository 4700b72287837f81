apiVersion: v2
name: kafka-balancer
description: Keeps an Apache Kafka cluster level, fills new brokers and heals lost ones.
type: application
version: 0.1.0
appVersion: "0.1.0"
