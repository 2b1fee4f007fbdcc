# Go cross-compiles, so an image for another platform needs no emulator.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/weir \
    -ldflags "-s -w -X github.com/weir/weir/internal/service/cli.release=$VERSION" ./cmd/weir \
    && mkdir /out/state

# It has the CA certificates, /tmp and the user 65532, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/weir /usr/local/bin/weir
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/state /var/lib/weir
ENV WEIR_STATE_DIR=/var/lib/weir WEIR_HTTP_ADDR=:8080
USER 65532:65532
VOLUME /var/lib/weir
EXPOSE 8080
# Alive, not ready: a scheduler that replaces unhealthy containers must not cut a long restore short.
HEALTHCHECK --interval=10s --timeout=5s CMD ["/usr/local/bin/weir", "health"]
ENTRYPOINT ["/usr/local/bin/weir"]
CMD ["run"]
