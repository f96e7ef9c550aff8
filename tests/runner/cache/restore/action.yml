name: Restore from the cache
description: Stands in for actions/cache/restore, with a folder for each key under $STORE
inputs:
  path: { description: A folder }
  key: { description: An exact key }
  restore-keys: { description: One prefix of a key }
outputs:
  cache-hit: { description: Whether the exact key was found, value: "${{ steps.restore.outputs.hit }}" }
  cache-primary-key: { description: The exact key, value: "${{ inputs.key }}" }
runs:
  using: composite
  steps:
    - id: restore
      shell: bash
      env: { FOLDER: "${{ inputs.path }}", KEY: "${{ inputs.key }}", PREFIX: "${{ inputs.restore-keys }}" }
      run: |
        KEY=${KEY//\//_} PREFIX=${PREFIX//\//_}
        FOLDER=$(realpath --canonicalize-missing "$FOLDER")
        source "$CACHE_RULES"
        for scope in "$own" main; do
          cd "$STORE/cache/$scope"
          if [ -d "$KEY" ]; then
            found=$KEY
            echo hit=true >>"$GITHUB_OUTPUT"
          elif [ -z "$PREFIX" ] || ! found=$(ls -dt "$PREFIX"* 2>/dev/null | head -n 1); then
            continue
          fi
          echo "$DAY" >"$found/.used"
          mkdir -p "$FOLDER"
          cp -R "$found/"* "$FOLDER"
          break
        done
