# The job that "weir dev" runs when it is given none: the health of a shop's API.
# To change it as it runs: weir dev --print-demo > job.yaml; weir dev job.yaml --demo
name: demo

sources:
  calls:
    fields:
      ts: {type: time, layout: unix_ms}
      service: string
      region: string
      status: int
      ms: float
    time: ts
    lateness: 200ms

reports:
  by_service:
    from: calls
    by: [service]
    window: 2s
    columns:
      calls: count(*)
      errors: count(*) filter (where status >= 500)
      error_pct: round(100 * errors / calls, 1)
      avg_ms: round(avg(ms), 1)

  slowest:
    from: calls
    by: [service, region]
    window: 10s
    columns:
      p99_ms: round(approx_quantile(ms, 0.99))
    order: p99_ms desc
    limit: 3

alerts:
  failing:
    from: by_service
    when: error_pct > 5
    for: 2
