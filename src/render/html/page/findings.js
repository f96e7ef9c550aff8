// The Findings tab.

import { NO_FILTER } from "./address.js";
import { cardStop, cardsWith, stateOf } from "./card.js";
import { arrange, byId, emptyState, h } from "./dom.js";
import { counted } from "./format.js";

/** @typedef {import("./address.js").Filter} Filter */

export class FindingList {
  /** @type {import("./scroll.js").Stop[]} */
  findings = [];

  /** @param {import("./card.js").CardActions} actions @param {(filter: Partial<Filter>) => void} choose */
  constructor(actions, choose) {
    this.cardOf = cardsWith(actions, "Show in diff");
    this.choose = choose;
  }

  /** @param {Run} run @param {Finding[]} findings Those that pass. @param {Filter} filter */
  show(run, findings, filter) {
    const cards = findings.map((finding) => this.cardOf(finding, true));
    const rejected = filter.state === "open" ? run.findings.filter((it) => stateOf(it) === "rejected").length : 0;
    const showRejected = () => {
      this.choose({ ...NO_FILTER, state: "rejected" });
      byId("state").focus();
    };
    const label = `See ${counted(rejected, "candidate")} that the verifier rejected`;
    arrange(byId("findings"), [
      ...(cards.length ? cards : [nothingFound(run, filter)]),
      ...(rejected ? [h("button.wide", { click: showRejected }, label)] : []),
    ]);
    this.findings = cards.map(cardStop);
  }
}

/** @param {Run} run @param {Filter} filter */
function nothingFound({ phase, findings, report }, filter) {
  if (filter.state !== "open" || findings.some((finding) => finding.state === "open")) {
    return emptyState("Nothing matches the filter", filter.q && "The Diff tab searches the changed lines too.");
  }
  if (phase === "planned" && !report.files.length) {
    return emptyState("No changes", "Choose an earlier base, such as HEAD~1, or edit a tracked file and press Plan.");
  }
  if (phase === "planned" && !report.plan?.agents.length) return emptyState("No open findings from earlier reviews");
  if (phase === "planned") return emptyState("Not reviewed yet", "Start a review to see findings here.");
  if (phase === "running") return emptyState("None so far", "Findings appear here as the agents report them.");
  if (report.status !== "complete") {
    return emptyState("This is not an all-clear", "Some of the code was not reviewed by a model. See Details.");
  }
  if (findings.some(({ state }) => state === "fixed" || state === "declined")) {
    return emptyState("No open findings", "What was found has been fixed or dismissed.");
  }
  const reviewed = report.files.some((file) => file.status !== "skipped");
  return reviewed
    ? emptyState("No findings", "The agents found no defect that held up.")
    : emptyState("Nothing was reviewed");
}
