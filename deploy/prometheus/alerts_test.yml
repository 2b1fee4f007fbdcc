# promtool test rules alerts_test.yml
# In each case the job "sick" must raise the alert, and no other job may.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a job that is gone or unready, whatever its namesake does
    interval: 1m
    input_series:
      - {series: 'weir_ready{job_name="sick", namespace="gone"}', values: 1+0x5 stale}
      - {series: 'weir_ready{job_name="sick", namespace="unready"}', values: 1+0x5 0+0x20}
      - {series: 'weir_ready{job_name="sick", namespace="fine"}', values: 1+0x30}
      - {series: 'weir_ready{job_name="half", instance="a"}', values: 0+0x30}
      - {series: 'weir_ready{job_name="half", instance="b"}', values: 1+0x30}
    alert_rule_test:
      - {alertname: WeirJobDown, eval_time: 9m}
      - alertname: WeirJobDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job_name: sick, namespace: gone}
            exp_annotations:
              summary: No instance of sick is ready.
              description: Results may be held up. /readyz says why, or if the instances have exited, their last log lines do.
          - exp_labels: {severity: critical, job_name: sick, namespace: unready}
            exp_annotations:
              summary: No instance of sick is ready.
              description: Results may be held up. /readyz says why, or if the instances have exited, their last log lines do.

  - name: a job stays down until it returns or is retired
    interval: 1m
    input_series:
      - {series: 'weir_ready{job_name="sick"}', values: 1+0x5 stale}
      - {series: 'weir_ready{job_name="back"}', values: 1+0x5 stale _x600 1+0x1400}
      - {series: 'weir_ready{job_name="retired"}', values: 1+0x5 stale}
      - {series: 'retired_weir_job{job_name="retired"}', values: _x60 1+0x1450 stale}
    alert_rule_test:
      - alertname: WeirJobDown
        eval_time: 32h
        exp_alerts:
          - exp_labels: {severity: critical, job_name: sick}
            exp_annotations:
              summary: No instance of sick is ready.
              description: Results may be held up. /readyz says why, or if the instances have exited, their last log lines do.

  - name: partitions and shards that no instance has
    interval: 1m
    input_series:
      - {series: 'weir_source_partitions{job_name="sick", source="calls"}', values: 6+0x20}
      - {series: 'weir_source_assigned_partitions{job_name="sick", source="calls"}', values: 4+0x20}
      - {series: 'weir_shards{job_name="sick"}', values: 8+0x20}
      - {series: 'weir_assigned_shards{job_name="sick"}', values: 5+0x20}
      - {series: 'weir_shards{job_name="shared", instance="a"}', values: 8+0x20}
      - {series: 'weir_assigned_shards{job_name="shared", instance="a"}', values: 4+0x20}
      - {series: 'weir_shards{job_name="shared", instance="b"}', values: 8+0x20}
      - {series: 'weir_assigned_shards{job_name="shared", instance="b"}', values: 4+0x20}
    alert_rule_test:
      - {alertname: WeirWorkUnassigned, eval_time: 9m}
      - alertname: WeirWorkUnassigned
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, job_name: sick, source: calls}
            exp_annotations:
              summary: Nobody works on some partitions of calls in sick.
              description: Windows stay open meanwhile. An instance is restoring, keeps failing, or is not scraped.
          - exp_labels: {severity: critical, job_name: sick}
            exp_annotations:
              summary: Nobody works on some shards in sick.
              description: Windows stay open meanwhile. An instance is restoring, keeps failing, or is not scraped.

  - name: an instance that stays unready
    interval: 1m
    input_series:
      - {series: 'weir_ready{job_name="sick", instance="a"}', values: 0+0x20}
      - {series: 'weir_ready{job_name="restored", instance="b"}', values: 0+0x10 1+0x10}
    alert_rule_test:
      - {alertname: WeirInstanceNotReady, eval_time: 14m}
      - alertname: WeirInstanceNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick, instance: a}
            exp_annotations:
              summary: Instance a of sick is not ready.
              description: Its /readyz says why. If it is restoring, weir_restore_lag_records shows what is left.

  - name: lag is judged by the pace of reading
    interval: 1m
    input_series:
      - {series: 'weir_source_lag_records{job_name="sick", source="calls"}', values: 50000+0x30}
      - {series: 'weir_records_read_total{job_name="sick", source="calls"}', values: 0+600x30}
      - {series: 'weir_source_lag_records{job_name="fast", source="calls"}', values: 50000+0x30}
      - {series: 'weir_records_read_total{job_name="fast", source="calls"}', values: 0+600000x30}
      - {series: 'weir_source_lag_records{job_name="quiet", source="calls"}', values: 2+0x30}
      - {series: 'weir_records_read_total{job_name="quiet", source="calls"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: WeirFallingBehind, eval_time: 9m}
      - alertname: WeirFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick, source: calls}
            exp_annotations:
              summary: Source calls of sick is 50k records behind.
              description: That is over a minute's work. If the workers are busy, add CPUs or instances; if not, look at the commits.

  - name: lateness is no delay
    interval: 1m
    input_series:
      - {series: 'weir_source_watermark_timestamp_seconds{job_name="sick", source="calls"}', values: 0+0x30}
      - {series: 'weir_source_lateness_seconds{job_name="sick", source="calls"}', values: 60+0x30}
      - {series: 'weir_source_watermark_timestamp_seconds{job_name="patient", source="calls"}', values: -3600+60x30}
      - {series: 'weir_source_lateness_seconds{job_name="patient", source="calls"}', values: 3600+0x30}
    alert_rule_test:
      - {alertname: WeirWatermarkDelayed, eval_time: 15m}
      - alertname: WeirWatermarkDelayed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick, source: calls}
            exp_annotations:
              summary: Event time in source calls of sick is 19m 0s behind the clock.
              description: Windows close that much later. Without lag, one partition's producer is sending old records, or none.

  - name: rejects as a share of the input
    interval: 1m
    input_series:
      - {series: 'weir_records_read_total{job_name="sick", source="calls"}', values: 0+6000x30}
      - {series: 'weir_records_rejected_total{job_name="sick", job_node="totals", reason="late"}', values: 0+300x30}
      - {series: 'weir_records_read_total{job_name="large", source="calls"}', values: 0+600000x30}
      - {series: 'weir_records_rejected_total{job_name="large", job_node="totals", reason="late"}', values: 0+300x30}
      - {series: 'weir_records_read_total{job_name="silent", source="calls"}', values: 0+0x30}
      - {series: 'weir_records_rejected_total{job_name="silent", job_node="totals", reason="late"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: WeirRejectingRecords, eval_time: 9m}
      - alertname: WeirRejectingRecords
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick, job_node: totals, reason: late}
            exp_annotations:
              summary: totals rejects 5% of the input of sick (late).
              description: The records are in the topic sick.rejects, with the cause in the header weir-error.

  - name: aborts that go on, and not one burst
    interval: 1m
    input_series:
      - {series: 'weir_commits_aborted_total{job_name="sick", instance="a"}', values: 0+2x30}
      - {series: 'weir_commits_aborted_total{job_name="burst", instance="b"}', values: 0 0 20+0x30}
    alert_rule_test:
      - {alertname: WeirCommitsAborting, eval_time: 12m}
      - alertname: WeirCommitsAborting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick, instance: a}
            exp_annotations:
              summary: Instance a of sick keeps dropping uncommitted work.
              description: Nothing is lost, but the work is done again. The log has each cause.

  - name: slow commits
    interval: 1m
    input_series:
      - {series: 'weir_commit_duration_seconds_bucket{job_name="sick", le="5"}', values: 0+3x30}
      - {series: 'weir_commit_duration_seconds_bucket{job_name="sick", le="10"}', values: 0+10x30}
      - {series: 'weir_commit_duration_seconds_bucket{job_name="sick", le="+Inf"}', values: 0+10x30}
      - {series: 'weir_commit_duration_seconds_bucket{job_name="quick", le="5"}', values: 0+10x30}
      - {series: 'weir_commit_duration_seconds_bucket{job_name="quick", le="10"}', values: 0+10x30}
      - {series: 'weir_commit_duration_seconds_bucket{job_name="quick", le="+Inf"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: WeirCommitsSlow, eval_time: 9m}
      - alertname: WeirCommitsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick}
            exp_annotations:
              summary: Commits of sick take over 5 seconds.
              description: They are given up at 30. Look at the brokers, their quotas and the state's disk.

  - name: rebalances that go on, and not a rolling update
    interval: 1m
    input_series:
      - {series: 'weir_rebalances_total{job_name="sick"}', values: 0+1x60}
      - {series: 'weir_rebalances_total{job_name="updated"}', values: 0+4x10 40+0x50}
    alert_rule_test:
      - {alertname: WeirRebalancingOften, eval_time: 30m}
      - alertname: WeirRebalancingOften
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick}
            exp_annotations:
              summary: The instances of sick keep passing work around.
              description: One of them is restarting, or pauses for longer than WEIR_SESSION_TIMEOUT.

  - name: an update that stops halfway
    interval: 1m
    input_series:
      - {series: 'weir_inactive{job_name="sick"}', values: 1+0x40}
      - {series: 'weir_inactive{job_name="updated"}', values: 1+0x5 0+0x35}
    alert_rule_test:
      - {alertname: WeirRolloutStuck, eval_time: 29m}
      - alertname: WeirRolloutStuck
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick}
            exp_annotations:
              summary: Two versions of sick are running, and one of them is inactive.
              description: Finish the update or roll it back. The label plan of weir_info tells the versions apart.

  - name: a target that stays down, and not one that fails once
    interval: 1m
    input_series:
      - {series: 'weir_send_failing{job_name="sick", job_node="failing", target="slack", instance="a"}', values: 1+0x10}
      - {series: 'weir_send_failing{job_name="sick", job_node="failing", target="slack", instance="b"}', values: 0+0x10}
      - {series: 'weir_send_failing{job_name="well", job_node="failing", target="slack"}', values: 1 0+0x9}
    alert_rule_test:
      - {alertname: WeirSenderFailing, eval_time: 4m}
      - alertname: WeirSenderFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job_name: sick, job_node: failing, target: slack}
            exp_annotations:
              summary: sick cannot send failing to slack.
              description: The rows wait in their topic, for as long as it keeps them. The log has the cause.

  - name: a slow target, and not a busy one
    interval: 1m
    input_series:
      - {series: 'weir_send_lag_records{job_name="sick", job_node="slow", target="webhook"}', values: 5000+0x20}
      - {series: 'weir_send_rows_total{job_name="sick", job_node="slow", target="webhook"}', values: 0+600x20}
      - {series: 'weir_send_lag_records{job_name="busy", job_node="totals", target="postgres"}', values: 5000+0x20}
      - {series: 'weir_send_rows_total{job_name="busy", job_node="totals", target="postgres"}', values: 0+600000x20}
    alert_rule_test:
      - {alertname: WeirSenderBehind, eval_time: 9m}
      - alertname: WeirSenderBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job_name: sick, job_node: slow, target: webhook}
            exp_annotations:
              summary: webhook is 5k records behind slow of sick.
              description: That is over a minute's work. The target takes rows more slowly than the job writes them; for a webhook, set batch.
