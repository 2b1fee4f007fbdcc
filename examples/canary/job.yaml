# A canary release against its baseline, side by side in one row, with an alert when it does clearly worse.
name: canary

sources:
  requests:
    format: csv
    fields: {ts: time, service: string, track: string, failed: bool}
    time: ts

reports:
  comparison:
    from: requests
    by: [service]
    window: 1m
    columns:
      canary: count(*) filter (where track = 'canary')
      baseline: count(*) filter (where track = 'baseline')
      canary_failures: round(count(*) filter (where track = 'canary' and failed) / canary, 2)
      baseline_failures: round(count(*) filter (where track = 'baseline' and failed) / baseline, 2)

alerts:
  canary_is_worse:
    from: comparison
    when: canary_failures > baseline_failures + 0.25
    for: 2
