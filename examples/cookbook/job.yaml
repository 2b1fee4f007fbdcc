# The recipes of docs/cookbook.md. The expected rows are DuckDB's.
name: cookbook

sources:
  payments:
    format: csv
    fields: {ts: time, id: int, card: string, amount: decimal(2), currency: string, country: string}
    time: ts
  receipts:
    format: csv
    fields: {ts: time, payment: int}
    time: ts
  rates:
    format: csv
    fields: {ts: time, currency: string, rate: decimal(4)}
    time: ts
  clicks:
    format: csv
    fields: {ts: time, visitor: string, page: string}
    time: ts

views:
  bursts: |
    select id, card, count(*) over recent as uses, sum(amount) over recent as spent
    from payments
    window recent as (partition by card order by ts range between interval '10 minutes' preceding and current row)
    qualify uses > 5

  travel: |
    select id, card, country, lag(country) over by_card as came_from,
           date_diff('second', lag(ts) over by_card, ts) as seconds
    from payments
    window by_card as (partition by card order by ts)
    qualify country <> came_from and seconds < 300

  visits: |
    select visitor, window_start, count(*) as clicks, first(page order by ts) as landed_on
    from session(clicks, ts, interval '30 minutes', visitor)
    group by visitor, window_start

  funnel: |
    with steps as (
      select window_end,
             min(ts) filter (where page = 'cart') as carted,
             max(ts) filter (where page = 'checkout') as paid
      from session(clicks, ts, interval '30 minutes', visitor)
      group by visitor, window_end)
    select date_trunc('hour', window_end) as hour, count(*) as visits,
           count(carted) as carts, count(*) filter (where paid > carted) as checkouts
    from steps
    group by hour

  top_countries: |
    select date_trunc('hour', ts) as hour, country, sum(amount) as spent,
           round(100 * spent / sum(spent) over (partition by hour), 1) as percent
    from payments
    group by hour, country
    qualify row_number() over (partition by hour order by spent desc, country) <= 2

  first_receipts: |
    select * from receipts
    qualify row_number() over (partition by payment order by ts) = 1

  fresh_receipts: |
    select * from receipts
    qualify count(*) over (partition by payment order by ts range interval '10 minutes' preceding) = 1

  no_receipt: |
    select p.id, p.card from payments p
    where not exists (select 1 from receipts r
                      where r.payment = p.id and r.ts between p.ts and p.ts + interval '15 minutes')

  in_dollars: |
    select p.id, p.ts, p.amount * r.rate as dollars
    from payments p asof left join rates r on p.currency = r.currency and p.ts >= r.ts

  revenue: |
    select count(*) as payments, sum(dollars) as dollars, count(*) - count(dollars) as unpriced
    from in_dollars
