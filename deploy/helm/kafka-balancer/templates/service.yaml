apiVersion: v1
kind: Service
metadata:
  {{- include "balancer.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "balancer.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
