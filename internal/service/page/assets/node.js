// A node's own screen: what it is, and all its rows.

const tabLabel = (node, tab) => (node.kind === 'alert' ? {current: 'Firing', written: 'History'} : node.window ? {current: 'Open windows', written: 'Closed windows'} :
  {current: 'Current rows', written: node.current ? 'History' : 'Rows'})[tab];

function nodeScreen(status, place) {
  const node = status.nodes.find(other => other.name === place.node);
  if (!node) return h('section.card', blank('The job has no node ', name(place.node), '. ', h('a.more', {href: '#/'}, 'See those that it has')));
  return [
    h('section.card.about', {id: 'about'}, aboutView(status, node)),
    h('div', !status.outage && tabsOf(node).length > 0 && rowsView(status, node, place.parameters)),
    !status.outage && [
      node.kind === 'source' && section('time', 'Event time', null, sourceView(status, status.sources.find(source => source.name === node.name))),
      sendersView(status.senders.filter(sender => sender.node === node.name)),
    ],
  ];
}

function aboutView(status, node) {
  const links = names => names.map((other, i) => [i > 0 && ', ', h('a.link', {href: nodeLink(other)}, other)]);
  const fact = (label, value) => value && h('div', h('dt', label), h('dd', value));
  const readers = status.nodes.filter(other => other.inputs?.includes(node.name)).map(other => other.name);
  const tried = `select * from "${node.name}"`;
  return [
    h('header', h('h2', {tabindex: -1}, node.name), h('span.aside', aboutText(node))),
    h('dl.facts',
      fact('Reads', node.inputs ? links(node.inputs) : node.reads), fact('Read by', readers.length > 0 && links(readers)), fact('Writes', node.writes),
      fact('Fires when', node.when && h('code', node.when)), fact('Rate', perTime(rateOf(node))),
      fact('State', node.size != null && `${status.sizesLack ? 'at least' : 'about'} ${bytes(node.size)}${calendar.now - status.sizesAsOf > 5000 ? `, ${ago(status.sizesAsOf)}` : ''}`),
      fact('SQL', status.triesSQL && h('a.link', {href: withParameters('#/sql', {q: tried})}, 'Try a query on it'))),
    h('div', node.sql && h('pre.sql', node.sql.trim())),
    h('div', node.work && h('details', h('summary', 'What it does'), h('ol', node.work.map(step => h('li', step))))),
    waitNote(status, node),
  ];
}

// requestOf turns the address into a request. Unless a range is chosen, closed windows are only the last.
function requestOf(node, tab, parameters) {
  const passed = Object.fromEntries(['q', 'where', 'sort', 'after', 'before', 'depth', 'from', 'to'].map(key => [key, parameters.getAll(key)]));
  const latest = tab === 'written' && node.step && node.kind !== 'alert' && !['range', 'from', 'to'].some(key => parameters.has(key));
  return {...passed, tab, latest: latest ? 1 : null, chart: tab === 'written' ? parameters.get('chart') ?? '' : null};
}

// The rows that were there stay until the next have come, so that the keyboard keeps its place.
const lastShown = {subject: null, answer: null};

function rowsView(status, node, parameters) {
  const tabs = tabsOf(node), tab = tabs.includes(parameters.get('tab')) ? parameters.get('tab') : tabs[0];
  const request = requestOf(node, tab, parameters), found = rowsOf(node, request, true), subject = `${node.name} ${tab}`;
  if (found?.asOf) Object.assign(lastShown, {subject, answer: found});
  const answer = lastShown.subject === subject ? lastShown.answer : found, chart = answer?.chart, busy = !found?.asOf;
  const narrowed = ['q', 'where', 'from', 'to'].some(key => parameters.has(key));
  const head = field => {
    const order = answer.order?.find(other => other.name === field.name), descending = order ? !order.descending : field.kind !== 'text';
    return h('a', {href: changedLink({sort: `${descending ? '-' : '+'}${field.name}`})}, field.label ?? field.name, order && h('span', {'aria-hidden': 'true'}, order.descending ? ' ↓' : ' ↑'));
  };
  const isHistory = tab === 'written' && parameters.has('range') && parameters.has('where');
  const links = (node.kind === 'alert' || node.written && node.key?.length > 0 && !isHistory) && (row => [
    node.kind === 'alert' && h('a.link', {href: behindLink(status, node, answer.fields, row)}, 'Rows behind it'),
    !isHistory && historyLink(node, answer.fields, row) && h('a.link', {href: historyLink(node, answer.fields, row)}, 'History'),
  ]);
  const sharedFilters = which => parameters.getAll('where').filter(text => node[which].some(field => field.name === filterOf(text)[0]));
  return h('section.card.rows', {id: 'rows', 'aria-busy': busy && 'true'},
    h('header', h('nav.tabs', {'aria-label': 'Kinds of row'}, tabs.map(which => h('a', {
      href: nodeLink(node.name, {tab: which, q: parameters.get('q'), where: sharedFilters(which)}), 'aria-current': which === tab && 'page',
    }, tabLabel(node, which)))), downloadView(node, request)),
    finderView(node, tab, parameters, request),
    h('div', chart && [chartView(node, chart), h('nav.columns', {'aria-label': 'The charted column', hidden: node.written.filter(field => isMeasure(node, field)).length < 2}, node.written.filter(field => isMeasure(node, field)).map(field =>
      h('a', {href: changedLink({chart: field.name, after: request.after, before: request.before}), 'aria-current': field.name === chart.column && 'true'}, field.name)))]),
    h('div', answer && ageNote(answer) && h('p.wait.age', `As of ${moment(answer.asOf)}, ${ago(answer.asOf)}. A long search is repeated seldom, to spare the job. `,
      h('button.more', {onclick: () => renew(node, request)}, 'Search again now'))),
    pagerView(answer, busy),
    h('div', answer?.rows ? tableView(node, node[tab], answer, {head, links, mark: chart && markerOf(node, chart, answer), stamped: tab === 'written' && !node.step}) :
      blank(emptyText(node, tab, answer, narrowed))),
    h('footer', answer && [lackNotes(status, node, answer, tab), reachNotes(node, tab, answer)]));
}

function pagerView(answer, busy) {
  const {rows, before, matched, previous, next, partial, unavailable} = answer ?? {}, {parameters} = currentPlace();
  const step = (label, changes, enabled) => h('a', {href: enabled && changedLink(changes), tabindex: enabled ? null : -1, 'aria-disabled': !enabled && 'true'}, label);
  const paged = parameters.has('after') || parameters.has('before');
  return h('.pager',
    h('p.caption', busy ? answer?.asOf > 0 && 'Searching…' : rows && [h('b', `${count(before + 1)}–${count(before + rows.length)}`), ` of ${partial || unavailable ? 'at least ' : ''}${plural(matched, 'row')}`]),
    h('nav', {'aria-label': 'Pages', hidden: !(paged || next)}, step('First', {}, paged), step('Previous', {before: previous}, previous), step('Next', {after: next}, next)));
}

function reachNotes(node, tab, {partial, searched, since: from, trimmed}) {
  const deeper = Math.min(10 * searched, 1e8);
  return tab === 'written' && [
    partial && h('p.wait.warn', `This is from ${plural(searched, 'record')} of its topic${from ? `, back to ${moment(from)}` : ''}. Older ones were not searched. `,
      deeper > searched && h('a.more', {href: changedLink({depth: deeper})}, 'Search further')),
    !partial && trimmed && h('p.wait', 'Kafka has deleted older rows.'),
    node.current && !node.window && node.kind !== 'alert' && h('p.wait', 'In time, Kafka compacts away all but a key’s last row.'),
  ];
}

function downloadView(node, request) {
  const key = `download ${node.name}`, state = choices.get(key);
  const start = async () => {
    choose(key, 'Preparing…');
    try {
      const {blob, partial} = await download(node, request);
      const link = Object.assign(document.createElement('a'), {href: URL.createObjectURL(blob), download: `${node.name}${partial ? '-partial' : ''}.csv`});
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60000);
      choose(key, null);
    } catch (error) {
      choose(key, `No file: ${error.message}`);
    }
  };
  return h('.download', h('span.aside', {role: 'status'}, state), h('button.plain', {onclick: () => state !== 'Preparing…' && start()}, 'Download CSV'));
}
