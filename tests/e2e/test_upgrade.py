"""Upgrades of servers that take a passed socket: no request is lost, whatever the new one does."""
import os
import signal
import socket

import pytest

from harness import TIMEOUT_S, RequestLoad, alive, http_get, needs_program, scale, wait_for

APP = """
    print("imported", flush=True)
    def app(environ, start_response):
        start_response("200 OK", [("Content-Length", "{length}")])
        return [b"{version}"]
"""

# It answers as the file "status" said when it started, and notes who got each probe.
PICKY = """
    import os, socket
    status = open("status").read()
    listener = socket.socket(fileno=3)
    while True:
        with listener.accept()[0] as client, client.makefile() as stream:
            request = stream.readline()
            while stream.readline().strip():
                pass
            if "/up" in request:
                print(os.getpid(), file=open("probed", "a"), flush=True)
            if request:
                client.sendall(f"HTTP/1.0 {status} -\\r\\n\\r\\n{os.getpid()}".encode())
"""

NGINX = """
    daemon off;
    pid nginx.pid;
    error_log stderr;
    events {{}}
    http {{
        access_log off;
        client_body_temp_path temp;
        proxy_temp_path temp;
        fastcgi_temp_path temp;
        uwsgi_temp_path temp;
        scgi_temp_path temp;
        server {{
            listen 127.0.0.1:{port};
            location / {{ return 200 "$pid"; }}
        }}
    }}
"""


def deploy(lc, version):
    lc.write("app.py", APP.format(version=version, length=len(version)))


def start_gunicorn(lc, port, handoff="socket"):
    deploy(lc, "v0")
    bind = "--bind 127.0.0.1:$PORT" if handoff == "http" else ""
    sup = lc.start(f"""
        [service web]
        command = gunicorn --workers 2 {bind} app:app
        listen = 127.0.0.1:{port}
        handoff = {handoff}
        grace = 1m
    """)
    sup.wait_ready("web")
    return sup


def start_release(lc, port, *lines):
    """A service whose next launch runs whatever the script "release" then holds."""
    lc.script("release", "exec http-server old")
    sup = lc.start("\n".join(["[service web]", "command = ./release",
                              f"listen = 127.0.0.1:{port}", *lines]))
    sup.wait_ready("web")
    return sup


def names(load):
    return {body.split()[0] for body in load.bodies}


@needs_program("gunicorn")
def test_upgrades_of_gunicorn_fail_no_request(lc):
    port = lc.port()
    sup = start_gunicorn(lc, port)
    with RequestLoad(port, clients=8) as load:
        for number in range(1, scale(3, 50) + 1):
            deploy(lc, f"v{number}")
            sup.cli("upgrade", "web")
            assert http_get(port) == (200, f"v{number}")
    print(f"{number} upgrades: {load.ok} answered, {len(load.failures)} failed")
    assert load.failures == []


@needs_program("gunicorn")
@pytest.mark.parametrize("handoff", ["socket", "http"])
def test_an_app_that_raises_on_import_never_gets_a_request(lc, handoff):
    port = lc.port()
    sup = start_gunicorn(lc, port, handoff)
    old = sup.instance("web")["pid"]
    # A worker that is still booting would import the broken app too.
    sup.wait_output("imported", 2)
    lc.write("app.py", "raise RuntimeError('the database is missing')\n")
    with RequestLoad(port, clients=8) as load:
        result = sup.cli("upgrade", "web", code=1)
        load.wait_more()
    print(f"{load.ok} answered, {len(load.failures)} failed")
    assert load.failures == [] and set(load.bodies) == {"v0"}
    assert "Traceback" in result.stderr and "the database is missing" in result.stderr
    assert sup.wait_ready("web")["pid"] == old


@needs_program("nginx")
def test_upgrades_of_nginx_fail_no_request(lc):
    port = lc.port()
    lc.write("nginx.conf", NGINX.format(port=port))
    sup = lc.start(f"""
        [service web]
        command = nginx -e stderr -p {lc.dir} -c nginx.conf
        env = NGINX="3;"
        listen = 127.0.0.1:{port}
        listen_nonblock = yes
        stop_signal = QUIT
        grace = 1m
    """)
    sup.wait_ready("web")
    upgrades = scale(5, 100)
    with RequestLoad(port, clients=8) as load:
        for _ in range(upgrades):
            sup.cli("upgrade", "web")
            load.wait_more()
    print(f"{upgrades} upgrades: {load.ok} answered, {len(load.failures)} failed")
    assert load.failures == []
    assert len(load.bodies) == upgrades + 1


def test_instances_are_replaced_one_at_a_time(lc):
    port = lc.port()
    sup = start_release(lc, port, "instances = 4")
    lc.script("release", "exec http-server new")
    with RequestLoad(port, clients=8) as load:
        for _ in range(scale(3, 50)):
            upgrade = sup.cli_background("upgrade", "web")
            while upgrade.poll() is None:
                states = [entry["state"] for entry in sup.instances("web")]
                assert states.count("ready") >= 4 and len(states) <= 5
            assert upgrade.returncode == 0
    assert load.failures == []
    assert {http_get(port)[1] for _ in range(150)} == \
        {f"new {entry['pid']}\n" for entry in sup.instances("web")}


def test_a_failure_halfway_puts_back_what_was_replaced(lc):
    port = lc.port()
    sup = start_release(lc, port, "instances = 3")
    before = [entry["pid"] for entry in sup.instances("web")]
    lc.script("release", """
        [ "$LASTCALL_INSTANCE" = 1 ] && echo "out of luck" && exit 3
        exec http-server new
    """)
    with RequestLoad(port) as load:
        assert "out of luck" in sup.cli("upgrade", "web", code=1).stderr
        load.wait_more(100)
    assert load.failures == [] and names(load) == {"old", "new"}
    after = [entry["pid"] for entry in sup.instances("web")]
    assert after[0] != before[0] and after[1:] == before[1:]


def test_the_old_one_serves_until_a_slow_new_one_accepts(lc):
    port = lc.port()
    sup = start_release(lc, port)
    lc.script("release", "while [ ! -e go ]; do sleep 0.02; done; exec http-server new")
    with RequestLoad(port) as load:
        upgrade = sup.cli_background("upgrade", "web")
        wait_for(lambda: len(sup.instances("web")) == 2, "the new instance")
        load.wait_more(200)
        assert upgrade.poll() is None and names(load) == {"old"}
        lc.write("go", "")
        assert upgrade.wait(TIMEOUT_S) == 0
    assert load.failures == []
    assert http_get(port)[1].startswith("new")


def test_a_new_one_that_ignores_the_socket_is_removed_with_a_hint(lc):
    port = lc.port()
    sup = start_release(lc, port, "ready_timeout = 2s")
    lc.script("release", "exec sleep 1000")
    with RequestLoad(port) as load:
        assert "bind 127.0.0.1:$PORT" in sup.cli("upgrade", "web", code=1).stderr
        load.wait_more()
    assert load.failures == [] and names(load) == {"old"}
    assert not lc.processes("sleep 1000")


def test_the_old_one_finishes_its_connection_while_the_new_one_serves(lc):
    port = lc.port()
    sup = start_release(lc, port, "grace = 2m")
    old = sup.instance("web")["pid"]
    lc.script("release", "exec http-server new")
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as client:
        upgrade = sup.cli_background("upgrade", "web")
        wait_for(lambda: "draining" in [entry["state"] for entry in sup.instances("web")])
        with RequestLoad(port) as load:
            load.wait_more()
            assert alive(old)
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert client.makefile().read().endswith(f"old {old}\n")
            assert upgrade.wait(TIMEOUT_S) == 0
    assert load.failures == [] and names(load) == {"new"}


@pytest.mark.parametrize("command", ["restart", "upgrade"])
@pytest.mark.parametrize("handoff", ["auto", "socket"])
def test_a_connection_made_before_the_server_is_ready_is_served(lc, command, handoff):
    """A relay leaves it queued until some instance is ready."""
    port = lc.port()
    sup = lc.start(f"""
        [service web]
        command = http-server web
        listen = 127.0.0.1:{port}
        ready = delay 200ms
        handoff = {handoff}
        grace = 2m
    """)
    pid = sup.wait_until("web", lambda entry: entry["pid"])["pid"]
    with socket.create_connection(("127.0.0.1", port), TIMEOUT_S) as client:
        sup.cli(command, "web", "--no-wait")
        wait_for(lambda: sup.instances("web")[-1]["generation"] > 1 or
                 sup.instances("web")[0]["state"] == "draining")
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        answer = client.makefile().read()
    assert " 200 OK" in answer and (handoff == "auto" or answer.endswith(f"web {pid}\n"))


def start_picky(lc, listen, *lines):
    lc.write("picky.py", PICKY)
    lc.write("status", "200")
    sup = lc.start("\n".join(["[service web]", "command = /usr/bin/python3 picky.py",
                              f"listen = {listen}", *lines]))
    sup.wait_ready("web")
    return sup


def probed(lc):
    return set(map(int, (lc.dir / "probed").read_text().split()))


@pytest.mark.parametrize("listen, probe", [
    ("127.0.0.1:{port}", "/up"),
    ("127.0.0.1:{port}", "http://localhost:{port}/up"),
    ("./web.sock", "/up"),
])
def test_a_probe_reaches_the_new_instance_and_never_the_old(lc, listen, probe):
    port = lc.port()
    address = lc.dir / "web.sock" if "sock" in listen else port
    sup = start_picky(lc, listen.format(port=port), f"ready = http {probe.format(port=port)}",
                      "ready_timeout = 3s")
    old = sup.instance("web")["pid"]
    lc.write("probed", "")
    lc.write("status", "503")
    with RequestLoad(address) as load:
        assert "503" in sup.cli("upgrade", "web", code=1).stderr
        assert probed(lc) and old not in probed(lc)
        lc.write("status", "200")
        sup.cli("upgrade", "web")
    assert load.failures == []
    assert old not in probed(lc) and not alive(old)


def test_a_tcp_probe_of_its_own_address_is_not_answered_by_the_listener_alone(lc):
    port = lc.port()
    sup = start_release(lc, port, f"ready = tcp 127.0.0.1:{port}", "ready_timeout = 2s")
    lc.script("release", "exec sleep 1000")
    sup.cli("upgrade", "web", code=1)
    assert http_get(port)[1].startswith("old")


def test_a_health_probe_finds_the_one_stuck_instance_among_its_siblings(lc):
    sup = start_picky(lc, f"127.0.0.1:{lc.port()}", "instances = 3", "health = http /up",
                      "health_interval = 50ms", "health_timeout = 1s", "health_failures = 2",
                      "grace = 1s")
    before = [entry["pid"] for entry in sup.instances("web")]
    os.kill(before[1], signal.SIGSTOP)
    sup.wait_until("web:1", lambda entry: entry["state"] == "ready" and entry["pid"] != before[1])
    assert [sup.instance(f"web:{number}")["pid"] for number in (0, 2)] == before[::2]
