"""The read-only HTTP endpoint."""
import socket

import pytest

from harness import TIMEOUT_S, http_get, needs_program, wait_for

CLIENTS_MAX = 64
SERVICES = """
    [service web]
    command = puppet -g gate
    grace = 50s

    [service spare]
    command = puppet
    autostart = no
"""


def start(lc, services=SERVICES):
    port = lc.port()
    sup = lc.start(f"[supervisor]\nhttp = 127.0.0.1:{port}\n{services}")
    sup.wait_ready("web")
    return sup, port


def codes(port, *paths):
    return [http_get(port, path)[0] for path in paths]


def connect(lc, port, request=b""):
    client = lc.cleanups.enter_context(socket.create_connection(("127.0.0.1", port), TIMEOUT_S))
    client.sendall(request)
    return client


def response(client):
    with client.makefile("rb") as stream:
        return stream.read()


def metrics(port):
    status, body = http_get(port, "/metrics")
    assert status == 200
    return body.decode() if isinstance(body, bytes) else body


@pytest.mark.parametrize("stop", [["terminate", "web"], ["shutdown"]])
def test_ready_turns_503_the_moment_a_stop_begins(lc, stop):
    sup, port = start(lc)
    lc.journal.wait("web start")
    assert codes(port, "/ready", "/ready/web", "/ready/web:0", "/ready/w%65b?x=1") == [200] * 4
    assert codes(port, "/ready/spare", "/ready/none", "/ready/web%00", "/") == [503, 404, 404, 404]
    sup.cli(*stop, "--no-wait")
    assert codes(port, "/ready", "/ready/web", "/ready/web:0", "/live") == [503, 503, 503, 200]
    lc.write("gate", "")


def test_ready_stays_200_through_an_upgrade(lc):
    sup, port = start(lc, f"[service web]\ncommand = http-server\nlisten = 127.0.0.1:{lc.port()}\n")
    for _ in range(5):
        upgrade = sup.cli_background("upgrade", "web")
        while upgrade.poll() is None:
            assert codes(port, "/ready", "/ready/web") == [200, 200]
        assert upgrade.returncode == 0
    assert 'lastcall_upgrades_total{service="web",result="ok"} 5\n' in metrics(port)


@needs_program("promtool")
def test_metrics(lc):
    sup, port = start(lc)
    lc.journal.wait("web start")
    sup.cli("terminate", "web", "--grace", "100ms", code=124)
    text = metrics(port)
    lc.run("promtool", "check", "metrics", input=text)
    samples = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    assert samples["lastcall_ready"] == "0"
    assert samples['lastcall_instances{service="web",state="stopped"}'] == "1"
    assert samples['lastcall_deadline_kills_total{service="web"}'] == "1"
    assert samples['lastcall_stop_duration_seconds_bucket{service="web",le="+Inf"}'] == "1"
    assert float(samples['lastcall_stop_duration_seconds_sum{service="web"}']) >= 0.1


@pytest.mark.parametrize("request_, status, ending", [
    (b"GET /live HTTP/1.0\n\n", 200, b"live\n"),
    (b"HEAD /metrics HTTP/1.1\r\nHost: x\r\n\r\n", 200, b"\r\n\r\n"),
    pytest.param(b"POST /ready HTTP/1.1\r\nContent-Length: 500000\r\n\r\n" + b"x" * 500000, 405,
                 b"read-only\n", id="post"),
    (b"\0\xff\x16\x03\r\n\r\n", 400, b"request\n"),
    (b"GET /live HTTP/1.1\r\n", 400, b"cut short\n"),
    pytest.param(b"GET /live HTTP/1.1\r\nX: " + b"x" * 500000, 431, b"too long\n", id="long"),
])
def test_requests(lc, request_, status, ending):
    lc.write("gate", "")
    _, port = start(lc)
    client = connect(lc, port, request_)
    client.shutdown(socket.SHUT_WR)
    answer = response(client)
    assert answer.startswith(b"HTTP/1.1 %d " % status) and answer.endswith(ending)


def test_a_request_may_come_a_byte_at_a_time(lc):
    lc.write("gate", "")
    _, port = start(lc)
    client = connect(lc, port)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in b"GET /live HTTP/1.1\r\n\r\n":
        assert codes(port, "/live") == [200]
        client.send(bytes([byte]))
    assert response(client).endswith(b"live\n")


def test_idle_clients_make_room(lc):
    lc.write("gate", "")
    _, port = start(lc)
    idle = [connect(lc, port) for _ in range(CLIENTS_MAX * 2)]
    assert codes(port, "/ready") == [200]
    assert response(idle[0]) == b""


def test_the_port_is_free_at_once_and_never_shared(lc):
    lc.write("gate", "")
    sup, port = start(lc)
    assert codes(port, "/live") == [200]
    assert f"{port}: Address already in use" in lc.cli("run", "-s", "second.sock", code=1).stderr
    sup.cli("shutdown")
    sup.start()
    assert codes(port, "/live") == [200]


def test_the_wrapper_on_a_unix_socket(lc):
    path = lc.dir / "http.sock"
    sup = lc.wrap("--http", path, "--", "puppet")
    lc.journal.wait("puppet start")
    wait_for(lambda: codes(path, "/ready") == [200])
    sup.process.terminate()
    sup.wait_exit()
    assert not path.exists()
