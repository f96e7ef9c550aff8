# shellcheck shell=bash
# What the Action's scripts and the release workflow share.

source_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

sha256=(sha256sum -b)
command -v sha256sum >/dev/null || sha256=(shasum -a 256 -b)

crate_version() {
  sed -n '/^version = /{s/.*"\(.*\)".*/\1/p;q;}' "$source_root/Cargo.toml"
}

# The lines of the changelog under this version's heading.
release_notes() {
  awk -v version="$(crate_version)" '/^## /{ inside = $2 == version; next } inside' \
    "$source_root/CHANGELOG.md"
}

# Names the source that the program is built from, wherever that source lies.
source_digest() (
  cd "$source_root" || exit
  find Cargo.toml Cargo.lock src templates -type f -print0 | LC_ALL=C sort -z |
    xargs -0 "${sha256[@]}" | "${sha256[@]}" | cut -d ' ' -f 1
)

fail() {
  echo "::error title=agent-review::$1"
  exit 1
}
