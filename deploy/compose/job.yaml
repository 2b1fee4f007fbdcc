# The Compose file's job, for the calls that "weir traffic" makes up. Put your own in its place.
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

views:
  by_service:
    sql: |
      select time_bucket(interval '5 seconds', ts) as start, service,
             count(*) as calls, count(*) filter (where status >= 500) as errors,
             round(approx_quantile(ms, 0.99)) as p99_ms
      from calls
      group by start, service
    send: {postgres: "${DATABASE_URL}"}

  by_region:
    sql: |
      select time_bucket(interval '2 seconds', ts) as start, region,
             count(*) as calls, count(*) filter (where status >= 500) / calls as error_rate
      from calls
      group by start, region
    send: prometheus

  totals:
    sql: select service, region, count(*) as calls from calls group by all
    send: {postgres: "${DATABASE_URL}"}

alerts:
  failing:
    from: by_region
    when: error_rate > 0.05
    send: {alertmanager: "${ALERTMANAGER_URL}", labels: {severity: warning}}
