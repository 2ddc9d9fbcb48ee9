# Run with: promtool test rules alerts_test.yml
# Each alert is seen both quiet and firing. Samples are a minute apart.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="certd",instance="a"}', values: 1x5 0x20}
      - {series: 'up{job="certd",instance="b"}', values: 0x25}
    alert_rule_test:
      - {alertname: CertdDown, eval_time: 5m}
      - alertname: CertdDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No certd replica answers Prometheus.

  - interval: 1m
    input_series:
      - {series: 'up{job="certd",instance="a"}', values: 1x20}
      - {series: 'up{job="certd",instance="b"}', values: 1 0x20}
    alert_rule_test:
      - {alertname: CertdReplicaDown, eval_time: 4m}
      - alertname: CertdReplicaDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: certd, instance: b}
            exp_annotations:
              summary: b does not answer Prometheus.

  - interval: 1m
    input_series:
      - {series: 'certd_commits_total{result="refused"}', values: 0x5 1x10}
      - {series: 'certd_commits_total{result="committed"}', values: 0+60x15}
    alert_rule_test:
      - {alertname: CertdLogRefused, eval_time: 5m}
      - alertname: CertdLogRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A stored log was rolled back or changed. After a restore run certd log restart; otherwise run certd audit.

  - interval: 1m
    input_series:
      - {series: 'certd_commits_total{result="failed",instance="a"}', values: 0+5x20}
      - {series: 'certd_commits_total{result="failed",instance="failed-over"}', values: 0 9x20}
    alert_rule_test:
      - {alertname: CertdCommitsFailing, eval_time: 4m}
      - alertname: CertdCommitsFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a cannot commit to PostgreSQL.

  - interval: 1m
    input_series:
      - {series: 'certd_http_requests_total{route="/v1/cers",status="500"}', values: 0x5 1x5}
      - {series: 'certd_http_requests_total{route="/verify",status="503"}', values: 0+9x10}
    alert_rule_test:
      - {alertname: CertdInternalErrors, eval_time: 5m}
      - alertname: CertdInternalErrors
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, route: /v1/cers}
            exp_annotations:
              summary: /v1/cers answers 500, which means a bug or damaged data. The server's log has the cause.

  - interval: 1m
    input_series:
      - {series: 'certd_http_requests_total{route="/v1/cers",status="201"}', values: 0+90x40}
      - {series: 'certd_http_requests_total{route="/v1/cers",status="429"}', values: 0x20 10+10x19}
      - {series: 'certd_http_requests_total{route="/readyz",status="503"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: CertdRefusingRequests, eval_time: 20m}
      - alertname: CertdRefusingRequests
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 10% of requests are told to try again.

  - interval: 1m
    input_series:
      - {series: 'certd_commit_duration_seconds_bucket{le="0.256"}', values: 0+100x20 2000x20}
      - {series: 'certd_commit_duration_seconds_bucket{le="1.024"}', values: 0+100x41}
      - {series: 'certd_commit_duration_seconds_bucket{le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: CertdSlowCommits, eval_time: 20m}
      - alertname: CertdSlowCommits
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Commits are slow. Look at PostgreSQL's disk and its synchronous standby.

  - interval: 1m
    input_series:
      - {series: 'certd_write_queue_depth{instance="a"}', values: 3000x10}
      - {series: 'certd_write_queue_depth{instance="burst"}', values: 4000 10x10}
    alert_rule_test:
      - {alertname: CertdWriteQueueLong, eval_time: 4m}
      - alertname: CertdWriteQueueLong
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Writes reach a faster than they are committed.

  - interval: 1m
    input_series:
      - {series: 'certd_db_wait_seconds_total{instance="a"}', values: 0+300x20}
      - {series: 'certd_db_wait_seconds_total{instance="b"}', values: 0+6x20}
    alert_rule_test:
      - {alertname: CertdPoolExhausted, eval_time: 9m}
      - alertname: CertdPoolExhausted
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Requests to a wait for a database connection. Raise pool_max_conns in the URL.

  - interval: 1m
    input_series:
      - {series: 'certd_anchor_lag_seconds{peer="tsa",instance="a"}', values: 0+60x30}
      - {series: 'certd_anchor_lag_seconds{peer="tsa",instance="restarted"}', values: 0x30}
      - {series: 'certd_anchor_lag_seconds{peer="w+1a2b3c4d",instance="a"}', values: 2x30}
    alert_rule_test:
      - {alertname: CertdAnchorLagging, eval_time: 15m}
      - alertname: CertdAnchorLagging
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, peer: tsa}
            exp_annotations:
              summary: New entries have waited over 15 minutes for tsa. The server's log has the cause.

  - interval: 1m
    input_series:
      - {series: 'certd_background_failures_total{task="anchor"}', values: 0+6x40}
      - {series: 'certd_background_failures_total{task="once"}', values: 0 1x40}
    alert_rule_test:
      - {alertname: CertdBackgroundWorkFailing, eval_time: 20m}
      - alertname: CertdBackgroundWorkFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, task: anchor}
            exp_annotations:
              summary: The background task anchor keeps failing. The server's log has the cause.
