# An API gateway's report: each service's traffic, and its share of all traffic and of its team's.
name: service-report

sources:
  calls:
    format: csv
    fields: {ts: time, service: string, user: string, bytes: int, status: int}
    time: ts

reports:
  services:
    from: calls
    by: {team: "split_part(service, '.', 1)", service: service}
    window: 1h
    columns:
      calls: count(*)
      users: count(distinct user)
      bytes: sum(bytes)
      errors: count(*) filter (where status >= 500)
      percent_of_calls: round(100 * calls / sum(calls) over (), 1)
      percent_of_team_bytes: round(100 * bytes / sum(bytes) over (partition by team), 1)
    order: calls desc, bytes desc
