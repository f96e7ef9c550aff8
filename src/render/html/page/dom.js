// Building elements. Text only ever becomes a text node: nothing on this page parses HTML.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** Characters that would reorder or hide the text around them. */
const STEERING = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]|[^\P{Cc}\n\t\r]/gu;

/** @param {string} text */
export function visible(text) {
  return text.replace(STEERING, (found) => `<U+${found.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);
}

/**
 * An element, as in `h("span.badge.high", { title }, "high")`.
 * @param {string} selector
 * @param {Record<string, string | boolean | undefined | ((event: Event) => unknown)>} [attributes]
 * @param {(Child | Child[])[]} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value) element.setAttribute(name, value === true ? "" : value);
  }
  return append(element, children);
}

/**
 * Replaces the children of `element`.
 * @param {HTMLElement} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  return append(element, children);
}

/**
 * Like `fill`, but does nothing if the text would stay the same, so that a selection in it lasts.
 * @param {HTMLElement} element
 * @param {(Child | Child[])[]} children
 */
export function refill(element, ...children) {
  const next = h("div", {}, ...children);
  if (next.textContent !== element.textContent) element.replaceChildren(...next.childNodes);
}

/**
 * Like `fill`, but the children that stay are not touched, so they keep their focus.
 * @param {HTMLElement} element
 * @param {HTMLElement[]} children
 */
export function arrange(element, children) {
  /** @type {Set<Element>} */
  const wanted = new Set(children);
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  let next = element.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else element.insertBefore(child, next);
  }
}

/** @param {HTMLElement} element @param {(Child | Child[])[]} children */
function append(element, children) {
  for (const child of children.flat()) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(visible(String(child)));
  }
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @param {string} title @param {string} [advice] */
export function emptyState(title, advice) {
  return h("div.empty", {}, h("strong", {}, title), advice && h("p", {}, advice));
}

/**
 * @param {string[]} header Names that begin with `>` are of numeric columns.
 * @param {Child[][]} rows
 */
export function table(header, rows) {
  const kind = (/** @type {number} */ column) => (header[column]?.startsWith(">") ? ".number" : "");
  const head = h(
    "tr",
    {},
    header.map((name, column) => h(`th${kind(column)}`, {}, name.replace(">", ""))),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, column) => h(`td${kind(column)}`, {}, cell)),
    ),
  );
  return h("div.scrolls", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}
