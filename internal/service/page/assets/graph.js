// The job's graph. The browser lays the nodes out, in columns or on a narrow screen as a tree, and the edges
// are drawn to where they ended up.

// More leaves of one node than this share a box and an edge.
const mostLeavesApart = 5;

function layersOf(nodes) {
  const named = new Map(nodes.map(node => [node.name, node])), depths = new Map(), order = new Map();
  const readers = node => nodes.filter(other => other.inputs?.includes(node.name));
  const read = new Set(nodes.flatMap(node => node.inputs ?? [])), isLeaf = node => !read.has(node.name);
  const depthOf = node => {
    if (!depths.has(node)) depths.set(node, Math.max(-1, ...(node.inputs ?? []).map(input => depthOf(named.get(input)))) + 1);
    return depths.get(node);
  };
  const visit = node => {
    if (order.has(node) || node.inputs?.some(input => !order.has(named.get(input)))) return;
    order.set(node, order.size);
    readers(node).sort((a, b) => isLeaf(a) - isLeaf(b)).forEach(visit);
  };
  nodes.forEach(visit);

  const layers = [], bundleOf = node => isLeaf(node) && node.inputs ? String(node.inputs) : node;
  const bundles = new Map();
  for (const node of order.keys()) bundles.set(bundleOf(node), [...bundles.get(bundleOf(node)) ?? [], node]);
  for (const members of bundles.values()) {
    for (const box of members.length > mostLeavesApart ? [members] : members.map(node => [node])) {
      (layers[depthOf(box[0])] ??= []).push({nodes: box, order: order.get(box[0])});
    }
  }
  return layers.map(layer => layer.sort((a, b) => a.order - b.order));
}

function nodeView(status, node, placing) {
  const alert = status.alerts.find(other => other.node === node.name), firing = alert?.matched, backfill = status.backfills.find(other => other.node === node.name);
  const held = node.wait?.state === 'held' && waitedOn(status, node.wait)[1].condition !== 'behind';
  const unsent = status.senders.some(sender => sender.node === node.name && sender.error);
  return h('a.node', {
    ...placing, href: nodeLink(node.name), 'data-node': node.name,
    class: [node.kind, firing || unsent ? 'bad' : held ? 'warn' : '', rateOf(node) > 0 && node.kind !== 'alert' ? 'flowing' : ''].join(' ').trim(),
  },
    h('b', node.name),
    h('span.kind', node.kind === 'view' && !node.changing ? 'view' : kindText(node), node.like === 'report' && node.window && ` · ${node.window}`),
    h('span.rate', firing ? `${count(firing)} firing` : unsent ? 'not sent' : backfill ? `backfill ${Math.floor(100 * backfillShare(backfill))}%` : held ? 'held' :
      alert ? isUnsure(alert) ? 'unknown' : 'calm' : perTime(rateOf(node))));
}

function graphView(status) {
  const layers = layersOf(status.nodes).map((layer, depth) => h('.layer', {class: layer.some(box => box.nodes.length > 1) ? 'wide' : ''},
    layer.map(({nodes, order}) => {
      const placing = {style: `order:${order};--depth:${Math.min(depth, 6)}`, 'data-inputs': JSON.stringify(nodes[0].inputs ?? [])};
      if (nodes.length === 1) return nodeView(status, nodes[0], placing);
      const firing = nodes.filter(node => status.alerts.some(alert => alert.node === node.name && alert.matched));
      const [shown, more] = fold(`bundle ${nodes[0].name}`, [...new Set([...firing, ...nodes])], Math.max(12, firing.length));
      return h('.bundle', placing, shown.map(node => nodeView(status, node)), more);
    })));
  return section('graph', 'Flow', 'records read, and rows written',
    h('.scroll', h('.graph', h('svg.edges', {'data-drawn': true, 'aria-hidden': 'true'}), layers)));
}

function drawEdges() {
  const graph = document.querySelector('.graph');
  if (!graph) return;
  const origin = graph.getBoundingClientRect(), isTree = getComputedStyle(graph).flexDirection === 'column';
  const boxOf = element => {
    const {left, right, top, bottom} = element.getBoundingClientRect();
    return {left: left - origin.left, right: right - origin.left, bottom: bottom - origin.top, middle: Math.min((top + bottom) / 2, top + 25) - origin.top};
  };
  const named = new Map([...graph.querySelectorAll('[data-node]')].map(element => [element.dataset.node, element]));
  const edges = [...graph.querySelectorAll('[data-inputs]')].flatMap(element => JSON.parse(element.dataset.inputs).map(input => {
    const from = boxOf(named.get(input)), to = boxOf(element), bend = to.left - Math.min((to.left - from.right) / 2, 40);
    const start = Math.max(from.right, 2 * bend - to.left);
    return h('path', {
      class: named.get(input).classList.contains('flowing') ? 'flowing' : '',
      d: isTree ? `M${from.left + 9} ${from.bottom}V${to.middle - 6}q0 6 6 6H${to.left}` :
        `M${from.right} ${from.middle}H${start}C${bend} ${from.middle} ${bend} ${to.middle} ${to.left} ${to.middle}`,
    });
  }));
  patch(graph.querySelector('.edges'), edges);
}
