# agent-review for CI systems other than GitHub Actions. docs/install.md shows how to run it.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY src src
COPY templates templates
# The repository that `agent-review init` names as the home of the Action.
ARG AGENT_REVIEW_REPOSITORY
RUN cargo build-dist

FROM debian:bookworm-slim
# The mounted checkout belongs to another user, which git and libgit2 refuse by default.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*'
COPY --from=build /source/target/dist/agent-review /usr/local/bin/agent-review
# Any user can write here, so the cache also works with `docker run --user`.
ENV HOME=/tmp
USER 65532:65532
WORKDIR /repo
ENTRYPOINT ["agent-review"]
CMD ["review"]
