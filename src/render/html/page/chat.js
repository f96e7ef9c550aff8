// The conversation beside the review.

import { post } from "./api.js";
import { callButton } from "./call.js";
import { command, swapButtons } from "./command.js";
import { byId, emptyState, fill, h } from "./dom.js";
import { draft, keepDraft } from "./drafts.js";
import { dollars, placeName } from "./format.js";
import { prose, sentence } from "./prose.js";

let answering = false;
let wanted = true;

export function wireChat() {
  const question = byId("question");
  question.value = draft("question") ?? "";
  question.oninput = () => keepDraft("question", question.value);
  question.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    sendQuestion();
  };
  byId("send").onclick = command(sendQuestion);
  byId("stop-answer").onclick = command(() => post("message/stop"));
  byId("new-chat").onclick = command(() => post("session/new"));
  byId("toggle-chat").onclick = () => showChat(Boolean(byId("chat").hidden));
  // Where there is no room for both, the review comes first.
  const room = matchMedia("(min-width: 1200px)");
  room.onchange = () => placeChat(room.matches && wanted);
  placeChat(room.matches);
}

async function sendQuestion() {
  const text = byId("question").value.trim();
  if (!text || answering) return;
  // The field is emptied first, so that a second Enter has nothing to send.
  writeQuestion("");
  byId("question").focus();
  if (!(await post("message", { text }))) writeQuestion(text + byId("question").value);
}

/** @param {string} text */
function writeQuestion(text) {
  byId("question").value = text;
  keepDraft("question", text);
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

/** Names `finding` before whatever the reader has typed. @param {Finding} finding */
export function askAbout(finding) {
  const [about, typed] = [`About “${finding.title}” at ${placeName(finding)}: `, byId("question").value];
  if (!typed.includes(about)) writeQuestion(about + typed);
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
  swapButtons("send", "stop-answer", answering);
  fill(byId("chat-cost"), usage.requests > 0 && dollars(usage.cost_usd));
}

/** @param {Turn} turn */
function turnElement({ question, steps, waiting, done, error }) {
  return h(
    "div.turn",
    {},
    h("p.question", {}, question),
    steps.map((step) => (step.type === "call" ? callButton(step) : h("div.prose", {}, prose(step.prose)))),
    waiting && h("p.caveat", {}, `Waiting to try again, because ${waiting}`),
    error && h("p.problem", {}, sentence(error)),
    !done && h("span.dot.running", { role: "img", "aria-label": "answering" }),
  );
}
