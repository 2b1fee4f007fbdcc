// Rates, from how the status's counts have grown while this page has been open.

const keptSamples = 120;
const inputKey = Symbol('input');
const samples = {epoch: null, byKey: new Map()};

function noteCounts(status) {
  if (status.outage || status.epoch !== samples.epoch) Object.assign(samples, {epoch: status.epoch, byKey: new Map()});
  const note = (key, total) => {
    const kept = samples.byKey.get(key) ?? [];
    if (total == null || Number.isNaN(total) || total < kept.at(-1)?.total) samples.byKey.delete(key);
    else if (kept.at(-1)?.at !== status.now) samples.byKey.set(key, [...kept.slice(-keptSamples), {at: status.now, total}]);
  };
  for (const node of status.nodes) note(node.name, node.count);
  note(inputKey, status.nodes.filter(node => node.kind === 'source').reduce((sum, node) => sum + node.count, 0));
}

// rate looks back over the horizon, and counts at least the given span, so that one burst is not taken for a flow.
function rate(key, horizon = 5000, least = 0) {
  const kept = samples.byKey.get(key) ?? [], last = kept.at(-1);
  if (kept.length < 2) return null;
  const first = kept.findLast(sample => last.at - sample.at >= horizon) ?? kept[0];
  return (last.total - first.total) * 1000 / Math.max(last.at - first.at, least);
}

const rateOf = node => node.window ? rate(node.name, 60000, Math.min(node.step ?? 0, 60000)) : rate(node.name);

function sparkline(key) {
  const kept = (samples.byKey.get(key) ?? []).slice(-42);
  const rates = kept.slice(2).map((sample, i) => (sample.total - kept[i].total) / (sample.at - kept[i].at));
  const top = Math.max(...rates) * 1.15;
  if (rates.length < 2 || top === 0) return null;
  const line = rates.map((value, i) => `${i ? 'L' : 'M'}${(100 * i / (rates.length - 1)).toFixed(1)} ${(100 - 100 * value / top).toFixed(1)}`).join('');
  return h('svg.spark', {viewBox: '0 0 100 100', preserveAspectRatio: 'none', 'aria-hidden': 'true'},
    h('path.area', {d: `${line}V100H0Z`}), h('path.line', {d: line}));
}
