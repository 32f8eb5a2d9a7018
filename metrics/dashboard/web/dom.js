// Builds elements. Nothing here or elsewhere parses a string as markup.

/**
 * @param {string} spec a tag name with classes, as in "td.number.dim"
 * @param {...Child} children
 */
export function el(spec, ...children) {
  const [tag = "div", ...classes] = spec.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number>} attributes
 */
export function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes, ...children) {
  const node = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  node.append(...children);
  return node;
}

/** @param {string} id */
export function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} id
 * @param {...Child} children
 */
export function conversationLink(id, ...children) {
  return set(el("a", ...children), { href: `#${new URLSearchParams({ conversation: id })}` });
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {...Child} children
 */
export function card(title, aside, ...children) {
  return el("section.card", el("div.heading", el("h2", title), aside), ...children);
}

/** @param {...[colour: string, label: string]} entries */
export function legend(...entries) {
  return el("div.legend", ...entries.map(([colour, label]) => el("span", el(`i.swatch.${colour}`), label)));
}

/**
 * A bar that fills a share of its track.
 * @param {number} share
 * @param {string} colour
 */
export function meter(share, colour) {
  const fill = el(`i.${colour}`);
  fill.style.width = `${100 * share}%`;
  return el("span.meter", fill);
}

/**
 * @param {string[]} names the headings of the columns of text
 * @param {string[]} figures those of the columns of figures that follow
 * @param {HTMLElement[]} rows
 */
export function table(names, figures, rows) {
  const head = el("tr", ...names.map((name) => el("th", name)), ...figures.map((name) => el("th.number", name)));
  return el("div.scroll", el("table", el("thead", head), el("tbody", ...rows)));
}
