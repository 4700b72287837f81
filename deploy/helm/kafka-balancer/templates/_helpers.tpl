{{- define "balancer.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) }}
{{- $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "balancer.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels come last, so that a template can add its own. */}}
{{- define "balancer.metadata" -}}
name: {{ include "balancer.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "balancer.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "balancer.secretName" -}}
{{ .Values.secret.existingName | default (include "balancer.name" .) | quote }}
{{- end }}

{{- define "balancer.scheme" -}}
{{ ternary "http" "https" (empty .Values.tlsSecretName) }}
{{- end }}

{{/* Helm would print 3600000 as 3.6e+06. */}}
{{- define "balancer.settingValue" -}}
{{- if kindIs "string" . }}{{ . }}{{ else if kindIs "slice" . }}{{ join "," . }}{{ else }}{{ toJson . }}{{ end }}
{{- end }}
