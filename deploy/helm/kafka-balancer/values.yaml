# Required: several brokers, as HOST:PORT,HOST:PORT.
bootstrapServer: ""

image:
  # Required: where you pushed the image that the Containerfile builds.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads, and the other takes over.
replicas: 2

# Settings of docs/settings.md. Live settings win over these.
settings:
  confluent.balancer.enable: true

# Further flags, such as --dry-run or --window=22:00-06:00.
extraArgs: []
# Further environment variables, in the form that a pod's `env` has.
extraEnv: []

# Give `existingName` or `data`. These keys have a meaning:
#   read-token   Required. Opens the status page, /metrics and the REST routes that only read.
#   token        Also allows changes over HTTP, such as removing a broker.
#   notify-url   A webhook that hears of tasks and trouble.
# Every key is also a file in /etc/kafka-balancer/secret, so key stores go here too.
secret:
  # A Secret that you have made.
  existingName: ""
  # Or the keys and text of one for the chart to make.
  data: {}
  # The key that holds the client properties for a secured cluster, such as client.properties.
  commandConfigKey: ""

# A Secret of the type kubernetes.io/tls. With it, the pods serve HTTPS.
tlsSecretName: ""

service:
  port: 8090

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # Those that your Prometheus selects ServiceMonitors by.
  labels: {}
  # With tlsSecretName: how Prometheus checks the certificate, such as `ca` and `serverName`.
  tlsConfig: {}

# A plan for 200,000 partitions takes more than this; see docs/performance.md.
resources:
  requests:
    cpu: 100m
    memory: 256Mi

# For AWS MSK: an account that has the IAM role.
serviceAccountName: ""
podAnnotations: {}
podLabels: {}
# Set runAsUser and runAsGroup to null on OpenShift, which chooses them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
nodeSelector: {}
tolerations: []
# If empty, the pods prefer different nodes and zones.
affinity: {}
