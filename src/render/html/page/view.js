// One run on the page: the same view for a live session and for a saved file.

import { Activity } from "./activity.js";
import { drawBanner } from "./banner.js";
import { drawDetails } from "./details.js";
import { DiffView } from "./diff.js";
import { byId, fill } from "./dom.js";
import { drawFindings, drawStateCounts, filtered } from "./findings.js";
import { Timeline } from "./timeline.js";

const TABS = ["findings", "diff", "timeline", "details"];

export class RunView {
  /** @type {DiffView | undefined} */
  #diff;
  /** @type {Timeline | undefined} */
  #timeline;
  /** @type {Set<string>} Tabs are drawn only while they show; these are behind. */
  #stale = new Set(TABS);

  /**
   * @param {Run} run
   * @param {{ noModel?: string | null, ask?: (finding: Finding) => void }} session
   */
  constructor(run, { noModel = null, ask }) {
    this.run = run;
    this.noModel = noModel;
    this.ask = ask;
    this.activity = new Activity().add(run.events);
    byId("run").hidden = false;
    byId("filters").oninput = () => this.#redraw("findings", "diff");
    this.#wireTabs();
    const chosen = location.hash.slice(1);
    const usual =
      run.phase === "running"
        ? "timeline"
        : run.phase === "planned" && run.report.plan?.agents.length
          ? "details"
          : "findings";
    this.select(TABS.includes(chosen) ? chosen : usual);
  }

  /** @param {Update} update */
  update({ events, findings }) {
    this.activity.add(events);
    const byIdentity = new Map([...this.run.findings, ...findings].map((finding) => [finding.id, finding]));
    this.run.findings = [...byIdentity.values()];
    this.#redraw(...(findings.length ? TABS : events.length ? ["timeline", "details"] : []));
  }

  /** Lets time pass on the page. */
  tick() {
    if (this.run.phase === "running") this.#redraw("timeline");
  }

  /** @param {string} tab */
  select(tab) {
    this.tab = tab;
    for (const name of TABS) {
      byId(name).hidden = name !== tab;
      byId(`tab-${name}`).ariaSelected = String(name === tab);
      byId(`tab-${name}`).tabIndex = name === tab ? 0 : -1;
    }
    byId("filters").hidden = tab !== "findings" && tab !== "diff";
    this.#redraw();
  }

  /** A tab that the reader chose outlasts a reload, and the end of the run. @param {string} tab */
  #choose(tab) {
    history.replaceState(null, "", `#${tab}`);
    this.select(tab);
    byId(`tab-${tab}`).focus();
  }

  #wireTabs() {
    TABS.forEach((tab, index) => {
      byId(`tab-${tab}`).onclick = () => this.#choose(tab);
      byId(`tab-${tab}`).onkeydown = ({ key }) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (step) this.#choose(TABS.at((index + step) % TABS.length) ?? tab);
      };
    });
    document.onkeydown = (event) => {
      const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const tab = TABS[Number(event.key) - 1];
      if (tab) this.#choose(tab);
      if (event.key === "/" && !byId("filters").hidden) {
        event.preventDefault();
        byId("search").focus();
      }
    };
  }

  /** @param {string[]} changedTabs */
  #redraw(...changedTabs) {
    const { run, activity, ask, tab = "" } = this;
    for (const changed of changedTabs) this.#stale.add(changed);
    drawBanner(run, activity, this.noModel);
    fill(byId("count-findings"), run.findings.filter((finding) => finding.state === "open").length);
    fill(byId("count-diff"), run.report.files.length);
    fill(byId("count-timeline"), activity.agents.size);
    if (!this.#stale.delete(tab)) return;
    drawStateCounts(run.findings);
    if (tab === "findings") drawFindings(run, { ask, showInDiff: (finding) => this.#showInDiff(finding) });
    if (tab === "diff") (this.#diff ??= new DiffView(run, { ask })).show(filtered(run.findings), byId("search").value);
    if (tab === "timeline") (this.#timeline ??= new Timeline(activity)).draw(run.phase === "running");
    if (tab === "details") drawDetails(run, activity);
  }

  /** @param {Finding} finding */
  #showInDiff(finding) {
    this.#choose("diff");
    this.#diff?.reveal(finding);
  }
}
