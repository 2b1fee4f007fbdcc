# How often each word occurs. examples/go/word-count is the same in Go.
name: word-count

sources:
  lines:
    format: text

streams:
  words:
    from: lines
    steps:
      - explode:
          word: regexp_extract_all(lower(line), '\S+')

reports:
  counts:
    from: words
    by: [word]
    columns:
      count: count(*)
