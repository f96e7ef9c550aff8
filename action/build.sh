#!/usr/bin/env bash
# Builds the program from the action's own source into $BIN, a folder named `bin`.
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

command -v cargo >/dev/null ||
  fail "No release matches this ref, and building from source needs Rust. Install Rust in an earlier step, or use a released version such as @v1."

# Cargo and rustup obey files in the current folder, and the workspace may hold a pull request.
cd "$source_root"
cargo install --locked --force --no-track --path . --root "$(dirname "$BIN")"
