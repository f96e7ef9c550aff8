// The filter that the Findings and Diff tabs share: what passes it, and its controls.

import { STATE_NAMES, cardText, stateOf } from "./card.js";
import { byId, fill, h } from "./dom.js";
import { counted } from "./format.js";

/** @typedef {import("./address.js").Filter} Filter */

const SEVERITIES = ["critical", "high", "medium", "low"];
/** The options of each menu, as values and their names. */
const MENUS = /** @type {const} */ ([
  ["state", { ...STATE_NAMES, any: "Any state" }],
  ["severity", { low: "Any severity", medium: "Medium and up", high: "High and up", critical: "Critical" }],
  ["category", { "": "Any category", bug: "Bug", security: "Security", performance: "Performance", rule: "Rule" }],
]);

/** @type {WeakMap<Finding, string>} */
const searchTexts = new WeakMap();

/** @param {Filter} filter */
export function wordsOf({ q }) {
  return q.toLowerCase().split(/\s+/).filter(Boolean);
}

/**
 * The lines of the file at `path` that a word such as `cart.py:4` or `cart.py:4-7` names, if it does.
 * @param {string} word
 * @param {string} path
 */
export function linesNamed(word, path) {
  const [, name = "", first, last = first] = word.match(/^(.*?):(\d+)(?:-(\d+))?(?::\d*)?$/) ?? [];
  return first && path.toLowerCase().endsWith(name) ? { first: Number(first), last: Number(last) } : null;
}

/** @param {Finding} finding @param {string} word */
function mentions(finding, word) {
  const text = searchTexts.get(finding) ?? cardText(finding).toLowerCase();
  searchTexts.set(finding, text);
  const isAt = (/** @type {Place} */ { path, line, end_line }) => {
    const named = linesNamed(word, path);
    return named && named.first <= end_line && line <= named.last;
  };
  return text.includes(word) || [finding, ...(finding.also ?? []), ...(finding.evidence ?? [])].some(isAt);
}

/** @param {Finding} finding */
function rank(finding) {
  return SEVERITIES.indexOf(finding.severity);
}

/** @param {Finding} finding @param {Filter} filter */
function passesMenus(finding, { state, severity, category }) {
  const isKind = ["any", stateOf(finding)].includes(state) && ["", finding.category].includes(category);
  return isKind && rank(finding) <= SEVERITIES.indexOf(severity);
}

/** The filter as its controls have it. @returns {Filter} */
export function chosenFilter() {
  const value = (/** @type {string} */ id) => byId(id).value;
  return { q: value("search"), state: value("state"), severity: value("severity"), category: value("category") };
}

/**
 * Shows `filter` in its controls, and returns the findings that pass it, most severe first.
 * Each option counts what choosing it would list.
 * @param {Finding[]} findings
 * @param {Filter} filter
 * @param {() => void} clear
 */
export function applyFilter(findings, filter, clear) {
  const words = wordsOf(filter);
  const mentioned = findings.filter((finding) => words.every((word) => mentions(finding, word)));
  if (byId("search").value !== filter.q) byId("search").value = filter.q;
  for (const [name, options] of MENUS) {
    const menu = byId(name);
    Object.entries(options).forEach(([value, label], index) => {
      const count = mentioned.filter((finding) => passesMenus(finding, { ...filter, [name]: value })).length;
      const option = menu.children[index] ?? menu.appendChild(h("option"));
      const isEverything = label.startsWith("Any");
      Object.assign(option, { value, text: isEverything ? label : `${label} (${count})` });
    });
    menu.value = filter[name];
  }

  const passed = mentioned.filter((finding) => passesMenus(finding, filter));
  const countOpen = (/** @type {Finding[]} */ all) => all.filter(({ state }) => state === "open").length;
  const hidden = countOpen(findings) - countOpen(passed);
  fill(
    byId("filtered-out"),
    `The filter hides ${counted(hidden, "open finding")}.`,
    h("button.small", { click: clear }, "Clear the filter"),
  ).hidden = hidden === 0;
  return passed.sort((a, b) => rank(a) - rank(b));
}
