{{- /* A parent chart's condition reads `enabled`, and then leaves this chart out. */ -}}
{{- if eq (toString .Values.enabled) "false" }}
{{- fail "enabled: false switches nothing off here. Set confluent.balancer.enable to false under settings, or replicas to 0." }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "balancer.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "balancer.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "balancer.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        # Secrets are read once, so a change must restart the pods.
        checksum/secret: {{ toJson .Values.secret.data | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 50
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels:
                    {{- include "balancer.selector" $ | nindent 20 }}
            {{- end }}
        {{- end }}
      containers:
        - name: balancer
          image: "{{ required "Set image.repository to where you pushed the image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - balancer
            - {{ required "Set bootstrapServer to HOST:PORT,HOST:PORT." .Values.bootstrapServer | printf "--bootstrap-server=%s" | quote }}
            - --listen=0.0.0.0:8090
            {{- with .Values.secret.commandConfigKey }}
            - {{ printf "--command-config=/etc/kafka-balancer/secret/%s" . | quote }}
            {{- end }}
            {{- if .Values.tlsSecretName }}
            - --tls-cert=/etc/kafka-balancer/tls/tls.crt
            - --tls-key=/etc/kafka-balancer/tls/tls.key
            {{- end }}
            {{- range $key, $value := .Values.settings }}
            - {{ printf "--override=%s=%s" $key (include "balancer.settingValue" $value) | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- range list "read-token" "token" "notify-url" }}
            - name: KAFKA_BALANCER_{{ upper . | replace "-" "_" }}
              valueFrom:
                secretKeyRef:
                  name: {{ include "balancer.secretName" $ }}
                  key: {{ . }}
                  optional: {{ ne . "read-token" }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8090 }
          # /healthz does not fail while Kafka is down, so an outage neither restarts the pods nor hides their metrics.
          readinessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ include "balancer.scheme" . | upper }} }
            periodSeconds: 5
            timeoutSeconds: 5
          # Scanning a large cluster on little CPU can hold an answer up.
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ include "balancer.scheme" . | upper }} }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secret, mountPath: /etc/kafka-balancer/secret, readOnly: true }
            {{- if .Values.tlsSecretName }}
            - { name: tls, mountPath: /etc/kafka-balancer/tls, readOnly: true }
            {{- end }}
      volumes:
        - name: secret
          secret: { secretName: {{ include "balancer.secretName" . }} }
        {{- with .Values.tlsSecretName }}
        - name: tls
          secret: { secretName: {{ quote . }} }
        {{- end }}
