// A tool call: a button that names it, and the dialog that it opens.

import { byId, fill, h } from "./dom.js";
import { duration } from "./format.js";
import { codeBlock } from "./prose.js";

const DECISIONS = {
  allowed: "The gate allowed it.",
  denied: "The gate or a hook denied it, so it never ran.",
  failed: "The gate allowed it, and it ended in an error.",
  running: "It has not ended.",
};

/** @param {Call} call */
export function callButton(call) {
  const describe = (/** @type {[string, unknown]} */ [name, value]) =>
    typeof value === "string" ? value : `${name}: ${Array.isArray(value) ? value.length : JSON.stringify(value)}`;
  const input = typeof call.input === "object" ? Object.entries(call.input ?? {}).map(describe) : [call.input];
  const state = call.decision ?? "running";
  return h(
    `button.call.${state}`,
    { click: () => openCall(call), "aria-haspopup": "dialog" },
    h("b", {}, call.tool),
    h("span.clipped", {}, input.join(", ").slice(0, 200)),
    h("span.outcome", {}, state === "allowed" ? duration(call.duration_ms ?? 0) : state),
  );
}

/** @param {Call} call */
export function openCall(call) {
  const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
  const state = call.decision ?? "running";
  const origin = call.tool.startsWith("mcp__") ? "An MCP tool" : call.tool === "Skill" ? "A skill" : "A built-in tool";
  fill(byId("call-title"), call.tool, h(`span.badge.${state}`, {}, state));
  fill(
    byId("call-body"),
    h("p.muted", {}, `${origin}. ${DECISIONS[state]}`, call.decision && ` It took ${duration(call.duration_ms ?? 0)}.`),
    h("h3", {}, "Input"),
    codeBlock(JSON.stringify(call.input, null, 2), "json"),
    call.output !== undefined && [h("h3", {}, "Output"), codeBlock(call.output, "")],
  );
  dialog.showModal();
}
