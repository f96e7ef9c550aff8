// What the reader has typed and not yet sent. It lasts as long as the browser's tab, also through a reload.

/** @param {string} name @returns {string | null} */
export function draft(name) {
  try {
    return sessionStorage.getItem(name);
  } catch {
    return null;
  }
}

/** @param {string} name @param {string | null} text Null forgets it. */
export function keepDraft(name, text) {
  try {
    if (text === null) sessionStorage.removeItem(name);
    else sessionStorage.setItem(name, text);
  } catch {
    // A browser may forbid storage. The text is then still in its field.
  }
}
