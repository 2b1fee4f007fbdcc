// The controls that narrow a node's rows. Each only changes the address.

const comparisons = ['=', '!=', '<', '<=', '>', '>=', 'contains', 'is null', 'is not null'];

function filterOf(text) {
  try { return Array.from(JSON.parse(text), String); } catch { return [text]; }
}

// A form has a key, so that it is made anew, with what the address says, once that has changed.
const finderForm = (kind, key, changesOf, ...controls) => h(`form.${kind}`, {
  key, onsubmit: event => {
    event.preventDefault();
    go(changedLink(changesOf(Object.fromEntries(new FormData(event.target)))));
  },
}, controls);

function finderView(node, tab, parameters, request) {
  const filters = parameters.getAll('where'), option = text => h('option', {value: text}, text);
  return h('.finder',
    finderForm('search', `${node.name} ${parameters.get('q')}`, ({q}) => ({q: q.trim() || null}),
      h('input', {name: 'q', id: 'search', type: 'search', value: parameters.get('q'), placeholder: 'Search all rows', 'aria-label': 'Search all rows'}), h('button.plain', 'Search')),
    finderForm('filter', `${node.name} ${tab} ${filters}`, ({field, op, value}) => ({where: [...filters, JSON.stringify([field, op, op.startsWith('is ') ? '' : value])]}),
      h('select', {name: 'field', 'aria-label': 'Field to filter by'}, node[tab].map(field => option(field.name))),
      h('select', {name: 'op', 'aria-label': 'Comparison'}, comparisons.map(option)),
      h('input', {name: 'value', placeholder: 'value', 'aria-label': 'Value'}), h('button.plain', 'Filter')),
    h('.ranges', tab === 'written' && rangeView(node, parameters, request)),
    h('.chips', filters.map((text, i) => {
      const said = visible(filterOf(text).join(' ').trim());
      return h('a.chip', {href: changedLink({where: filters.toSpliced(i, 1)}), 'aria-label': `Remove the filter ${said}`}, said, ' ×');
    })));
}

function rangeView(node, parameters, {latest}) {
  const [from, to] = [parameters.get('from'), parameters.get('to')], none = {range: null, from: null, to: null, depth: null};
  const choice = (label, changes, chosen) => h('a', {href: changedLink({...none, ...changes}), 'aria-current': chosen && 'true'}, label);
  const back = (label, ms) => h('button', {onclick: () => go(changedLink({...none, from: dayAndTime(calendar.now - ms).join('T')}))}, label);
  const bound = (key, label, value) => h('label', label, h('input', {name: key, type: 'datetime-local', step: 1, value}));
  return [
    h('nav.tabs', {'aria-label': 'Range of time'}, node.step && node.kind !== 'alert' && choice('Last window', {}, latest),
      back('Hour', 3600e3), back('Day', 86400e3), back('Week', 7 * 86400e3), choice('All', {range: 'all'}, !latest && !from && !to)),
    h('details', {open: Boolean(from || to)}, h('summary', 'Other range'), finderForm('range', `${node.name} ${from} ${to}`, chosen => ({...none, from: chosen.from || null, to: chosen.to || null}),
      bound('from', node.step ? 'Starting from' : 'Written from', from), bound('to', 'before', to), h('button.plain', 'Show'))),
  ];
}
