// Talking to the program that served this page.

import { byId, fill } from "./dom.js";

const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * Sends a command. Its effect arrives through the stream; a refusal is shown.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<boolean>} Whether it was accepted.
 */
export async function post(path, body = {}) {
  try {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`/api/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
    warn(response.ok ? null : (await response.json()).error);
    return response.ok;
  } catch {
    warn("agent-review does not answer. Start it again with `agent-review ui`.");
    return false;
  }
}

/**
 * Every connection begins with the whole state, so one that drops loses nothing.
 * @param {(state: State) => void} onState
 * @param {(update: Update) => void} onUpdate
 */
export function listen(onState, onUpdate) {
  const stream = new EventSource(`/api/stream?token=${encodeURIComponent(token)}`);
  stream.addEventListener("state", ({ data }) => onState(JSON.parse(data)));
  stream.addEventListener("update", ({ data }) => onUpdate(JSON.parse(data)));
  stream.addEventListener("error", () => {
    const refused = stream.readyState === EventSource.CLOSED;
    const advice = refused ? "Open the address that `agent-review ui` last printed." : "Trying again…";
    warn(`The connection to agent-review is lost. ${advice}`);
  });
}

/** @param {string | null} message */
export function warn(message) {
  fill(byId("alert"), message).hidden = !message;
}
