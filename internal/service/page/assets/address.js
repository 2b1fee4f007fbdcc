// All that the reader has chosen to see is in the address, after the #, so that it can be shared and gone back from.

function currentPlace() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/), [screen, node = ''] = path.split('/');
  return {screen: screen || 'job', node: new URLSearchParams(`n=${node}`).get('n'), parameters: new URLSearchParams(query)};
}

// withParameters takes null for a parameter to leave out, and a list for one that repeats.
function withParameters(path, changes, kept = []) {
  const parameters = new URLSearchParams(kept);
  for (const [key, value] of Object.entries(changes)) {
    parameters.delete(key);
    for (const one of [value].flat()) if (one != null) parameters.append(key, one);
  }
  return parameters.size ? `${path}?${parameters}` : path;
}

const sectionLink = id => `#/?at=${id}`;
const nodeLink = (node, parameters = {}) => withParameters(`#/node/${encodeURIComponent(node)}`, parameters);

// changedLink keeps the rest of the address, but for the place among the pages.
const changedLink = changes => withParameters(location.hash.split('?')[0], {after: null, before: null, ...changes}, currentPlace().parameters);

function go(link) {
  location.hash = link;
}

// keyFilters pick the rows that have the same values as one in some fields.
const keyFilters = (names, fields, row) => names.filter(field => fields.includes(field)).flatMap(field => {
  const cell = row[fields.indexOf(field)], text = cell instanceof Exact ? cell.text : String(cell);
  if (Array.isArray(cell)) return [];
  return JSON.stringify(cell == null ? [field, 'is null', ''] : text.length > 250 && text.endsWith('…') ? [field, 'contains', text.slice(0, -1)] : [field, '=', text]);
});

// historyLink leads to all that a node has written for a row's key.
const historyLink = (node, fields, row) =>
  node.written && node.key?.length > 0 && nodeLink(node.name, {tab: 'written', range: 'all', where: keyFilters(node.key, fields, row)});

// behindLink leads from an alert's row to those of the node that it watches.
function behindLink(status, alert, fields, row) {
  const watched = status.nodes.find(node => node.name === alert.inputs[0]), where = keyFilters(alert.key ?? [], fields, row);
  return nodeLink(watched.name, watched.window && watched.written ? {tab: 'written', range: 'all', where} : {where});
}
