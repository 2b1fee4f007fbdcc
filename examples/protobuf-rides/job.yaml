# Protobuf by a schema file, with no registry. The sample is JSON, which local, dev and feed encode by that schema.
name: protobuf-rides

sources:
  rides:
    format: protobuf
    schema: schemas/ride.proto
    fields:
      ended_at: time
      payment: string
      meters: int
      tip_cents: int
    time: ended_at

reports:
  by_payment:
    from: rides
    by: [payment]
    window: 1h
    columns:
      rides: count(*)
      meters: sum(meters)
      tipped: count(tip_cents)
