{{- define "certd.name" -}}
{{ contains "certd" .Release.Name | ternary .Release.Name (printf "%s-certd" .Release.Name) }}
{{- end }}

{{- define "certd.selector" -}}
app.kubernetes.io/name: certd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "certd.metadata" -}}
name: {{ include "certd.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "certd.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
