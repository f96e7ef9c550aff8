// The lines of a diff, as numbered and highlighted rows. In a large diff, those far from the screen
// are plain text instead, which is cheap and which the browser can still search.

import { codeRow, highlighter } from "./code.js";
import { arrange, h } from "./dom.js";

/**
 * @typedef {{ text: string, old: number, new: number }} Line A side that lacks it has 0, as both do for a heading.
 * @typedef {object} Marks What the filter has added to the lines of a file.
 * @property {Map<Line, HTMLElement[]>} cards Each follows its line.
 * @property {Set<Line>} flagged
 * @property {Set<Line>} matched
 * @property {string[]} words
 */

/** @type {Marks} */
export const NO_MARKS = { cards: new Map(), flagged: new Set(), matched: new Set(), words: [] };

/** @param {Hunk[]} hunks @returns {Line[]} */
export function diffLines(hunks) {
  return hunks.flatMap(({ old_start, new_start, heading, lines }) => {
    let [nextOld, nextNew] = [old_start, new_start];
    const numbered = lines.split("\n").map((line) => {
      return { text: line.slice(1), old: line[0] === "+" ? 0 : nextOld++, new: line[0] === "-" ? 0 : nextNew++ };
    });
    return [{ text: `@@ −${old_start} +${new_start} @@ ${heading}`, old: 0, new: 0 }, ...numbered];
  });
}

/** @param {string} path @param {Line[]} lines */
export function diffRows(path, lines, { flagged, matched, words } = NO_MARKS) {
  const highlight = highlighter(path);
  return lines.map((line) => {
    if (!line.old && !line.new) return codeRow(".heading", ["", ""], [line.text]);
    const kind = (line.old ? (line.new ? "" : ".removed") : ".added") + (flagged.has(line) ? ".flagged" : "");
    const code = highlight(line.text, matched.has(line) ? words : []);
    return codeRow(kind, [line.old || "", line.new || ""], code);
  });
}

/** Sets the height that `element` has until it is first drawn. @param {HTMLElement} element @param {number} rows */
export function reserveRows(element, rows) {
  element.style.containIntrinsicHeight = `auto ${rows * 20}px`;
}

/** Some consecutive lines, with the cards that follow them. */
export class LineBlock {
  #marks = NO_MARKS;
  /** @type {HTMLElement[] | null} Null while it is plain text. */
  #rows = null;
  element = h("div.lines");

  /** @param {string} path @param {Line[]} lines @param {boolean} isLazy It has rows only near the screen. */
  constructor(path, lines, isLazy) {
    this.path = path;
    this.lines = lines;
    reserveRows(this.element, lines.length);
    this.#draw(!isLazy);
    this.element.addEventListener("contentvisibilityautostatechange", (event) => {
      const { skipped } = /** @type {ContentVisibilityAutoStateChangeEvent} */ (event);
      if (isLazy && skipped === Boolean(this.#rows)) this.#draw(!skipped);
    });
  }

  /** @param {Marks} marks */
  mark(marks) {
    const before = this.#marks;
    this.#marks = marks;
    const hasCards = this.lines.some((line) => marks.cards.has(line) || before.cards.has(line));
    if (this.#rows || hasCards) this.#draw(Boolean(this.#rows));
  }

  /** @param {Line} line */
  rowOf(line) {
    if (!this.#rows) this.#draw(true);
    return this.#rows?.[this.lines.indexOf(line)];
  }

  /** @param {boolean} asRows */
  #draw(asRows) {
    const rows = asRows ? diffRows(this.path, this.lines, this.#marks) : null;
    const plain = (/** @type {Line[]} */ lines) => h("div.plain", {}, lines.map(({ text }) => `${text}\n`).join(""));
    /** @type {HTMLElement[]} */
    let parts = [];
    let start = 0;
    this.lines.forEach((line, index) => {
      const [cards = [], end] = [this.#marks.cards.get(line), index + 1];
      if (!cards.length && end < this.lines.length) return;
      parts = parts.concat(rows?.slice(start, end) ?? plain(this.lines.slice(start, end)), cards);
      start = end;
    });
    this.#rows = rows;
    arrange(this.element, parts);
  }
}
