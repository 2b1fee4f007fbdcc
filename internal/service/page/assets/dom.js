// The page is described anew from its state, and patched in place, so that selections, focus and scrolling
// survive. An element is made anew when its key changes. A string only ever becomes a text node: nothing is parsed as markup.

const svgTags = new Set(['svg', 'path', 'rect']);

// h('td.number', {title}, child, …) describes an element. Children may be nested in lists, or be absent.
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const attributes = rest[0]?.constructor === Object && !rest[0].tag ? rest.shift() : {};
  const children = rest.flat(Infinity).filter(child => child || child === 0);
  return {tag: tag || 'div', attributes: {...attributes, class: [...classes, attributes.class].filter(Boolean).join(' ')}, children};
}

function patch(parent, children) {
  children.forEach((child, i) => {
    let node = parent.childNodes[i];
    if (!node || node.localName !== child.tag || node.described?.key !== child.attributes?.key) {
      const fresh = !child.tag ? new Text() :
        svgTags.has(child.tag) ? document.createElementNS('http://www.w3.org/2000/svg', child.tag) : document.createElement(child.tag);
      if (node) node.replaceWith(fresh);
      else parent.append(fresh);
      node = fresh;
    }
    if (child.tag) {
      setAttributes(node, child.attributes);
      if (!child.attributes['data-drawn']) patch(node, child.children);
    } else if (node.data !== String(child)) {
      node.data = child;
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function setAttributes(element, attributes) {
  const before = element.described ?? {};
  for (const name of Object.keys({...before, ...attributes})) {
    const value = attributes[name];
    if (value === before[name] || name === 'key') continue;
    if (name.startsWith('on')) element[name] = value ?? null;
    else if (name === 'style') element.style.cssText = value ?? '';
    else if (value == null || value === false || value === '') element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
  element.described = attributes;
}

const section = (id, title, aside, ...body) =>
  h('section.card', {id}, h('header', h('h2', title), aside && h('span.aside', aside)), body);

const blank = (...text) => h('p.blank', text);
const name = text => h('b.name', text);
const pill = (tone, text) => h('span.pill', {class: tone}, text);

// isInView reports whether an element was in sight, or nearly, when the page was last drawn.
function isInView(id) {
  const box = document.getElementById(id)?.getBoundingClientRect();
  if (!box) render();
  return Boolean(box) && box.bottom > -200 && box.top < innerHeight + 400;
}

// What the reader has unfolded or chosen, by a key.
const choices = new Map();

function choose(key, value) {
  choices.set(key, value);
  render();
}

// fold returns the first items of a long list, and a button for the rest.
function fold(key, items, few) {
  if (items.length <= few + 1) return [items, null];
  const open = choices.get(key);
  return [
    open ? items : items.slice(0, few),
    h('button.more', {'aria-expanded': String(Boolean(open)), onclick: () => choose(key, !open)}, open ? 'Show fewer' : `Show ${count(items.length - few)} more`),
  ];
}
