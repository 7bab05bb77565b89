# From the top of the checkout:
#   docker build -f conf/cluster/Dockerfile -t app .
#   docker run --read-only --stop-timeout 30 -p 127.0.0.1:8080:8080 app
# Without --stop-timeout, Docker kills the container after 10 s, before shutdown_timeout.

FROM debian:bookworm-slim AS build
COPY . /src
RUN rm -rf /src/build && /src/conf/debian/build

FROM debian:bookworm-slim
COPY --from=build /src/build/lastcall_*.deb /tmp/
RUN apt-get update \
	&& apt-get install -y --no-install-recommends /tmp/lastcall_*.deb gunicorn \
	&& rm -rf /tmp/lastcall_*.deb /var/lib/apt/lists/*
WORKDIR /app
COPY conf/cluster/app.py conf/cluster/lastcall.ini ./
USER 65534:65534
EXPOSE 8080 9090
HEALTHCHECK CMD ["lastcall", "status", "web"]
ENTRYPOINT ["lastcall", "run"]
