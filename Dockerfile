# scripts/image builds the last stage alone, from a binary that it compiles on the host.
FROM rust:1.95-bookworm AS compile
WORKDIR /src
# .dockerignore names the files. A package has no `crates`, and takes those from its registry.
COPY . .
# Static, because Jobs copy this binary into Kanidm's image, whatever its C library.
RUN cargo rustc --locked --release -p kanidm-restore-operator --bin kanidm-restore-operator \
    -- -C target-feature=+crt-static

FROM scratch AS build
COPY --from=compile /src/target/release/kanidm-restore-operator /

FROM scratch
LABEL org.opencontainers.image.title="kanidm-restore-operator" \
      org.opencontainers.image.description="Restores Kanidm from a backup" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /kanidm-restore-operator /kanidm-restore-operator
# Left to adapt, the allocator would keep the buffers of a large list for good.
ENV GLIBC_TUNABLES=glibc.malloc.mmap_threshold=131072
USER 65532:65532
ENTRYPOINT ["/kanidm-restore-operator"]
