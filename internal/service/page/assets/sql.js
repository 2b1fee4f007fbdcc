// In "weir dev": a query on the job's nodes, which is run again as their input grows.

const trial = {asked: null, answer: null, running: false, due: 0, typing: null};

function sqlScreen(status, {parameters}) {
  if (!status.triesSQL) return h('section.card', blank('Queries can be tried only in ', h('code', 'weir dev'), '.'));
  const source = status.nodes.find(node => node.kind === 'source');
  const sql = parameters.get('q') ?? `select *\nfrom "${source.name}"\nlimit 10`, view = parameters.get('name') || 'my_view';
  runTrial(sql, view);
  const {answer} = trial;
  // Typing replaces the address, so that going back does not undo it letter by letter.
  const apply = form => {
    clearTimeout(trial.typing);
    if (!form.isConnected) return;
    history.replaceState(null, '', withParameters('#/sql', {q: form.elements.sql.value, name: form.elements.view.value || null}));
    render();
  };
  const typed = ({target}) => {
    clearTimeout(trial.typing);
    trial.typing = setTimeout(apply, 500, target.form);
  };
  return [
    h('form.card.trial', {id: 'sql', key: page.visits, oninput: typed, onsubmit: event => { event.preventDefault(); trial.due = 0; apply(event.target); }},
      h('header', h('h2', {tabindex: -1}, 'Try SQL'), h('span.aside', 'on all the input so far, as you type')),
      h('textarea', {
        name: 'sql', id: 'query', rows: 7, spellcheck: 'false', autocapitalize: 'off', 'aria-label': 'Query', 'aria-describedby': 'fault', 'aria-invalid': answer?.error && 'true',
        onkeydown: event => { if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) event.target.form.requestSubmit(); },
      }, sql),
      h('div', {id: 'fault', role: 'alert'}, answer?.error && [faultView(answer.error), answer.offset != null && h('button.more', {type: 'button', onclick: () => pointAt(answer.offset)}, 'Go to the place')]),
      h('.finder', h('button.plain', 'Run'), h('label', 'Name of the view', h('input', {name: 'view', value: parameters.get('name'), placeholder: 'my_view'}))),
      h('p.wait', 'It can read ', status.nodes.map((node, i) => [i > 0 && ', ', h('a.link', {href: nodeLink(node.name)}, node.name)]), '.')),
    h('div', answer?.fields && !answer.error && trialRowsView(answer)),
    h('div', answer && !answer.error && keepView(answer)),
  ];
}

// faultView lets the message wrap, and not the lines that quote the query.
function faultView(error) {
  const [message, ...quoted] = error.split('\n');
  return h('.fault', h('p', message.replace(/^query:(\d+):(\d+): /, 'Line $1, column $2: ')), quoted.length > 0 && h('pre', quoted.join('\n')));
}

function trialRowsView({fields, rows, total, notes}) {
  const described = fields.map((field, i) => ({name: field, kind: rows.some(row => row[i] instanceof Exact) ? 'number' : 'text'}));
  return h('section.card.rows', {id: 'rows'}, h('header', h('h2', 'Result'), h('span.aside', total > rows.length ? `the first ${rows.length} of ${plural(total, 'row')}` : plural(total, 'row'))),
    tableView({name: 'the query', like: 'stream'}, described, {fields, rows}, {}), notes?.map(note => h('pre.wait.warn', note)));
}

function keepView({text, unsaved}) {
  const copy = async () => {
    getSelection().selectAllChildren(document.querySelector('#keep pre')); // a page without HTTPS has no clipboard, but for localhost
    await navigator.clipboard?.writeText(text).then(() => choose('copied', text), () => {});
  };
  return section('keep', 'Add it to the job', null, text ? [
    h('pre.sql', text), h('p.wait', h('button.plain', {onclick: copy}, choices.get('copied') === text ? 'Copied' : 'Copy'), ' If the job has ', h('code', 'views'), ' already, put it under those.'),
  ] : h('pre.wait.warn', `A job cannot keep this query running:\n${unsaved}`));
}

function pointAt(byteOffset) {
  const box = document.getElementById('query'), at = new TextDecoder().decode(new TextEncoder().encode(box.value).slice(0, byteOffset)).length;
  box.focus();
  box.setSelectionRange(at, at + (box.value.slice(at).match(/^\w+/)?.[0].length ?? 1));
}

// runTrial repeats a query after ten times as long as it took, so that it leaves the job most of the machine.
async function runTrial(sql, view) {
  const asked = JSON.stringify({sql, name: view}), began = performance.now();
  if (trial.running || asked === trial.asked && (began < trial.due || page.paused && trial.due)) return;
  Object.assign(trial, {running: true, asked});
  try {
    const [plain, exact] = await ask('api/page', {method: 'POST', body: asked, signal: AbortSignal.timeout(45000)});
    trial.answer = {...plain, rows: (exact.rows ?? []).map(row => plain.fields.map(field => row[field]))};
  } catch (error) {
    trial.answer = {error: error.message};
  }
  Object.assign(trial, {running: false, due: performance.now() + Math.max(10 * (performance.now() - began), pace)});
  render();
}
