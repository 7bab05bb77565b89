# From the top of the checkout:
#   docker build -f conf/cluster/Dockerfile -t app .
#   docker run --read-only --stop-timeout 30 -p 127.0.0.1:8080:8080 app
# Without --stop-timeout, Docker kills the container after 10 s, before shutdown_timeout.

FROM gcc:16 AS build
COPY . /src
RUN rm -rf /src/build && /src/conf/static/build

# Any base will do, Alpine and scratch included. This one is for the example's gunicorn.
FROM debian:stable-slim
RUN apt-get update \
	&& apt-get install -y --no-install-recommends gunicorn \
	&& rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/static/lastcall /usr/local/bin/
WORKDIR /app
COPY conf/cluster/app.py conf/cluster/lastcall.ini ./
USER 65534:65534
EXPOSE 8080 9090
HEALTHCHECK CMD ["lastcall", "status", "web"]
ENTRYPOINT ["lastcall", "run"]
