# The metrics port is left out, since it also serves profiles.
apiVersion: v1
kind: Service
metadata:
  {{- include "certd.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "certd.selector" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
