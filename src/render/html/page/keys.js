// The keyboard, and the bar at the foot of the review that shows its keys as buttons.

import { byId, fill, h, refill } from "./dom.js";
import { counted } from "./format.js";
import { stopSettling } from "./scroll.js";

/** @typedef {"finding" | "file" | "match"} StopKind */

/** @type {{ kind: StopKind, plural: string, next: string, previous: string }[]} */
const STEPS = [
  { kind: "finding", plural: "findings", next: "j", previous: "k" },
  { kind: "file", plural: "files", next: "J", previous: "K" },
  { kind: "match", plural: "matches", next: "n", previous: "N" },
];
const SCROLL_KEYS = ["PageDown", "PageUp", "ArrowDown", "ArrowUp", "Home", "End"];

/**
 * @typedef {object} KeyActions
 * @property {(index: number) => void} chooseTab
 * @property {(kind: StopKind, direction: number) => void} step
 * @property {() => void} search
 * @property {() => void} switchTab Shows the focused finding in the other tab.
 */

/** @param {KeyActions} actions */
export function wireKeys({ chooseTab, step, search, switchTab }) {
  /** @type {Map<string, () => void>} */
  const shortcuts = new Map([["/", search]]);
  [0, 1, 2, 3].forEach((index) => shortcuts.set(String(index + 1), () => chooseTab(index)));
  const stepper = (/** @type {(typeof STEPS)[number]} */ { kind, next, previous }) => {
    const button = (/** @type {string} */ key, /** @type {number} */ direction) => {
      const [click, label] = [() => step(kind, direction), `${direction > 0 ? "Next" : "Previous"} ${kind}`];
      shortcuts.set(key, click);
      const attributes = { click, "aria-label": label, title: `${label} (${key})` };
      return h("button.small.repeats", attributes, direction > 0 ? "↓" : "↑", h("kbd", {}, key));
    };
    return h("span", { id: `step-${kind}` }, button(next, 1), button(previous, -1), h("span", { role: "status" }));
  };
  fill(byId("steppers"), STEPS.map(stepper));

  document.onwheel = document.onpointerdown = stopSettling;
  document.onkeydown = (event) => {
    const { key, target } = event;
    stopSettling();
    if (!(target instanceof Element) || event.ctrlKey || event.metaKey || event.altKey) return;
    const isPaging = target === byId("search") && key.startsWith("Page");
    if (target.closest("input, textarea, select, dialog") && !isPaging) return;
    // A browser scrolls only what has the focus.
    if (SCROLL_KEYS.includes(key) && (isPaging || !target.closest("main, #chat"))) byId("main").focus();
    const action = key === "Enter" && target.matches(".finding") ? switchTab : shortcuts.get(key);
    if (!action) return;
    event.preventDefault();
    action();
  };
}

/** @param {(kind: StopKind) => { stops: unknown[], current: number }} stopsOf */
export function drawStepCounts(stopsOf) {
  for (const { kind, plural } of STEPS) {
    const { stops, current } = stopsOf(kind);
    const all = counted(stops.length, kind, plural);
    byId(`step-${kind}`).hidden = stops.length === 0;
    refill(/** @type {HTMLElement} */ (byId(`step-${kind}`).lastChild), current < 0 ? all : `${current + 1} of ${all}`);
  }
}

/** A double click, or an Enter that is held down, presses a button once, whatever comes to be in its place. */
export function ignoreRepeatedPresses() {
  const ignore = (/** @type {Event} */ event) => {
    if (!(event.target instanceof Element) || !event.target.closest("button:not(.repeats)")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", (event) => event.detail > 1 && ignore(event), true);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), true);
}
