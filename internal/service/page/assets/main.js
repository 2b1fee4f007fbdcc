// The page's state, its frame, and the loop that polls.

const pace = 1000;
const page = {status: null, misses: 0, locked: null, paused: false, timer: null, asking: false, frame: null};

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
  if (status && !locked) {
    const firing = firingIn(status);
    document.title = `${firing ? `(${firing}) ` : ''}${status.job} · Weir`;
    if (!status.error) refreshCardsInView(status, true);
  }
}

// One miss is no news: "weir dev" drops its connections at a reload.
const isCutOff = () => page.misses > 1;

function topView() {
  const {status, locked, paused} = page;
  const togglePause = () => { page.paused = !paused; poll(); render(); };
  return h('header.top', h('.inner',
    h('svg.logo', {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, h('rect', {width: 24, height: 24, rx: 6}), h('path', {d: 'M4 7.5h6c4 0 3 5 7 5h3M4 12h4c4 0 3 5 7 5h5'})),
    h('span.brand', 'Weir'),
    status && !locked && [h('h1', {title: status.job}, status.job), h('span.clock', `${moment(status.now)} ${calendar.zone}`)],
    !locked && (isCutOff() ? h('span.live.off', {role: 'alert'}, 'Weir does not answer') :
      h('button.live', {class: paused ? 'paused' : '', title: paused ? 'Go on' : 'Pause', onclick: togglePause}, paused ? 'Paused' : 'Live'))));
}

function jobView(status) {
  const alerts = !status.error && alertsView(status), carded = status.nodes.filter(hasCard);
  const results = () => h('.results', carded.map(node => cardView(status, node)));
  const others = () => h('.row.split', rejectsView(status), instancesView(status)); // many results would bury them
  return h('main', {class: isCutOff() ? 'stale' : ''},
    h('.notices', status.mistakes && h('section.card.mistakes', {role: 'alert'}, h('h2', 'The saved job has mistakes'), h('pre', status.mistakes))),
    verdictView(status),
    h('.row', {class: alerts ? 'split' : ''}, graphView(status), alerts),
    !status.error && [timeView(status), carded.length > 6 ? [others(), results()] : [results(), others()]],
    h('footer.version', `Weir ${status.version}`));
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
    if (!status.error && status.epoch !== samples.epoch) cards.clear(); // it may be another job now
    Object.assign(page, {status, misses: 0, locked: null});
    setCalendar(status.zone, status.now);
    noteCounts(status);
  } catch (error) {
    if (error instanceof NeedsToken) page.locked = error.message;
    else page.misses++;
  }
  page.asking = false;
  if (!page.locked) page.timer = setTimeout(poll, Math.max(pace - (performance.now() - began), pace / 4));
  if (!page.locked && !page.misses && !page.status.error) refreshCardsInView(page.status);
  paint();
}

document.addEventListener('visibilitychange', poll);
addEventListener('resize', render);
addEventListener('scroll', () => page.status && !page.locked && !page.status.error && refreshCardsInView(page.status, true), {passive: true});
poll();
