name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    name: Checks
    runs-on: ubuntu-latest
    timeout-minutes: 90
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Use the oldest Rust that we support
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      - run: bash .ci/run
      # Not in .ci/run, which needs no network beyond the package registries.
      - name: Look for security advisories
        run: target/ci/conda/bin/cargo-deny --locked check advisories

  systems:
    name: Build and review on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    permissions:
      contents: read
    env:
      BIN: ${{ github.workspace }}/target/installed/bin
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Use the oldest Rust that we support
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy
          rustup default 1.95
      # The tests need Unix.
      - run: cargo clippy --locked --lib --bins --examples -- -D warnings
      - run: bash action/build.sh
      - run: |
          "$BIN/agent-review" review --base HEAD^ --engine none --format json |
            jq --exit-status '.status == "checks-only"'

  image:
    name: Image
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: docker build --tag agent-review .
      - name: Review a read-only checkout that another user owns
        run: |
          docker run --rm --network none --volume "$PWD:/repo:ro" agent-review \
            review --base HEAD^ --engine none --format json |
            jq --exit-status '.status == "checks-only" and (.files | length > 0)'
      - name: Keep the program under 40 MB
        run: |
          size=$(docker run --rm --entrypoint stat agent-review --format %s /usr/local/bin/agent-review)
          echo "The program has $size bytes."
          [ "$size" -le 40000000 ]
