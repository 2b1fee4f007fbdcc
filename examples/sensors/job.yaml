# Two sources in different units and formats, with running totals. The reading that is not a number is rejected.
name: sensors

sources:
  indoor:
    fields:
      ts: time
      room: string
      celsius: {type: float, from: [readings, 0]}
    time: ts
  outdoor:
    format: tsv
    nulls: [NA]
    fields:
      ts: {type: time, layout: unix}
      station: string
      fahrenheit: float
    time: ts

streams:
  frost:
    from: outdoor
    steps:
      - set:
          celsius: (fahrenheit - 32) * 5 / 9
          warning: case when celsius <= -10 then 'severe' else 'frost' end
      - filter: celsius <= 0
      - select: [ts, station, celsius, warning]

reports:
  rooms:
    from: indoor
    by: [room]
    columns:
      readings: count(celsius)
      low: min(celsius)
      high: max(celsius)
      spread: high - low
      last_seen: max(ts)
