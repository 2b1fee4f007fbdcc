# A German spreadsheet's export: a title, semicolons, decimal commas, and the day before the month.
name: spreadsheet
timezone: Europe/Berlin

sources:
  invoices:
    format: csv
    decimal_mark: ","
    thousands: "."
    fields:
      day: {type: time, from: Datum, layout: "%d.%m.%Y"}
      customer: {type: string, from: Kunde}
      amount: {type: decimal(2), from: Betrag}
    time: day

reports:
  monthly:
    from: invoices
    by: [customer]
    window: 1mo
    columns:
      amount: sum(amount)
