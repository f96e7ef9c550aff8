name: Save to the cache
description: Stands in for actions/cache/save, which never replaces an entry
inputs:
  path: { description: A folder }
  key: { description: A new key }
runs:
  using: composite
  steps:
    - shell: bash
      env: { FOLDER: "${{ inputs.path }}", KEY: "${{ inputs.key }}" }
      run: |
        KEY=${KEY//\//_}
        if [ -d "$FOLDER" ] && [ ! -e "$STORE/cache/$KEY" ]; then cp -R "$FOLDER" "$STORE/cache/$KEY"; fi
