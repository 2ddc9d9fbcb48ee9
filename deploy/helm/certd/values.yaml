image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullSecrets: []

# A Secret that you make, with the keys keyring.json, database-url and bootstrap-key.
# The chart never makes or deletes it: a lost keyring orphans the database.
secretName: certd
# Whether that Secret also has read-database-url, a standby for lists and exports.
readReplica: false
# A kubernetes.io/tls Secret. With it, certd serves HTTPS.
tlsSecretName: ""

# Used only while autoscaling is off.
replicas: 2
autoscaling:
  enabled: true
  minReplicas: 2
  # Each replica opens 8 or more connections to PostgreSQL.
  maxReplicas: 6
  cpuPercent: 70
maxUnavailable: 1
# How long a stopping replica goes on serving while load balancers forget it.
drainSeconds: 10

resources:
  requests: {cpu: 500m, memory: 1Gi}
  # Leave room above --max-in-flight-bytes, which is 512 MiB by default.
  limits: {memory: 2Gi}

service:
  type: ClusterIP
  port: 8080

anchors:
  # Each is VKEY@URL.
  witnesses: []
  tsaURL: ""
  # PEM text: --set-file anchors.tsaRoot=root.pem
  tsaRoot: ""

# Any other flag as its variable, such as CERTD_KEY_RATE: 100.
env: {}

# For the Prometheus operator. It scrapes as job="certd", which the alerts and the dashboard expect.
podMonitor:
  enabled: false
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
