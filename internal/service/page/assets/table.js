// Users' rows. A cell is null, a boolean, a string, an Exact or a list of those.

const grouped = text => text.replace(/^(-?\d+)/, whole => whole.replace(/\B(?=(\d{3})+$)/g, ','));

// visible spells out control characters, and those that would reorder the text around them.
const visible = text => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, c => c === '\n' ? '\\n' : `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);

function cellText(cell) {
  if (cell instanceof Exact) return cell.text;
  return Array.isArray(cell) ? `[${cell.map(cellText).join(', ')}]` : visible(String(cell ?? null).slice(0, 1000));
}

const groupKey = cells => JSON.stringify(cells);
const groupText = cells => cells.map(cell => cell === '' ? '""' : cellText(cell)).join(' · ');

// measureWriter writes a column's numbers alike. Only floats are rounded.
function measureWriter(node, field, cells) {
  const numbers = cells.filter(cell => cell instanceof Exact);
  if (node.decimals?.includes(field) || numbers.every(n => /^-?\d+$/.test(n.text))) return cell => grouped(cell.text);
  const written = Math.max(...numbers.map(n => n.text.match(/\.(\d+)/)?.[1].length ?? 0));
  const digits = Math.min(written, Math.max(...numbers.map(n => Math.abs(n.value))) >= 10 ? 2 : 4);
  return ({value}) => Math.abs(value) >= 1e15 || value !== 0 && Math.abs(value) < 10 ** -digits ? compact(value) : grouped(value.toFixed(digits));
}

const isMeasure = (node, field) => ['report', 'alert'].includes(node.like) && !node.by?.includes(field) && !(node.ranked && field === 'rank');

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

// tableView shows the window in a column only if the rows differ in it. mark gives a row's colour in the chart.
function tableView(node, {fields, rows}, {charted = [], chosen, mark} = {}) {
  const windowed = Boolean(node.window), windows = windowed ? rows.map(row => windowText(node, fields, row)) : [];
  const showWindows = new Set(windows).size > 1;
  const columns = fields.map((field, i) => ({
    field, i, numeric: rows.some(row => row[i] instanceof Exact) && (isMeasure(node, field) || node.like === 'stream'),
    write: isMeasure(node, field) && measureWriter(node, field, rows.map(row => row[i])),
  })).filter(({field}) => !windowed || !node.bounds?.includes(field));
  if (node.ranked && columns.at(-1)?.field === 'rank') columns.unshift({...columns.pop(), rank: true});
  const marked = columns.find(column => !column.rank);
  const classOf = column => column.rank ? 'rank' : column.numeric && columns.length > 1 ? 'number' : '';

  const head = ({field}) => !charted.includes(field) ? field :
    h('button', {'aria-pressed': String(field === chosen), title: 'Chart this column', onclick: () => choose(`column ${node.name}`, field)}, field);
  const [shown, more] = fold(`rows ${node.name}`, rows, chosen ? 6 : 11);
  return [
    h('.scroll', h('table',
      h('thead', h('tr', showWindows && h('th', 'window'), columns.map(column => h('th', {class: classOf(column), title: column.field}, head(column))))),
      h('tbody', shown.map((row, r) => h('tr', showWindows && h('td.window', windows[r]), columns.map(column =>
        h('td', {class: classOf(column), title: cellText(row[column.i])},
          mark && column === marked && node.by && h('i.dot', {class: mark(row)}), cellView(row[column.i], column.write)))))))),
    more,
  ];
}
