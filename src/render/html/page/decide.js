// Fix and Dismiss on a finding's card. A fix shows its patch, and writes nothing until it is applied.

import { post } from "./api.js";
import { command } from "./command.js";
import { fill, h } from "./dom.js";
import { draft, keepDraft } from "./drafts.js";
import { counted, dollars } from "./format.js";
import { diffLines, diffRows } from "./lines.js";
import { sentence, withCode } from "./prose.js";

/**
 * @param {Finding} finding An open one.
 * @param {Proposal | undefined} proposal
 * @param {boolean} isFixable
 * @returns {import("./card.js").Decision}
 */
export function decision({ id }, proposal, isFixable) {
  const [panel, draftName] = [h("div.decision", { tabindex: "-1" }), `dismiss ${id}`];
  const show = (/** @type {string | null} */ error = null) => {
    const form = draft(draftName) !== null && dismissForm();
    const hadFocus = panel.contains(document.activeElement);
    fill(panel, form || (proposal && proposalParts(proposal, button)), error && problem(error));
    // Without the focus, what the person types next would count as shortcuts.
    if (hadFocus) (panel.querySelector("input") ?? panel).focus();
  };
  const send = (/** @type {string} */ path, /** @type {object} */ body = {}) =>
    post(path, { id, ...body }, (error) => error && show(error));
  /** @type {ButtonMaker} */
  const button = (selector, label, path, body) => h(selector, { click: command(() => send(path, body)) }, label);

  const dismissForm = () => {
    const reason = /** @type {HTMLInputElement} */ (
      h("input", {
        placeholder: "Why does it need no fix?",
        "aria-label": "Reason",
        value: draft(draftName) ?? "",
        input: () => keepDraft(draftName, reason.value),
      })
    );
    const dismiss = async () => (await send("dismiss", { reason: reason.value })) && keepDraft(draftName, null);
    const cancel = () => {
      keepDraft(draftName, null);
      show();
      panel.closest("article")?.focus();
    };
    return h(
      "form.choices",
      { keydown: (event) => /** @type {KeyboardEvent} */ (event).key === "Escape" && cancel() },
      reason,
      h("button.primary", { click: command(dismiss) }, "Dismiss finding"),
      h("button", { type: "button", click: cancel }, "Cancel"),
    );
  };
  const askForReason = () => {
    keepDraft(draftName, draft(draftName) ?? "");
    fill(panel, dismissForm()).querySelector("input")?.focus();
  };
  const fix = () => {
    keepDraft(draftName, null);
    return send("fix");
  };

  show();
  const canFix = isFixable && (!proposal || proposal.stage === "refused");
  const title = "Shows a patch first. Without a checked suggestion, it asks a model.";
  const buttons = [h("button.small", { click: askForReason }, "Dismiss")];
  if (canFix) buttons.unshift(h("button.small", { click: command(fix), title }, "Fix"));
  return { buttons, panel, hasPatch: proposal?.stage === "ready" || proposal?.stage === "applied" };
}

/** @typedef {(selector: string, label: string, path: string, body?: object) => HTMLElement} ButtonMaker */

/** @param {Proposal} proposal @param {ButtonMaker} button */
function proposalParts(proposal, button) {
  const { usage, number } = proposal;
  const cost =
    usage.requests > 0 && h("span.muted", {}, `${dollars(usage.cost_usd)}, ${counted(usage.requests, "request")}`);
  switch (proposal.stage) {
    case "working": {
      const status = proposal.waiting ? `Waiting to try again, because ${proposal.waiting}` : "Looking for a fix…";
      const stop = button("button.small", "Stop", "fix/discard");
      return [h("div.choices", {}, h("span.dot.running"), h("span", { role: "status" }, status), cost, stop)];
    }
    case "ready": {
      const basis = proposal.verdict
        ? `A verifier read the patched code: ${proposal.verdict}`
        : "This is the review's own suggestion.";
      const apply = button("button.primary", "Apply fix", "fix/apply", { number });
      return [
        ...proposal.diffs.map(patchOf),
        h("p.remark", {}, withCode(basis)),
        proposal.note && h("p.caveat", {}, sentence(proposal.note)),
        h("div.choices", {}, apply, button("button", "Discard", "fix/discard"), cost),
      ];
    }
    case "applied": {
      const advice = "Nothing was staged or run: test it, and review again to close the finding.";
      return [...proposal.diffs.map(patchOf), h("p.remark", { role: "status" }, h("b.plus", {}, "Applied"), advice)];
    }
    case "refused":
      return [problem(proposal.error), cost];
  }
}

/** @param {Diff} diff */
function patchOf({ path, kind, hunks }) {
  const header = h("header", {}, kind === "added" ? "The fix creates" : "The fix edits", h("span.path", {}, path));
  return h("div.fix", {}, header, h("div.listing", {}, diffRows(path, diffLines(hunks))));
}

/** @param {string} error */
function problem(error) {
  return h("p.problem", { role: "alert" }, sentence(error));
}
