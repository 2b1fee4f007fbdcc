# A job for the calls that "weir traffic" makes up. Put your own in its place.
name: api-stats

sources:
  calls:
    fields:
      ts: {type: time, layout: unix_ms}
      service: string
      region: string
      status: int
      ms: float
    time: ts
    lateness: 1s

reports:
  by_service:
    from: calls
    by: [service]
    window: 10s
    columns:
      calls: count(*)
      errors: count(*) filter (where status >= 500)
      p99_ms: round(approx_quantile(ms, 0.99))

  by_region:
    from: calls
    by: [region]
    window: 2s
    columns:
      calls: count(*)
      error_rate: count(*) filter (where status >= 500) / calls

  totals:
    from: calls
    by: [service, region]
    columns:
      calls: count(*)

alerts:
  failing:
    from: by_region
    when: error_rate > 0.05
