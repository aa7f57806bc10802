# One image with all three binaries. From the repository's root: docker build -f deploy/Dockerfile -t oncepaid .
FROM rust:1.100-bookworm AS build
WORKDIR /src
COPY . .
# No cache mount, since Railway refuses any that lacks an ID of its own.
RUN cargo build --release --locked -p oncepaid-cli -p oncepaid-ingest -p oncepaid-worker \
    && install -D -t /out target/release/oncepaid target/release/oncepaid-ingest target/release/oncepaid-worker \
    && rm -rf target

FROM debian:bookworm-slim
# BusyBox is there for its wget, which the health checks use.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends busybox ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /usr/local/bin/
ENV PORT=8080 ONCEPAID_METRICS_LISTEN=0.0.0.0:9090
WORKDIR /etc/oncepaid
USER 10001:10001
EXPOSE 8080 9090
CMD ["oncepaid", "serve"]
