# The three students with the best averages. On Kafka each rank is written again whenever its row changes.
name: top-students

sources:
  scores:
    format: csv
    fields: {student: string, subject: string, score: int}

reports:
  best:
    from: scores
    by: [student]
    columns:
      average: round(avg(score), 1)
      exams: count(*)
      best_subject: arg_max(subject, score)
    having: exams >= 2
    order: average desc
    limit: 3
