# A web server's log, parsed with a pattern. One stream prepares the rows that two reports read.
name: access-log

sources:
  hits:
    format: regex
    pattern: '^(?P<client>\S+) \S+ \S+ \[(?P<ts>[^\]]+)\] "\S+ (?P<path>\S+) [^"]*" (?P<status>\d+) (?P<size>\S+)$'
    nulls: ["-"]
    fields:
      client: string
      ts: {type: time, layout: "%d/%b/%Y:%H:%M:%S %z"}
      path: string
      status: int
      size: int
    time: ts
    lateness: 1m

streams:
  pages:
    from: hits
    steps:
      - filter: path not like '/static/%'
      - set:
          section: split_part(path, '/', 2)

reports:
  by_section:
    from: pages
    by:
      section: section
      class: status // 100 * 100
    window: 1h
    columns:
      hits: count(*)
      sent: sum(size)

  scanners:
    from: pages
    where: status = 404
    by: [client]
    window: 5m
    columns:
      misses: count(*)
    having: misses >= 3
