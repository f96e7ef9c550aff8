// Talking to the program that served this page.

import { byId, fill } from "./dom.js";
import { sentence } from "./prose.js";

const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * Sends a command. Its effect arrives through the stream.
 * @param {string} path
 * @param {object} [body]
 * @param {(error: string | null) => unknown} [report] Shows a refusal.
 * @returns {Promise<boolean>} Whether it was accepted.
 */
export async function post(path, body = {}, report = warn) {
  try {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`/api/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
    report(response.ok ? null : (await response.json()).error);
    return response.ok;
  } catch {
    report("agent-review does not answer. Start it again with `agent-review ui`.");
    return false;
  }
}

/**
 * The first message is the whole state. A connection that drops goes on where it was, so nothing is lost.
 * @param {object} handlers
 * @param {(state: State) => void} handlers.onState
 * @param {(update: Update) => void} handlers.onUpdate
 * @param {(isLost: boolean) => void} handlers.onLost
 */
export function listen({ onState, onUpdate, onLost }) {
  const stream = new EventSource(`/api/stream?pausable=true&token=${encodeURIComponent(token)}`);
  let link = "open";
  stream.addEventListener("state", ({ data }) => {
    /** @type {State} */
    const state = JSON.parse(data);
    if (state.ended) stream.close();
    onState(state);
  });
  stream.addEventListener("update", ({ data }) => onUpdate(JSON.parse(data)));
  // With many tabs open, the server ends this one's connection on purpose, and the browser comes back.
  stream.addEventListener("pause", () => (link = "pausing"));
  stream.addEventListener("open", () => {
    if (link === "lost") warn(null);
    link = "open";
    onLost(false);
  });
  stream.addEventListener("error", () => {
    link = link === "pausing" ? "paused" : "lost";
    if (link === "paused") return;
    const refused = stream.readyState === EventSource.CLOSED;
    const advice = refused ? "Open the address that `agent-review ui` last printed." : "Trying again…";
    warn(`The connection to agent-review is lost. ${advice}`);
    onLost(true);
  });
}

/** @param {string | null} message */
export function warn(message) {
  fill(byId("alert"), message && sentence(message)).hidden = !message;
}
