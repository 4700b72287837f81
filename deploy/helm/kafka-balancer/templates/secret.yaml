{{- $secret := .Values.secret }}
{{- if and $secret.existingName $secret.data }}
{{- fail "Set secret.existingName or secret.data, not both." }}
{{- else if not $secret.existingName }}
{{- $_ := required "Set secret.existingName to a Secret with the key read-token, or set secret.data.read-token." (get $secret.data "read-token") }}
{{- if and $secret.commandConfigKey (not (hasKey $secret.data $secret.commandConfigKey)) }}
{{- fail "secret.commandConfigKey must name a key of secret.data." }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "balancer.metadata" . | nindent 2 }}
data:
  {{- range $key, $text := $secret.data }}
  {{ quote $key }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
