name: api

sources:
  calls:
    fields:
      ts: time
      service: string
      ms: int
    time: ts
    lateness: 5s

streams:
  slow:
    from: calls
    steps:
      - filter: ms > 500

reports:
  by_service:
    from: calls
    by: [service]
    window: 1m
    columns:
      calls: count(*)
      avg_ms: avg(ms)
