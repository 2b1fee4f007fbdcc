# One set of rules serves every job: a job is a job_name, within a namespace where targets have one.
groups:
  - name: weir
    rules:
      # A job that is gone has no series, so the alert remembers it through its own. See "Retiring a job" in docs/monitoring.md.
      - alert: WeirJobDown
        expr: |
          group by (namespace, job_name) (last_over_time(weir_ready[6h]) or last_over_time(ALERTS{alertname="WeirJobDown"}[1d]))
            unless sum by (namespace, job_name) (weir_ready) > 0
            unless on (namespace, job_name) retired_weir_job
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No instance of {{ $labels.job_name }} is ready.
          description: Results may be held up. /readyz says why, or if the instances have exited, their last log lines do.

      - alert: WeirWorkUnassigned
        expr: |
          sum by (namespace, job_name, source) (weir_source_assigned_partitions)
            < max by (namespace, job_name, source) (weir_source_partitions)
          or
          sum by (namespace, job_name) (weir_assigned_shards) < max by (namespace, job_name) (weir_shards)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Nobody works on some {{ with $labels.source }}partitions of {{ . }}{{ else }}shards{{ end }} in {{ $labels.job_name }}.
          description: Windows stay open meanwhile. An instance is restoring, keeps failing, or is not scraped.

      - alert: WeirInstanceNotReady
        expr: weir_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Instance {{ $labels.instance }} of {{ $labels.job_name }} is not ready.
          description: Its /readyz says why. If it is restoring, weir_restore_lag_records shows what is left.

      - alert: WeirFallingBehind
        expr: |
          sum by (namespace, job_name, source) (weir_source_lag_records) > 1000
            > 60 * sum by (namespace, job_name, source) (rate(weir_records_read_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} of {{ $labels.job_name }} is {{ $value | humanize }} records behind.
          description: That is over a minute's work. If the workers are busy, add CPUs or instances; if not, look at the commits.

      - alert: WeirWatermarkDelayed
        expr: |
          time() - min by (namespace, job_name, source) (weir_source_watermark_timestamp_seconds + weir_source_lateness_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Event time in source {{ $labels.source }} of {{ $labels.job_name }} is {{ $value | humanizeDuration }} behind the clock.
          description: Windows close that much later. Without lag, one partition's producer is sending old records, or none.

      - alert: WeirRejectingRecords
        expr: |
          sum by (namespace, job_name, job_node, reason) (rate(weir_records_rejected_total[5m]))
            / on (namespace, job_name) group_left sum by (namespace, job_name) (rate(weir_records_read_total[5m]))
            > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_node }} rejects {{ $value | humanizePercentage }} of the input of {{ $labels.job_name }} ({{ $labels.reason }})."
          description: The records are in the topic {{ $labels.job_name }}.rejects, with the cause in the header weir-error.

      - alert: WeirCommitsAborting
        expr: increase(weir_commits_aborted_total[10m]) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Instance {{ $labels.instance }} of {{ $labels.job_name }} keeps dropping uncommitted work.
          description: Nothing is lost, but the work is done again. The log has each cause.

      - alert: WeirCommitsSlow
        expr: |
          histogram_quantile(0.9, sum by (namespace, job_name, le) (rate(weir_commit_duration_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits of {{ $labels.job_name }} take over 5 seconds.
          description: They are given up at 30. Look at the brokers, their quotas and the state's disk.

      - alert: WeirRebalancingOften
        expr: max by (namespace, job_name) (increase(weir_rebalances_total[10m])) > 4
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The instances of {{ $labels.job_name }} keep passing work around.
          description: One of them is restarting, or pauses for longer than WEIR_SESSION_TIMEOUT.

      - alert: WeirRolloutStuck
        expr: sum by (namespace, job_name) (weir_inactive) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Two versions of {{ $labels.job_name }} are running, and one of them is inactive.
          description: Finish the update or roll it back. The label plan of weir_info tells the versions apart.

      - alert: WeirSenderFailing
        expr: max by (namespace, job_name, job_node, target) (weir_send_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} cannot send {{ $labels.job_node }} to {{ $labels.target }}."
          description: The rows wait in their topic, for as long as it keeps them. The log has the cause.

      - alert: WeirSenderBehind
        expr: |
          max by (namespace, job_name, job_node, target) (weir_send_lag_records) > 1000
            > 60 * sum by (namespace, job_name, job_node, target) (rate(weir_send_rows_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} is {{ $value | humanize }} records behind {{ $labels.job_node }} of {{ $labels.job_name }}."
          description: That is over a minute's work. The target takes rows more slowly than the job writes them; for a webhook, set batch.
