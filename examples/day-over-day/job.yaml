# Each hour's sales against the same hour yesterday, by the clocks in Berlin, which go forward on 30 March.
name: day-over-day
timezone: Europe/Berlin

sources:
  sales:
    format: csv
    fields: {ts: time, shop: string, cents: int}
    time: ts

reports:
  hourly:
    from: sales
    by: [shop]
    window: 1h
    columns:
      cents: sum(cents)
      yesterday: lag(cents, interval '1 day')
      percent_change: round(100 * (cents - yesterday) / yesterday, 1)
