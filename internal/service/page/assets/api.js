// Requests. The token lives in this tab's session storage, and travels only in a header.

class NeedsToken extends Error {}

// An Exact is a number as it was written. JavaScript's own would round a 64-bit integer or a decimal.
class Exact {
  constructor(text) {
    this.text = text;
    this.value = Number(text);
  }
}

const tokens = {
  get() {
    try { return this.given ?? sessionStorage.getItem('weir-token'); } catch { return null; }
  },
  set(token) {
    this.given = token;
    try { sessionStorage.setItem('weir-token', token); } catch { /* it then lasts until a reload */ }
  },
};

const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function parseExactly(text) {
  const marked = text.replace(stringOrNumber, token => token[0] === '"' ? token : `{"":"${token}"}`);
  return JSON.parse(marked, (_, value) => typeof value?.[''] === 'string' ? new Exact(value['']) : value);
}

async function send(path, options) {
  const token = tokens.get();
  const response = await fetch(path, {headers: token ? {Authorization: `Bearer ${token}`} : {}, signal: AbortSignal.timeout(6000), ...options});
  if (response.status === 401) throw new NeedsToken(await response.text());
  if (!response.ok) throw new Error(await response.json().then(body => body.error, () => `the server answered ${response.status}`));
  return response;
}

// ask returns the answer twice: with plain numbers, and with exact ones for users' data.
async function ask(path, options) {
  const text = await (await send(path, options)).text();
  return [JSON.parse(text), parseExactly(text)];
}

async function askStatus() {
  const [status, exact] = await ask(currentPlace().screen === 'node' ? 'api/page?sizes' : 'api/page');
  status.alerts?.forEach((alert, i) => { alert.rows = exact.alerts[i].rows; });
  return {instances: [], gone: [], sources: [], shards: [], alerts: [], senders: [], backfills: [], ...status};
}

// The last answers for rows, by their paths. A screen is drawn from these, and so says which it wants.
const answers = new Map();
const rowsPath = (node, request) => withParameters(`api/page/${encodeURIComponent(node.name)}`, request);

// rowsOf returns the last answer, if there is one. While it is wanted, it is asked for again after each status.
function rowsOf(node, request, wanted) {
  const path = rowsPath(node, request);
  if (wanted && !answers.has(path)) answers.set(path, {});
  const known = answers.get(path);
  if (wanted && !known.asking && !isCutOff() && (known.round !== page.round || known.rows?.asOf === 0)) askRows(known, path);
  return known?.rows;
}

async function askRows(known, path) {
  Object.assign(known, {asking: true, round: page.round});
  try {
    const [plain, exact] = await ask(path);
    known.rows = {...plain, rows: exact.rows, chart: plain.chart && {...plain.chart, lines: exact.chart.lines}};
  } catch (error) {
    known.rows = {asOf: calendar.now, error: error.message};
  }
  known.asking = false;
  render();
}

const renew = (node, request) => askRows(answers.get(rowsPath(node, request)), rowsPath(node, {...request, now: 1}));

function forgetOldAnswers() {
  for (const [path, known] of answers) if (page.round - known.round > 120) answers.delete(path);
}

// The mark at the start tells a spreadsheet that the file is UTF-8.
async function download(node, request) {
  const response = await send(rowsPath(node, {...request, chart: null, format: 'csv'}), {signal: null});
  return {blob: new Blob(['\ufeff', await response.blob()], {type: 'text/csv'}), partial: response.headers.get('Weir-Partial') === 'true'};
}
