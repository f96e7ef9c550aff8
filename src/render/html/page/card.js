// One finding: its claim, its code, its fix and its verdict.

import { codeRow, highlighter } from "./code.js";
import { copyButton } from "./copy.js";
import { h, visible } from "./dom.js";
import { placeName } from "./format.js";
import { codeBlock, prose, withCode } from "./prose.js";

/**
 * @typedef {{ buttons: HTMLElement[], panel: HTMLElement, hasPatch: boolean }} Decision
 * @typedef {object} CardActions A saved file has only the first.
 * @property {(finding: Finding) => void} switchTab
 * @property {(finding: Finding) => void} [ask]
 * @property {(finding: Finding) => Decision | null} [decide]
 */

export const STATE_NAMES = { open: "Open", rejected: "Rejected", fixed: "Fixed", declined: "Dismissed" };
const STANDINGS = { ...STATE_NAMES, merged: "Merged" };
const VERDICTS = { ...STANDINGS, open: "Confirmed", rejected: "Rejected by the verifier" };

/**
 * A merged finding lives on in another, so it does not count as rejected.
 * @param {Finding} finding
 * @returns {keyof typeof STANDINGS}
 */
export function stateOf({ state, same_as }) {
  return same_as && state === "rejected" ? "merged" : state;
}

/**
 * A function that gives the card of a finding. Cards are reused, so that a finding that arrives does
 * not disturb one being read.
 * @param {CardActions} actions
 * @param {string} switchLabel
 */
export function cardsWith(actions, switchLabel) {
  /** @type {WeakMap<Finding, HTMLElement>} */
  const cards = new WeakMap();
  return (/** @type {Finding} */ finding, /** @type {boolean} */ withExcerpt) => {
    const element = cards.get(finding) ?? card(finding, actions, switchLabel, withExcerpt);
    cards.set(finding, element);
    return element;
  };
}

/** @param {HTMLElement} element A card. @returns {import("./scroll.js").Stop} */
export function cardStop(element) {
  return { element, spot: { finding: element.dataset.finding } };
}

/** All that a card says, but for line numbers. @param {Finding} finding */
export function cardText(finding) {
  const { severity, title, code, excerpt, body, rule, reason, suggestion, also = [], evidence = [] } = finding;
  const paths = [finding, ...also, ...evidence].map(({ path }) => `${path}:`);
  const ifOpen = finding.state === "open" ? [suggestion, ...finding.caveats] : [];
  return [severity, title, ...paths, ...facts(finding), code, excerpt?.text, body, rule, reason, ...ifOpen].join("\n");
}

/** @param {Finding} finding */
function facts(finding) {
  const { id, category, reviewer, state, source, verified } = finding;
  const basis = source === "check" ? "built-in check" : verified ? "verified" : "unverified";
  const standing = state === "open" ? basis : STANDINGS[stateOf(finding)].toLowerCase();
  return [category, ...(reviewer ? [`${reviewer} reviewer`] : []), standing, id];
}

/**
 * @param {Finding} finding
 * @param {CardActions} actions
 * @param {string} switchLabel
 * @param {boolean} withExcerpt False where the diff already shows the code.
 */
function card(finding, { switchTab, ask, decide }, switchLabel, withExcerpt) {
  const { severity, state, suggestion } = finding;
  const isOpen = state === "open";
  const decision = isOpen ? decide?.(finding) : null;
  const places = (/** @type {string} */ label, /** @type {Place[] | undefined} */ all) =>
    all?.length
      ? remark(
          label,
          all.map((place) => h("code", {}, placeName(place))),
        )
      : null;
  return h(
    `article.card.finding.${isOpen ? severity : "closed"}`,
    { tabindex: "0", "aria-label": visible(finding.title), "data-finding": finding.id },
    h("header", {}, h(`span.badge.${severity}`, {}, severity), h("h3", {}, withCode(finding.title))),
    h(
      "div.meta",
      {},
      h("span.path", {}, placeName(finding)),
      facts(finding).map((fact) => h("span", {}, fact)),
      h(
        "span.actions",
        {},
        h("button.small", { click: () => switchTab(finding) }, switchLabel),
        ask && h("button.small", { click: () => ask(finding) }, "Ask about it"),
        decision?.buttons,
      ),
    ),
    withExcerpt && excerpt(finding),
    h(
      "div.body",
      {},
      h("div.prose", {}, prose(finding.prose)),
      finding.rule && remark("Rule", [finding.rule]),
      places("Also at", finding.also),
      places("Evidence", finding.evidence),
      finding.reason && remark(isOpen && !finding.verified ? "Reason" : VERDICTS[stateOf(finding)], withCode(finding.reason)),
      isOpen && finding.caveats.map((caveat) => h("p.caveat", {}, caveat)),
      isOpen && suggestion !== null && !decision?.hasPatch && fix(finding, suggestion),
      decision?.panel,
    ),
  );
}

/** @param {string} label @param {(Node | string)[]} content */
function remark(label, content) {
  return h("p.remark", {}, h("b", {}, label), content);
}

/** @param {Finding} finding */
function excerpt({ path, line, end_line, code, anchor, outdated, excerpt }) {
  const highlight = highlighter(path);
  if (outdated) return code && h("div.body", {}, remark("The code as it was", []), codeBlock(code, path));
  if (anchor === "unfound") return code && codeBlock(code, path);
  const { first_line, text } = excerpt ?? { first_line: line, text: code };
  const rows = text.split("\n").map((text, index) => {
    const number = first_line + index;
    return codeRow(number >= line && number <= end_line ? ".flagged" : "", [number], highlight(text));
  });
  return text && h("div.listing", {}, rows);
}

/** @param {Finding} finding @param {string} suggestion */
function fix({ path, line, code }, suggestion) {
  const highlight = highlighter(path);
  const rows = (/** @type {string} */ kind, /** @type {string} */ text) =>
    text ? text.split("\n").map((text, index) => codeRow(kind, [line + index], highlight(text))) : [];
  return h(
    "div.fix",
    {},
    h("header", {}, "Suggested fix", copyButton("Copy fix", suggestion)),
    h("div.listing", {}, rows(".removed", code), rows(".added", suggestion)),
  );
}
