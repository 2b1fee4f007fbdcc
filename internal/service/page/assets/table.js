// Users' rows. A cell is null, a boolean, a string, an Exact or a list of those.

const grouped = text => text.replace(/^(-?\d+)/, whole => whole.replace(/\B(?=(\d{3})+$)/g, ','));

// visible spells out control characters, and those that would reorder the text around them.
const visible = text => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, c => c === '\n' ? '\\n' : `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

function cellText(cell) {
  if (cell instanceof Exact) return cell.text;
  if (Array.isArray(cell)) return `[${cell.map(cellText).join(', ')}]`;
  if (cell?.constructor === Object) return `{${Object.entries(cell).map(([key, value]) => `${visible(key)}: ${cellText(value)}`).join(', ')}}`;
  return visible(String(cell ?? null).slice(0, 2000));
}

const groupKey = cells => JSON.stringify(cells);
const groupText = cells => cells.map(cell => cell === '' ? '""' : cellText(cell)).join(' · ');

// numberWriter writes a column's numbers alike. Only floats are rounded, and none to fewer than three digits that count.
function numberWriter(field, cells) {
  if (!field.float) return cell => grouped(cell.text);
  const decimals = Math.min(2, Math.max(0, ...cells.map(cell => cell?.text?.match(/\.(\d+)/)?.[1].length ?? 0)));
  return ({value}) => {
    const size = Math.abs(value), brief = String(Number(value.toPrecision(3)));
    return size >= 1e15 ? compact(value) : size > 0 && size < 1 && Number(value.toFixed(decimals)) !== Number(brief) ? brief : grouped(value.toFixed(decimals));
  };
}

const isMeasure = (node, field) => field.kind === 'number' && !node.key?.includes(field.name) && !(node.ranked && field.name === 'rank');

function cellView(cell, write) {
  if (cell == null || cell === '') return h('span.null', cell === '' ? '""' : 'null');
  return cell instanceof Exact && write ? write(cell) : cellText(cell);
}

// windowOf takes the step for the length of a view's window whose end is not among its fields.
function windowOf(node, fields, row) {
  const [start, end = start + node.step] = (node.bounds ?? ['']).map(field => Date.parse(row[fields.indexOf(field)]));
  return [start, end];
}

const windowText = (node, fields, row) => windowOf(node, fields, row).some(Number.isNaN) ? '' : period(...windowOf(node, fields, row));

// oneWindow names the window that all rows share, if they do.
function oneWindow(node, {fields, rows}) {
  const windows = new Set(rows.map(row => windowText(node, fields, row)));
  return windows.size === 1 ? [...windows][0] : '';
}

// tableView shows an answer's rows. head draws a column's name, mark gives a row's colour in the chart, and links its ways on.
// A brief table rounds its floats, and has no column for a window that all rows share.
function tableView(node, described, answer, {brief, head = field => field.name, mark, links, stamped}) {
  const {fields, rows} = answer, windowed = node.bounds && fields.includes(node.bounds[0]), showWindows = windowed && !(brief && oneWindow(node, answer));
  const counts = node.like !== 'stream' && node.kind !== 'source' || node.changing && node.kind !== 'source';
  const columns = fields.map((field, i) => {
    const about = described.find(other => other.name === field) ?? {name: field}, measure = isMeasure(node, about);
    return {...about, i, measure, write: measure && counts && numberWriter(brief ? about : {}, rows.map(row => row[i]))};
  }).filter(column => !windowed || !node.bounds.includes(column.name));
  if (node.ranked && columns.at(-1)?.name === 'rank') columns.unshift({...columns.pop(), rank: true});
  const first = columns.find(column => !column.rank);
  const classOf = column => column.rank ? 'rank' : column.measure && columns.length > 1 ? 'number' : column.kind === 'time' ? 'time' : '';
  const sorted = field => answer.order?.filter(order => order.name === field).map(order => order.descending ? 'descending' : 'ascending')[0];
  const cell = (row, column) => {
    const content = cellView(row[column.i], column.write), link = brief && column === first && historyLink(node, fields, row);
    return h('td', {class: classOf(column)}, column === first && mark && node.key?.length > 0 && h('i.dot', {class: mark(row)}), link ? h('a', {href: link}, content) : content);
  };
  return h('.scroll', {tabindex: 0, role: 'group', 'aria-label': `Rows of ${node.name}`}, h('table',
    h('thead', h('tr', stamped && h('th', 'written'), showWindows && h('th', {'aria-sort': sorted(node.bounds[0])}, head({name: node.bounds[0], label: 'window'})),
      columns.map(column => h('th', {class: classOf(column), 'aria-sort': sorted(column.name)}, head(column))), links && h('th', {'aria-label': 'Links'}))),
    h('tbody', rows.map((row, r) => h('tr', {class: answer.deleted?.[r] ? 'deleted' : ''},
      stamped && h('td.window', moment(answer.written[r]), answer.deleted[r] && [' ', pill('', 'deleted')]),
      showWindows && h('td.window', windowText(node, fields, row)), columns.map(column => cell(row, column)), links && h('td.links', links(row)))))));
}

// ageNote says so if an answer is no longer fresh.
const ageNote = ({asOf}) => asOf > 0 && calendar.now - asOf > 5000 && h('p.wait.age', `As of ${moment(asOf)}, ${ago(asOf)}.`);

// lackNotes say what an answer lacks.
function lackNotes(status, node, answer, tab) {
  const behind = status.shards.flatMap((shard, i) => shard.behind || !shard.owner ? [i] : []);
  const backfill = status.backfills.find(other => other.node === node.name);
  return [
    (answer.error || answer.unavailable) && h('p.wait.warn', whyUnsure({asOf: 1, ...answer})),
    backfill && h('p.wait.info', `It is catching up on history: ${backfillText(backfill)}.`),
    behind.length > 0 && !answer.unavailable && h('p.wait.warn', `Rows may be missing or old: ${numbered('shard', behind)} ${behind.length > 1 ? 'are' : 'is'} behind.`),
    answer.settling && h('p.wait.warn', 'This window is still being written.'),
    tab === 'written' && node.shares && h('p.wait', 'Its topic is shared: rows of another node with the same fields show here too.'),
  ];
}

function emptyText(node, tab, answer, narrowed) {
  if (answer?.error) return '';
  if (!answer?.asOf) return 'Searching…';
  if (answer.catchingUp) return 'It is catching up, and has no true rows yet.';
  if (narrowed || answer.partial || answer.unavailable) return 'No row was found.';
  if (node.kind === 'alert') return tab === 'current' ? 'Nothing is firing.' : 'It has not fired yet.';
  return !node.window ? 'No rows yet.' : tab === 'written' ? 'No closed window has had a row yet.' : 'No rows in an open window.';
}
