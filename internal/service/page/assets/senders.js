// What goes on beside the job's own work: senders, and backfills.

const sendersView = senders => senders.length > 0 && section('senders', 'Senders', null, senders.map(({node, target, lag, error}) => h('.instance',
  h('h3', h('a', {href: nodeLink(node)}, node), h('span.aside', `to ${target}`), pill(error ? 'bad' : 'good', error ? 'failing' : 'sending')),
  h('p.work', h('span', 'lag ', h('b', plural(lag, 'offset')))), error && h('p.wait.bad', sentence(error)))));

const backfillShare = ({left, total}) => total > 0 ? Math.min(Math.max(1 - left / total, 0), 1) : 0;

const backfillText = backfill => backfill.total > 0 && backfill.left === 0 ? 'all is read, and the last rows are being written' :
  `${Math.floor(100 * backfillShare(backfill))}% of ${plural(backfill.total, 'record')} read${backfill.timeLeft >= 0 ? `, about ${duration(backfill.timeLeft)} left` : ''}`;

const backfillsView = backfills => backfills.length > 0 && section('backfills', 'Backfills', null, backfills.map(backfill => h('.instance',
  h('h3', h('a', {href: nodeLink(backfill.node)}, backfill.node), h('span.aside', backfillText(backfill))),
  h('progress', {max: 1, value: backfillShare(backfill), 'aria-label': `Backfill of ${backfill.node}`}))));
