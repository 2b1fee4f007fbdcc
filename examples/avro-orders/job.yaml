# Avro in and out. On Kafka the schemas are in the registry at WEIR_SCHEMA_REGISTRY_URL; a container file brings its own.
name: avro-orders

sources:
  orders:
    format: avro
    fields:
      placed_at: time
      country: {type: string, from: buyer.country}
      amount: decimal(2)
      coupons: list(string)
    time: placed_at

reports:
  revenue:
    from: orders
    by: [country]
    window: 1h
    columns:
      orders: count(*)
      revenue: sum(amount)
      with_coupon: count(*) filter (where coupons[1] is not null)
    format: avro
