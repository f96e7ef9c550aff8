#!/usr/bin/env bash
# Usage: package.sh PROGRAM TARGET FOLDER
# Writes the release files for one target, as download.sh expects them.
set -euo pipefail
# shellcheck source=action/common.sh
source "$(dirname "$0")/common.sh"

name=agent-review-$2
mkdir -p "$3/$name"
cp "$1" "$source_root/LICENSE" "$3/$name"
cd "$3"
tar -czf "$name.tar.gz" "$name"
rm -r "$name"
"${sha256[@]}" "$name.tar.gz" >"$name.tar.gz.sha256"
source_digest >source.sha256
