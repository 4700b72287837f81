{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "balancer.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "balancer.selector" . | nindent 6 }}
  endpoints:
    - port: http
      scheme: {{ include "balancer.scheme" . }}
      interval: {{ .Values.serviceMonitor.interval | quote }}
      authorization:
        credentials: { name: {{ include "balancer.secretName" . }}, key: read-token }
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
      # The alerts and the dashboard tell Kafka clusters apart by the job.
      relabelings:
        - { action: replace, targetLabel: job, replacement: "{{ .Release.Namespace }}/{{ include "balancer.name" . }}" }
{{- end }}
