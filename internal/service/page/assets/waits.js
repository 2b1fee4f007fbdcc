// Why a window is still open, in words.

function waitedOn(status, wait) {
  const source = status.sources.find(s => s.name === wait.source);
  return [source, source.partitions[wait.partition]];
}

const partitionName = (source, partition) => [`Partition ${partition.label ?? partition.index} of `, name(source.name)];
const heldBack = ({wait, step}) => wait.window ? `the ${period(...wait.window)} window open` : step ? 'every window open' : 'results back';

// heldSince is when the partition last showed what it now lacks.
const heldSince = p => p.condition === 'stale' || p.condition === 'live' ? p.moved : p.heard;

function whyHeld(source, p, wait) {
  const trails = wait.trails >= 1000 ? `, and is ${duration(wait.trails)} behind the others in event time` : '';
  const release = wait.overdue ? [' ', overdueText(p, wait)] : wait.until ? ` If it stays silent, it turns idle and lets go ${soon(wait.until)}.` :
    [' With ', idleNever(), ', only a newer record ends the wait.'];
  const lastRead = p.heard ? ` It was last read at ${moment(p.heard)}, ${ago(p.heard)}.` : '';
  switch (p.condition) {
    case 'silent': return [`It has had no record ${since(p.heard)}${trails}.`, release];
    case 'empty': return [`It has not had one valid record, and has been silent ${since(p.heard)}.`, release];
    case 'stale': return p.eventTime == null ? 'It gets records, but none has had a valid time. Look at the rejects.' :
      `Its event time has stood at ${moment(p.eventTime)} ${since(p.moved)}${trails}. What it gets is no newer, or is rejected.`;
    case 'behind': return [name(p.owner), ` has ${plural(p.lag, 'record')} of it still to read${trails}.`, calendar.now - p.heard > 5000 && lastRead];
    case 'blocked': return `A producer's open transaction hides its newest records.${lastRead}`;
    case 'unassigned': return `No instance is reading it.${lastRead}`;
    case 'leaderless': return `No broker leads it.${lastRead}`;
    default: return `It is read to its end, but its records are ${duration(wait.trails)} older than the others'. Check the clock and the delay of its producer.`;
  }
}

const overdueText = (p, wait) =>
  [`It should have turned idle ${ago(wait.until)}, but `, name(p.owner), ' has not reported that. See whether that instance is stuck, or cut off from Kafka.'];

function whenQuietEnds(status, wait) {
  const [source, p] = waitedOn(status, wait);
  if (wait.overdue) return [partitionName(source, p), ' holds it. ', overdueText(p, wait)];
  if (p.condition === 'stale') return [partitionName(source, p), ' holds it: it gets records that are no newer or are rejected, so it does not turn idle.'];
  if (wait.until) return `Unless a newer record comes, the clock closes it ${soon(wait.until)}.`;
  return [name(wait.source), ' has ', idleNever(), ', so only a newer record closes it.'];
}

// waitNote is the line under a node's name.
function waitNote(status, node) {
  const {wait} = node;
  switch (wait?.state) {
    case 'held': {
      const [source, p] = waitedOn(status, wait);
      return h('p.wait', {class: p.condition === 'behind' ? '' : 'warn'}, partitionName(source, p), ` holds ${heldBack(node)}`,
        p.condition !== 'behind' && p.condition !== 'live' && heldSince(p) ? `, ${since(heldSince(p))}` : '');
    }
    case 'quiet': return h('p.wait', `${period(...wait.window)} is open, and event time has stopped. `, whenQuietEnds(status, wait));
    case 'open': return wait.window && h('p.wait', `${period(...wait.window)} is open`);
    case 'closed': return h('p.wait', 'No window is open');
    default: return null;
  }
}

const idleNever = () => h('code', page.status.inGo ? 'Idle: -1' : 'idle: never');
