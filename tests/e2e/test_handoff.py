"""Servers that bind $PORT and know nothing of lastcall, behind the relay."""
import os
import signal
import socket

import pytest

from harness import (TIMEOUT_S, KeepAliveLoad, RequestLoad, alive, http_get, needs_program,
                     refuses, scale, wait_for)

# It has no signal handler. /download and upgraded connections last as long as the client likes.
NODE = """
    const fs = require("fs");
    const server = require("http").createServer((request, response) => {
        if (request.url == "/download") {
            response.writeHead(200, {"Content-Length": 10}).write("first");
            setInterval(() => fs.existsSync("finish") && response.end(response.writableEnded
                ? undefined : " last"), 20);
        } else if (request.url == "/who") {
            response.end(request.headers["x-forwarded-for"]);
        } else {
            request.resume().on("end", () => response.end(String(process.pid)));
        }
    });
    server.on("upgrade", (request, socket) => {
        socket.write("HTTP/1.1 101 Switching Protocols\\r\\n" +
                     "Connection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n");
        socket.pipe(socket);
    });
    server.listen(process.env.PORT, "127.0.0.1");
"""

WSGI = """
    import os

    def app(environ, start_response):
        environ["wsgi.input"].read()
        body = str(os.getppid()).encode()
        start_response("200 OK", [("Content-Length", str(len(body)))])
        return [body]
"""

NGINX = """
    cat > "nginx-$PORT.conf" <<END
    daemon off;
    pid nginx-$PORT.pid;
    events {}
    http {
        access_log off;
        client_body_temp_path temp;
        proxy_temp_path temp;
        fastcgi_temp_path temp;
        uwsgi_temp_path temp;
        scgi_temp_path temp;
        server {
            listen 127.0.0.1:$PORT;
            location / { return 200 "$$"; }
        }
    }
    END
    exec nginx -e stderr -p "$PWD" -c "nginx-$PORT.conf"
"""

COMMANDS = {
    "node": "node server.js",
    "gunicorn": "gunicorn --bind 127.0.0.1:$PORT --worker-class gthread --threads 4 app:app",
    "nginx": "./start-nginx",
    "naive": "http-server",
}
FRAME = b"\x81\x82\0\0\0\0hi"


def start(lc, server, *settings, handoff="http"):
    lc.write("server.js", NODE)
    lc.write("app.py", WSGI)
    lc.script("start-nginx", NGINX)
    port = lc.port()
    sup = lc.start("\n".join(["[service web]", f"command = {COMMANDS[server]}",
                              f"listen = 127.0.0.1:{port}", f"handoff = {handoff}", *settings]))
    sup.wait_ready("web")
    return sup, port


def relays(lc):
    return lc.processes("lastcall-relay")


def open_stream(lc, port, request):
    """A connection whose response has begun, as an unbuffered file."""
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as client:
        stream = lc.cleanups.enter_context(client.makefile("rwb", buffering=0))
    stream.write(request)
    while stream.readline().strip():
        pass
    return stream


def open_download_and_websocket(lc, port):
    download = open_stream(lc, port, b"GET /download HTTP/1.1\r\nHost: a\r\n\r\n")
    assert download.read(5) == b"first"
    return download, open_stream(lc, port, b"GET / HTTP/1.1\r\nHost: a\r\n"
                                           b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")


@pytest.mark.parametrize("server", [pytest.param(name, marks=needs_program(name))
                                    for name in ("node", "gunicorn", "nginx")])
def test_upgrades_fail_no_request_of_keep_alive_clients(lc, server):
    upgrades = scale(4, 100)
    sup, port = start(lc, server, "grace = 1m")
    with KeepAliveLoad(port, clients=16) as load:
        for done in range(1, upgrades + 1):
            sup.cli("upgrade", "web")
            wait_for(lambda: len(load.bodies) > done, "an answer from the new instance")
    print(f"{server}: {upgrades} upgrades, {load.ok} answered, {len(load.failures)} failed")
    assert load.failures == []
    wait_for(lambda: len(relays(lc)) == 1, "the old relays to leave")


@needs_program("node")
def test_a_download_and_a_websocket_go_on_through_an_upgrade(lc):
    sup, port = start(lc, "node", "grace = 10m")
    old = sup.instance("web")["pid"]
    download, websocket = open_download_and_websocket(lc, port)
    upgrade = sup.cli_background("upgrade", "web")
    wait_for(lambda: "draining" in [entry["state"] for entry in sup.instances("web")], "the drain")
    assert http_get(port)[1] != str(old)

    lc.write("finish", "")
    assert download.read(5) == b" last"
    download.close()
    websocket.write(FRAME)
    assert websocket.read(len(FRAME)) == FRAME
    assert alive(old) and upgrade.poll() is None
    websocket.close()
    assert upgrade.wait(TIMEOUT_S) == 0 and not alive(old)


@needs_program("node")
def test_they_end_when_drain_timeout_passes(lc):
    sup, port = start(lc, "node", "grace = 10m", "drain_timeout = 500ms")
    streams = open_download_and_websocket(lc, port)
    sup.cli("upgrade", "web")
    assert [stream.read() for stream in streams] == [b"", b""]
    wait_for(lambda: len(relays(lc)) == 1, "the old relay to leave")


@needs_program("node")
def test_the_server_is_told_the_clients_address(lc):
    assert http_get(start(lc, "node")[1], "/who") == (200, "127.0.0.1")


def test_tcp_mode_upgrades_fail_no_short_connection(lc):
    sup, port = start(lc, "naive", "grace = 1m", handoff="tcp")
    with RequestLoad(port) as load:
        for done in range(1, scale(4, 100) + 1):
            sup.cli("upgrade", "web")
            wait_for(lambda: len(load.bodies) > done, "an answer from the new instance")
    assert load.failures == []


@pytest.mark.parametrize("handoff", ["http", "tcp"])
def test_a_relay_that_dies_is_replaced_and_the_server_stays(lc, handoff):
    sup, port = start(lc, "naive", handoff=handoff)
    answer = http_get(port)
    for _ in range(3):
        relay, = relays(lc)
        os.kill(relay, signal.SIGKILL)
        wait_for(lambda: not alive(relay))
        assert http_get(port) == answer
    sup.cli("terminate", "web")
    assert relays(lc) == [] and refuses(port)


def test_clients_wait_in_the_queue_while_a_crashed_server_is_replaced(lc):
    sup, port = start(lc, "naive")
    for _ in range(scale(3, 8)):
        server = sup.wait_ready("web")["pid"]
        os.kill(server, signal.SIGKILL)
        wait_for(lambda: not alive(server))
        assert http_get(port)[0] == 200


def test_a_client_that_never_reads_does_not_outlast_the_grace(lc):
    port = lc.port()
    lc.write("large", bytes(64 << 20))
    sup = lc.start(f"""
        [service web]
        command = /usr/bin/python3 -m http.server --bind 127.0.0.1 $PORT
        listen = 127.0.0.1:{port}
        handoff = http
        grace = 2s
    """)
    sup.wait_ready("web")
    open_stream(lc, port, b"GET /large HTTP/1.1\r\n\r\n")
    assert sup.cli("terminate", "web", code=None).returncode in (0, 124)
    assert relays(lc) == []
