// The events of a run, folded into what the timeline and the details show.

/**
 * @typedef {{ start: number, end?: number }} Span
 * @typedef {Span & { type: "request", outcome?: string, usage?: Usage }} RequestStep
 * @typedef {Span & { type: "call", id: string } & Call} CallStep
 * @typedef {Span & { type: "text" | "retry", text: string }} RemarkStep
 * @typedef {RequestStep | CallStep | RemarkStep} Step
 * @typedef {Span & { id: number, stage: string, model: string, files: string[], steps: Step[],
 *   usage: Usage, failure?: string }} Agent
 */

/** @returns {Usage} */
function noUsage() {
  return { requests: 0, input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0, cost_usd: 0 };
}

/** @param {Usage} total @param {Usage} more */
function addUsage(total, more) {
  total.requests += more.requests;
  total.input_tokens += more.input_tokens;
  total.output_tokens += more.output_tokens;
  total.cache_read_tokens += more.cache_read_tokens;
  total.cache_write_tokens += more.cache_write_tokens;
  total.cost_usd = total.cost_usd === null || more.cost_usd === null ? null : total.cost_usd + more.cost_usd;
}

export class Activity {
  /** @type {Map<number, Agent>} */
  agents = new Map();
  /** @type {Map<string, Usage & { stage: string, model: string }>} */
  stages = new Map();
  /** @type {Map<string, string>} The role of each loaded file, by path. */
  loaded = new Map();
  /** @type {Map<string, { tools: string[], error: string | null }>} */
  servers = new Map();
  /** @type {Set<string>} */
  notes = new Set();
  /** @type {Set<Agent>} Agents that the timeline has yet to draw. */
  changed = new Set();
  /** @type {number | undefined} */
  budget;
  usage = noUsage();
  lastMs = 0;
  heardAt = performance.now();
  /** The page has lost its connection, so it cannot tell whether the run goes on. */
  isCutOff = false;

  /** The time since the run began. */
  nowMs() {
    return this.lastMs + (this.isCutOff ? 0 : performance.now() - this.heardAt);
  }

  /** The waits of the agents whose last request failed, and will be sent again. */
  waits() {
    const lastSteps = [...this.agents.values()].map(({ end, steps }) => (end === undefined ? steps.at(-1) : undefined));
    return lastSteps.flatMap((step) => (step?.type === "retry" ? [step] : []));
  }

  /** @param {RunEvent[]} events */
  add(events) {
    for (const event of events) {
      this.lastMs = event.at_ms;
      this.#addToRun(event);
      const agent = this.agents.get(event.agent ?? 0);
      if (!agent) continue;
      addToAgent(agent, event);
      this.changed.add(agent);
    }
    if (events.length) this.heardAt = performance.now();
    return this;
  }

  /** @param {RunEvent} event */
  #addToRun(event) {
    if (event.type === "run_started") this.budget = event.max_cost_usd;
    if (event.type === "loaded") this.loaded.set(event.path, event.role);
    if (event.type === "mcp_server") this.servers.set(event.name, event);
    if (event.type === "note") this.notes.add(event.message);
    if (event.type === "agent_started") {
      const { agent: id = 0, stage, model, files } = event;
      this.agents.set(id, { id, stage, model, files, start: event.at_ms, steps: [], usage: noUsage() });
    }
    if (event.type === "request_ended") {
      const { stage, model, usage } = event;
      const row = this.stages.get(`${stage} ${model}`) ?? { stage, model, ...noUsage() };
      this.stages.set(`${stage} ${model}`, row);
      addUsage(row, usage);
      addUsage(this.usage, usage);
    }
  }
}

/** @param {Agent} agent @param {RunEvent} event */
function addToAgent(agent, event) {
  const { steps } = agent;
  const now = event.at_ms;
  const last = steps.at(-1);
  switch (event.type) {
    case "request_started":
      return steps.push({ type: "request", start: now });
    case "request_ended": {
      addUsage(agent.usage, event.usage);
      const ended = { end: now, outcome: event.outcome, usage: event.usage };
      const open = steps.findLast((step) => step.type === "request" && step.end === undefined);
      return open
        ? Object.assign(open, ended)
        : steps.push({ type: "request", start: now - event.duration_ms, ...ended });
    }
    case "tool_started":
      return steps.push({ type: "call", start: now, id: event.call, tool: event.tool, input: event.input });
    case "tool_ended": {
      const { decision, output, duration_ms } = event;
      const call = steps.findLast((step) => step.type === "call" && step.id === event.call);
      return call && Object.assign(call, { end: now, decision, output, duration_ms });
    }
    case "text":
      return last?.type === "text"
        ? (last.text += event.text)
        : steps.push({ type: "text", start: now, text: event.text });
    case "retry":
      return steps.push({ type: "retry", start: now, end: now + event.delay_ms, text: event.reason });
    case "agent_ended":
      for (const step of steps) step.end = Math.min(step.end ?? now, now);
      return Object.assign(agent, { end: now, failure: event.failure?.message });
  }
}
