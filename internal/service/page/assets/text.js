// Numbers, durations and times in words. Times are in the job's zone, as in its rows.

const count = n => n.toLocaleString('en-US');
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

const compactFormat = new Intl.NumberFormat('en-US', {notation: 'compact', maximumSignificantDigits: 3});

function compact(n) {
  const size = Math.abs(n);
  return size >= 1e15 || size > 0 && size < 1e-4 ? n.toExponential(1).replace('e+', 'e') : compactFormat.format(n).replace('K', 'k');
}

const sentence = text => text.replace(/^[a-z](?=[a-z]* )/, first => first.toUpperCase()).replace(/([^.!?…])$/, '$1.');

function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Number((n / 1024 ** power).toPrecision(power ? 3 : 4))}\u00a0${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

function perTime(perSecond) {
  if (perSecond == null) return '';
  if (perSecond > 0 && perSecond < 0.95) return `${Math.max(Math.round(perSecond * 60), 1)}/min`;
  return `${compact(Math.round(perSecond))}/s`;
}

function duration(ms) {
  const s = Math.max(Math.round(ms / 1000), 0);
  const pair = (big, bigUnit, small, smallUnit) => `${Math.floor(big)}\u00a0${bigUnit}` + (small >= 1 && big < 10 ? ` ${Math.floor(small)}\u00a0${smallUnit}` : '');
  if (s < 60) return `${s}\u00a0s`;
  if (s < 3600) return pair(s / 60, 'min', s % 60, 's');
  if (s < 86400) return pair(s / 3600, 'h', s % 3600 / 60, 'min');
  return pair(s / 86400, 'd', s % 86400 / 3600, 'h');
}

const calendar = {zone: null, format: null, now: 0};

function setCalendar(zone, now) {
  calendar.now = now;
  if (zone === calendar.zone) return;
  const formatIn = timeZone => new Intl.DateTimeFormat('sv', {timeZone, dateStyle: 'short', timeStyle: 'medium'}); // Swedish writes ISO dates
  try {
    Object.assign(calendar, {format: formatIn(zone), zone});
  } catch {
    Object.assign(calendar, {format: formatIn('UTC'), zone: 'UTC'});
  }
}

const dayAndTime = ms => calendar.format.format(ms).split(' ');

// moment leaves out the day only if it is that of a moment beside it.
function moment(ms, sameDayAs) {
  const [day, time] = dayAndTime(ms);
  return sameDayAs != null && day === dayAndTime(sameDayAs)[0] ? time : `${day} ${time}`;
}

// period names whole days by the first and the last that they have.
function period(start, end) {
  const [[firstDay], [lastDay]] = [dayAndTime(start), dayAndTime(end - 1)], startsDay = ms => dayAndTime(ms - 1)[0] !== dayAndTime(ms)[0];
  if (startsDay(start) && startsDay(end)) return firstDay === lastDay ? firstDay : `${firstDay} – ${lastDay}`;
  const trim = start % 60000 || end % 60000 ? text => text : text => text.slice(0, -3);
  const fraction = ms => (end - start) % 1000 ? (((ms % 1000) + 1000) % 1000 / 1000).toFixed(3).slice(1) : '';
  return `${trim(moment(start))}${fraction(start)}\u2060–\u2060${trim(moment(end, start))}${fraction(end)}`;
}

const ago = ms => `${duration(calendar.now - ms)} ago`;
const since = (ms, now = calendar.now) => `since ${moment(ms)} (${duration(now - ms)})`;
const soon = ms => ms - calendar.now < 1000 ? 'any moment now' : `in ${duration(ms - calendar.now)}`;

// listed joins a few names, and counts the rest.
function listed(names, few = 3) {
  const shown = names.slice(0, names.length > few ? few - 1 : few).map(name);
  if (names.length > shown.length) shown.push(`${count(names.length - shown.length)} more`);
  return shown.map((item, i) => [i === 0 ? '' : i === shown.length - 1 ? ' and ' : ', ', item]);
}
