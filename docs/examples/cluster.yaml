# A small cluster to plan against: kafka-remove-brokers --snapshot docs/examples/cluster.yaml --broker-id 4 --delete
cluster_id: example
brokers:
  - { id: 1, rack: zone-a, disk_bytes: 1099511627776 }
  - { id: 2, rack: zone-b, disk_bytes: 1099511627776 }
  - { id: 3, rack: zone-c, disk_bytes: 1099511627776 }
  - { id: 4, rack: zone-a, disk_bytes: 1099511627776 }
  - { id: 5, rack: zone-b, disk_bytes: 1099511627776 }
partitions:
  - { topic: orders, partition: 0, replicas: [4, 2, 3], size_bytes: 98000000000 }
  - { topic: orders, partition: 1, replicas: [5, 3, 1], size_bytes: 104000000000 }
  - { topic: orders, partition: 2, replicas: [3, 4, 5], size_bytes: 91000000000 }
  - { topic: orders, partition: 3, replicas: [1, 2, 3], size_bytes: 110000000000 }
  - { topic: clicks, partition: 0, replicas: [4, 3], size_bytes: 62000000000 }
  - { topic: clicks, partition: 1, replicas: [2, 1], size_bytes: 58000000000 }
  - { topic: clicks, partition: 2, replicas: [5, 1], size_bytes: 65000000000 }
  - { topic: clicks, partition: 3, replicas: [3, 4], size_bytes: 60000000000 }
  - { topic: audit, partition: 0, replicas: [4, 2], size_bytes: 21000000000 }
  - { topic: audit, partition: 1, replicas: [2, 4], size_bytes: 19000000000 }
