// The conversation beside the review.

import { post } from "./api.js";
import { callButton } from "./call.js";
import { byId, emptyState, fill, h } from "./dom.js";
import { dollars, placeName } from "./format.js";
import { prose } from "./prose.js";

let answering = false;
let wanted = true;

export function wireChat() {
  const question = byId("question");
  byId("ask").onsubmit = async (event) => {
    event.preventDefault();
    const text = question.value.trim();
    if (text && !answering && (await post("message", { text }))) question.value = "";
  };
  question.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    question.form?.requestSubmit();
  };
  byId("stop-answer").onclick = () => post("message/stop");
  byId("new-chat").onclick = () => post("session/new");
  byId("toggle-chat").onclick = () => showChat(Boolean(byId("chat").hidden));
  // Where there is no room for both, the review comes first.
  const room = matchMedia("(min-width: 1200px)");
  room.onchange = () => placeChat(room.matches && wanted);
  placeChat(room.matches);
}

/** @param {boolean} shown */
function showChat(shown) {
  wanted = shown;
  placeChat(shown);
  if (shown) byId("question").focus();
}

/** @param {boolean} shown */
function placeChat(shown) {
  byId("chat").hidden = !shown;
  byId("toggle-chat").ariaExpanded = String(shown);
}

/** Begins a question about `finding`. @param {Finding} finding */
export function askAbout(finding) {
  byId("question").value = `About “${finding.title}” at ${placeName(finding)}: `;
  showChat(true);
}

/**
 * Draws the conversation from turn `from` on.
 * @param {ChatState} chat
 * @param {number} from
 */
export function drawChat({ turns, usage }, from) {
  const log = byId("turns");
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 60;
  const drawn = [...log.querySelectorAll(".turn")];
  const isNewTurn = from + turns.length > drawn.length;
  if (from === 0)
    fill(
      log,
      !turns.length &&
        emptyState("Ask about this change", "An agent reads the code and the last review, then answers."),
    );
  for (const replaced of drawn.slice(from)) replaced.remove();
  log.append(...turns.map(turnElement));
  if (following || isNewTurn) log.scrollTop = log.scrollHeight;
  answering = turns.at(-1)?.done === false;
  log.ariaBusy = String(answering);
  byId("send").hidden = answering;
  byId("stop-answer").hidden = !answering;
  fill(byId("chat-cost"), usage.requests > 0 && dollars(usage.cost_usd));
}

/** @param {Turn} turn */
function turnElement({ question, steps, done, error }) {
  return h(
    "div.turn",
    {},
    h("p.question", {}, question),
    steps.map((step) => (step.type === "call" ? callButton(step) : h("div.prose", {}, prose(step.prose)))),
    error && h("p.problem", {}, error),
    !done && h("span.dot.running", { role: "img", "aria-label": "answering" }),
  );
}
