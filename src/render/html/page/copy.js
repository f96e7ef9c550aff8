// A button that copies text.

import { fill, h } from "./dom.js";

/** @param {string} label @param {string} text */
export function copyButton(label, text) {
  const copy = async () => {
    // A page that is served over plain HTTP has no `navigator.clipboard`.
    const written = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    fill(button, written || copyBySelecting(text, button) ? "Copied" : "Selected, for you to copy");
    setTimeout(() => fill(button, label), 1500);
  };
  const button = h("button.small", { click: copy, "aria-live": "polite" }, label);
  return button;
}

/**
 * If the browser refuses, the text stays selected in a field of its own.
 * @param {string} text
 * @param {HTMLElement} button
 */
function copyBySelecting(text, button) {
  const field = /** @type {HTMLTextAreaElement} */ (
    h("textarea.copied", { readonly: true, "aria-label": "Text to copy" })
  );
  button.parentElement?.after(Object.assign(field, { value: text, onblur: () => field.remove() }));
  field.focus();
  field.select();
  const isCopied = document.execCommand("copy");
  if (isCopied) button.focus();
  return isCopied;
}
