// The page's state, its frame, and the loop that polls.

const pace = 1000;
const page = {status: null, round: 0, visits: 0, arriving: true, answered: 0, misses: 0, locked: null, paused: false, timer: null, asking: false, frame: null};

function render() {
  page.frame ??= requestAnimationFrame(paint);
}

function paint() {
  cancelAnimationFrame(page.frame);
  page.frame = null;
  const {status, locked} = page;
  patch(document.getElementById('page'), [topView(), locked ? tokenView() : status ? jobView(status) : h('main')]);
  drawEdges();
  widenCards();
  if (!status || locked) return;
  const firing = firingIn(status), trouble = problemsOf(status)[0].tone === 'bad';
  document.title = `${firing ? `(${firing}) ` : trouble ? '(!) ' : ''}${currentPlace().node ? `${currentPlace().node} · ` : ''}${status.job} · Weir`;
  if (page.arriving) arrive();
}

// arrive takes the eyes and the keyboard to a new screen, or to the part that the address names.
function arrive() {
  const part = document.getElementById(currentPlace().parameters.get('at')), heading = (part ?? document.querySelector('main > .screen'))?.querySelector('h2');
  page.arriving = false;
  if (part) part.scrollIntoView();
  else scrollTo(0, 0);
  if (!heading || page.visits === 0) return;
  heading.tabIndex = -1;
  heading.focus({preventScroll: true});
}

// One miss is no news: "weir dev" drops its connections at a reload.
const isCutOff = () => page.misses > 1 || page.misses > 0 && Date.now() - page.answered > 5000;

function topView() {
  const {status, locked, paused} = page;
  const togglePause = () => { page.paused = !paused; poll(); render(); };
  return h('header.top', h('.inner',
    h('svg.logo', {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, h('rect', {width: 24, height: 24, rx: 6}), h('path', {d: 'M4 7.5h6c4 0 3 5 7 5h3M4 12h4c4 0 3 5 7 5h5'})),
    h('span.brand', 'Weir'),
    status && !locked && [h('h1', h('a', {href: '#/'}, status.job)), status.triesSQL && h('a.link', {href: '#/sql'}, 'Try SQL'), h('span.clock', `${moment(status.now)} ${calendar.zone}`)],
    !locked && (isCutOff() ? h('span.live.off', {role: 'alert'}, 'Weir does not answer') :
      h('button.live', {class: paused ? 'paused' : '', 'aria-label': paused ? 'Paused. Go on' : 'Live. Pause', onclick: togglePause}, paused ? 'Paused' : 'Live'))));
}

function jobView(status) {
  const place = currentPlace(), screen = {node: nodeScreen, sql: sqlScreen, rejects: () => !status.outage && rejectsView(status, true)}[place.screen];
  const isOwn = ['node', 'sql', 'rejects'].includes(place.screen);
  return h('main',
    h('.notices', status.mistakes && h('section.card.mistakes', {role: 'alert'}, h('h2', 'The saved job has mistakes'), h('pre', status.mistakes))),
    verdictView(status, isOwn),
    h('.screen', {key: `${place.screen} ${place.node}`, class: isCutOff() ? 'stale' : ''},
      isOwn ? [h('a.back', {href: '#/'}, '← The whole job'), screen(status, place)] : overview(status)),
    h('footer.version', `Weir ${status.version}`));
}

function overview(status) {
  if (status.outage) return graphView(status);
  const alerts = alertsView(status), carded = status.nodes.filter(hasCard).sort((a, b) => (a.called === 'output') - (b.called === 'output'));
  const results = h('.results', carded.map(node => cardView(status, node)));
  const others = h('.row.split', rejectsView(status), h('.stack', instancesView(status), sendersView(status.senders))); // many results would bury them
  return [
    h('.row', {class: alerts ? 'split' : ''}, graphView(status), alerts), h('.notices', backfillsView(status.backfills)),
    timeView(status), carded.length > 6 ? [others, results] : [results, others],
  ];
}

function tokenView() {
  const submit = event => {
    event.preventDefault();
    tokens.set(event.target.querySelector('input').value.trim());
    poll();
  };
  const unset = page.locked.startsWith('set ');
  return h('main', h('form.card.token', {onsubmit: submit},
    h('h2', 'This job needs a token'),
    unset ? h('p', 'Start Weir with ', h('code', 'WEIR_HTTP_TOKEN'), ' set. Without one, the page is served only on loopback, as localhost or by its IP address.') : [
      h('label', {for: 'token'}, 'Enter the value of ', h('code', 'WEIR_HTTP_TOKEN'), '. It is kept until this tab is closed.'),
      h('input', {id: 'token', type: 'password', autocomplete: 'current-password', autofocus: true, required: true, pattern: '[ -~]+'}),
      h('p.refused', {role: 'alert'}, tokens.get() && 'That is not the token.'),
      h('button', 'Open'),
    ]));
}

async function poll() {
  clearTimeout(page.timer);
  if (page.asking || page.paused || document.hidden) return;
  const began = performance.now();
  page.asking = true;
  try {
    const status = await askStatus();
    if (!status.outage && status.epoch !== samples.epoch) [answers, histories].forEach(kept => kept.clear()); // it may be another job now
    Object.assign(page, {status, round: page.round + 1, answered: Date.now(), misses: 0, locked: null});
    forgetOldAnswers();
    setCalendar(status.zone, status.now);
    noteCounts(status);
  } catch (error) {
    if (error instanceof NeedsToken) page.locked = error.message;
    else page.misses++;
  }
  page.asking = false;
  if (!page.locked) page.timer = setTimeout(poll, Math.max(pace - (performance.now() - began), pace / 4));
  paint();
}

document.addEventListener('visibilitychange', poll);
addEventListener('resize', render);
addEventListener('scrollend', render);
addEventListener('hashchange', ({oldURL, newURL}) => {
  const screenOf = url => new URL(url).hash.split('?')[0], focused = document.activeElement, form = focused?.form?.className;
  page.visits++;
  page.arriving = screenOf(oldURL) !== screenOf(newURL) || currentPlace().parameters.has('at');
  paint();
  if (form && !focused.isConnected) document.querySelector(`form.${form} [name="${focused.name}"], form.${form} button`)?.focus();
});
poll();
