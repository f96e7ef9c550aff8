name: agent-review
description: Reviews pull requests and audits repositories, with verified findings and an account of every file
branding:
  icon: eye
  color: green

inputs:
  anthropic-api-key:
    description: A key for the Anthropic API
  claude-code-oauth-token:
    description: A token from `claude setup-token`, in place of a key. Claude Code is then installed
  openai-api-key:
    description: A key for an `openai/` or `compatible/` model
  github-token:
    description: The token that reads the change and posts the review
    default: ${{ github.token }}
  release-token:
    description: A token that can read the Action's own repository, if that is another private one (by default, `github-token`)
  install-only:
    description: Only get the program, so that a build from source is in the cache for other workflows

  name:
    description: Keeps this job's comments and commit status apart from another's (by default, the job's id)
  max-inline:
    description: The most inline comments of one review, up to 30; the rest go in the summary
  max-pr-cost:
    description: The most that automatic reviews may spend on one pull request, in US dollars
  drafts:
    description: Review draft pull requests too
  skip-authors:
    description: Logins whose pull requests get no automatic review
  skip-labels:
    description: Labels that keep a pull request from automatic review
  diagnostics:
    description: SARIF or rdjsonl files from linters and compilers, for the agents to read
  shard:
    description: Audit only part I of N, written I/N, and leave the publishing to a job with `reports`
  reports:
    description: A folder of the shards' reports, to merge and publish in place of an audit
  slack-webhook:
    description: A Slack-compatible webhook that is told of new audit findings
  state-key:
    description: A secret that encrypts a public repository's audit state (by default, the model's key)
  alert-on:
    description: The least severity of a new audit finding that the webhook is told of

  # The settings. None has a default here, since an input would override .agent-review.toml.
  format:
    description: "The form of the report: text, short, json, markdown, sarif, rdjsonl, codequality or html"
  output:
    description: Write the report to this file instead of stdout
  plan:
    description: Print the agents and an estimated cost without calling a model
  full:
    description: Review every file again, even if an earlier review still stands
  model:
    description: The model that looks for defects
  verify-model:
    description: The model that checks each finding (by default, the one that found it)
  fallback-model:
    description: The model to use when another refuses or stays overloaded
  effort:
    description: "How hard the model thinks: low, medium, high, xhigh or max"
  engine:
    description: "What runs the agents: api, claude-code or none (by default, the first that is available)"
  max-cost:
    description: The most that one run may spend, in US dollars
  max-unpriced-tokens:
    description: The most tokens that one run may use on models with no known price
  max-turns:
    description: The most requests that one agent may make, its last turn included
  max-tool-calls:
    description: The most tool calls that one agent may make
  timeout:
    description: How long the agents may take in all, such as 90s or 15m
  concurrency:
    description: The most agents that work at once
  files-per-agent:
    description: The most files that one agent gets (by default, as many as suit their size)
  task-lines:
    description: The changed lines that one agent gets of a small change, each file counting as 20 more
  task-tokens:
    description: The most tokens of diff that one agent gets; a larger file is split
  briefing-tokens:
    description: The most tokens of changed functions and unchanged callers that one agent is handed
  shared-diff-tokens:
    description: Every agent is handed the whole diff while it has at most this many tokens
  fail-on:
    description: "Exit with 1 if a finding is at least this severe: low, medium, high or critical"
  language:
    description: The language in which findings are written
  include:
    description: Review only files that match one of these globs
  exclude:
    description: Skip files that match one of these globs
  no-untracked:
    description: Leave untracked source files out of a review of the work tree
  protected-paths:
    description: More paths that never reach a model
  allowed-tools:
    description: Tools of MCP servers that agents may call, each by its full name
  disallowed-tools:
    description: Tools that agents may not call
  config:
    description: A further config file, which may also name hooks, MCP servers and prices
  defaults:
    description: "An organisation's defaults, which a repository may only tighten: TOML, or a file's path"
  trace:
    description: Write the trace to this file instead of the cache folder
  verbose:
    description: Log each request and tool call to stderr

outputs:
  status:
    description: complete, incomplete, checks-only or skipped
    value: ${{ steps.run.outputs.status }}
  findings:
    description: The number of open findings
    value: ${{ steps.run.outputs.findings }}
  critical:
    description: The number of open findings of critical severity
    value: ${{ steps.run.outputs.critical }}
  high:
    description: The number of open findings of high severity
    value: ${{ steps.run.outputs.high }}
  medium:
    description: The number of open findings of medium severity
    value: ${{ steps.run.outputs.medium }}
  low:
    description: The number of open findings of low severity
    value: ${{ steps.run.outputs.low }}
  cost-usd:
    description: What this run cost, in US dollars
    value: ${{ steps.run.outputs.cost-usd }}
  report:
    description: The path of the JSON report
    value: ${{ steps.run.outputs.report }}
  sarif:
    description: The path of the SARIF report
    value: ${{ steps.run.outputs.sarif }}

runs:
  using: composite
  steps:
    - name: Download agent-review
      id: download
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        BIN: ${{ runner.temp }}/agent-review/bin
        RELEASE_TOKEN: ${{ inputs.release-token || inputs.github-token }}
      run: bash "$GITHUB_ACTION_PATH/action/download.sh"

    - name: Restore an earlier build
      id: build-cache
      if: steps.download.outputs.downloaded != 'true'
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/agent-review/bin
        key: agent-review-build-${{ steps.download.outputs.build }}

    - name: Build from source
      id: build
      if: steps.download.outputs.downloaded != 'true' && steps.build-cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        BIN: ${{ runner.temp }}/agent-review/bin
      run: bash "$GITHUB_ACTION_PATH/action/build.sh"

    - name: Save the build
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/agent-review/bin
        key: ${{ steps.build-cache.outputs.cache-primary-key }}

    - name: Install Claude Code
      id: claude
      if: inputs.install-only != 'true' && (inputs.claude-code-oauth-token || env.CLAUDE_CODE_OAUTH_TOKEN || (inputs.engine || env.AGENT_REVIEW_ENGINE) == 'claude-code')
      shell: bash
      run: |
        folder=$(bash "$GITHUB_ACTION_PATH/action/install-claude.sh" "$RUNNER_TEMP/agent-review/claude")
        echo "folder=$folder" >>"$GITHUB_OUTPUT"

    # A cache entry never changes, so each run saves a new one and the next restores the newest.
    - name: Restore the audit's state
      id: state
      if: inputs.install-only != 'true' && (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch')
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/agent-review/state
        key: agent-review-audit-${{ inputs.name || env.AGENT_REVIEW_NAME || github.job }}-(${{ inputs.shard || env.AGENT_REVIEW_SHARD }})-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: agent-review-audit-${{ inputs.name || env.AGENT_REVIEW_NAME || github.job }}-(${{ inputs.shard || env.AGENT_REVIEW_SHARD }})-

    - name: Run agent-review
      id: run
      if: inputs.install-only != 'true'
      shell: bash
      env:
        CLAUDE_FOLDER: ${{ steps.claude.outputs.folder }}
        AGENT_REVIEW_STATE_DIR: ${{ runner.temp }}/agent-review/state
        GITHUB_TOKEN: ${{ inputs.github-token }}
        # An empty input leaves in place a variable that the workflow set.
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        CLAUDE_CODE_OAUTH_TOKEN: ${{ inputs.claude-code-oauth-token || env.CLAUDE_CODE_OAUTH_TOKEN }}
        OPENAI_API_KEY: ${{ inputs.openai-api-key || env.OPENAI_API_KEY }}
        AGENT_REVIEW_NAME: ${{ inputs.name || env.AGENT_REVIEW_NAME }}
        AGENT_REVIEW_MAX_INLINE: ${{ inputs.max-inline || env.AGENT_REVIEW_MAX_INLINE }}
        AGENT_REVIEW_MAX_PR_COST: ${{ inputs.max-pr-cost || env.AGENT_REVIEW_MAX_PR_COST }}
        AGENT_REVIEW_DRAFTS: ${{ inputs.drafts || env.AGENT_REVIEW_DRAFTS }}
        AGENT_REVIEW_SKIP_AUTHORS: ${{ inputs.skip-authors || env.AGENT_REVIEW_SKIP_AUTHORS }}
        AGENT_REVIEW_SKIP_LABELS: ${{ inputs.skip-labels || env.AGENT_REVIEW_SKIP_LABELS }}
        AGENT_REVIEW_DIAGNOSTICS: ${{ inputs.diagnostics || env.AGENT_REVIEW_DIAGNOSTICS }}
        AGENT_REVIEW_SHARD: ${{ inputs.shard || env.AGENT_REVIEW_SHARD }}
        AGENT_REVIEW_REPORTS: ${{ inputs.reports || env.AGENT_REVIEW_REPORTS }}
        AGENT_REVIEW_SLACK_WEBHOOK: ${{ inputs.slack-webhook || env.AGENT_REVIEW_SLACK_WEBHOOK }}
        AGENT_REVIEW_STATE_KEY: ${{ inputs.state-key || env.AGENT_REVIEW_STATE_KEY }}
        AGENT_REVIEW_ALERT_ON: ${{ inputs.alert-on || env.AGENT_REVIEW_ALERT_ON }}
        AGENT_REVIEW_FORMAT: ${{ inputs.format || env.AGENT_REVIEW_FORMAT }}
        AGENT_REVIEW_OUTPUT: ${{ inputs.output || env.AGENT_REVIEW_OUTPUT }}
        AGENT_REVIEW_PLAN: ${{ inputs.plan || env.AGENT_REVIEW_PLAN }}
        AGENT_REVIEW_FULL: ${{ inputs.full || env.AGENT_REVIEW_FULL }}
        AGENT_REVIEW_MODEL: ${{ inputs.model || env.AGENT_REVIEW_MODEL }}
        AGENT_REVIEW_VERIFY_MODEL: ${{ inputs.verify-model || env.AGENT_REVIEW_VERIFY_MODEL }}
        AGENT_REVIEW_FALLBACK_MODEL: ${{ inputs.fallback-model || env.AGENT_REVIEW_FALLBACK_MODEL }}
        AGENT_REVIEW_EFFORT: ${{ inputs.effort || env.AGENT_REVIEW_EFFORT }}
        AGENT_REVIEW_ENGINE: ${{ inputs.engine || env.AGENT_REVIEW_ENGINE }}
        AGENT_REVIEW_MAX_COST: ${{ inputs.max-cost || env.AGENT_REVIEW_MAX_COST }}
        AGENT_REVIEW_MAX_UNPRICED_TOKENS: ${{ inputs.max-unpriced-tokens || env.AGENT_REVIEW_MAX_UNPRICED_TOKENS }}
        AGENT_REVIEW_MAX_TURNS: ${{ inputs.max-turns || env.AGENT_REVIEW_MAX_TURNS }}
        AGENT_REVIEW_MAX_TOOL_CALLS: ${{ inputs.max-tool-calls || env.AGENT_REVIEW_MAX_TOOL_CALLS }}
        AGENT_REVIEW_TIMEOUT: ${{ inputs.timeout || env.AGENT_REVIEW_TIMEOUT }}
        AGENT_REVIEW_CONCURRENCY: ${{ inputs.concurrency || env.AGENT_REVIEW_CONCURRENCY }}
        AGENT_REVIEW_FILES_PER_AGENT: ${{ inputs.files-per-agent || env.AGENT_REVIEW_FILES_PER_AGENT }}
        AGENT_REVIEW_TASK_LINES: ${{ inputs.task-lines || env.AGENT_REVIEW_TASK_LINES }}
        AGENT_REVIEW_TASK_TOKENS: ${{ inputs.task-tokens || env.AGENT_REVIEW_TASK_TOKENS }}
        AGENT_REVIEW_BRIEFING_TOKENS: ${{ inputs.briefing-tokens || env.AGENT_REVIEW_BRIEFING_TOKENS }}
        AGENT_REVIEW_SHARED_DIFF_TOKENS: ${{ inputs.shared-diff-tokens || env.AGENT_REVIEW_SHARED_DIFF_TOKENS }}
        AGENT_REVIEW_FAIL_ON: ${{ inputs.fail-on || env.AGENT_REVIEW_FAIL_ON }}
        AGENT_REVIEW_LANGUAGE: ${{ inputs.language || env.AGENT_REVIEW_LANGUAGE }}
        AGENT_REVIEW_INCLUDE: ${{ inputs.include || env.AGENT_REVIEW_INCLUDE }}
        AGENT_REVIEW_EXCLUDE: ${{ inputs.exclude || env.AGENT_REVIEW_EXCLUDE }}
        AGENT_REVIEW_NO_UNTRACKED: ${{ inputs.no-untracked || env.AGENT_REVIEW_NO_UNTRACKED }}
        AGENT_REVIEW_PROTECTED_PATHS: ${{ inputs.protected-paths || env.AGENT_REVIEW_PROTECTED_PATHS }}
        AGENT_REVIEW_ALLOWED_TOOLS: ${{ inputs.allowed-tools || env.AGENT_REVIEW_ALLOWED_TOOLS }}
        AGENT_REVIEW_DISALLOWED_TOOLS: ${{ inputs.disallowed-tools || env.AGENT_REVIEW_DISALLOWED_TOOLS }}
        AGENT_REVIEW_CONFIG: ${{ inputs.config || env.AGENT_REVIEW_CONFIG }}
        AGENT_REVIEW_DEFAULTS: ${{ inputs.defaults || env.AGENT_REVIEW_DEFAULTS }}
        AGENT_REVIEW_TRACE: ${{ inputs.trace || env.AGENT_REVIEW_TRACE }}
        AGENT_REVIEW_VERBOSE: ${{ inputs.verbose || env.AGENT_REVIEW_VERBOSE }}
      # With `exec`, the signals of a cancelled job reach the program, which then saves its work.
      run: |
        PATH=${CLAUDE_FOLDER:+$CLAUDE_FOLDER:}$PATH
        exec "$RUNNER_TEMP/agent-review/bin/agent-review" action

    - name: Save the audit's state
      if: always() && steps.state.outcome == 'success'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/agent-review/state
        key: ${{ steps.state.outputs.cache-primary-key }}
