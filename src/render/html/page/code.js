// Highlighted code. One small lexer serves all languages: they differ here only in their comments.

import { h } from "./dom.js";

const KEYWORDS = new Set(
  `abstract and as assert async await begin break case catch class const continue crate def default defer del do dyn
  elif else elsif end enum except export extends extern false False final finally fn for foreach from func function go
  if impl implements import in interface is lambda let loop match mod module move mut namespace new nil None not null
  or override package pass private protected pub public raise readonly require rescue return select self Self static
  struct super switch this throw throws trait true True try type typedef typeof undefined unless unsafe use using var
  void when where while with yield`.split(/\s+/),
);
const HASH_COMMENTS =
  /(^|[./])(py|python|pyi|rb|ruby|sh|bash|zsh|pl|r|ex|exs|nix|tf|toml|ya?ml|cmake|makefile|dockerfile)$/i;
const DASH_COMMENTS = /(^|\.)(sql|lua|hs)$/i;
const NOT_CODE = /^$|(^|\.)(md|markdown|txt|text|rst|csv|tsv|lock|log)$/i;
const LONGEST_HIGHLIGHTED_LINE = 1000;

/** @param {string} name A path, or the name of a language. */
function lexer(name) {
  if (NOT_CODE.test(name)) return null;
  const slashes = String.raw`//.*|/\*.*?(?:\*/|$)|^\s*\*(?:/|\s.*|$)`;
  const comment = HASH_COMMENTS.test(name) ? "#.*" : DASH_COMMENTS.test(name) ? "--.*" : slashes;
  // In Rust, a lone quote begins a lifetime.
  const single = /(^|\.)(rs|rust)$/.test(name) ? String.raw`'(?:\\.|[^'])'` : String.raw`'(?:\\.|[^'\\])*'`;
  const string = String.raw`"(?:\\.|[^"\\])*"|${single}|\x60[^\x60]*\x60`;
  return new RegExp(String.raw`(${comment})|(${string})|(\b\d[\w.]*)|([A-Za-z_$][\w$]*)`, "g");
}

/** @param {RegExpExecArray} token @param {string} after */
function tokenKind([, comment, string, number, word = ""], after) {
  if (comment || string || number) return comment ? "comment" : string ? "string" : "literal";
  if (KEYWORDS.has(word)) return "keyword";
  return /^[A-Z]/.test(word) ? "type" : after === "(" && "function";
}

/**
 * A function that highlights one line, and marks the given words in it.
 * @param {string} name A path, or the name of a language.
 */
export function highlighter(name) {
  const pattern = lexer(name);
  return (/** @type {string} */ line, /** @type {string[]} */ words = []) => {
    const marked = wordMarker(line, words);
    if (!pattern || line.length > LONGEST_HIGHLIGHTED_LINE) return marked(0, line.length);
    const parts = [];
    let done = 0;
    for (const token of line.matchAll(pattern)) {
      const end = token.index + token[0].length;
      const kind = tokenKind(token, line.charAt(end));
      if (!kind) continue;
      parts.push(...marked(done, token.index), h(`span.t-${kind}`, {}, marked(token.index, end)));
      done = end;
    }
    return [...parts, ...marked(done, line.length)];
  };
}

/**
 * A function that gives a part of `line` with `words` marked, also where one reaches into the next part.
 * @param {string} line
 * @param {string[]} words
 * @returns {(start: number, end: number) => (Node | string)[]}
 */
function wordMarker(line, words) {
  if (!words.length) return (start, end) => [line.slice(start, end)];
  const anyWord = new RegExp(words.map((word) => word.replace(/\W/g, "\\$&")).join("|"), "gi");
  const edges = [...line.matchAll(anyWord)].flatMap((found) => [found.index, found.index + found[0].length]);
  return (start, end) => {
    const cuts = [start, ...edges.map((edge) => Math.min(Math.max(edge, start), end)), end];
    const pieces = cuts.slice(1).map((cut, index) => line.slice(cuts[index], cut));
    return pieces.map((piece, index) => (index % 2 && piece ? h("mark", {}, piece) : piece));
  };
}

/**
 * A row of a listing.
 * @param {string} classes Such as `.added.flagged`.
 * @param {(number | string)[]} numbers
 * @param {(Node | string)[]} code
 */
export function codeRow(classes, numbers, code) {
  return h(
    `div.row${classes}`,
    {},
    numbers.map((number) => h("span.gutter", {}, number)),
    h("code", {}, code),
  );
}
