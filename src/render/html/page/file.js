// One file of the Diff tab: its labels, its lines, and its findings in place.

import { arrange, fill, h } from "./dom.js";
import { linesNamed } from "./filter.js";
import { KIND_NAMES, STATUS_NAMES } from "./format.js";
import { LineBlock, NO_MARKS, diffLines, reserveRows } from "./lines.js";

/** @typedef {import("./lines.js").Line} Line */

const BLOCK_LINES = 50;
/** A longer diff is folded, unless it holds a finding or a match. */
const LONG_DIFF = 1500;

export class FileView {
  /** The cards of its findings, from top to bottom. @type {HTMLElement[]} */
  cards = [];
  /** The lines that the search matches. @type {{ line: Line, block: LineBlock }[]} */
  matches = [];
  #marks = NO_MARKS;
  /** @type {string | undefined} */
  #searchText;
  #header = h("header");
  #reason = h("p.reason");
  /** Holds the cards whose code is not among the lines. */
  #elsewhere = h("div");
  #count = h("span.count");

  /** @param {string} path @param {Diff | undefined} diff @param {boolean} isLazy @param {() => void} go */
  constructor(path, diff, isLazy, go) {
    this.path = path;
    this.diff = diff;
    this.lines = diffLines(diff?.hunks ?? []);
    this.blocks = Array.from({ length: Math.ceil(this.lines.length / BLOCK_LINES) }, (_, index) => {
      return new LineBlock(path, this.lines.slice(index * BLOCK_LINES, (index + 1) * BLOCK_LINES), isLazy);
    });
    const [isLong, blocks] = [this.lines.length > LONG_DIFF, this.blocks.map((block) => block.element)];
    this.fold = isLong ? h("details", {}, h("summary", {}, "This diff is long, so it is folded"), blocks) : null;
    const body = [this.#header, this.#reason, this.fold ?? blocks, this.#elsewhere];
    this.element = h("section.card.file", { tabindex: "-1", "aria-label": path, "data-path": path }, ...body);
    reserveRows(this.element, 2 + (isLong ? 2 : this.lines.length));
    const cut = path.lastIndexOf("/") + 1;
    // The keys for the next file reach it, and Tab goes straight to the findings.
    this.link = h(
      "button.file-link",
      { click: go, title: path, tabindex: "-1" },
      h("span.clipped", {}, path.slice(cut), h("small", {}, path.slice(0, cut))),
      this.#count,
    );
  }

  /**
   * @param {FileReport | undefined} file Absent for a file that has a finding but did not change.
   * @param {boolean} finished Until then, the file's status is not known.
   */
  label(file, finished) {
    const { diff, path } = this;
    const status = finished && file && (file.queued ? "queued" : file.status);
    const kind = file ? diff?.kind && KIND_NAMES[diff.kind] : "not part of the change";
    fill(
      this.#header,
      h("span.path", {}, diff?.old_path && `${diff.old_path} → `, path),
      kind && h("span.badge.kind", {}, kind),
      file && [h("span.plus", {}, `+${file.additions}`), h("span.minus", {}, `−${file.deletions}`)],
      status && h(`span.badge.${status}`, {}, STATUS_NAMES[status]),
    );
    const absent = diff?.too_large ? "The diff is too large to show." : "There are no lines to show.";
    const reason = (finished && file?.reason) || (file && !this.lines.length && absent);
    Object.assign(fill(this.#reason, reason), { hidden: !reason, className: `reason ${status || ""}` });
    this.link.className = `file-link ${status || ""} ${diff?.kind ?? ""}`;
  }

  /**
   * Hides the file if the search matches neither a finding, nor a line, nor its name.
   * @param {Finding[]} findings Those that pass the filter.
   * @param {string[]} words
   * @param {ReturnType<typeof import("./card.js").cardsWith>} cardOf
   */
  show(findings, words, cardOf) {
    const names = `${this.diff?.old_path ?? ""} ${this.path}:`.toLowerCase();
    this.matches = words.length ? this.#search(words, names) : [];
    const isPlain = !findings.length && !this.matches.length;
    const isHidden = isPlain && !words.every((word) => names.includes(word));
    this.element.hidden = this.link.hidden = isHidden;
    if (isPlain && this.#marks === NO_MARKS) return;

    const matched = new Set(this.matches.map(({ line }) => line));
    const { cards, flagged, unplaced } = this.#place(findings, cardOf);
    this.#marks = isPlain ? NO_MARKS : { cards, flagged, matched, words };
    for (const block of this.blocks) block.mark(this.#marks);
    arrange(this.#elsewhere, unplaced);
    this.cards = this.lines.flatMap((line) => cards.get(line) ?? []).concat(unplaced);
    fill(this.#count, findings.length > 0 && findings.length);
    if (!isPlain) this.fold?.setAttribute("open", "");
  }

  /** The row of a line, as the address names it. @param {string} name */
  rowOf(name) {
    const index = this.lines.findIndex((line) => lineName(line) === name);
    const line = this.lines[index];
    return line && this.blocks[Math.floor(index / BLOCK_LINES)]?.rowOf(line);
  }

  /** A line matches if it has one of the words, and it or the file's name has each of the others. */
  #search(/** @type {string[]} */ words, /** @type {string} */ names) {
    const whole = (this.#searchText ??=
      this.diff?.hunks
        .map(({ lines }) => lines)
        .join("\n")
        .toLowerCase() ?? "");
    const terms = words.map((word) => ({ word, inName: names.includes(word), named: linesNamed(word, this.path) }));
    if (!terms.every(({ word, inName, named }) => inName || named || whole.includes(word))) return [];
    const isMatch = (/** @type {Line} */ line) => {
      const [text, number] = [line.text.toLowerCase(), line.new || (this.diff?.kind === "deleted" ? line.old : 0)];
      const has = (/** @type {(typeof terms)[number]} */ { word, named }) =>
        text.includes(word) || (named && named.first <= number && number <= named.last);
      return line.old + line.new > 0 && terms.some(has) && terms.every((term) => term.inName || has(term));
    };
    return this.blocks.flatMap((block) => block.lines.filter(isMatch).map((line) => ({ line, block })));
  }

  /** @param {Finding[]} findings @param {ReturnType<typeof import("./card.js").cardsWith>} cardOf */
  #place(findings, cardOf) {
    const byName = new Map(findings.length ? this.lines.map((line) => [lineName(line), line]) : []);
    /** @type {Pick<import("./lines.js").Marks, "cards" | "flagged"> & { unplaced: HTMLElement[] }} */
    const { cards, flagged, unplaced } = { cards: new Map(), flagged: new Set(), unplaced: [] };
    for (const finding of findings) {
      const { anchor, outdated, line, end_line } = finding;
      // The numbers of code that is gone, or was never found, point at some other code.
      const length = outdated || anchor === "unfound" || line < 1 ? 0 : end_line - line + 1;
      const names = Array.from({ length }, (_, at) => `${anchor === "deleted-file" ? "-" : ""}${line + at}`);
      const own = names.flatMap((name) => byName.get(name) ?? []);
      const [last, card] = [own.at(-1), cardOf(finding, !length || own.length < length)];
      own.forEach((line) => flagged.add(line));
      if (last) cards.set(last, [...(cards.get(last) ?? []), card]);
      else unplaced.push(card);
    }
    return { cards, flagged, unplaced };
  }
}

/** @param {Line} line */
export function lineName(line) {
  return String(line.new || -line.old);
}
