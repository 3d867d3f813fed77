FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -tags slim -trimpath -ldflags '-s -w' -o /reckon ./cmd/reckon

# An agent's commands run in this image: extend it with the toolchains that they need.
FROM debian:12.12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home reckon \
    && install -d -o reckon -g reckon /data /workspaces
COPY --from=build /reckon /usr/local/bin/reckon
USER 10001
ENV RECKON_DATA_DIR=/data
WORKDIR /workspaces
# Commands run under detached supervisors, which need an init to reap them.
ENTRYPOINT ["tini", "--", "reckon"]
CMD ["worker", "--workspace-root", "/workspaces"]
