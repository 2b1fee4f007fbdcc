// The rejects by cause.

function rejectsView({rejects}, whole) {
  const {total, unread, trimmed, error, asOf} = rejects, causes = rejects.causes ?? [], shown = whole ? causes : causes.slice(0, 3);
  return section('rejects', 'Rejects', total > 0 && `${unread ? 'at least ' : ''}${plural(total, 'record')} · ${plural(causes.length, 'cause')}`,
    !total && !error && blank(!asOf || unread ? 'Counting…' : trimmed ? 'The rejects topic has no records left.' : 'No record has been rejected.'),
    shown.map(cause => causeView(cause, whole)),
    shown.length > 0 && !whole && h('a.more', {href: '#/rejects'}, causes.length > shown.length ? `See all ${plural(causes.length, 'cause')}` : 'See more examples'),
    error ? h('p.wait.warn', sentence(error), unread > 0 && ` Up to ${plural(unread, 'reject')} are not shown.`) :
      unread > 0 && total > 0 && h('p.wait.warn', `Still counting: up to ${plural(unread, 'more reject')} are to be read.`),
    total > 0 && whole && h('p.wait', 'A record counts once in the total, and once for each cause that it had.', trimmed && ' Kafka has deleted older rejects.'),
    ageNote(rejects));
}

function causeView({nodes, reason, others, count: n, first, examples}, whole) {
  return h('.cause',
    h('h3', pill('warn', reason), h('span.group', plural(n, 'record'), others && ' of other causes'),
      h('span.aside', 'by ', listed(nodes, whole ? 20 : 3), ` · last ${ago(examples[0].time)}`, whole && ` · first at ${moment(first)}`)),
    examples.slice(0, whole ? examples.length : 1).map(reject => h('.reject',
      h('p', reject.error), reject.record && h('pre', reject.record),
      reject.offset >= 0 && h('p.aside', `${reject.topic} partition ${reject.partition}, offset ${reject.offset}`))));
}
