// The reader's moves. Each one writes the address, and the view then follows that, as it does after Back.

import { NO_FILTER, NO_SPOT, readAddress, writeAddress } from "./address.js";
import { byId } from "./dom.js";
import { chosenFilter } from "./filter.js";
import { drawStepCounts, wireKeys } from "./keys.js";
import { bringIntoView, isOnScreen, nextStop, stopSettling } from "./scroll.js";

/**
 * @typedef {import("./address.js").Address} Address
 * @typedef {import("./keys.js").StopKind} StopKind
 */

export const TABS = ["findings", "diff", "timeline", "details"];

/** @type {(event: Event) => void} */
let onFocus = () => {};

export class Navigation {
  /** It takes the page's controls from any earlier one. @param {import("./view.js").RunView} view */
  constructor(view) {
    this.view = view;
    history.scrollRestoration = "manual";
    window.onpopstate = () => this.follow();
    TABS.forEach((tab, index) => {
      byId(`tab-${tab}`).onclick = () => this.#chooseTab(index);
      byId(`tab-${tab}`).onkeydown = ({ key }) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (step) this.#chooseTab(index + step);
      };
    });
    byId("filters").oninput = () => this.filter(chosenFilter());
    byId("search").onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      this.#leaveSearch();
    };
    // The DOM has no `onfocusin`, so the listener of an earlier run is removed by hand.
    byId("main").removeEventListener("focusin", onFocus);
    onFocus = ({ target }) => this.#noteFocus(target);
    byId("main").addEventListener("focusin", onFocus);
    wireKeys({
      chooseTab: (index) => this.#chooseTab(index),
      step: (kind, direction) => this.#step(kind, direction),
      search: () => this.#enterSearch(),
      switchTab: () => this.switchTab(readAddress().finding),
    });
  }

  /** @param {Partial<Address>} where @param {"push" | "replace"} [how] */
  go(where, how, focus = true) {
    if (how === "push") history.replaceState({ scrollTop: byId("main").scrollTop }, "");
    writeAddress({ tab: this.view.tab, ...NO_SPOT, ...where }, how);
    this.follow({ focus });
  }

  /** Shows what the address names. */
  follow({ focus = true } = {}) {
    stopSettling();
    this.view.redraw();
    const { finding, file, line } = readAddress();
    const { stops, current } = this.#stops("finding");
    const inDiff = this.view.tab === "diff" && file && this.view.diff.elementAt(file, line);
    const element = (finding && stops[current]?.element) || inDiff;
    document.querySelector(".row.current")?.classList.remove("current");
    this.#showPosition();
    if (!element) return byId("main").scrollTo(0, history.state?.scrollTop ?? 0);
    if (element.matches(".row")) Object.assign(element, { tabIndex: -1 }).classList.add("current");
    if (focus) element.focus({ preventScroll: true });
    bringIntoView(element, element.matches(".row") ? "center" : "start");
  }

  /** Goes from a finding in the list to its line in the diff, or back. @param {string} finding */
  switchTab(finding) {
    writeAddress({ tab: this.view.tab, ...NO_SPOT, finding });
    this.go({ tab: this.view.tab === "diff" ? "findings" : "diff", finding }, "push");
  }

  /** Changes the filter, and shows its first match. @param {Partial<import("./address.js").Filter>} filter */
  filter(filter) {
    this.go(filter, "replace", false);
    const [first] = this.#stops("match").stops;
    if (first) this.go(first.spot, "replace", false);
  }

  showFixed() {
    this.go({ tab: "findings", ...NO_FILTER, state: "fixed" }, "push");
  }

  /**
   * If `draw` removes the card that has the focus, its new version gets that, or else the next card.
   * @param {() => void} draw
   */
  keepingPlace(draw) {
    const focused = document.activeElement;
    const wasInCard = focused?.closest(".finding");
    const before = this.#stops("finding").current;
    draw();
    const { stops, current } = this.#stops("finding");
    const card = (stops[current] ?? stops[Math.min(before, stops.length - 1)])?.element;
    if (wasInCard && !focused?.isConnected) {
      const decision = current >= 0 && (card?.querySelector("input") ?? card?.querySelector(".decision:not(:empty)"));
      const heir = decision instanceof HTMLElement ? decision : (card ?? byId("main"));
      heir.focus({ preventScroll: true });
      if (card && isOnScreen(card)) bringIntoView(heir, "nearest");
    }
    this.#showPosition();
  }

  /** Says which finding, file and match the reader is at. */
  #showPosition() {
    const files = this.#stops("file");
    drawStepCounts((kind) => (kind === "file" ? files : this.#stops(kind)));
    this.view.diff.markInList(files.stops[files.current]?.spot.file);
  }

  /** @param {number} index */
  #chooseTab(index) {
    const tab = TABS.at(index % TABS.length);
    this.go({ tab }, "push");
    byId(`tab-${tab}`).focus();
  }

  /** The stops of the tab on show, and the index of the one in the address, or -1. @param {StopKind} kind */
  #stops(kind) {
    const { tab, list, diff, run } = this.view;
    const { finding, file, line } = readAddress();
    const inDiff = { finding: diff.findings, file: diff.files, match: diff.matches }[kind];
    const stops = tab === "diff" ? inDiff : tab === "findings" && kind === "finding" ? list.findings : [];
    const path = file || run.findings.find(({ id }) => id === finding)?.path;
    const isCurrent = (/** @type {import("./scroll.js").Stop} */ { spot }) =>
      kind === "finding" ? spot.finding === finding : spot.file === path && (kind === "file" || spot.line === line);
    return { stops, current: stops.findIndex(isCurrent) };
  }

  /** @param {StopKind} kind @param {number} direction */
  #step(kind, direction) {
    const { stops, current } = this.#stops(kind);
    const stop = nextStop(stops, current, direction);
    if (stop) this.go(stop.spot);
  }

  #enterSearch() {
    if (!["findings", "diff"].includes(this.view.tab)) this.go({ tab: "findings" }, "push");
    byId("search").focus();
    byId("search").select();
  }

  #leaveSearch() {
    const firsts = /** @type {const} */ (["match", "finding", "file"]).map((kind) => this.#stops(kind).stops[0]);
    const first = firsts.find(Boolean);
    if (first) this.go(first.spot);
  }

  /** The finding that Tab or a click has come to is the current one. @param {EventTarget | null} target */
  #noteFocus(target) {
    const finding = target instanceof HTMLElement && target.closest(".finding")?.getAttribute("data-finding");
    if (!finding || finding === readAddress().finding) return;
    writeAddress({ tab: this.view.tab, ...NO_SPOT, finding });
    this.#showPosition();
    if (target.matches(":focus-visible")) bringIntoView(target, target.matches(".finding") ? "start" : "nearest");
  }
}
