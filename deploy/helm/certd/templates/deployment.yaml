{{- $scheme := empty .Values.tlsSecretName | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "certd.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "certd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "certd.selector" . | nindent 8 }}
      annotations:
        checksum/tsa-root: {{ sha256sum .Values.anchors.tsaRoot | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # Service links are variables named after services, which could pass for certd's own.
      enableServiceLinks: false
      # After the drain, requests get 30 seconds to finish.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 40 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "certd.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: certd
          image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args: [serve]
          ports:
            - {name: api, containerPort: 8080}
            - {name: metrics, containerPort: 9464}
          env:
            - {name: CERTD_LISTEN, value: ":8080"}
            - {name: CERTD_METRICS_LISTEN, value: ":9464"}
            - {name: CERTD_DRAIN_DELAY, value: "{{ int .Values.drainSeconds }}s"}
            - {name: CERTD_KEYRING, value: /etc/certd/keyring.json}
            - {name: CERTD_DATABASE_URL_FILE, value: /etc/certd/database-url}
            - {name: CERTD_BOOTSTRAP_KEY_FILE, value: /etc/certd/bootstrap-key}
            {{- if .Values.readReplica }}
            - {name: CERTD_READ_DATABASE_URL_FILE, value: /etc/certd/read-database-url}
            {{- end }}
            {{- if .Values.tlsSecretName }}
            - {name: CERTD_TLS_CERT, value: /etc/certd/tls.crt}
            - {name: CERTD_TLS_KEY, value: /etc/certd/tls.key}
            {{- end }}
            {{- with .Values.anchors.witnesses }}
            - {name: CERTD_WITNESS, value: {{ join "," . | quote }}}
            {{- end }}
            {{- with .Values.anchors.tsaURL }}
            - {name: CERTD_TSA_URL, value: {{ quote . }}}
            {{- end }}
            {{- if .Values.anchors.tsaRoot }}
            - {name: CERTD_TSA_ROOT, value: /etc/certd/tsa-root.pem}
            {{- end }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory}
            {{- /* toJson keeps a large number from becoming 1e+06. */}}
            {{- range $name, $value := .Values.env }}
            - {name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
            {{- end }}
          # certd listens only once the schema is up to date.
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          # Liveness leaves the database out, since a restart would not bring it back.
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: files, mountPath: /etc/certd, readOnly: true}
      volumes:
        - name: files
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: {{ required "set secretName to the Secret that holds the keyring" .Values.secretName | quote }}
              {{- with .Values.tlsSecretName }}
              - secret:
                  name: {{ quote . }}
              {{- end }}
              {{- if .Values.anchors.tsaRoot }}
              - configMap:
                  name: {{ include "certd.name" . }}
              {{- end }}
