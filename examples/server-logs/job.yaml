# Three kinds of log, with no pattern to write. A ready-made pattern brings its own fields.
name: server-logs

sources:
  web: {format: regex, pattern: nginx, time: ts}
  system: {format: regex, pattern: syslog, time: ts}
  app:
    format: logfmt
    fields: {ts: time, level: string, ms: {type: float, from: duration_ms}}
    time: ts

reports:
  pages:
    from: web
    by: [path, status]
    window: 1h
    columns: {hits: count(*), sent: sum(bytes)}

  failed_logins:
    from: system
    where: app = 'sshd' and message like 'Failed password%'
    by: [host]
    window: 1h
    columns: {attempts: count(*)}

  levels:
    from: app
    by: [level]
    window: 1h
    columns: {lines: count(*), slowest: max(ms)}
