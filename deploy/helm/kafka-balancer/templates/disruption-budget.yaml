apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "balancer.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "balancer.selector" . | nindent 6 }}
