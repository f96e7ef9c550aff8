// The Diff tab: every file that passes the filter, and a list of them.

import { cardStop, cardsWith } from "./card.js";
import { byId, emptyState, fill } from "./dom.js";
import { FileView, lineName } from "./file.js";
import { wordsOf } from "./filter.js";

/** @typedef {import("./scroll.js").Stop} Stop */

/** Up to this much text, every line is drawn at once, so that the browser's own search keeps its highlights. */
const SMALL_DIFF_LENGTH = 100_000;

export class DiffView {
  /** @type {Stop[]} */
  findings = [];
  /** @type {Stop[]} */
  files = [];
  /** @type {Stop[]} */
  matches = [];
  /** @type {Map<string, FileView>} */
  #views = new Map();
  /** The report that the files' labels are from. @type {RunReport | undefined} */
  #labelled;

  /** @param {import("./card.js").CardActions} actions @param {(path: string) => void} goToFile */
  constructor(actions, goToFile) {
    this.cardOf = cardsWith(actions, "Show in list");
    this.goToFile = goToFile;
    fill(byId("file-list"));
    fill(byId("file-diffs"));
  }

  /** @param {Run} run @param {Finding[]} findings Those that pass. @param {import("./address.js").Filter} filter */
  show(run, findings, filter) {
    if (this.#labelled !== run.report) this.#label(run);
    const byPath = Map.groupBy(findings, (finding) => finding.path);
    for (const path of byPath.keys()) if (!this.#views.has(path)) this.#add(path).label(undefined, true);
    const words = wordsOf(filter);
    for (const [path, view] of this.#views) view.show(byPath.get(path) ?? [], words, this.cardOf);

    const shown = [...this.#views.values()].filter((view) => !view.element.hidden);
    this.findings = shown.flatMap((view) => view.cards).map(cardStop);
    this.files = shown.map(({ element, path }) => ({ element, spot: { file: path } }));
    this.matches = shown.flatMap(({ matches, path }) =>
      matches.map(({ line, block }) => ({ element: block.element, spot: { file: path, line: lineName(line) } })),
    );
    const nothing = emptyState(this.#views.size ? "Nothing matches the filter" : "No files changed");
    fill(byId("no-files"), nothing).hidden = shown.length > 0;
  }

  /** The row of `line`, or else its file. @param {string} path @param {string} line */
  elementAt(path, line) {
    const view = this.#views.get(path);
    if (line) view?.fold?.setAttribute("open", "");
    return (line && view?.rowOf(line)) || view?.element;
  }

  /** @param {string | undefined} path Of the file that the reader is at. */
  markInList(path = "") {
    const [list, link] = [byId("file-list"), this.#views.get(path)?.link];
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    if (!link) return;
    link.ariaCurrent = "true";
    // `scrollIntoView` would move the diff too.
    const lowest = link.offsetTop + 2 * link.offsetHeight - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), link.offsetTop - link.offsetHeight);
  }

  /** @param {Run} run */
  #label({ report, diffs, phase }) {
    const byPath = new Map(diffs.map((diff) => [diff.path, diff]));
    const length = diffs.flatMap(({ hunks }) => hunks).reduce((sum, { lines }) => sum + lines.length, 0);
    for (const file of report.files) {
      const view =
        this.#views.get(file.path) ?? this.#add(file.path, byPath.get(file.path), length > SMALL_DIFF_LENGTH);
      view.label(file, phase === "finished");
    }
    this.#labelled = report;
  }

  /** @param {string} path @param {Diff} [diff] */
  #add(path, diff, isLazy = false) {
    const view = new FileView(path, diff, isLazy, () => this.goToFile(path));
    this.#views.set(path, view);
    byId("file-list").append(view.link);
    byId("file-diffs").append(view.element);
    return view;
  }
}
