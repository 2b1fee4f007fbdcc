// The top of the page: one sentence on the job, and its figures.

const partitionsOf = status => status.sources.flatMap(source => source.partitions ?? []);
const firingIn = status => status.alerts.reduce((sum, alert) => sum + alert.total, 0);

// waiting returns the nodes in a state, those with the oldest window first.
const waiting = (status, state) =>
  status.nodes.filter(node => node.wait?.state === state).sort((a, b) => (a.wait.window?.[1] ?? 1e16) - (b.wait.window?.[1] ?? 1e16));

// verdict returns the tone, headline and detail of the gravest thing that is so.
function verdict(status) {
  if (status.error) return ['bad', 'Kafka does not answer', status.error];
  const missing = status.sources.filter(source => !source.partitions);
  if (missing.length) return ['warn', ['Waiting for the topic ', listed(missing.map(source => source.topic))], 'It does not exist yet. The job starts once it does.'];
  if (!status.instances.length) return ['warn', 'No instance is at work yet', 'None has joined the job’s group.'];
  if (status.rebalancing) return ['info', 'The instances are sharing out the work', 'One has come or gone. Partitions that move pause for a moment.'];
  return heldVerdict(status) ?? shardVerdict(status) ?? inputVerdict(status);
}

function heldVerdict(status) {
  const held = waiting(status, 'held'), isBehind = node => waitedOn(status, node.wait)[1].condition === 'behind';
  if (!held.length) return null;
  const node = held.find(other => !isBehind(other)) ?? held[0], {wait} = node, [source, p] = waitedOn(status, wait);
  const stuck = held.filter(other => other.wait.source === wait.source && other.wait.partition === wait.partition);
  const catchingUp = p.condition === 'behind' && status.now - p.heard < 5000;
  return [
    catchingUp ? 'info' : 'warn',
    [catchingUp && 'Catching up. ', partitionName(source, p), ` is holding ${heldBack(node)}`],
    [whyHeld(source, p, wait), wait.others && ` ${plural(wait.others, 'more partition')} ${wait.others > 1 ? 'hold' : 'holds'} it too.`,
      ' ', listed(stuck.map(other => other.name)), stuck.length > 1 ? ' are waiting.' : ' is waiting.'],
  ];
}

function shardVerdict(status) {
  const unowned = status.shards.findIndex(shard => !shard.owner), behind = status.shards.findIndex(shard => shard.behind);
  if (unowned >= 0) return ['warn', `Shard ${unowned} has no instance`, 'The results of its groups wait until one takes it over.'];
  if (behind < 0) return null;
  const {owner, lag} = status.shards[behind];
  return ['info', `Catching up. Shard ${behind} is behind`, [name(owner), ` has ${plural(lag, 'message')} of the shuffle still to merge, or is restoring its state.`]];
}

function inputVerdict(status) {
  const partitions = partitionsOf(status), [quiet] = waiting(status, 'quiet');
  if (partitions.some(p => p.condition === 'behind')) return ['info', 'Catching up', `${plural(totalLag(status), 'record')} are still to be read.`];
  const lost = partitions.filter(p => ['unassigned', 'leaderless', 'blocked'].includes(p.condition));
  if (lost.length) return ['warn', `${plural(lost.length, 'partition')} cannot be read`, 'The list of partitions below says why.'];
  if (partitions.every(p => p.eventTime == null)) {
    const cause = status.rejects.causes[0];
    if (cause) return ['bad', 'Every record so far was rejected', cause.examples[0].error];
    return ['info', 'Waiting for the first record', ['Nothing has come from ', listed(status.sources.map(source => source.topic)), ' yet.']];
  }
  const stood = `Event time has stood still ${since(Math.max(...partitions.map(p => p.moved ?? p.heard ?? 0)))}.`;
  if (quiet) {
    return ['info', `The input is quiet, and the ${period(...quiet.wait.window)} window is still open`, [stood, ' ', whenQuietEnds(status, quiet.wait)]];
  }
  if (waiting(status, 'closed').length && !waiting(status, 'open').length) {
    return ['good', 'All windows are closed', `${stood} Waiting for newer records.`];
  }
  const waitsFor = waiting(status, 'open').length ? ', and none is holding a window open' : '';
  return ['good', 'Results are up to date', `Every partition is read as records arrive${waitsFor}.`];
}

const totalLag = status => partitionsOf(status).reduce((sum, p) => sum + p.lag, 0);

function verdictView(status) {
  const [tone, headline, detail] = verdict(status);
  return h('section.verdict', {class: tone, id: 'verdict'},
    h('.say', h('h2', headline), h('p', detail), status.unready && h('p.unready', `This instance is not ready: ${status.unready}`)),
    !status.error && figuresView(status));
}

function figuresView(status) {
  const figure = (to, label, value, tone, spark) => h('a.figure', {href: `#${to}`, class: tone}, h('span', label), h('strong', value), spark);
  const rejected = rate(rejectsKey, 60000), firing = firingIn(status);
  return h('.figures',
    figure('graph', 'Records in', perTime(rate(inputKey)) || '–', '', sparkline(inputKey)),
    figure('time', 'Lag', compact(totalLag(status))),
    figure('rejects', 'Rejects', rejected ? perTime(rejected) : compact(status.rejects.total) + (status.rejects.whole ? '' : '+'), rejected ? 'warn' : ''),
    status.alerts.length ? figure('alerts', 'Alerts firing', count(firing), firing ? 'bad' : '') :
      figure('instances', 'Instances', count(status.instances.length)));
}
