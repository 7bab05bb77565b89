"""`command` and `listen`, and nothing else: the way is found, and upgrades lose nothing."""
import json
import os
import pwd
import signal
import socket

import pytest

from harness import (FULL, TIMEOUT_S, KeepAliveLoad, RequestLoad, http_get, needs_namespaces,
                     needs_program, needs_root, proc_status, scale, wait_for)
from harness.network import OUTSIDER, OUTSIDER6, SERVER, SERVER6, enter_own_network
from harness.servers import COMMANDS, web_service

pytestmark = needs_program("node")

NGINX = """
    daemon off;
    pid nginx-%(port)d.pid;
    events {}
    http {
        access_log off;
        client_body_temp_path temp;
        proxy_temp_path temp;
        fastcgi_temp_path temp;
        uwsgi_temp_path temp;
        scgi_temp_path temp;
        server {
            listen 127.0.0.1:%(port)d;
            location / { return 200 $pid; }
        }
    }
"""


def without_namespaces(lc):
    return [lc.program("refuse"), "namespaces"]


def upgrade_under_load(sup, address, upgrades):
    with KeepAliveLoad(address, clients=8) as load:
        for done in range(1, upgrades + 1):
            sup.cli("upgrade", "web")
            wait_for(lambda: len(load.bodies) > done, "an answer from the new instance")
    print(f"{upgrades} upgrades, {load.ok} answered, {len(load.failures)} failed")
    assert load.failures == []


@needs_root
@pytest.mark.parametrize("confined", [False, True], ids=["root", "nobody"])
@pytest.mark.parametrize("server", [pytest.param(name, marks=needs_program(command.split()[0]))
                                    for name, command in COMMANDS.items()])
def test_upgrades_lose_no_request_of_keep_alive_clients(lc, server, confined):
    enter_own_network(lc)
    host, port = "127.0.0.1" if confined else SERVER, lc.port()
    options = {"user": "nobody", "prefix": without_namespaces(lc)} if confined else {}
    sup = lc.start(web_service(lc, server, f"{host}:{port}"), **options)
    on_socket = server in ("gunicorn", "node on the socket")
    way = "port" if not on_socket else "loopback" if confined else "namespace"
    assert sup.wait_ready("web")["handoff"] == way
    upgrade_under_load(sup, (host, port), scale(2, 100))
    assert FULL or "cut" not in sup.output()


def seen_by_server(client_host, host, port):
    with socket.create_connection((host, port), TIMEOUT_S, (client_host, 0)) as client:
        client.sendall(b"GET /peer HTTP/1.0\r\n\r\n")
        with client.makefile() as stream:
            seen = json.loads(stream.read().split("\n")[-1].replace("::ffff:", ""))
        return seen, [*client.getsockname()[:2], host, port]


@needs_root
@pytest.mark.parametrize("who", ["root", "nobody", "root without CAP_SYS_ADMIN"])
def test_a_server_on_the_socket_sees_its_clients_own_addresses(lc, who):
    enter_own_network(lc)
    port = lc.port()
    options = {"root": {}, "nobody": {"user": "nobody"}}.get(
        who, {"prefix": ["setpriv", "--bounding-set=-sys_admin,-net_admin"]})
    lines = [] if who == "nobody" else ["user = nobody"]
    sup = lc.start(web_service(lc, "node on the socket", f":{port}", "health = http /", *lines),
                   **options)
    if sup.wait_ready("web")["handoff"] == "socket" and who != "root":
        pytest.skip("needs user namespaces")
    for client, host in [(OUTSIDER, SERVER), (OUTSIDER6, SERVER6), ("127.0.0.5", "127.0.0.1")]:
        seen, true = seen_by_server(client, host, port)
        assert seen == true
    relay, = lc.processes("lastcall-relay")
    status = proc_status(relay)
    assert set(status["Uid"].split()) == {str(pwd.getpwnam("nobody").pw_uid)}
    assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
    os.kill(relay, signal.SIGKILL)
    wait_for(lambda: lc.processes("lastcall-relay") not in ([], [relay]), "another relay")
    seen, true = seen_by_server(OUTSIDER6, SERVER6, port)
    assert seen == true


@needs_root
def test_without_namespaces_a_public_socket_is_passed_as_it_is(lc):
    enter_own_network(lc)
    port = lc.port()
    sup = lc.start(web_service(lc, "node on the socket", f":{port}", "drain_timeout = 200ms"),
                   prefix=without_namespaces(lc))
    assert sup.wait_ready("web")["handoff"] == "socket"
    seen, true = seen_by_server(OUTSIDER, SERVER, port)
    assert seen == true and lc.processes("lastcall-relay") == []
    with socket.create_connection((SERVER, port)):
        result = sup.cli("upgrade", "web")
    assert "1 open connection" in result.stdout + result.stderr


@needs_program("nginx")
@pytest.mark.parametrize("confined", [False, True])
def test_nginx_with_inherited_sockets_keeps_working(lc, confined):
    port = lc.port()
    lc.write("nginx.conf", NGINX % {"port": port})
    sup = lc.start(web_service(lc, f"nginx -e stderr -p {lc.dir} -c nginx.conf",
                               f"127.0.0.1:{port}", "env = NGINX=3;", "listen_nonblock = yes",
                               "stop_signal = QUIT"),
                   prefix=without_namespaces(lc) if confined else [])
    sup.wait_ready("web")
    with RequestLoad(port) as load:
        sup.cli("upgrade", "web")
        load.wait_more()
    assert load.failures == [] and len(load.bodies) == 2


def test_a_server_that_refuses_a_socket_on_another_port_gets_the_true_one(lc):
    port = lc.port()
    lc.write("picky.py", f"""
        import os, socket
        passed = socket.socket(fileno=3)
        if passed.getsockname()[1] != {port}:
            socket.create_server(("127.0.0.1", {port}))
        passed.detach()
        os.execvp("http-server", ["http-server"])
    """)
    sup = lc.start(web_service(lc, "/usr/bin/python3 picky.py", f"127.0.0.1:{port}"),
                   prefix=without_namespaces(lc))
    assert sup.wait_ready("web")["handoff"] == "socket"
    assert http_get(port)[0] == 200


@pytest.mark.parametrize("command, lines, way", [
    ("node server.js ::1", ["health = http /"], "port"),
    ("node server.js 127.0.0.1", ["ready = started"], "port"),
    ("node server.js 0.0.0.0", ["ready = http /", "env = PORT={port}"], "port"),
    ("http-server", ["handoff = socket"], "socket"),
    ("http-server", ["handoff = tcp"], "tcp"),
])
def test_the_way_is_named(lc, command, lines, way):
    port = lc.port()
    sup = lc.start(web_service(lc, command, f"127.0.0.1:{port}",
                               *(line.format(port=port) for line in lines)))
    assert http_get(port)[0] == 200
    assert sup.wait_ready("web")["handoff"] == way


def test_a_server_on_the_socket_keeps_a_port_variable_of_its_own(lc):
    port = lc.port()
    lc.start(web_service(lc, "http-server $PORT", f"127.0.0.1:{port}", "env = PORT=9"))
    assert http_get(port)[1].split()[0] == "9"


def test_status_and_the_log_say_where_it_listens_instead(lc):
    other = lc.port()
    sup = lc.start(web_service(lc, f"env PORT={other} node server.js 127.0.0.1",
                               f"127.0.0.1:{lc.port()}"))
    sup.wait_output(f"it listens on 127.0.0.1:{other}")
    status = sup.cli("status", code=None).stdout
    assert f"127.0.0.1:{other}" in status and "$PORT" in status


@pytest.mark.parametrize("reuse_port", [False, True])
def test_a_server_that_binds_the_listen_address_is_told_not_to(lc, reuse_port):
    port = lc.port()
    lc.write("greedy.py", f"""
        import socket
        server = socket.create_server(("127.0.0.1", {port}), reuse_port={reuse_port})
        while True:
            server.accept()[0].close()
    """)
    sup = lc.start(web_service(lc, "/usr/bin/python3 greedy.py", f"127.0.0.1:{port}",
                               "autostart = no", "restart = never"))
    advice = f"binds 127.0.0.1:{port} itself"
    assert advice in sup.cli("start", "web", code=1).stderr
    assert advice in sup.cli("status", code=None).stdout
    sup.wait_output(advice)


@needs_namespaces
def test_clients_that_the_relay_has_queued_wait_for_a_crashed_servers_replacement(lc):
    port = lc.port()
    sup = lc.start(web_service(lc, "http-server", f"127.0.0.1:{port}"))
    old = sup.wait_ready("web")["pid"]
    http_get(port)
    os.kill(old, signal.SIGSTOP)
    wait_for(lambda: proc_status(old)["State"][0] == "T")
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        os.kill(old, signal.SIGKILL)
        with client.makefile() as stream:
            assert int(stream.read().split()[-1]) == sup.wait_ready("web")["pid"] != old


def test_a_slow_client_of_a_crashed_server_does_not_delay_its_replacement(lc):
    port = lc.port()
    lc.write("large", bytes(64 << 20))
    sup = lc.start(web_service(lc, "/usr/bin/python3 -m http.server --bind 127.0.0.1 $PORT",
                               f"127.0.0.1:{port}", "grace = 10m"))
    old = sup.wait_ready("web")["pid"]
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as slow:
        slow.sendall(b"GET /large HTTP/1.0\r\n\r\n")
        assert slow.recv(12) == b"HTTP/1.0 200"
        os.kill(old, signal.SIGKILL)
        sup.wait_until("web", lambda entry: entry["state"] == "ready" and entry["pid"] != old)
        assert http_get(port, "/app.py")[0] == 200
        # The replacement's drain may count the slow client as its own.
        sup.cli("shutdown", "--grace", "6s")


def test_a_relay_starts_after_the_binary_has_been_replaced(lc):
    port, binary = lc.port(), lc.write("lastcall", lc.lastcall.read_bytes(), 0o755)
    sup = lc.start(web_service(lc, "node on $PORT", f"127.0.0.1:{port}", "soak = 0"), binary=binary)
    sup.wait_ready("web")
    binary.unlink()
    lc.script("lastcall", "exit 1")
    sup.cli("upgrade", "web")
    assert http_get(port) == (200, "0.2")


def test_probes_send_health_header_and_a_failure_gives_the_status(lc):
    lc.write("strict.js", """
        require("http").createServer((request, response) => {
            const good = request.headers.host == "shop.example" && request.headers.token == "t";
            response.writeHead(good ? 200 : 400).end();
        }).listen(process.env.PORT);
    """)
    lines = ["ready = http /", "health = http /", "health_interval = 50ms", "health_failures = 1",
             "env = TOKEN=t", "health_header = Host: shop.example"]
    listen = f"127.0.0.1:{lc.port()}"
    sup = lc.start(web_service(lc, "node strict.js", listen, *lines,
                               "health_header = Token: $TOKEN"))
    sup.wait_ready("web")
    sup.write_config(web_service(lc, "node strict.js", listen, *lines))
    sup.cli("reload", code=None)
    sup.wait_output("HTTP status 400")
