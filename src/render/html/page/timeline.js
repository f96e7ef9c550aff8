// The Timeline tab: a lane for each agent. Bars are placed by CSS, from their times and the run's length.

import { callButton, openCall } from "./call.js";
import { byId, emptyState, fill, h } from "./dom.js";
import { dollars, duration, promptTokens, somePaths, tokens } from "./format.js";

/**
 * @typedef {import("./activity.js").Agent} Agent
 * @typedef {import("./activity.js").Step} Step
 */

/** The scale grows in round steps, so that bars mostly hold still while the run goes on. */
const TICKS_MS = [0.1, 0.25, 0.5, 1, 1.5, 2, 3, 5, 7.5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300].map(
  (seconds) => seconds * 1000,
);

export class Timeline {
  /** @type {Map<Agent, HTMLDetailsElement>} */
  #lanes = new Map();

  /** @param {import("./activity.js").Activity} activity */
  constructor(activity) {
    this.activity = activity;
    activity.changed = new Set(activity.agents.values());
    fill(byId("lanes"), emptyState("No agent has run", "Each agent of a review gets a lane here."));
  }

  /** @param {boolean} running */
  draw(running) {
    const { changed, lastMs } = this.activity;
    for (const agent of changed) drawLane(this.#lanes.get(agent) ?? this.#addLane(agent), agent);
    changed.clear();
    const now = running ? this.activity.nowMs() : lastMs;
    const total = 4 * (TICKS_MS.find((tick) => 4 * tick >= now) ?? now / 4);
    byId("timeline").style.setProperty("--now", String(now));
    byId("timeline").style.setProperty("--total", String(total));
    byId("axis").hidden = this.#lanes.size === 0;
    fill(
      byId("ticks"),
      [0, 1, 2, 3].map((tick) => h("span", {}, tick ? duration((total * tick) / 4) : "0")),
    );
  }

  /** @param {Agent} agent */
  #addLane(agent) {
    if (this.#lanes.size === 0) fill(byId("lanes"));
    const lane = /** @type {HTMLDetailsElement} */ (
      h(`details.lane.${agent.stage}`, { toggle: () => drawSteps(lane, agent) }, h("summary"), h("ol.steps"))
    );
    this.#lanes.set(agent, lane);
    byId("lanes").append(lane);
    return lane;
  }
}

/** @param {HTMLDetailsElement} lane @param {Agent} agent */
function drawLane(lane, agent) {
  const state = agent.failure ? "failed" : agent.end === undefined ? "running" : "done";
  const bars = agent.steps.filter((step) => step.type !== "text").map(stepBar);
  fill(
    /** @type {HTMLElement} */ (lane.firstElementChild),
    h(
      "span.who",
      { title: agent.files.join("\n") },
      h(`span.dot.${state}`, { role: "img", "aria-label": state }),
      h("b", {}, agent.stage),
      h(
        "span.clipped",
        {},
        somePaths(
          agent.files.map((path) => path.slice(path.lastIndexOf("/") + 1)),
          2,
        ) || "shared prompt",
      ),
    ),
    h("span.track", { "aria-hidden": "true" }, placed(h("i.life"), agent), bars),
    h("span.number", {}, dollars(agent.usage.cost_usd)),
  );
  drawSteps(lane, agent);
}

/** @param {Step} step */
function stepBar(step) {
  if (step.type !== "call") return placed(h(`i.${step.type}`), step);
  const click = (/** @type {Event} */ event) => {
    event.preventDefault();
    openCall(step);
  };
  return placed(h(`i.mark.${step.decision ?? "running"}`, { click, title: step.tool }), step);
}

/** @param {HTMLElement} bar @param {import("./activity.js").Span} span */
function placed(bar, { start, end }) {
  bar.style.setProperty("--start", String(start));
  bar.style.setProperty("--end", end === undefined ? "var(--now)" : String(end));
  return bar;
}

/** @param {HTMLDetailsElement} lane @param {Agent} agent */
function drawSteps(lane, agent) {
  if (!lane.open) return;
  const list = /** @type {HTMLElement} */ (lane.lastElementChild);
  const focused = [...list.querySelectorAll("button")].findIndex((button) => button === document.activeElement);
  const item = (/** @type {number} */ at, /** @type {Node} */ content) =>
    h("li", {}, h("time", {}, duration(at)), content);
  fill(
    list,
    item(
      agent.start,
      h(
        "span.muted",
        {},
        `Agent ${agent.id} on ${agent.model}`,
        agent.files.length > 0 && `: ${somePaths(agent.files, 20)}`,
      ),
    ),
    agent.steps.map((step) => item(step.start, describeStep(step))),
    agent.failure && item(agent.end ?? 0, h("span.problem", {}, agent.failure)),
  );
  list.querySelectorAll("button")[focused]?.focus();
}

/** @param {Step} step */
function describeStep(step) {
  if (step.type === "call") return callButton(step);
  if (step.type !== "request")
    return step.type === "text" ? h("q", {}, step.text) : h("span.caveat", {}, `Retrying: ${step.text}`);
  const { usage, start, end = start } = step;
  if (!usage) return h("span.muted", {}, step.end === undefined ? "Waiting for the model…" : "Request abandoned");
  const size = `${tokens(promptTokens(usage))} in (${tokens(usage.cache_read_tokens)} cached), ${tokens(usage.output_tokens)} out`;
  return h("span.muted", {}, `Request: ${size}, ${dollars(usage.cost_usd)}, ${duration(end - start)}, ${step.outcome}`);
}
