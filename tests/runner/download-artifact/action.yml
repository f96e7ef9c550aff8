name: Download artifacts
description: Stands in for actions/download-artifact, which gives each artifact a folder
inputs:
  pattern: { description: A glob of names }
  path: { description: A folder }
runs:
  using: composite
  steps:
    - shell: bash
      env: { PATTERN: "${{ inputs.pattern }}", FOLDER: "${{ inputs.path }}" }
      run: |
        mkdir -p "$FOLDER"
        cp -R "$STORE"/artifacts/$PATTERN "$FOLDER"
