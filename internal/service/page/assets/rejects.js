// The last rejects, by node and reason.

function rejectsView({rejects}) {
  const reach = rejects.whole ? `${count(rejects.total)} in all` : `the last ${count(rejects.total)}` + (rejects.since ? `, back to ${moment(rejects.since)}` : '');
  const [shown, more] = fold('rejects', rejects.causes, 4);
  return section('rejects', 'Rejects', rejects.total > 0 && reach,
    rejects.error ? h('p.wait.warn', rejects.error) : !rejects.total && blank(rejects.whole ? 'No record has been rejected.' : 'No recent rejects.'),
    shown.map(causeView), more);
}

function causeView({nodes, reason, count: n, examples}) {
  const key = `cause ${reason} ${reason === 'late' ? '' : nodes[0]}`, open = choices.get(key);
  return h('.cause',
    h('h3', pill('warn', reason), h('span.group', listed(nodes.toSorted())), h('span.aside', `${count(n)} · last ${ago(examples[0].time)}`),
      examples.length > 1 && h('button.more', {onclick: () => choose(key, !open)}, open ? 'Fewer' : 'More')),
    examples.slice(0, open ? examples.length : 1).map(reject => h('.reject',
      h('p', reject.error), h('pre', reject.record),
      reject.offset !== '-1' && h('p.aside', `${reject.topic} partition ${reject.partition}, offset ${reject.offset}`))));
}
