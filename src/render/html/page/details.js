// The Details tab: the plan, the cost, what was left out, and what the agents were given.

import { byId, fill, h, table } from "./dom.js";
import { STATUS_NAMES, counted, coverageName, dollars, placeName, somePaths, tokens } from "./format.js";

/** @param {Run} run @param {import("./activity.js").Activity} activity */
export function drawDetails({ report, phase, coverage }, activity) {
  const stages = phase === "finished" ? report.stages : [...activity.stages.values()];
  const loaded = [
    ...new Map([...report.instructions.map((path) => /** @type {const} */ ([path, ""])), ...activity.loaded]),
  ];
  const isSkill = (/** @type {[string, string]} */ [path]) => path.endsWith("SKILL.md");
  fill(
    byId("details"),
    report.plan && report.plan.agents.length > 0 && panel("Plan", planTable(report.plan)),
    stages.length > 0 && panel("Cost", costTable(stages)),
    phase === "finished" && panel("Coverage", h("p", {}, `${coverageName(coverage)}.`), ...leftOut(report)),
    asides("Held back, as the team has dismissed their like", report.held_back),
    asides("Still open, in code outside this change", report.outside),
    report.untracked.length > 0 &&
      panel("Untracked, so not reviewed", h("p.path", {}, somePaths(report.untracked, 100))),
    h(
      "div.columns",
      {},
      panel(
        "Instructions and imports",
        loadedList(
          loaded.filter((file) => !isSkill(file)),
          "No instruction file was loaded.",
        ),
      ),
      panel("Skills", loadedList(loaded.filter(isSkill), "No skill was offered.")),
      panel("MCP servers", serverList(activity.servers)),
    ),
  );
}

/** @param {string} title @param {Node[]} content */
function panel(title, ...content) {
  return h("section.card.panel", {}, h("h2", {}, title), content);
}

/** Open findings that do not count against the change. @param {string} title @param {RunReport["outside"]} findings */
function asides(title, findings = []) {
  const items = findings.map((finding) => h("li", {}, h("span.path", {}, placeName(finding)), finding.title));
  return items.length > 0 && panel(title, h("ul", {}, items));
}

/** @param {Plan} plan */
function planTable({ agents }) {
  const rows = agents.map(({ model, reviewer, files, changed_lines, estimate }, index) => [
    reviewer ? `${index + 1} (${reviewer})` : index + 1,
    h("span.path", {}, somePaths(files, 4)),
    model,
    changed_lines,
    tokens(estimate.tokens),
    dollars(estimate.cost_usd),
  ]);
  return table(["Agent", "Files", "Model", ">Lines", ">Tokens", ">Estimate"], rows);
}

/** @param {RunReport["stages"]} stages */
function costTable(stages) {
  const rows = stages.map((row) => {
    const counts = [row.input_tokens, row.cache_read_tokens, row.cache_write_tokens, row.output_tokens];
    return [row.stage, row.model, row.requests, ...counts.map(tokens), dollars(row.cost_usd)];
  });
  return table(["Stage", "Model", ">Requests", ">Input", ">Cache read", ">Cache write", ">Output", ">Cost"], rows);
}

/** @param {RunReport} report */
function leftOut({ files }) {
  return /** @type {const} */ (["failed", "queued", "skipped"]).flatMap((status) => {
    const byReason = Map.groupBy(
      files.filter((file) => (file.queued ? "queued" : file.status) === status),
      (file) => file.reason,
    );
    return [...byReason].map(([reason, group]) =>
      h(
        "details.group",
        { open: status === "failed" && group.length <= 20 },
        h(
          "summary",
          {},
          h(`span.badge.${status}`, {}, STATUS_NAMES[status]),
          ` ${counted(group.length, "file")}: ${reason}`,
        ),
        h("p.path", {}, group.map((file) => file.path).join("\n")),
      ),
    );
  });
}

/** @param {[string, string][]} files @param {string} otherwise */
function loadedList(files, otherwise) {
  const items = files.map(([path, role]) => h("li", {}, h("span.path", {}, path), h("span.muted", {}, role)));
  return items.length ? h("ul", {}, items) : h("p.muted", {}, otherwise);
}

/** @param {import("./activity.js").Activity["servers"]} servers */
function serverList(servers) {
  const items = [...servers].map(([name, { tools, error }]) =>
    h(
      "li",
      {},
      h("b", {}, name),
      h(`span.badge.${error ? "failed" : "allowed"}`, {}, error ? "failed" : "connected"),
      h("span.muted", {}, error ?? tools.join(", ")),
    ),
  );
  return items.length ? h("ul", {}, items) : h("p.muted", {}, "No server was started.");
}
