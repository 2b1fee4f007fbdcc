// A card for each report and written stream, and for the views that are like them. Only those in view are asked for.

const keptTotals = 60;
const cards = new Map(); // by node: {written, current, error, history, asking, broad}

const hasCard = node => node.like === 'report' || node.like === 'stream' && node.writes;
const cardId = (status, node) => `node-${status.nodes.indexOf(node)}`;

// tabOf is 'written' for the rows in the node's topic, or 'current' for what the shards hold now.
function tabOf(node) {
  if (node.like !== 'report' || !node.writes) return node.writes ? 'written' : 'current';
  const written = cards.get(node.name)?.written;
  if (!node.window) return written?.whole === false ? 'current' : 'written'; // the topic's end has only some of the totals
  return choices.get(`tab ${node.name}`) ?? (written?.rows.length === 0 && node.wait?.state !== 'closed' ? 'current' : 'written');
}

async function refreshCard(node, now) {
  if (!cards.has(node.name)) cards.set(node.name, {history: []});
  const card = cards.get(node.name);
  if (card.asking) return;
  card.asking = true;
  try {
    if (node.writes && (node.window || tabOf(node) === 'written')) card.written = await askWritten(node);
    if (tabOf(node) === 'current') card.current = await askCurrent(node);
    if (node.like === 'report' && !node.window && card.history.at(-1)?.at !== now) {
      card.history = [...card.history.slice(1 - keptTotals), {at: now, answer: card[tabOf(node)]}];
    }
    card.error = null;
  } catch (error) {
    card.error = error.message;
  }
  card.asking = false;
  render();
}

function refreshCardsInView(status, onlyNew) {
  for (const node of status.nodes.filter(hasCard)) {
    const box = document.getElementById(cardId(status, node))?.getBoundingClientRect();
    if (box && box.bottom > -200 && box.top < innerHeight + 400 && !(onlyNew && cards.has(node.name))) refreshCard(node, status.now);
  }
}

// widenCards gives more room, for good, to tables that do not fit.
function widenCards() {
  for (const table of document.querySelectorAll('.result:not(.broad) .scroll')) {
    if (table.scrollWidth <= table.clientWidth + 1) continue;
    const card = cards.get(table.closest('.result').dataset.result);
    card.broad = true;
    render();
  }
}

function cardView(status, node) {
  const card = cards.get(node.name) ?? {}, tab = tabOf(node), answer = card[tab];
  const tabButton = (id, label) => h('button', {
    'aria-pressed': String(id === tab), onclick: () => { choose(`tab ${node.name}`, id); refreshCard(node, status.now); },
  }, label);
  const about = [node.like === 'stream' ? node.kind : node.window ?? 'running totals', node.by && `by ${node.by.join(', ')}`].filter(Boolean).join(' · ');
  const chart = node.window ? card.written?.chart : card.history?.length > 0 && trend(node, card.history);
  const chosen = chart && (chart.columns.find(column => column.name === choices.get(`column ${node.name}`)) ?? chart.columns[0]);
  const colourOf = chosen && colourLines(node, chosen.lines);
  const mark = chosen && (row => colourOf.get(groupKey(node.by.map(field => row[answer.fields.indexOf(field)]))));
  const trouble = card.error ?? card.written?.error;

  return h('section.card.result', {id: cardId(status, node), class: card.broad ? 'broad' : '', 'data-result': node.name},
    h('header', h('.titles', h('h2', {title: node.name}, node.name), h('span.aside', {title: about}, about)),
      node.window && node.writes && h('.tabs', tabButton('written', 'Closed'), tabButton('current', 'Open'))),
    chosen && chartView(node, chart, chosen, colourOf, node.step ?? Infinity),
    answer?.rows.length > 0 && [
      h('p.caption', captionOf(node, tab, answer)),
      tableView(node, answer, {charted: chart ? chart.columns.map(column => column.name) : [], chosen: chosen?.name, mark}),
    ],
    !answer?.rows.length && blank(answer ? emptyText(node, tab) : trouble ? '' : 'Loading…'),
    h('footer',
      trouble && h('p.wait.warn', trouble),
      tab === 'current' && answer?.unavailable.length > 0 && h('p.wait.warn', `Rows are missing: no answer from shard ${answer.unavailable.join(', ')}`),
      tab === 'written' && node.shares && h('p.wait', 'Its topic is shared: rows of another node with the same fields show here too'),
      waitNote(status, node)));
}

function captionOf(node, tab, {fields, rows, total, largest, partial, more}) {
  const windows = new Set(node.window ? rows.map(row => windowText(node, fields, row)) : []), window = windows.size === 1 && h('b', [...windows]);
  if (tab === 'current') return [window || (node.window ? 'Open windows' : 'Totals'), ' so far', more && ` · the first ${plural(rows.length, 'row')}`];
  if (node.like === 'stream' || node.window && !node.step) return [`The last ${plural(rows.length, 'row')}`, window && [' · ', window]];
  const among = partial ? `the last ${plural(total, 'row')} written` : plural(total, 'row');
  return [window || 'Totals', ' · ', total > rows.length ? `${largest ? `top ${rows.length} by ${largest}` : `first ${rows.length}`} of ${among}` : among];
}

function emptyText(node, tab) {
  if (!node.window) return 'No rows yet.';
  return tab === 'written' ? 'No closed window has had a row yet.' : 'No rows in an open window.';
}
