// Who works on what.

// ranges writes ascending numbers as "0–3, 7".
function ranges(numbers) {
  const runs = [];
  for (const n of numbers) {
    if (runs.at(-1)?.[1] === n - 1) runs.at(-1)[1] = n;
    else runs.push([n, n]);
  }
  return runs.map(([first, last]) => first === last ? first : `${first}–${last}`).join(', ');
}

function instancesView(status) {
  const [shown, more] = fold('instances', status.instances, 6);
  return section('instances', 'Instances', status.instances.length > 0 && `${plural(status.instances.length, 'instance')} · ${plural(status.shards.length, 'shard')}`,
    !shown.length && blank('None has joined yet.'),
    shown.map(instance => {
      const owned = (items, noun, of = '') => {
        const numbers = (items ?? []).flatMap((item, i) => item.owner === instance.name ? [i] : []);
        return numbers.length > 0 && h('span', `${noun}${numbers.length > 1 ? 's' : ''} `, h('b', ranges(numbers)), of);
      };
      const work = [...status.sources.map(source => owned(source.partitions, 'partition', ` of ${source.name}`)), owned(status.shards, 'shard')].filter(Boolean);
      return h('.instance', h('h3', instance.name, h('span.aside', instance.host.replace(/^\//, ''))),
        h('p.work', work.length ? work : h('span', 'no work')));
    }), more);
}
