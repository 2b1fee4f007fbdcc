# Clicks come over HTTP, or as lines over TCP:
#
#   weir dev job.yaml
#   curl --data-binary @clicks.jsonl http://127.0.0.1:8080/api/ingest/clicks
#   nc -N 127.0.0.1 5140 < clicks.jsonl
name: ingest-clicks

sources:
  clicks:
    ingest: true
    listen: ${CLICKS_ADDR:-127.0.0.1:5140}
    fields: {page: string, user: string}

reports:
  by_page:
    from: clicks
    by: [page]
    columns: {clicks: count(*), users: count(distinct user)}
