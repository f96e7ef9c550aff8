// Buttons that spend money or write files. One intent of the reader sends one command.

import { byId } from "./dom.js";

/** A press this soon after a button was used, or took another's place, was meant for what came before. */
const REST_MS = 500;

/** @type {WeakMap<HTMLElement, number>} */
const restTimers = new WeakMap();

/** @param {HTMLElement} button */
function rest(button) {
  clearTimeout(restTimers.get(button));
  button.ariaDisabled = "true";
  restTimers.set(
    button,
    setTimeout(() => (button.ariaDisabled = null), REST_MS),
  );
}

/**
 * A click handler that runs `action`, unless its button is at work or at rest.
 * @param {() => Promise<unknown>} action
 */
export function command(action) {
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    const button = /** @type {HTMLElement} */ (event.currentTarget);
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    await action();
    rest(button);
  };
}

/**
 * Shows the button `stop` in the place of `start`, or the other way round.
 * @param {string} start
 * @param {string} stop
 * @param {boolean} running
 */
export function swapButtons(start, stop, running) {
  const [shown, gone] = running ? [byId(stop), byId(start)] : [byId(start), byId(stop)];
  if (gone.hidden) return;
  const hadFocus = document.activeElement === gone;
  [shown.hidden, gone.hidden] = [false, true];
  rest(shown);
  if (hadFocus) shown.focus();
}
