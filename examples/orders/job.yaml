# Orders, which may be sent twice, with their shop's city and their payment, if one comes within ten minutes.
name: orders

sources:
  orders:
    fields: {ts: time, id: int, shop: string}
    time: ts
  payments:
    fields: {ts: time, id: int, cents: int}
    time: ts

tables:
  shops:
    format: csv
    fields: {shop: string, city: string}
    key: shop

streams:
  settled:
    from: orders
    steps:
      - dedupe: {by: [id], within: 1h}
      - lookup: {table: shops, by: shop}
      - join: {with: payments, by: [id], within: 10m, kind: left}
      - select: [id, city, ts, payments_ts, cents]
