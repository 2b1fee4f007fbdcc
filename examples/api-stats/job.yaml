# Calls, errors and latency per service and minute, and the slow calls on a topic of their own.
name: api-stats

sources:
  calls:
    topic: api-calls
    fields:
      ts: {type: time, layout: unix_ms}
      service: string
      user: {type: string, from: caller.id}
      bytes: int
      error: int
      ms: float
    time: ts
    lateness: 5s

streams:
  slow:
    from: calls
    steps:
      - filter: ms > ${SLOW_MS:-500}
      - select: [ts, service, user, ms]
    key: service
    to: slow-calls

reports:
  by_service:
    from: calls
    by: [service]
    window: 1m
    columns:
      calls: count(*)
      bytes: sum(bytes)
      mean_ms: round(avg(ms), 1)
      errors: count(*) filter (where error <> 0)
      error_rate: errors / calls
    to: api-by-service
