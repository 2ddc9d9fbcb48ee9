apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "certd.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  # No replica is ready while the database is down, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "certd.selector" . | nindent 6 }}
