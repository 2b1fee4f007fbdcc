// A card for each node that has rows to show, with the first of them.

const cardRows = 6, keptTotals = 120;
const histories = new Map(); // of running totals, by node
const broadCards = new Set();

const hasCard = node => node.kind !== 'alert' && Boolean(node.current || node.written);
const cardId = (status, node) => `result-${status.nodes.indexOf(node)}`;
const tabsOf = node => node.window && node.kind !== 'alert' ? ['written', 'current'].filter(tab => node[tab]) : ['current', 'written'].filter(tab => node[tab]);

function kindText(node) {
  if (node.called) return node.called;
  if (node.kind === 'view') return node.changing ? 'changing view' : 'appending view';
  return node.ranked ? 'ranking' : node.changing ? `changing ${node.kind === 'source' ? 'table' : node.kind}` : node.kind;
}

const aboutText = node => [kindText(node), node.window ?? (node.like === 'report' && !node.changing && 'running totals'), node.key?.length > 0 && `by ${node.key.join(', ')}`].filter(Boolean).join(' · ');

// widenCards gives more room, for good, to tables that do not fit.
function widenCards() {
  for (const table of document.querySelectorAll('.result:not(.broad) .scroll')) {
    if (table.scrollWidth <= table.clientWidth + 1) continue;
    broadCards.add(table.closest('.result').dataset.result);
    render();
  }
}

function cardView(status, node) {
  const id = cardId(status, node), inView = isInView(id), column = choices.get(`column ${node.name}`), tabs = tabsOf(node), hasTabs = node.window && tabs.length > 1;
  const ask = tab => rowsOf(node, {tab, limit: cardRows, sort: column && !node.ranked ? `-${column}` : null,
    ...tab === 'written' && (node.step ? {latest: 1, chart: column ?? ''} : {depth: 500})}, inView);
  const first = ask(tabs[0]), nothingClosed = hasTabs && first?.asOf && !first.rows && node.wait?.state !== 'closed';
  const tab = choices.get(`tab ${node.name}`) ?? tabs[nothingClosed ? 1 : 0], answer = tab === tabs[0] ? first : ask(tab);
  const chart = node.window ? first?.chart : node.like === 'report' && answer?.rows && trend(node, answer, column);
  const mark = chart && markerOf(node, chart, answer);
  const head = field => !isMeasure(node, field) || node.like === 'stream' && !node.changing ? field.label ?? field.name :
    h('button', {'aria-pressed': String(field.name === (chart?.column ?? answer.order?.at(-1)?.name)), onclick: () => choose(`column ${node.name}`, field.name)}, field.name);
  const tabButton = (which, label) => h('button', {'aria-pressed': String(which === tab), onclick: () => choose(`tab ${node.name}`, which)}, label);
  const link = nodeLink(node.name, {tab: tab === tabs[0] ? null : tab, sort: column && !node.ranked ? `-${column}` : null});

  return h('section.card.result', {id, class: broadCards.has(node.name) ? 'broad' : '', 'data-result': node.name},
    h('header', h('.titles', h('h2', h('a', {href: link}, node.name)), h('span.aside', aboutText(node))),
      hasTabs && h('.tabs', tabButton('written', 'Closed'), tabButton('current', 'Open'))),
    h('div', chart && chartView(node, chart)),
    answer?.rows ? [h('p.caption', captionOf(node, tab, answer)), tableView(node, node[tab], answer, {brief: true, head, mark})] : blank(emptyText(node, tab, answer)),
    h('footer', h('a.more', {href: link}, answer?.rows && answer.matched > answer.rows.length && !answer.partial ? `See all ${count(answer.matched)} rows` : 'Search the rows'),
      nothingClosed && tab !== 'written' && first.error && h('p.wait.warn', sentence(first.error)),
      answer && [lackNotes(status, node, answer, tab), ageNote(answer)], waitNote(status, node)));
}

function captionOf(node, tab, answer) {
  const {rows, matched, order, partial, unavailable} = answer, window = node.window && oneWindow(node, answer), named = window && h('b', window);
  if (tab === 'written' && !node.step) return [`The last ${plural(rows.length, 'row')}`, named && [' · ', named]];
  const by = order?.at(-1), among = `${partial || unavailable ? 'the ' : ''}${plural(matched, 'row')}${partial || unavailable ? ' that could be read' : ''}`;
  const which = matched <= rows.length ? among : `${by && (by.descending && by.kind === 'number' || node.ranked) ? `top ${rows.length} by ${by.name}` : `first ${rows.length}`} of ${among}`;
  return [tab === 'written' ? named : node.window ? [named || 'Open windows', ' so far'] : ageNote(answer) ? ago(answer.asOf) : 'Now', ' · ', which];
}
