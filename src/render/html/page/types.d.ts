// What the program sends to the page. docs/extending.md describes the requests.

/** Parsed Markdown: text, or an element with its children. */
type Prose = string | { tag: string; children: Prose[]; info?: string };

type Severity = "critical" | "high" | "medium" | "low";

interface Place {
  path: string;
  line: number;
  end_line: number;
  code: string;
  anchor: "exact" | "removed" | "deleted-file" | "unfound";
  outdated?: boolean;
}

interface Finding extends Place {
  id: string;
  severity: Severity;
  category: string;
  title: string;
  body: string;
  suggestion: string | null;
  verified: boolean;
  state: "open" | "fixed" | "declined" | "rejected";
  source: "model" | "check";
  reason?: string;
  same_as?: string;
  rule?: string;
  reviewer?: string;
  also?: Place[];
  evidence?: Place[];
  excerpt?: { first_line: number; text: string };
  prose: Prose[];
  caveats: string[];
}

interface Usage {
  requests: number;
  input_tokens: number;
  output_tokens: number;
  cache_read_tokens: number;
  cache_write_tokens: number;
  cost_usd: number | null;
}

interface Estimate {
  tokens: number;
  cost_usd: number | null;
}

interface FileReport {
  path: string;
  status: "reviewed" | "unchanged" | "skipped" | "failed";
  reason: string | null;
  queued?: boolean;
  additions: number;
  deletions: number;
}

interface Plan {
  verdicts?: string[];
  agents: { model: string; reviewer: string | null; files: string[]; changed_lines: number; estimate: Estimate }[];
  estimate: Estimate;
  max_cost_usd: number;
}

interface RunReport {
  status: "complete" | "incomplete" | "checks-only";
  files: FileReport[];
  usage: Usage;
  subject: { label: string; base: string | null; head: string | null; audit: boolean; pull_request?: number };
  summary: string | null;
  failures: { message: string }[];
  held_back?: (Place & { title: string })[];
  outside?: (Place & { title: string })[];
  notes: string[];
  untracked: string[];
  instructions: string[];
  stages: (Usage & { stage: string; model: string })[];
  plan: Plan | null;
  duration_ms: number;
}

interface Hunk {
  old_start: number;
  new_start: number;
  heading: string;
  /** Each begins with a space, `+` or `-`. */
  lines: string;
}

interface Diff {
  path: string;
  old_path?: string | null;
  /** An audit, and a run that an earlier version saved, have none. */
  kind?: "added" | "modified" | "deleted" | "renamed" | null;
  hunks: Hunk[];
  too_large?: boolean;
}

type Decision = "allowed" | "denied" | "failed";

type RunEvent = { seq: number; at_ms: number; agent?: number } & (
  | { type: "run_started"; max_cost_usd: number }
  | { type: "planned"; agents: number }
  | { type: "loaded"; path: string; role: string }
  | { type: "mcp_server"; name: string; tools: string[]; error: string | null }
  | { type: "agent_started"; stage: string; model: string; files: string[] }
  | { type: "agent_ended"; failure: { message: string } | null }
  | { type: "request_started" }
  | { type: "request_ended"; stage: string; model: string; usage: Usage; duration_ms: number; outcome: string }
  | { type: "retry"; delay_ms: number; reason: string }
  | { type: "text"; text: string }
  | { type: "tool_started"; call: string; tool: string; input: unknown }
  | { type: "tool_ended"; call: string; decision: Decision; output: string; duration_ms: number }
  | { type: "note"; message: string }
  | { type: "finding" | "run_ended" }
);

interface Revision {
  branch: string | null;
  /** The commit that was reviewed, or that the work tree or the index was on top of. */
  commit: string | null;
}

interface Run {
  phase: "planned" | "running" | "finished";
  headline: string;
  coverage: string;
  revision: Revision;
  report: RunReport;
  findings: Finding[];
  diffs: Diff[];
  events: RunEvent[];
}

interface Call {
  tool: string;
  input: unknown;
  /** Absent while it runs. */
  decision?: Decision;
  output?: string;
  duration_ms?: number;
}

interface Turn {
  question: string;
  steps: ({ type: "text"; text: string; prose: Prose[] } | ({ type: "call" } & Call))[];
  /** Why its request waits to be tried again, if it does. */
  waiting: string | null;
  done: boolean;
  error: string | null;
}

interface ChatState {
  turns: Turn[];
  usage: Usage;
}

/** A fix that was asked for. Applying it takes its `number`. */
type Proposal = { number: number; usage: Usage } & (
  | { stage: "working"; waiting: string | null }
  | { stage: "ready"; diffs: Diff[]; verdict: string | null; note: string | null }
  | { stage: "applied"; diffs: Diff[] }
  | { stage: "refused"; error: string }
);

interface State {
  repository: string;
  base: string;
  branches: string[];
  /** Why no model can run, if none can. */
  no_model: string | null;
  /** Why the change could not be loaded. */
  error: string | null;
  runs: { id: string; started: string; revision: Revision; label: string; headline: string }[];
  run_id: string | null;
  /** Grows with each plan, review or earlier run that is shown. */
  run_number: number;
  run: Run | null;
  /** By the id of the finding. */
  fixes: Record<string, Proposal>;
  chat: ChatState;
  /** The program is ending, and this is its last state. */
  ended: boolean;
}

/** What changed since the last message of the stream. */
interface Update {
  events: RunEvent[];
  findings: Finding[];
  headline: string | null;
  /** All of them, if any has changed. */
  fixes: State["fixes"] | null;
  /** The conversation from turn `from` on. */
  chat: (ChatState & { from: number }) | null;
}
