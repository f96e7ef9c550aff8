name: Upload an artifact
description: Stands in for actions/upload-artifact, with a folder for each name under $STORE
inputs:
  name: { description: The artifact's name }
  path: { description: A file }
runs:
  using: composite
  steps:
    - shell: bash
      env: { NAME: "${{ inputs.name }}", FILE: "${{ inputs.path }}" }
      run: |
        mkdir -p "$STORE/artifacts/$NAME"
        cp "$FILE" "$STORE/artifacts/$NAME"
