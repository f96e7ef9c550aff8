// The verdict at the top of the page, with the cost against the budget.

import { byId, fill, h, refill } from "./dom.js";
import { counted, coverageName, dollars, duration, promptTokens, revisionName, tokens } from "./format.js";
import { sentence, withCode } from "./prose.js";

/** How many causes of failure, or fixed findings, the banner names. */
const NAMED = 5;

/**
 * @param {Run} run
 * @param {import("./activity.js").Activity} activity
 * @param {string | null} noModel Why no model can run, if none can.
 * @param {() => void} showFixed
 */
export function drawBanner(run, activity, noModel, showFixed) {
  const { report, phase } = run;
  const { tone, title, facts, advice } = { planned, running, finished }[phase](run, activity, noModel);
  const notes = new Set([...(phase === "finished" ? report.notes : []), ...activity.notes]);
  if (phase === "planned" && noModel) notes.add(noModel);
  const moreCauses = report.failures.length - NAMED;
  byId("banner").className = `banner ${tone}`;
  refill(byId("headline"), title);
  refill(
    byId("subject"),
    subjectNames(run).map((name) => h("span", {}, name)),
  );
  refill(
    byId("facts"),
    facts.map((fact) => h("span", {}, fact)),
  );
  refill(
    byId("remarks"),
    advice && h("p", {}, withCode(advice)),
    report.failures.slice(0, NAMED).map(({ message }) => h("p.problem", {}, sentence(message))),
    moreCauses > 0 && h("p.problem", {}, `And ${moreCauses} more causes: see Details`),
    phase === "finished" && [report.summary && h("p", {}, withCode(report.summary)), fixedRemark(run)],
    [...notes].map((note) => h("p.muted", {}, withCode(note))),
  );
  byId("remarks").onclick = ({ target }) => (target instanceof HTMLButtonElement ? showFixed() : undefined);
  drawCost(run, activity);
  document.title = `${title} · agent-review`;
}

/** What was reviewed, exactly enough to find it again. @param {Run} run */
function subjectNames({ revision, report }) {
  const { label, base, pull_request } = report.subject;
  const names = [pull_request && `#${pull_request}`, revisionName(revision), label, base && `base ${base.slice(0, 7)}`];
  return names.filter(Boolean);
}

/** @param {Run} run */
function fixedRemark({ findings }) {
  const fixed = findings.filter(({ state }) => state === "fixed");
  const titles = fixed.slice(0, NAMED).map(({ title }) => title);
  if (fixed.length > NAMED) titles.push(`and ${fixed.length - NAMED} more`);
  return (
    fixed.length > 0 && h("p", {}, h("button.badge.clear", {}, `${fixed.length} fixed`), withCode(titles.join("; ")))
  );
}

/**
 * @typedef {{ tone: string, title: string, facts: string[], advice?: string }} Words
 * @typedef {(run: Run, activity: import("./activity.js").Activity, noModel: string | null) => Words} Wording
 */

/** @type {Wording} */
const planned = ({ report }, _activity, noModel) => {
  const { agents = [], verdicts = [], estimate, max_cost_usd = 0 } = report.plan ?? {};
  const files = new Set(agents.flatMap((agent) => agent.files)).size;
  const facts = [`${counted(report.files.length, "file")} changed`];
  const failed = report.files.filter((file) => file.status === "failed");
  const advice =
    failed[0] && `${counted(failed.length, "file")} cannot be reviewed. ${failed[0].path}: ${failed[0].reason}`;
  if (!report.files.length)
    return { tone: "neutral", title: "Nothing to review: no file differs from this base.", facts: [] };
  if (!files && !verdicts.length) {
    const title = advice ? "A review would be incomplete." : "No file needs a new review.";
    return { tone: advice ? "warning" : "neutral", title, facts, advice };
  }
  if (files) facts.push(counted(agents.length, "agent"));
  if (verdicts.length) facts.push(`a verdict is due on ${verdicts.join(", ")}`);
  facts.push(`about ${tokens(estimate?.tokens ?? 0)} tokens`);
  if (noModel) return { tone: "warning", title: "No model is set up, so only the checks can run.", facts };
  const work = files ? `review ${counted(files, "file")}` : `verify ${counted(verdicts.length, "finding")}`;
  if ((estimate?.cost_usd ?? 0) > max_cost_usd) {
    const remedy =
      "A review takes the riskiest files first, and leaves the rest for the next one. To finish in one, " +
      "run `agent-review ui` with a higher `--max-cost`, or choose a later base.";
    return { tone: "warning", title: `It would cost more than the budget to ${work}.`, facts, advice: remedy };
  }
  return { tone: advice ? "warning" : "neutral", title: `Ready to ${work}.`, facts, advice };
};

/** @type {Wording} */
const running = ({ report }, activity) => {
  const started = [...activity.agents.values()];
  const queued = (report.plan?.agents.length ?? 0) - started.filter((agent) => agent.stage === "find").length;
  const done = started.filter((agent) => agent.end !== undefined).length;
  const progress = `${done} of ${counted(started.length + Math.max(queued, 0), "agent")} done`;
  const [facts, waits] = [[progress, duration(activity.nowMs())], activity.waits()];
  if (activity.isCutOff) {
    const advice =
      "If agent-review has ended, the files that it finished are kept, and the next review goes on from there.";
    return { tone: "failed", title: "The connection was lost during the review.", facts, advice };
  }
  if (!waits[0]) return { tone: "running", title: "Reviewing…", facts };
  const seconds = Math.ceil((Math.min(...waits.map(({ end = 0 }) => end)) - activity.nowMs()) / 1000);
  facts.push(`${waits.length} waiting`, ...(seconds > 0 ? [`next try in ${seconds}s`] : []));
  const title = waits.length < started.length - done ? "Reviewing…" : "Waiting for the model's service.";
  return { tone: "warning", title, facts, advice: `Waiting to try again, because ${waits[0].text}` };
};

/** @type {Wording} */
const finished = ({ report, headline, coverage, findings }) => {
  const isClear =
    report.files.some((file) => file.status !== "skipped") && !findings.some(({ state }) => state === "open");
  const tone = { incomplete: "failed", "checks-only": "warning", complete: isClear ? "clear" : "found" }[report.status];
  return { tone, title: headline, facts: [coverageName(coverage), duration(report.duration_ms)] };
};

/** @param {Run} run @param {import("./activity.js").Activity} activity */
function drawCost({ report, phase }, activity) {
  const usage = phase === "finished" ? report.usage : activity.usage;
  const cost = phase === "planned" && report.plan ? report.plan.estimate.cost_usd : usage.cost_usd;
  const budget = activity.budget ?? report.plan?.max_cost_usd;
  const share = budget && cost !== null ? cost / budget : 0;
  const level = h(share > 0.9 ? "i.nearly-spent" : "i");
  level.style.width = share ? `max(3px, ${Math.min(share, 1) * 100}%)` : "0";
  const cached = Math.round((100 * usage.cache_read_tokens) / Math.max(promptTokens(usage), 1));
  fill(
    byId("cost"),
    h("div", {}, h("b", {}, dollars(cost)), budget !== undefined && h("span.muted", {}, ` of ${dollars(budget)}`)),
    h("div.meter", {}, level),
    h(
      "small.muted",
      {},
      phase === "planned" ? "estimated cost" : `${counted(usage.requests, "request")}, ${cached}% cached`,
    ),
  );
}
