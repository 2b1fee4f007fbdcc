# Sales per local day and month, from CSV. The clocks go forward on 30 March, so that day has 23 hours.
name: daily-sales
timezone: Europe/Berlin

x-figures: &figures
  orders: count(*) filter (where quantity > 0)
  returns: count(*) filter (where quantity < 0)
  cents: sum(quantity * unit_cents)

sources:
  orders:
    format: csv
    fields:
      placed: time
      shop: string
      quantity: int
      unit_cents: {type: int, from: price}
    time: placed
    lateness: 1h

reports:
  daily:
    from: orders
    by: [shop]
    window: 1d
    columns: *figures

  monthly:
    from: orders
    window: 1mo
    emit: updates
    columns:
      <<: *figures
      euros: cents / 100
