// The alerts that are firing, and the last that have ended.

function alertsView(status) {
  const nodes = status.nodes.filter(node => node.kind === 'alert');
  if (!nodes.length) return null;
  const stateOf = node => status.alerts.find(alert => alert.node === node.name);
  const [shown, more] = fold('alerts', nodes.toSorted((a, b) => Boolean(stateOf(b)?.total) - Boolean(stateOf(a)?.total)), 3);
  return section('alerts', 'Alerts', null, shown.map(node => alertView(node, stateOf(node))), more);
}

function alertView(node, alert) {
  const title = h('h3', node.name, h('code.aside', node.when));
  if (!alert) return h('.watch', title, h('p.wait', 'It is not written to a topic, so its state cannot be shown.'));
  const [firing, more] = fold(`firing ${node.name}`, alert.firing, 3);
  return h('.watch', title,
    firing.map(row => eventView(node, alert.fields, row)), more,
    alert.total > alert.firing.length && h('p.wait', `These are the newest of ${count(alert.total)} that are firing.`),
    !alert.total && !alert.error && h('.event.calm', pill('good', 'calm'), h('span.group', 'Nothing is firing')),
    alert.ended.slice(0, Math.max(2 - firing.length, 0) + 1).map(row => eventView(node, alert.fields, row)),
    alert.error ? h('p.wait.warn', alert.error) : !alert.whole &&
      h('p.wait', alert.since ? `Looked back to ${moment(alert.since)}. ` : 'Older rows are gone. ', 'An alert that has been firing for longer may be missing.'),
    node.shares && h('p.wait', 'Its topic is shared: rows of another alert with the same fields show here too.'));
}

function eventView(node, fields, row) {
  const state = cellText(row[fields.indexOf('alert_state')]), [, end] = windowOf(node, fields, row), firing = state === 'firing';
  const values = fields.map((field, i) => ({field, cell: row[i]})).filter(({field}) => isMeasure(node, field) && ![...node.bounds ?? [], 'alert_state'].includes(field));
  const group = groupText((node.by ?? []).map(field => row[fields.indexOf(field)]));
  return h('.event', {class: firing ? 'firing' : ''},
    pill(firing ? 'bad' : '', state), h('span.group', {title: group}, group || 'all'),
    h('span.when', !Number.isNaN(end) && `${firing ? 'since' : 'at'} ${moment(end)}`),
    firing && h('span.values', values.map(({field, cell}) => h('span', `${field} `, h('b', cellView(cell, measureWriter(node, field, [cell])))))));
}
