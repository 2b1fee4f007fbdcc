# The job that "weir dev" runs when it is given none: the health of a shop's API.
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
      avg_ms: round(avg(ms), 1)

  failing_regions:
    from: calls
    by: [region]
    window: 2s
    columns:
      calls: count(*)
      error_pct: round(100 * count(*) filter (where status >= 500) / calls, 1)
    having: error_pct > 5
