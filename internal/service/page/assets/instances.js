// Who works on what, and who has gone.

// numbered writes ascending numbers as "shards 0–3, 7".
function numbered(noun, numbers) {
  const runs = [];
  for (const n of numbers) {
    if (runs.at(-1)?.[1] === n - 1) runs.at(-1)[1] = n;
    else runs.push([n, n]);
  }
  return `${noun}${numbers.length > 1 ? 's' : ''} ${runs.map(([first, last]) => first === last ? first : `${first}–${last}`).join(', ')}`;
}

function whereShardsWent(status, gone) {
  const owners = [...new Set(gone.shards.map(shard => status.shards[shard]?.owner))];
  return !owners.length ? 'It had no shards.' : owners.map(owner =>
    [`Its ${numbered('shard', gone.shards.filter(shard => status.shards[shard]?.owner === owner))} went to `, owner ? name(owner) : 'nobody yet', '. ']);
}

function instancesView(status) {
  const sorted = status.instances.toSorted((a, b) => Boolean(b.silent) - Boolean(a.silent));
  const [shown, more] = fold('instances', sorted, 6);
  const [stopped, moreStopped] = fold('stopped', status.gone.filter(gone => gone.stopped).reverse(), 3);
  const goneView = gone => h('.instance', h('h3', gone.name, gone.stopped ? pill('', 'stopped') : pill('warn', 'gone'), h('span.aside', since(gone.at))),
    h('p.aside', whereShardsWent(status, gone)));
  return section('instances', 'Instances', status.instances.length > 0 && `${plural(status.instances.length, 'instance')} · ${plural(status.shards.length, 'shard')}`,
    !shown.length && blank('None has joined yet.'),
    status.gone.filter(gone => !gone.stopped).map(goneView), shown.map(instance => instanceView(status, instance)), more, stopped.map(goneView), moreStopped);
}

function instanceView(status, instance) {
  const part = (noun, numbers, after = '') => numbers.length > 0 && h('span', h('b', numbered(noun, numbers)), after);
  const partitions = source => (source.partitions ?? []).filter(p => p.owner === instance.name).map(p => p.index);
  const standbys = warm => Object.entries(instance.standbys ?? {}).filter(([, is]) => is === warm).map(([shard]) => Number(shard));
  const work = [
    ...status.sources.map(source => part('partition', partitions(source), ` of ${source.name}`)), part('shard', shardsOf(status, instance.name)),
    part('standby', standbys(true), ', warm'), part('standby', standbys(false), ', catching up'),
  ].filter(Boolean);
  return h('.instance', h('h3', instance.name, h('span.aside', instance.host.replace(/^\//, '')), instance.silent && pill('warn', 'does not answer')),
    h('p.work', work.length ? work : h('span', 'no work')));
}
