# A hub. Build it from the repository's root: docker build -f install/docker/Dockerfile .

# Linked statically, so that the copy which the hub hands to install scripts runs on any Linux.
FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM alpine:3
RUN adduser -D -u 10001 kizuna && install -d -o kizuna -g kizuna -m 700 /data
COPY --from=build /src/target/release/kizuna /usr/local/bin/
USER 10001
ENV KIZUNA_DATA_DIR=/data KIZUNA_HOST=0.0.0.0
VOLUME /data
EXPOSE 7700
HEALTHCHECK CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:7700/readyz"]
CMD ["kizuna", "--hub"]
