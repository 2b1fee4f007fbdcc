# A Parquet file, or a folder of them. Only the columns in use are read.
name: parquet-readings

sources:
  readings:
    format: parquet
    fields:
      taken_at: time
      site: {type: string, from: meter.site}
      kwh: decimal(3)
    time: taken_at

reports:
  daily:
    from: readings
    by: [site]
    window: 1d
    columns:
      kwh: sum(kwh)
      peak: max(kwh)
