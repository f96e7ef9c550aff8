#!/usr/bin/env bash
# Usage: install-claude.sh FOLDER
# Installs the Claude Code that we test with, and prints the folder that holds the program.
set -euo pipefail
version=2.1.358

# npm obeys an .npmrc in the current folder, and the workspace may hold a pull request.
mkdir -p "$1"
cd "$1"
npm install --prefix . --ignore-scripts --no-audit --no-fund --save-exact \
  "@anthropic-ai/claude-code@$version" >&2

# npm picks the one companion package that holds this system's program.
companions=("$PWD"/node_modules/@anthropic-ai/claude-code-*)
"${companions[0]}/claude" --version >&2
echo "${companions[0]}"
