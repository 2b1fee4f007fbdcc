# An alert in Slack, a table in PostgreSQL, and gauges for Prometheus. Only "weir run" needs the two URLs.
name: api

sources:
  calls:
    format: csv
    fields: {ts: time, service: string, status: int, ms: float}
    time: ts

views:
  health:
    sql: |
      select time_bucket(interval '1 minute', ts) as minute, service,
             count(*) as calls, count(*) filter (where status >= 500) as errors, max(ms) as slowest_ms
      from calls
      group by minute, service
    send: prometheus

  totals:
    sql: select service, count(*) as calls, max(ts) as last_seen from calls group by service
    send: {postgres: "${DATABASE_URL:-}", table: api_totals}

alerts:
  failing:
    from: health
    when: errors * 2 >= calls and calls > 0
    send:
      slack: ${SLACK_URL:-}
      text: format('{} is {}, with {} errors in {} calls', service, alert_state, errors, calls)
      mention: <!here>
