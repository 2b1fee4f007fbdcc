// All that is wrong, or worth knowing. Each is {tone, headline, detail, remedy, link}.

const partitionsOf = status => status.sources.flatMap(source => source.partitions ?? []);
const totalLag = status => partitionsOf(status).reduce((sum, p) => sum + p.lag, 0);
const firingIn = status => status.alerts.reduce((sum, alert) => sum + alert.matched, 0);
const isUnsure = alert => calendar.now - alert.asOf > 15000 || Boolean(alert.error || alert.catchingUp || alert.unavailable);

// How long rejects and a lost instance stay in the headline.
const recent = 5 * 60000;

// waiting returns the nodes in a state, those with the oldest window first.
const waiting = (status, state) =>
  status.nodes.filter(node => node.wait?.state === state).sort((a, b) => (a.wait.window?.[1] ?? 1e16) - (b.wait.window?.[1] ?? 1e16));

// problemsOf lists the gravest first. It is never empty.
function problemsOf(status) {
  if (isCutOff()) {
    return [{tone: 'bad', headline: `Weir has not answered ${since(page.answered, Date.now())}`, detail: 'What is below is from before then.',
      remedy: 'See whether this instance runs, or open the page of another.'}];
  }
  const finders = status.outage ? [savedJobProblem, outageProblem] : [savedJobProblem, alertProblem, rejectProblem, senderProblem, silentProblem, goneProblem,
    groupProblem, heldProblem, unreadyProblem, unsureProblem, backfillProblem, shardProblem, inputProblem];
  const tones = ['bad', 'warn', 'info', 'good'], found = finders.flatMap(find => find(status) || []).sort((a, b) => tones.indexOf(a.tone) - tones.indexOf(b.tone));
  return found.filter((problem, i) => i === 0 || problem.tone !== 'good');
}

const savedJobProblem = ({mistakes}) => mistakes &&
  {tone: 'bad', headline: 'The saved job has mistakes', detail: 'They are listed above.', remedy: 'Mend them, and save the file again.'};

const outageProblem = ({outage}) => ({
  tone: 'bad', headline: `${outage.refused ? 'Kafka refuses Weir' : 'Cannot reach Kafka'} ${outage.earlier ? since(outage.since).replace('since', 'since at least') : since(outage.since)}`,
  detail: sentence(outage.cause),
  remedy: outage.refused ? 'Check Weir’s credentials and ACLs.' : 'Check the brokers and the network. The job goes on by itself once they are back, and loses nothing.',
});

function groupsText(status, {node, fields, rows, matched}) {
  const {key} = status.nodes.find(other => other.name === node);
  return key?.length > 0 && [' for ', name(groupText(key.map(field => rows[0][fields.indexOf(field)])).slice(0, 80)), matched > 1 && ` and ${count(matched - 1)} more`];
}

function alertProblem(status) {
  const firing = status.alerts.filter(alert => alert.matched), n = firingIn(status);
  return n > 0 && {
    tone: 'bad', headline: `${status.alerts.some(isUnsure) ? 'At least ' : ''}${plural(n, 'alert')} ${n === 1 ? 'is' : 'are'} firing`,
    detail: [listed(firing.map(alert => alert.node)), firing.length > 1 ? ' fire' : [' fires', groupsText(status, firing[0])], '.'],
    remedy: `Open ${n === 1 ? 'it' : 'one'} to see the rows behind it.`,
    link: firing.length === 1 ? nodeLink(firing[0].node) : sectionLink('alerts'),
  };
}

const rejectRemedies = {
  decode: 'Mend the producer, or the source’s format and fields.', late: 'Raise the source’s lateness, or find the producer that is behind.',
  future: 'Check the producer’s clock, and the layout of the time.', eval: 'Guard the expression, as with try_cast.', send: 'Check what the target accepts.',
};

function rejectProblem({rejects, now}) {
  const link = '#/rejects', [cause] = rejects.causes ?? [];
  if (rejects.error && rejects.unread) {
    return {tone: 'warn', headline: 'There are rejects that the page cannot read', detail: sentence(rejects.error), remedy: rejects.error.includes('AUTHORIZATION') && 'Grant Weir’s user Read on it.', link};
  }
  if (!cause) return null;
  const about = {detail: ['The last, by ', listed(cause.nodes), ': ', sentence(cause.examples[0].error)], remedy: rejectRemedies[cause.reason] ?? 'Look at the examples.', link};
  // A producer that commits each record by itself leaves a marker between any two.
  const worst = rejects.failing?.find(({rejected, of}) => rejected === of || rejected >= 10 && rejected >= 0.45 * of);
  if (worst) {
    const what = worst.rejected === worst.of ? 'Every recent record' : `${count(worst.rejected)} of the last ${count(worst.of)} records`;
    return {...about, tone: 'bad', headline: [`${what} of `, name(worst.source), worst.rejected === worst.of ? ' was rejected' : ' were rejected']};
  }
  return now - cause.examples[0].time < recent &&
    {...about, tone: 'warn', headline: `${rejects.unread ? 'At least ' : ''}${plural(rejects.total, 'record')} rejected, the last ${ago(cause.examples[0].time)}`};
}

const senderProblem = ({senders}) => senders.filter(sender => sender.error).map(sender => ({
  tone: 'bad', headline: [name(sender.node), ` cannot be sent to ${sender.target}`], detail: sentence(sender.error),
  remedy: 'Check that target. Its rows wait in the topic, and Weir keeps trying.', link: sectionLink('senders'),
}));

const shardsOf = (status, owner) => status.shards.flatMap((shard, i) => shard.owner === owner ? [i] : []);

const silentProblem = status => status.instances.filter(instance => instance.silent).map(instance => ({
  tone: 'warn', headline: ['Instance ', name(instance.name), ` has not answered ${since(instance.silent)}`],
  detail: `The page lacks the rows of ${numbered('shard', shardsOf(status, instance.name))}.`, link: sectionLink('instances'),
  remedy: 'If it is dead or frozen, the others take over when its session times out. If it runs, check its WEIR_HTTP_ADVERTISE and token.',
}));

const goneProblem = status => status.gone.filter(gone => !gone.stopped && status.now - gone.at < 2 * recent && status.instances.length < gone.among).map(gone => ({
  tone: 'warn', headline: ['Instance ', name(gone.name), ` has been gone ${since(gone.at)}`], detail: whereShardsWent(status, gone),
  remedy: 'It left without handing over. Look at its log, and start it again.', link: sectionLink('instances'),
}));

function groupProblem(status) {
  const missing = status.sources.filter(source => !source.partitions);
  if (missing.length) {
    return {tone: 'warn', headline: ['Waiting for the topic ', listed(missing.map(source => source.topic))], detail: 'It does not exist yet.', remedy: 'Create it, and the job starts.'};
  }
  if (!status.instances.length) return {tone: 'warn', headline: 'No instance is at work yet', detail: 'None has joined the job’s group.', remedy: 'If that lasts, look at the log.'};
  return status.rebalancing && {tone: 'info', headline: 'The instances are sharing out the work', detail: 'One has come or gone. Partitions that move pause for a moment.'};
}

function heldProblem(status) {
  const held = waiting(status, 'held'), isBehind = node => waitedOn(status, node.wait)[1].condition === 'behind';
  if (!held.length || groupProblem(status)) return null;
  const node = held.find(other => !isBehind(other)) ?? held[0], {wait} = node, [source, p] = waitedOn(status, wait);
  const stuck = held.filter(other => other.wait.source === wait.source && other.wait.partition === wait.partition);
  const catchingUp = p.condition === 'behind' && status.now - p.heard < 5000;
  return {
    tone: catchingUp ? 'info' : 'warn', headline: [catchingUp && 'Catching up. ', partitionName(source, p), ` is holding ${heldBack(node)}`], link: sectionLink('time'),
    detail: [whyHeld(source, p, wait), wait.others && ` ${plural(wait.others, 'more partition')} ${wait.others > 1 ? 'hold' : 'holds'} it too.`,
      ' ', listed(stuck.map(other => other.name)), stuck.length > 1 ? ' are waiting.' : ' is waiting.'],
  };
}

const unreadyProblem = status => status.unready && !groupProblem(status) &&
  {tone: 'warn', headline: 'This instance is not ready', detail: sentence(status.unready), remedy: 'If that lasts, look at its log.'};

function unsureProblem(status) {
  const unsure = status.alerts.filter(isUnsure);
  return unsure.length > 0 && {
    tone: unsure.some(alert => alert.error || alert.unavailable) && !groupProblem(status) ? 'warn' : 'info', link: sectionLink('alerts'),
    headline: ['It is not known what fires in ', listed(unsure.map(alert => alert.node))], detail: whyUnsure(unsure[0]),
  };
}

const backfillProblem = ({backfills}) => backfills.length > 0 && {
  tone: 'info', headline: [listed(backfills.map(backfill => backfill.node)), ` ${backfills.length > 1 ? 'are' : 'is'} catching up on history`],
  detail: `${sentence(backfillText(backfills[0]))} The other nodes go on meanwhile.`, link: sectionLink('backfills'),
};

function shardProblem(status) {
  const unowned = shardsOf(status, undefined), behind = status.shards.findIndex(shard => shard.behind);
  if (groupProblem(status)) return null;
  if (unowned.length) return {tone: 'warn', headline: `No instance has ${numbered('shard', unowned)}`, detail: 'Those groups’ results wait until one takes over.', remedy: 'Start an instance.'};
  return behind >= 0 && {
    tone: 'info', headline: `Catching up. Shard ${behind} is behind`,
    detail: [name(status.shards[behind].owner), ` has ${plural(status.shards[behind].lag, 'message')} of the shuffle still to merge, or is restoring its state.`],
  };
}

function inputProblem(status) {
  const partitions = partitionsOf(status), [quiet] = waiting(status, 'quiet'), link = sectionLink('time');
  if (groupProblem(status) || waiting(status, 'held').length) return null;
  if (partitions.some(p => p.condition === 'behind')) {
    return {tone: 'info', headline: 'Catching up', detail: `${plural(totalLag(status), 'record')} are still to be read.`, remedy: 'If that grows, add an instance.', link};
  }
  const lost = partitions.filter(p => ['unassigned', 'leaderless', 'blocked'].includes(p.condition));
  if (lost.length) return {tone: 'warn', headline: `${plural(lost.length, 'partition')} cannot be read`, detail: 'The list of partitions says why.', link};
  if (partitions.every(p => p.eventTime == null) && !status.nodes.some(node => node.kind === 'source' && node.count > 0)) {
    return {tone: 'info', headline: 'Waiting for the first record', detail: ['Nothing has come from ', listed(status.sources.map(source => source.topic)), ' yet.']};
  }
  const stood = `Event time has stood still ${since(Math.max(...partitions.map(p => p.moved ?? p.heard ?? 0)))}.`;
  if (quiet) {
    return {tone: quiet.wait.overdue ? 'warn' : 'info', headline: `Event time has stopped, and the ${period(...quiet.wait.window)} window is still open`,
      detail: [stood, ' ', whenQuietEnds(status, quiet.wait)], link};
  }
  if (!status.rejects.asOf) return {tone: 'info', headline: 'Counting the rejects', detail: 'Nothing else is wrong.'};
  if (waiting(status, 'closed').length && !waiting(status, 'open').length) return {tone: 'good', headline: 'Nothing is wrong. All windows are closed', detail: `${stood} Waiting for newer records.`};
  const waitsFor = waiting(status, 'open').length ? ', and none is holding a window open' : '';
  return {tone: 'good', headline: 'Nothing is wrong. Results are up to date', detail: `Every partition is read as records arrive${waitsFor}.`};
}
