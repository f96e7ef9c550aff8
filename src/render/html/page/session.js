// The live page: choosing a base, starting and stopping a review, and reopening an earlier one.

import { NO_FILTER, NO_SPOT, writeAddress } from "./address.js";
import { listen, post, warn } from "./api.js";
import { askAbout, drawChat, wireChat } from "./chat.js";
import { command, swapButtons } from "./command.js";
import { decision } from "./decide.js";
import { byId, fill, h } from "./dom.js";
import { draft, keepDraft } from "./drafts.js";
import { revisionName } from "./format.js";
import { RunView } from "./view.js";

export class Session {
  /** @type {State | undefined} */
  #state;
  /** @type {RunView | null} */
  #view = null;

  constructor() {
    wireControls();
    wireChat();
    listen({
      onState: (state) => this.#show(state),
      onUpdate: (update) => this.#update(update),
      onLost: (isLost) => this.#lose(isLost),
    });
    setInterval(() => this.#view?.tick(), 200);
  }

  /** @param {State} state */
  #show(state) {
    const [{ run, run_number }, shown] = [state, this.#state?.run_number];
    this.#state = state;
    drawControls(state);
    drawChat(state.chat, 0);
    if (run && this.#view && run_number === shown) return this.#view.replace(run);
    // A filter that was meant for the last run would hide the findings of this one.
    if (shown !== undefined) writeAddress({ tab: "", ...NO_FILTER, ...NO_SPOT });
    const decide = (/** @type {Finding} */ finding) => this.#decide(finding);
    this.#view = run && new RunView(run, { noModel: state.no_model, ask: askAbout, decide });
  }

  /** @param {Finding} finding */
  #decide(finding) {
    const run = this.#state?.run;
    // A plan stores nothing of what its checks find, and a fix starts from a model's review.
    if (!run || run.phase === "running" || (run.phase === "planned" && finding.source === "check")) return null;
    const isFixable = run.phase === "planned" || run.report.status !== "checks-only";
    return decision(finding, this.#state?.fixes[finding.id], isFixable);
  }

  /** @param {Update} update */
  #update({ fixes, chat, ...update }) {
    if (fixes && this.#state) {
      const before = this.#state.fixes;
      this.#state.fixes = fixes;
      // A finding that is a new object gets a new card.
      const hasChanged = (/** @type {Finding} */ { id }) => JSON.stringify(before[id]) !== JSON.stringify(fixes[id]);
      const changed = this.#view?.run.findings.filter(hasChanged).map((finding) => ({ ...finding })) ?? [];
      update.findings = changed.concat(update.findings);
    }
    this.#view?.update(update);
    if (chat) drawChat(chat, chat.from);
  }

  /** @param {boolean} isLost */
  #lose(isLost) {
    document.body.classList.toggle("cut-off", isLost);
    if (this.#view) this.#view.activity.isCutOff = isLost;
  }
}

function wireControls() {
  /** @param {string} path @param {object} body */
  const begin = async (path, body) => {
    document.body.ariaBusy = "true";
    if (await post(path, body)) keepDraft("base", null);
    document.body.ariaBusy = "false";
  };
  const base = () => byId("base").value.trim();
  byId("controls").hidden = false;
  byId("base").oninput = () => keepDraft("base", byId("base").value);
  byId("choose").onsubmit = (event) => {
    event.preventDefault();
    begin("plan", { base: base() });
  };
  byId("start").onclick = command(() => begin("review", { base: base(), full: byId("start").value === "full" }));
  byId("stop").onclick = command(() => post("review/stop"));
  byId("runs").onchange = () => {
    keepDraft("base", null);
    begin("runs/open", { id: byId("runs").value });
  };
}

/** @param {State} state */
function drawControls({ repository, base, branches, runs, run, run_id, error, ended }) {
  const running = run?.phase === "running";
  const allUnchanged =
    run?.phase === "planned" &&
    !run.report.plan?.agents.length &&
    !run.report.plan?.verdicts?.length &&
    run.report.files.some((file) => file.status === "unchanged");
  warn(
    ended
      ? "agent-review was stopped in its terminal. To go on, run `agent-review ui` and open its new address."
      : error,
  );
  fill(byId("repository"), repository);
  byId("base").value = (running ? null : draft("base")) ?? base;
  fill(
    byId("branches"),
    branches.map((name) => h("option", { value: name })),
  );
  for (const id of ["base", "plan", "runs"]) byId(id).disabled = running || ended;
  for (const id of ["start", "send", "new-chat"]) byId(id).disabled = ended;
  byId("start").value = allUnchanged ? "full" : "";
  fill(byId("start"), allUnchanged ? "Review afresh" : "Start review");
  swapButtons("start", "stop", running);
  const when = (/** @type {string} */ time) =>
    new Date(time).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
  fill(
    byId("runs"),
    h("option", { disabled: true, selected: true }, "Earlier runs"),
    runs.map(({ id, started, revision, label, headline }) => {
      const parts = [when(started), revisionName(revision), label, headline];
      return h("option", { value: id, selected: id === run_id }, parts.filter(Boolean).join(" · "));
    }),
  ).hidden = runs.length === 0;
}
