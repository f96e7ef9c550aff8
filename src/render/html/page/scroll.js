// Bringing a part of the review into view, and finding what is in view.

import { byId } from "./dom.js";

/**
 * A place that the reader can step to.
 * @typedef {{ element: HTMLElement, spot: Partial<import("./address.js").Spot> }} Stop
 */

/** Parts that come into view get their true height within this many frames. */
const FRAMES_TO_SETTLE = 8;
let settling = 0;

/**
 * Heights outside the screen are estimates, so it holds `element` in place while they are corrected.
 * @param {HTMLElement} element
 * @param {ScrollLogicalPosition} block
 */
export function bringIntoView(element, block, frames = FRAMES_TO_SETTLE) {
  stopSettling();
  element.scrollIntoView({ block });
  if (frames > 0) settling = requestAnimationFrame(() => bringIntoView(element, block, frames - 1));
}

export function stopSettling() {
  cancelAnimationFrame(settling);
}

/** @param {HTMLElement} element */
export function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > screenTop() && top < innerHeight;
}

/** The filters cover the top of the review. */
function screenTop() {
  return Math.max(byId("filters").getBoundingClientRect().bottom, byId("main").getBoundingClientRect().top);
}

/**
 * The neighbour of the current stop. If the reader has scrolled away from that, it is the nearest one.
 * @param {Stop[]} stops From top to bottom.
 * @param {number} current An index, or -1.
 * @param {number} direction 1 or -1.
 */
export function nextStop(stops, current, direction) {
  const here = stops[current];
  if (here && isOnScreen(here.element)) return stops.at((current + direction) % stops.length);
  let [below, end] = [0, stops.length];
  while (below < end) {
    const middle = (below + end) >> 1;
    if ((stops[middle]?.element.getBoundingClientRect().top ?? 0) < screenTop()) below = middle + 1;
    else end = middle;
  }
  return stops.at((direction > 0 ? below : below - 1) % stops.length);
}
