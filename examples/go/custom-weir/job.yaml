# Which query parameters outside visitors use, and how slow those requests are.
name: parameters

sources:
  requests:
    fields: {ts: time, client: string, url: string, ms: float}
    time: ts

streams:
  parameters:
    from: requests
    steps:
      - filter: not in_network(client, '10.0.0.0/8')
      - use: query_parameters

reports:
  by_parameter:
    from: parameters
    by: [parameter]
    window: 1m
    columns:
      requests: count(*)
      values: count(distinct value)
      typical_ms: round(geomean(ms))
