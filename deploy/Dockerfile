# From the project's root: docker build -f deploy/Dockerfile -t latchd:0.2.0 .
FROM rust:1.100-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package latchd \
    && strip target/release/latchd \
    && mkdir /empty

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /source/target/release/latchd /usr/local/bin/latchd
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /empty /var/lib/latchd
USER 65532:65532
ENV LATCHD_DATA_DIR=/var/lib/latchd/data
ENV LATCHD_LISTEN=0.0.0.0:2181
VOLUME ["/var/lib/latchd"]
EXPOSE 2181 2888
ENTRYPOINT ["/usr/local/bin/latchd"]
CMD ["serve"]
