# From the checkout's root: docker build -f deploy/docker/Dockerfile -t notestream:0.1.0 .
FROM debian:12 AS build
WORKDIR /src
COPY deploy/install deploy/packages.txt deploy/
RUN deploy/install
COPY . .
RUN deploy/package

FROM debian:12-slim
COPY --from=build /src/build/notestream_*.deb /tmp/
# A fixed ID, which volumes and Kubernetes can name. curl is for health checks.
RUN groupadd --gid 10001 notestream \
  && useradd --uid 10001 --gid 10001 --home-dir /var/lib/notestream --shell /usr/sbin/nologin notestream \
  && apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    /tmp/notestream_*.deb ca-certificates curl tdsodbc \
  && rm -rf /var/lib/apt/lists/* /tmp/notestream_*.deb
USER 10001:10001
WORKDIR /var/lib/notestream
VOLUME /var/lib/notestream
EXPOSE 9464
ENTRYPOINT ["notestream"]
CMD ["sync", "--config", "/etc/notestream/notestream.toml", "--follow"]
