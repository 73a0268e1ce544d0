// Views describe elements with h, and render makes the document match. A string only ever becomes a text node or an
// attribute's value, so that keys, values and names cannot turn into markup.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

// h("span.soft", {title}, children...) describes an element. The attribute "style" is an object of CSS properties.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  attributes.class = [...classes, attributes.class].filter(Boolean).join(" ") || undefined;
  return new View(tag, attributes, children);
}

class View {
  constructor(tag, attributes, children) {
    Object.assign(this, { tag, attributes, children });
  }
}

// render changes only what differs, so that a selection, a tooltip or a scroll position survives an update.
export function render(parent, ...children) {
  let node = parent.firstChild;
  for (const view of children.flat(Infinity)) {
    if (view === null || view === undefined || view === false) continue;
    const isText = !(view instanceof View);
    if (!node || node.localName !== (isText ? undefined : view.tag)) {
      const made = isText ? document.createTextNode("") : create(view.tag, parent);
      node ? node.replaceWith(made) : parent.append(made);
      node = made;
    }
    if (!isText) update(node, view);
    else if (node.data !== String(view)) node.data = view;
    node = node.nextSibling;
  }
  while (node?.nextSibling) node.nextSibling.remove();
  node?.remove();
}

function create(tag, parent) {
  return tag === "svg" || parent.namespaceURI === SVG ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

const rendered = new WeakMap();

function update(element, { attributes, children }) {
  const before = rendered.get(element) ?? {};
  rendered.set(element, attributes);
  for (const name in { ...before, ...attributes }) {
    const value = attributes[name];
    if (name === "style") {
      // The Content-Security-Policy forbids the style attribute, but not its object.
      for (const property in { ...before.style, ...value }) element.style.setProperty(property, value?.[property] ?? "");
    } else if (value === undefined) element.removeAttribute(name);
    else if (value !== before[name]) element.setAttribute(name, value);
  }
  render(element, children);
}

export const empty = (...words) => h("div.empty", h("p", words));
