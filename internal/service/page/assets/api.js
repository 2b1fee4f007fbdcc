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

// ask returns the answer twice: with plain numbers, and with exact ones for users' data.
async function ask(path) {
  const token = tokens.get();
  const response = await fetch(path, {headers: token ? {Authorization: `Bearer ${token}`} : {}, signal: AbortSignal.timeout(15000)});
  const text = await response.text();
  if (response.status === 401) throw new NeedsToken(text);
  const plain = JSON.parse(text);
  if (!response.ok) throw new Error(plain.error);
  return [plain, parseExactly(text)];
}

async function askStatus() {
  const [status, exact] = await ask('api/page');
  status.alerts?.forEach((alert, i) => Object.assign(alert, {firing: exact.alerts[i].firing, ended: exact.alerts[i].ended}));
  return {instances: [], sources: [], shards: [], alerts: [], ...status};
}

async function askWritten(node) {
  const [written, exact] = await ask(`api/page/${encodeURIComponent(node.name)}`);
  return {...written, rows: exact.rows, chart: written.chart && {...written.chart, columns: exact.chart.columns}};
}

async function askCurrent(node) {
  const [{fields, next, unavailable}, {rows}] = await ask(`api/reports/${encodeURIComponent(node.name)}?limit=50&partial=true`);
  return {fields, rows: rows.map(row => fields.map(field => row[field])), more: next !== null, unavailable};
}
