name: routing
sources:
  events:
    fields: {kind: string, amount: float}
streams:
  orders:
    from: events
    steps: [filter: kind = 'order']
    value: original
    to: orders
  refunds:
    from: events
    steps: [filter: kind = 'refund']
    value: original
    headers: {review: amount > 100}
    to: refunds
  others:
    from: events
    steps: [filter: "coalesce(kind, '') not in ('order', 'refund')"]
    value: original
    to: other-events
