{{- if .Values.anchors.tsaRoot }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "certd.metadata" . | nindent 2 }}
data:
  tsa-root.pem: {{ quote .Values.anchors.tsaRoot }}
{{- end }}
