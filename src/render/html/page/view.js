// One run on the page: the same view for a live session and for a saved file.

import { Activity } from "./activity.js";
import { NO_FILTER, readAddress } from "./address.js";
import { drawBanner } from "./banner.js";
import { drawDetails } from "./details.js";
import { DiffView } from "./diff.js";
import { byId, fill } from "./dom.js";
import { applyFilter } from "./filter.js";
import { FindingList } from "./findings.js";
import { Navigation, TABS } from "./navigation.js";
import { Timeline } from "./timeline.js";

export class RunView {
  /** @type {Timeline | undefined} */
  #timeline;
  /** @type {Set<string>} Tabs are drawn only while they show; these are behind. */
  #stale = new Set(TABS);
  #drawnFilter = "";
  /** @type {Finding[]} Those that pass that filter. */
  #passed = [];
  tab = "";

  /**
   * @param {Run} run
   * @param {Omit<import("./card.js").CardActions, "switchTab"> & { noModel?: string | null }} session
   */
  constructor(run, { noModel = null, ask, decide }) {
    this.run = run;
    this.noModel = noModel;
    this.activity = new Activity().add(run.events);
    this.navigation = new Navigation(this);
    const actions = { ask, decide, switchTab: (/** @type {Finding} */ { id }) => this.navigation.switchTab(id) };
    this.list = new FindingList(actions, (filter) => this.navigation.filter(filter));
    this.diff = new DiffView(actions, (file) => this.navigation.go({ file }, "push"));
    byId("run").hidden = false;
    this.navigation.follow({ focus: document.activeElement === document.body });
  }

  /** Takes a later state of the same run, and leaves the reader where they are. @param {Run} run */
  replace(run) {
    this.run = run;
    this.activity = new Activity().add(run.events);
    this.#timeline = undefined;
    this.redraw(...TABS);
  }

  /** @param {Pick<Update, "events" | "findings" | "headline">} update */
  update({ events, findings, headline }) {
    this.activity.add(events);
    const byIdentity = new Map([...this.run.findings, ...findings].map((finding) => [finding.id, finding]));
    Object.assign(this.run, { findings: [...byIdentity.values()], headline });
    this.redraw(...(findings.length ? TABS : events.length ? ["timeline", "details"] : []));
  }

  /** Lets time pass on the page. */
  tick() {
    if (this.run.phase === "running") this.redraw("timeline");
  }

  /** Draws what the address asks for. @param {string[]} changedTabs */
  redraw(...changedTabs) {
    const { run, activity } = this;
    const address = readAddress();
    const tab = TABS.includes(address.tab) ? address.tab : usualTab(run);
    if (tab !== this.tab) showTab((this.tab = tab));
    const filter = JSON.stringify([address.q, address.state, address.severity, address.category]);
    if (filter !== this.#drawnFilter) changedTabs.push("findings", "diff");
    this.#drawnFilter = filter;
    for (const changed of changedTabs) this.#stale.add(changed);

    const clear = () => {
      this.navigation.filter(NO_FILTER);
      // Its button is gone now.
      byId("state").focus();
    };
    if (changedTabs.includes("findings")) this.#passed = applyFilter(run.findings, address, clear);
    const passed = this.#passed;
    drawBanner(run, activity, this.noModel, () => this.navigation.showFixed());
    fill(byId("count-findings"), passed.length);
    fill(byId("count-timeline"), activity.agents.size);
    // A search counts the files that it matches, also while another tab shows.
    if ((tab === "diff" || address.q) && this.#stale.delete("diff")) {
      this.navigation.keepingPlace(() => this.diff.show(run, passed, address));
    }
    fill(byId("count-diff"), address.q ? this.diff.files.length : run.report.files.length);
    if (!this.#stale.delete(tab)) return;
    if (tab === "findings") this.navigation.keepingPlace(() => this.list.show(run, passed, address));
    if (tab === "timeline") (this.#timeline ??= new Timeline(activity)).draw(run.phase === "running");
    if (tab === "details") drawDetails(run, activity);
  }
}

/** @param {Run} run */
function usualTab({ phase, report }) {
  if (phase === "running") return "timeline";
  return phase === "planned" && report.plan?.agents.length ? "details" : "findings";
}

/** @param {string} tab */
function showTab(tab) {
  for (const name of TABS) {
    byId(name).hidden = name !== tab;
    byId(`tab-${name}`).ariaSelected = String(name === tab);
    byId(`tab-${name}`).tabIndex = name === tab ? 0 : -1;
  }
  byId("run").dataset.tab = tab;
}
