// A line for each of the first groups in a table. It is drawn in percent, so it needs no measuring.

const colourCount = 6;
const colours = new Map(); // by node and group, so that a line keeps its colour as others come and go

function colourLines(node, lines) {
  const before = colours.get(node.name) ?? new Map(), keys = lines.map(line => groupKey(line.group));
  const now = new Map(keys.filter(key => before.has(key)).map(key => [key, before.get(key)]));
  const free = Array.from({length: colourCount}, (_, i) => `c${i}`).filter(colour => ![...now.values()].includes(colour));
  for (const key of keys) if (!now.has(key)) now.set(key, free.shift());
  colours.set(node.name, now);
  return now;
}

// markerOf returns a function that gives the colour of a row's line.
function markerOf(node, chart, answer) {
  const colourOf = colourLines(node, chart.lines);
  return row => colourOf.get(groupKey((node.key ?? []).map(field => row[answer.fields.indexOf(field)])));
}

// ticksFor returns round values that span the given ones, and zero.
function ticksFor(values) {
  const low = Math.min(0, ...values), high = Math.max(0, ...values), rough = (high / 3 - low / 3) || 1 / 3;
  const power = 10 ** Math.floor(Math.log10(rough)), round = [1, 2, 2.5, 5, 10].map(n => n * power).find(n => n >= rough);
  const step = values.every(Number.isInteger) ? Math.ceil(round) : round;
  const first = Math.floor(low / step), last = Math.max(Math.ceil(high / step), first + 1);
  return last - first < 9 ? Array.from({length: last - first + 1}, (_, i) => (first + i) * step) : [low, high];
}

function chartView(node, chart) {
  const {starts} = chart, column = {name: chart.column, lines: chart.lines}, colourOf = colourLines(node, chart.lines), step = node.step ?? Infinity;
  const label = (i, beside) => step >= 86400e3 && node.step ? dayAndTime(starts[i])[0] : moment(starts[i], beside);
  const valueOf = cell => Number.isFinite(cell?.value) ? cell.value : null;
  const ticks = ticksFor(column.lines.flatMap(line => line.values.map(valueOf)).filter(value => value !== null));
  const x = i => starts.length > 1 ? 100 * (starts[i] - starts[0]) / (starts.at(-1) - starts[0]) : 50;
  const y = value => 100 - 100 * (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const pointed = starts.indexOf(choices.get(`pointer ${node.name}`));

  const lines = column.lines.map(line => {
    const values = line.values.map(valueOf), point = i => `${x(i).toFixed(2)} ${y(values[i]).toFixed(2)}`;
    const joined = i => values[i] != null && values[i - 1] != null && starts[i] - starts[i - 1] < 1.5 * step;
    const isDot = i => i === (pointed < 0 ? starts.length - 1 : pointed) || !joined(i) && !joined(i + 1);
    const trace = draw => values.map((value, i) => value === null ? '' : draw(i)).join('');
    const colour = colourOf.get(groupKey(line.group));
    return [
      h('path.line', {class: colour, d: trace(i => (joined(i) ? 'L' : 'M') + point(i))}),
      h('path.points', {class: colour, d: trace(i => isDot(i) ? `M${point(i)}h0` : '')}),
    ];
  });
  const point = event => {
    const {left, width} = event.currentTarget.getBoundingClientRect(), at = 100 * (event.clientX - left) / width;
    const nearest = starts.reduce((best, _, i) => Math.abs(x(i) - at) < Math.abs(x(best) - at) ? i : best, 0);
    if (nearest !== pointed) choose(`pointer ${node.name}`, starts[nearest]);
  };
  const pointAtIndex = i => choose(`pointer ${node.name}`, starts[Math.min(Math.max(i, 0), starts.length - 1)]), letGo = () => choose(`pointer ${node.name}`, null);
  const onkeydown = event => {
    const to = {ArrowLeft: pointed - 1, ArrowRight: pointed + 1, Home: 0, End: Infinity}[event.key];
    if (to == null) return;
    event.preventDefault();
    pointAtIndex(to);
  };
  // A finger leaves as soon as it is lifted, so what it has pointed at stays until something else is touched.
  return h('figure.chart',
    h('.plot', {
      tabindex: 0, role: 'group', 'aria-label': `Chart of ${column.name}. The arrow keys go through its values.`, onkeydown, onblur: letGo,
      onfocus: () => pointed < 0 && !choices.get(`pointer ${node.name}`) && pointAtIndex(Infinity),
      onpointermove: point, onpointerdown: point, onpointerleave: event => event.pointerType === 'mouse' && letGo(),
    },
      ticks.map(tick => h('.tick', {style: `top:${y(tick)}%`}, h('span', compact(tick)))),
      h('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': `${column.name} of ${node.name} over time`},
        pointed >= 0 && h('path.rule', {d: `M${x(pointed)} 0V100`}), lines),
      pointed >= 0 && tipView(node, column, pointed, label(pointed), x(pointed), colourOf)),
    h('figcaption', h('span', label(0)), h('span.what', h('b', column.name), chart.partial && ', earlier windows not read'), h('span', starts.length > 1 && label(starts.length - 1, starts[0]))));
}

function tipView(node, column, i, title, at, colourOf) {
  const lines = column.lines.filter(line => line.values[i]).sort((a, b) => b.values[i].value - a.values[i].value);
  const write = numberWriter((node.written ?? node.current).find(field => field.name === column.name) ?? {}, lines.map(line => line.values[i]));
  return h('.tip', {role: 'status', style: at > 50 ? `right:calc(${100 - at}% + 10px)` : `left:calc(${at}% + 10px)`}, h('p', title),
    lines.map(line => h('p', h('i.dot', {class: colourOf.get(groupKey(line.group))}), h('span', groupText(line.group) || column.name), h('b', write(line.values[i])))));
}

// trend charts running totals, which have no windows, from the answers that this page has seen.
function trend(node, answer, chosen) {
  const {fields, rows, asOf} = answer, measures = node.current?.filter(field => isMeasure(node, field)).map(field => field.name) ?? [];
  const column = measures.includes(chosen) ? chosen : measures[0], groupOf = row => (node.key ?? []).map(field => row[fields.indexOf(field)]);
  if (!column) return null;
  let history = histories.get(node.name) ?? [];
  if (!(history.at(-1)?.at >= asOf)) histories.set(node.name, history = [...history.slice(1 - keptTotals), {at: asOf, rows: new Map(rows.map(row => [groupKey(groupOf(row)), row]))}]);
  return history.length > 1 && {
    column, starts: history.map(({at}) => at),
    lines: rows.slice(0, colourCount).map(groupOf).map(group => ({group, values: history.map(then => then.rows.get(groupKey(group))?.[fields.indexOf(column)] ?? null)})),
  };
}
