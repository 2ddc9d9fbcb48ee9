# The replicas must be scraped as job="certd".
groups:
  - name: certd
    rules:
      - alert: CertdDown
        expr: absent(up{job="certd"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No certd replica answers Prometheus.

      - alert: CertdReplicaDown
        expr: up{job="certd"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."

      - alert: CertdLogRefused
        expr: sum(increase(certd_commits_total{result="refused"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A stored log was rolled back or changed. After a restore run certd log restart; otherwise run certd audit.

      - alert: CertdCommitsFailing
        expr: sum by (instance) (rate(certd_commits_total{result="failed"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot commit to PostgreSQL."

      - alert: CertdInternalErrors
        expr: sum by (route) (rate(certd_http_requests_total{status="500"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.route }} answers 500, which means a bug or damaged data. The server's log has the cause."

      - alert: CertdRefusingRequests
        expr: |
          sum(rate(certd_http_requests_total{status=~"429|503", route!~"/healthz|/readyz"}[5m]))
            / sum(rate(certd_http_requests_total{route!~"/healthz|/readyz"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are told to try again."

      - alert: CertdSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(certd_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits are slow. Look at PostgreSQL's disk and its synchronous standby.

      - alert: CertdWriteQueueLong
        expr: certd_write_queue_depth > 2000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Writes reach {{ $labels.instance }} faster than they are committed."

      - alert: CertdPoolExhausted
        expr: rate(certd_db_wait_seconds_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests to {{ $labels.instance }} wait for a database connection. Raise pool_max_conns in the URL."

      - alert: CertdAnchorLagging
        expr: max by (peer) (certd_anchor_lag_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "New entries have waited over 15 minutes for {{ $labels.peer }}. The server's log has the cause."

      - alert: CertdBackgroundWorkFailing
        expr: sum by (task) (increase(certd_background_failures_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The background task {{ $labels.task }} keeps failing. The server's log has the cause."
