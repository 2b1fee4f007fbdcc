// Each source's partitions, as a race to the line at which the next window closes.

const conditions = {
  live: ['good', 'live'], idle: ['', 'idle'], empty: ['', 'empty'], silent: ['', 'silent'], stale: ['', 'no newer time'],
  behind: ['info', 'backlog'], blocked: ['warn', 'open transaction'], unassigned: ['warn', 'no instance'], leaderless: ['bad', 'no leader'],
};

function timeView(status) {
  return section('time', 'Event time', 'a window closes once every partition that is not idle has passed its end',
    status.sources.map(source => sourceView(status, source)));
}

function sourceView(status, source) {
  const title = h('h3', source.name, h('span.aside', source.topic !== source.name && `topic ${source.topic} · `, plural(source.partitions?.length ?? 0, 'partition')));
  if (!source.partitions) return h('.source-time', title, blank('The topic does not exist yet.'));
  const waits = ['held', 'quiet', 'open'].flatMap(state => waiting(status, state)).filter(node => node.sources?.includes(source.name)).map(node => node.wait);
  const holders = new Set(waits.filter(wait => wait.state === 'held' && wait.source === source.name).map(wait => wait.partition));
  const window = waits[0]?.window, line = window && window[1] + source.lateness;
  const isHolding = p => p.condition !== 'behind' && (holders.has(p.index) || holders.size > 0 && !['idle', 'live'].includes(p.condition) && !(p.eventTime >= line));

  const times = source.partitions.filter(p => p.eventTime != null && p.condition !== 'idle').map(p => p.eventTime);
  const newest = Math.max(...source.partitions.map(p => p.eventTime ?? -Infinity));
  const from = Math.min(...times, window?.[0] ?? newest - 10000), to = Math.max(newest, line ?? -Infinity);
  const place = time => Math.min(Math.max(4 + 92 * (time - from) / (to - from || 1), 1.5), 100).toFixed(1);

  const few = 8, gravity = p => isHolding(p) ? 2 : p.condition === 'live' ? 0 : p.condition === 'idle' ? -1 : 1;
  const sorted = source.partitions.length > few + 1 ? source.partitions.toSorted((a, b) => gravity(b) - gravity(a)) : source.partitions;
  const [shown, more] = fold(`partitions ${source.name}`, sorted, few);
  return h('.source-time', title,
    h('.lanes', {class: source.partitions[0]?.label ? 'labelled' : ''},
      h('.lane.heads', h('span', '#'), h('span.track-head', window && h('span', {style: `--at:${place(line)}%`}, `${period(...window)} closes`)),
        h('span.at', 'Event time'), h('span.lag', 'Lag'), h('span.state', 'State')),
      shown.map(p => h('.lane', {class: isHolding(p) ? 'holding' : p.condition === 'idle' ? 'idle' : ''},
        h('span.index', p.label ?? p.index),
        h('span.track', p.eventTime != null && h('i.bar', {style: `width:${place(p.eventTime)}%`}), window && h('i.finish', {style: `left:${place(line)}%`})),
        h('span.at', p.eventTime == null ? '–' : moment(p.eventTime)),
        h('span.lag', compact(p.lag)),
        h('span.state', conditionPill(p, isHolding(p)))))),
    more);
}

function conditionPill(p, holding) {
  const [tone, text] = conditions[p.condition], lasted = ['idle', 'silent', 'stale'].includes(p.condition) && heldSince(p);
  return pill(holding ? 'warn' : tone, holding && p.condition === 'live' ? 'trailing' : lasted ? `${text} ${duration(calendar.now - lasted)}` : text);
}
