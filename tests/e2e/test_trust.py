"""A relay in front of $PORT connects from this machine, and must not pass that trust on."""
import contextlib
import http.client
import json
import socket

import pytest

from harness import TIMEOUT_S, needs_program, needs_root
from harness.network import BALANCER, OUTSIDER, OUTSIDER6, SERVER, SERVER6, enter_own_network
from harness.servers import web_service

pytestmark = needs_root

CLAIMS = {"x-forwarded-for": "203.0.113.9", "x_forwarded_for": "203.0.113.9",
          "x-forwarded-proto": "https", "x-forwarded-host": "bank", "x-real-ip": "203.0.113.9",
          "forwarded": "for=203.0.113.9"}

GREETER = """
    import os, socket, sys
    family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
    server = socket.create_server((sys.argv[1], int(os.environ["PORT"])), family=family)
    while True:
        client, peer = server.accept()
        with client:
            client.sendall(peer[0].encode())
"""


def headers_seen(source, port):
    host = "127.0.0.1" if source == "127.0.0.1" else SERVER
    with contextlib.closing(http.client.HTTPConnection(host, port, TIMEOUT_S, (source, 0))) as peer:
        peer.request("GET", "/headers", headers=CLAIMS)
        return {name: value for name, value in json.load(peer.getresponse()).items()
                if name in CLAIMS}


def truth(source):
    return {"x-forwarded-for": source, "x-forwarded-proto": "http", "x-real-ip": source,
            "forwarded": f"for={source};proto=http"}


def kept(source):
    return {**CLAIMS, "x-forwarded-for": f"203.0.113.9, {source}"}


def first_answer(source, host, port, request=b""):
    with socket.create_connection((host, port), TIMEOUT_S, (source, 0)) as client:
        client.sendall(request)
        return client.recv(4096).decode()


@needs_program("node")
@pytest.mark.parametrize("lines", [[], ["handoff = http"]])
def test_forwarding_headers_are_kept_only_from_trusted_proxies(lc, lines):
    enter_own_network(lc)
    port = lc.port()
    sup = lc.start(web_service(lc, "node on $PORT", f":{port}", *lines))
    assert headers_seen(OUTSIDER, port) == truth(OUTSIDER)
    assert headers_seen("127.0.0.1", port) == kept("127.0.0.1")
    assert "trusted_proxies" not in sup.output()
    assert [headers_seen(BALANCER, port) for _ in range(3)] == [truth(BALANCER)] * 3
    sup.wait_output("trusted_proxies")
    assert sup.output().count("trusted_proxies") == 1

    sup.write_config(web_service(lc, "node on $PORT", f":{port}", *lines,
                                 "trusted_proxies = 10.0.0.0/24"))
    sup.cli("reload")
    assert headers_seen(BALANCER, port) == kept(BALANCER)
    assert headers_seen(OUTSIDER, port) == truth(OUTSIDER)


@pytest.mark.parametrize("lines", [[], ["handoff = tcp"]])
@pytest.mark.parametrize("bound", ["127.0.0.1", "::1"])
def test_an_outsider_never_appears_as_loopback(lc, lines, bound):
    enter_own_network(lc)
    port = lc.port()
    lc.write("greeter.py", GREETER)
    lc.start(web_service(lc, f"/usr/bin/python3 greeter.py {bound}", f":{port}", *lines))
    assert first_answer("127.0.0.1", "127.0.0.1", port) == bound
    for source, host in [(OUTSIDER, SERVER), (OUTSIDER6, SERVER6)]:
        assert first_answer(source, host, port).startswith(("192.0.2.", "2001:db8:"))


def test_an_outsider_is_refused_where_it_could_only_appear_as_loopback(lc):
    enter_own_network(lc, ipv6=False)
    port = lc.port()
    lc.write("greeter.py", GREETER)
    sup = lc.start(web_service(lc, "/usr/bin/python3 greeter.py ::1", f":{port}"))
    with pytest.raises(ConnectionResetError):
        first_answer(OUTSIDER, SERVER, port, b"PING\r\n")
    sup.wait_output("would trust the client")


@needs_program("redis-server")
@pytest.mark.parametrize("lines", [[], ["handoff = tcp"]])
def test_redis_still_refuses_an_outsider(lc, lines):
    enter_own_network(lc)
    port = lc.port()
    lc.start(web_service(lc, "redis-server --port $PORT --save ''", f":{port}", *lines))
    assert first_answer("127.0.0.1", "127.0.0.1", port, b"PING\r\n") == "+PONG\r\n"
    for source, host in [(OUTSIDER, SERVER), (OUTSIDER6, SERVER6)]:
        assert first_answer(source, host, port).startswith("-DENIED")
    body = b"Content-Length: 11\r\n\r\nSET key 1\r\n"
    for start in (b"SET key HTTP/1.1\r\n", b"PUT / HTTP/1.1\r\nHost:a\r\n",
                  b"PUT / HTTP/1.1\r\nHost: a\r\n"):
        with contextlib.suppress(ConnectionResetError):
            first_answer(OUTSIDER, SERVER, port, start + body)
    assert first_answer("127.0.0.1", "127.0.0.1", port, b"EXISTS key\r\n") == ":0\r\n"
