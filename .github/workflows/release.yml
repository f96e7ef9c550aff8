# A pushed tag becomes a release. docs/releasing.md has the steps.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

defaults:
  run:
    shell: bash

env:
  # Compiled in, so that `agent-review init` names this repository.
  AGENT_REVIEW_REPOSITORY: ${{ github.repository }}
  # Compiled in too. Anyone can download a public release, so `init` writes no workflow to build it.
  AGENT_REVIEW_PUBLIC: ${{ !github.event.repository.private }}

jobs:
  version:
    name: Check the version
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: |
          source action/common.sh
          [ "$GITHUB_REF_NAME" = "v$(crate_version)" ] ||
            fail "The tag is $GITHUB_REF_NAME, but Cargo.toml says $(crate_version)."
          [ -n "$(release_notes)" ] || fail "CHANGELOG.md has no section for $(crate_version)."

  program:
    name: Build for ${{ matrix.target }}
    needs: version
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - { target: x86_64-unknown-linux-musl, os: ubuntu-latest }
          - { target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, os: macos-15-intel }
          - { target: aarch64-apple-darwin, os: macos-latest }
          - { target: x86_64-pc-windows-msvc, os: windows-latest, suffix: .exe }
    permissions:
      contents: read
    env:
      TARGET: ${{ matrix.target }}
      PROGRAM: target/${{ matrix.target }}/dist/agent-review${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Install a C compiler for static Linux programs
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
      - name: Build
        env:
          CC_aarch64_unknown_linux_musl: musl-gcc
          LIBZ_SYS_STATIC: 1
        run: |
          rustup toolchain install 1.95 --profile minimal --target "$TARGET"
          cargo +1.95 build-dist --target "$TARGET"
      - name: Review the last commit with it
        run: '"$PROGRAM" review --base HEAD^ --engine none'
      - run: bash action/package.sh "$PROGRAM" "$TARGET" dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error
          overwrite: true

  image:
    name: Build the image for ${{ matrix.arch }}
    needs: version
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - { arch: amd64, os: ubuntu-latest }
          - { arch: arm64, os: ubuntu-24.04-arm }
    permissions:
      contents: read
      packages: write # to push the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build and push
        env:
          ARCH: ${{ matrix.arch }}
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$ARCH
          docker build --build-arg AGENT_REVIEW_REPOSITORY --tag "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"

  publish:
    name: Publish
    needs: [program, image]
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write # to create the release and move the major tag
      packages: write # to tag the image
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: built
      - name: Publish the release, the image and the major version
        env:
          # Optional. Unlike the job's own token, it may move a tag past a change to a workflow.
          TAG_TOKEN: ${{ secrets.TAG_TOKEN }} # zizmor: ignore[secrets-outside-env]
        run: bash action/release.sh built
