// Markdown that the program has parsed, as elements.

import { highlighter } from "./code.js";
import { h } from "./dom.js";

const TAGS = new Set("p h4 blockquote ul ol li em strong del code hr br table thead tr td".split(" "));

/**
 * @param {Prose[]} nodes
 * @returns {(Node | string)[]}
 */
export function prose(nodes) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    if (node.tag === "pre") return codeBlock(node.children.join("").replace(/\n$/, ""), node.info ?? "");
    return h(TAGS.has(node.tag) ? node.tag : "span", { start: node.info }, prose(node.children));
  });
}

/** @param {string} code @param {string} language */
export function codeBlock(code, language) {
  const highlight = highlighter(language);
  return h(
    "pre",
    {},
    h(
      "code",
      {},
      code.split("\n").flatMap((line) => [...highlight(line), "\n"]),
    ),
  );
}

/**
 * A title or a reason, with its `quoted names` as code.
 * @param {string} text
 */
export function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * A message of the program, with a capital letter unless it begins with a name or a path.
 * @param {string} message
 */
export function sentence(message) {
  return withCode(message.replace(/^[a-z](?=[a-z']*[ ,:])/, (letter) => letter.toUpperCase()));
}
