# Every sale is kept as Parquet, and each day's totals as gzipped JSON lines:
#
#   ARCHIVE=/tmp/sales weir local job.yaml sales.jsonl --archive
#
# ARCHIVE may also be s3://BUCKET/PREFIX.
name: archive-sales

sources:
  sales:
    fields: {ts: time, shop: string, amount: decimal(2), tags: list(string)}
    time: ts

streams:
  kept:
    from: sales
    archive:
      to: ${ARCHIVE:-archive}
      format: parquet
      partition: day

reports:
  daily:
    from: sales
    by: [shop]
    window: 1d
    columns: {takings: sum(amount)}
    archive:
      to: ${ARCHIVE:-archive}
      partition: month
