// The alerts that are firing, from the job's state, and the last that have ended, from their topics.

function alertsView(status) {
  if (!status.alerts.length) return null;
  const needsEyes = alert => alert.matched > 0 || isUnsure(alert);
  const sorted = status.alerts.toSorted((a, b) => Boolean(b.matched) - Boolean(a.matched) || needsEyes(b) - needsEyes(a));
  const [shown, more] = fold('alerts', sorted, Math.max(3, sorted.filter(needsEyes).length));
  return section('alerts', 'Alerts', null, shown.map(alert => alertView(status, alert)), more);
}

const whyUnsure = rows => !rows.asOf ? 'Asking the shards…' : rows.catchingUp ? 'It is catching up, and has no true rows yet.' :
  rows.error ? sentence(rows.error) : rows.unavailable ? `Rows are missing: there is no answer from ${numbered('shard', rows.unavailable)}.` :
  `The last answer is from ${ago(rows.asOf)}.`;

function alertView(status, alert) {
  const node = status.nodes.find(n => n.name === alert.node), firing = (alert.rows ?? []).slice(0, alert.matched > 4 ? 3 : 4);
  const ended = node.written && rowsOf(node, {tab: 'written', where: JSON.stringify(['alert_state', '!=', 'firing']), limit: 2, depth: 1000}, isInView('alerts'));
  return h('.watch', {'data-alert': node.name},
    h('h3', h('a', {href: nodeLink(node.name)}, node.name), node.when && h('code.aside', node.when)),
    firing.map(row => eventView(status, node, alert.fields, row, 'firing')),
    alert.matched > firing.length && h('a.more', {href: nodeLink(node.name)}, `See all ${count(alert.matched)} that are firing`),
    !alert.matched && !isUnsure(alert) && h('.event.calm', pill('good', 'calm'), h('span.group', 'Nothing is firing')),
    firing.length < 3 && ended?.rows?.map((row, i) => eventView(status, node, ended.fields, row, row[ended.fields.indexOf('alert_state')], ended.written[i])),
    isUnsure(alert) ? h('p.wait.warn', whyUnsure(alert)) : ageNote(alert));
}

function eventView(status, node, fields, row, state, written) {
  const [, end] = windowOf(node, fields, row), firing = state === 'firing', at = Number.isNaN(end) ? written : end;
  const values = node.current.filter(field => !node.key?.includes(field.name) && !node.bounds?.includes(field.name)).map(field => ({field, cell: row[fields.indexOf(field.name)]}));
  return h('a.event', {class: firing ? 'firing' : '', href: behindLink(status, node, fields, row)},
    pill(firing ? 'bad' : '', state), h('span.group', groupText((node.key ?? []).map(field => row[fields.indexOf(field)])) || 'all'),
    h('span.when', at && `${firing ? 'since' : 'at'} ${moment(at)}`),
    firing && h('span.values', node.bounds && Number.isNaN(end) ? 'The row with which it fired was not kept.' : values.map(({field, cell}) => h('span', `${field.name} `, h('b', cellView(cell, numberWriter(field, [cell])))))));
}
