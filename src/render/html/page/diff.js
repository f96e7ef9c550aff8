// The Diff tab: every file, with its findings in place. A file's lines are drawn as it nears the screen.

import { card } from "./card.js";
import { codeRow, highlighter } from "./code.js";
import { byId, emptyState, fill, h } from "./dom.js";
import { counted } from "./format.js";

/** @typedef {import("./card.js").CardActions} Actions */

const ROW_HEIGHT = 20;
/** A longer diff waits for a click, unless it holds a finding. */
const LONG_DIFF = 1500;

export class DiffView {
  /** @type {Map<string, FileView>} */
  #files = new Map();

  /** @param {Run} run @param {Actions} actions */
  constructor(run, actions) {
    const diffs = new Map(run.diffs.map((diff) => [diff.path, diff]));
    const nearScreen = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting } of entries) {
          if (!isIntersecting) continue;
          nearScreen.unobserve(target);
          this.#files.get(target.getAttribute("data-path") ?? "")?.drawOnce();
        }
      },
      { root: byId("main"), rootMargin: "800px" },
    );
    for (const file of run.report.files) {
      const view = new FileView(file, diffs.get(file.path), run.phase === "finished", actions);
      this.#files.set(file.path, view);
      nearScreen.observe(view.section);
    }
    const views = [...this.#files.values()];
    fill(
      byId("file-list"),
      views.map((view) => view.link),
    );
    fill(byId("file-diffs"), views.length ? views.map((view) => view.section) : emptyState("No files changed"));
  }

  /** @param {Finding[]} findings Those that pass the filter. @param {string} search */
  show(findings, search) {
    const byPath = Map.groupBy(findings, (finding) => finding.path);
    for (const [path, view] of this.#files) {
      view.setFindings(byPath.get(path) ?? []);
      view.section.hidden = view.link.hidden = !byPath.has(path) && !path.toLowerCase().includes(search.toLowerCase());
    }
  }

  /** @param {Finding} finding */
  reveal(finding) {
    this.#files.get(finding.path)?.reveal(`[data-finding="${CSS.escape(finding.id)}"]`);
  }
}

class FileView {
  /** @type {Finding[]} */
  #findings = [];
  #drawn = false;
  #body = h("div.listing");
  #count = h("span.count");

  /**
   * @param {FileReport} file
   * @param {Diff | undefined} diff
   * @param {boolean} finished Until then, the file's status is not known.
   * @param {Actions} actions
   */
  constructor(file, diff, finished, actions) {
    this.path = file.path;
    this.diff = diff;
    this.actions = actions;
    this.rows = diff?.hunks.reduce((rows, hunk) => rows + 1 + hunk.lines.split("\n").length, 0) ?? 0;
    this.#body.style.minHeight = `${this.rows > LONG_DIFF ? 0 : this.rows * ROW_HEIGHT}px`;
    const header = h(
      "header",
      {},
      h("span.path", {}, diff?.old_path && `${diff.old_path} → `, file.path),
      h("span.plus", {}, `+${file.additions}`),
      h("span.minus", {}, `−${file.deletions}`),
      finished && h(`span.badge.${file.status}`, {}, file.status),
    );
    const reason = finished && file.reason && h(`p.reason.${file.status}`, {}, file.reason);
    this.section = h("section.card.file", { "data-path": file.path, tabindex: "-1" }, header, reason, this.#body);
    const cut = file.path.lastIndexOf("/") + 1;
    this.link = h(
      `button.file-link${finished ? `.${file.status}` : ""}`,
      { click: () => this.reveal(), title: file.path },
      h("span.clipped", {}, file.path.slice(cut), h("small", {}, file.path.slice(0, cut))),
      this.#count,
    );
  }

  /** @param {Finding[]} findings */
  setFindings(findings) {
    const same = findings.length === this.#findings.length && findings.every((one, at) => one === this.#findings[at]);
    if (same) return;
    this.#findings = findings;
    fill(this.#count, findings.length > 0 && findings.length);
    if (this.#drawn) this.draw();
  }

  /** @param {string} [selector] Of the part to go to. */
  reveal(selector) {
    this.drawOnce();
    const part = selector && this.section.querySelector(selector);
    const target = part instanceof HTMLElement ? part : this.section;
    target.scrollIntoView({ block: part ? "center" : "start" });
    target.focus({ preventScroll: true });
  }

  drawOnce() {
    if (!this.#drawn) this.draw();
  }

  draw(evenIfLong = this.#findings.length > 0) {
    this.#drawn = true;
    if (this.rows > LONG_DIFF && !evenIfLong) {
      fill(this.#body, h("button.wide", { click: () => this.draw(true) }, `Show ${counted(this.rows, "line")}`));
      return;
    }
    const unplaced = new Set(this.#findings);
    const rows = this.diff?.hunks.flatMap((hunk) => this.#hunkRows(hunk, unplaced)) ?? [];
    const absent = this.diff?.too_large ? "The diff is too large to show." : "There are no lines to show.";
    const elsewhere = [...unplaced].map((finding) => card(finding, this.actions, true));
    fill(this.#body, rows.length ? rows : h("p.reason", {}, absent), elsewhere);
  }

  /** @param {Hunk} hunk @param {Set<Finding>} unplaced Loses each finding that gets its place. */
  #hunkRows(hunk, unplaced) {
    const highlight = highlighter(this.path);
    let [nextOld, nextNew] = [hunk.old_start, hunk.new_start];
    const rows = [codeRow(".heading", ["", ""], [`@@ −${nextOld} +${nextNew} @@ ${hunk.heading}`])];
    for (const line of hunk.lines.split("\n")) {
      const [before, after] = [line[0] === "+" ? 0 : nextOld++, line[0] === "-" ? 0 : nextNew++];
      const numberFor = (/** @type {Finding} */ finding) => (finding.anchor === "deleted-file" ? before : after);
      const here = [...unplaced].filter(
        (finding) =>
          finding.anchor !== "unfound" &&
          numberFor(finding) >= Math.max(finding.line, 1) &&
          numberFor(finding) <= finding.end_line,
      );
      const kind = (before ? (after ? "" : ".removed") : ".added") + (here.length ? ".flagged" : "");
      rows.push(codeRow(kind, [before || "", after || ""], highlight(line.slice(1))));
      for (const finding of here.filter((finding) => numberFor(finding) === finding.end_line)) {
        unplaced.delete(finding);
        rows.push(card(finding, this.actions, false));
      }
    }
    return rows;
  }
}
