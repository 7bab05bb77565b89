"""Listeners: where connections go as instances start, crash and stop."""
import contextlib
import grp
import os
import pwd
import signal
import socket
import stat

import pytest

from harness import (TIMEOUT_S, RequestLoad, http_get, needs_root, read_when_written, refuses,
                     scale, wait_for)

GATED = 'while [ ! -e "open.$LASTCALL_INSTANCE" ]; do sleep 0.02; done; exec http-server'


def has_ipv6():
    with contextlib.suppress(OSError), socket.socket(socket.AF_INET6) as probe:
        probe.bind(("::1", 0))
        return True
    return False


def listen_on(lc, kind):
    """A `listen` value, and the addresses that reach it."""
    if kind == "unix":
        return "./web.sock", [lc.dir / "web.sock"]
    if kind in ("ipv6", "both") and not has_ipv6():
        pytest.skip("needs IPv6")
    port = lc.port()
    host, clients = {"ipv4": ("127.0.0.1", ["127.0.0.1"]), "ipv6": ("[::1]", ["::1"]),
                     "both": ("", ["127.0.0.1", "::1"])}[kind]
    return f"{host}:{port}", [(client, port) for client in clients]


def web(listen, *lines, command="http-server"):
    return "\n".join(["[service web]", f"command = {command}", f"listen = {listen}", *lines, ""])


def connect(lc, address):
    family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
    client = lc.cleanups.enter_context(socket.socket(family))
    client.connect(address if isinstance(address, tuple) else str(address))
    client.settimeout(TIMEOUT_S)
    return client


def ask(client, path="/"):
    client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
    return client


def answerer(client):
    """The pid in the answer."""
    with client.makefile() as stream:
        return int(stream.read().split()[-1])


def pid_at(address):
    return int(http_get(address)[1].split()[-1])


@pytest.mark.parametrize("kind", ["ipv4", "ipv6", "both", "unix"])
def test_it_is_served_upgraded_and_then_refused(lc, kind):
    listen, addresses = listen_on(lc, kind)
    sup = lc.start(web(listen))
    sup.wait_ready("web")
    with contextlib.ExitStack() as stack:
        loads = [stack.enter_context(RequestLoad(address)) for address in addresses]
        for _ in range(scale(5, 100)):
            sup.cli("upgrade", "web")
    assert [load.failures for load in loads] == [[]] * len(loads)
    assert {pid_at(address) for address in addresses} == {sup.instance("web")["pid"]}
    sup.cli("terminate", "web")
    assert all(map(refuses, addresses))
    assert not [path for path in lc.dir.iterdir() if path.is_socket() and path != sup.socket]


def test_several_lines_are_passed_in_order(lc):
    ports = [lc.port(), lc.port()]
    lc.write("names.py", """
        import os, signal, socket
        passed = [socket.socket(fileno=3 + n) for n in range(int(os.environ["LISTEN_FDS"]))]
        print(*(each.family.name if each.family == socket.AF_UNIX else each.getsockname()[1]
                for each in passed), file=open("names", "w"), flush=True)
        signal.pause()
    """)
    lc.start(web(f"127.0.0.1:{ports[0]}", "listen = ./web.sock", f"listen = 127.0.0.1:{ports[1]}",
                 "ready = started", command="/usr/bin/python3 names.py"))
    assert read_when_written(lc.dir / "names") == f"{ports[0]} AF_UNIX {ports[1]}"


@pytest.mark.parametrize("setting, blocking", [("no", True), ("yes", False)])
def test_listen_nonblock_holds_for_each_launch(lc, setting, blocking):
    lc.write("flip.py", """
        import os
        print(os.get_blocking(3), file=open("flags", "a"), flush=True)
        os.set_blocking(3, not os.get_blocking(3))
    """)
    lc.start(web(f"127.0.0.1:{lc.port()}", f"listen_nonblock = {setting}",
                 command="/usr/bin/python3 flip.py"))
    assert set(read_when_written(lc.dir / "flags", 2).split()) == {str(blocking)}


@pytest.mark.parametrize("user", [None, pytest.param("nobody", marks=needs_root)])
@pytest.mark.parametrize("handoff", ["auto", "socket", "http"])
def test_sigterm_under_load_refuses_new_connections_and_breaks_none(lc, handoff, user):
    port = lc.port()
    for _ in range(scale(2, 20)):
        sup = lc.start(web(f"127.0.0.1:{port}", f"handoff = {handoff}", "grace = 2m"), user=user)
        sup.wait_ready("web")
        with RequestLoad(port, clients=8, path="/slow/2") as load:
            load.wait_more()
            sup.signal(signal.SIGTERM)
            assert sup.wait_exit() == 0
            wait_for(lambda: load.refused, "a refusal")
        assert load.broken == []


@pytest.mark.parametrize("kind", ["ipv4", "unix"])
def test_a_stop_refuses_at_once_and_serves_those_that_are_connected(lc, kind):
    listen, (address,) = listen_on(lc, kind)
    sup = lc.start(web(listen, "grace = 2m"))
    pid = sup.wait_ready("web")["pid"]
    # The server has one thread, so the first keeps the others in the queue.
    first, *queued = [connect(lc, address) for _ in range(4)]
    ask(queued[0]).shutdown(socket.SHUT_WR)
    sup.signal(signal.SIGTERM)
    sup.wait_state("web", "draining")
    assert refuses(address)
    assert [answerer(client) for client in (ask(first), queued[0], *map(ask, queued[1:]))] \
        == [pid] * 4
    assert sup.wait_exit() == 0


@pytest.mark.parametrize("kind", ["ipv4", "unix"])
@pytest.mark.parametrize("cause", ["restart", "crash"])
def test_clients_wait_in_the_queue_for_the_next_instance(lc, kind, cause):
    listen, (address,) = listen_on(lc, kind)
    gate = lc.write("open.0", "")
    sup = lc.start(web(listen, command=lc.script("gated", GATED)))
    old = sup.wait_ready("web")["pid"]
    gate.unlink()
    if cause == "restart":
        sup.cli("restart", "--no-wait", "web")
    else:
        os.kill(old, signal.SIGKILL)
    sup.wait_state("web", "starting")
    clients = [ask(connect(lc, address)) for _ in range(3)]
    gate.touch()
    assert {answerer(client) for client in clients} == {sup.wait_ready("web")["pid"]}


def test_restarts_under_load_lose_nothing(lc):
    port = lc.port()
    sup = lc.start(web(f"127.0.0.1:{port}"))
    sup.wait_ready("web")
    with RequestLoad(port) as load:
        for _ in range(scale(5, 100)):
            sup.cli("restart", "web")
    assert load.failures == []


def test_a_listener_that_its_server_shut_down_is_replaced(lc):
    port = lc.port()
    command = lc.script("once", """
        [ -e done ] && exec http-server
        touch done
        exec /usr/bin/python3 -c 'import socket; socket.socket(fileno=3).shutdown(2); exit(1)'
    """)
    sup = lc.start(web(f"127.0.0.1:{port}", command=command))
    assert sup.wait_ready("web")["pid"] == pid_at(port)


def test_once_it_has_failed_clients_are_refused(lc):
    port = lc.port()
    sup = lc.start(web(f"127.0.0.1:{port}", "restart_limit = 2", command="false"))
    sup.wait_state("web", "failed")
    assert refuses(port)


def test_traffic_goes_to_every_ready_instance_and_no_other(lc):
    port = lc.port()
    for instance in (0, 2):
        lc.write(f"open.{instance}", "")
    sup = lc.start(web(f"127.0.0.1:{port}", "instances = 3", command=lc.script("gated", GATED)))

    def check(*instances):
        wanted = {sup.wait_ready(f"web:{instance}")["pid"] for instance in instances}
        assert {pid_at(port) for _ in range(100)} == wanted

    check(0, 2)
    lc.write("open.1", "")
    check(0, 1, 2)
    sup.cli("terminate", "web:0")
    check(1, 2)
    sup.cli("kill", "web:2")
    check(1)
    sup.cli("start", "web")
    check(0, 1, 2)


def test_instances_share_a_unix_socket(lc):
    path = lc.dir / "web.sock"
    sup = lc.start(web(path, "instances = 2"))
    sup.wait_ready("web")
    sup.cli("terminate", "web:0")
    assert pid_at(path) == sup.instance("web:1")["pid"]
    sup.cli("terminate", "web:1")
    assert not path.exists()


@pytest.mark.parametrize("kind", ["ipv4", "unix"])
def test_another_program_on_the_address_is_named_and_left_alone(lc, kind):
    listen, (address,) = listen_on(lc, kind)
    sup = lc.start(web(listen, "autostart = no", "restart = never"))
    with socket.socket(socket.AF_UNIX if kind == "unix" else socket.AF_INET) as other:
        if kind == "ipv4":
            other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        other.bind(str(address) if kind == "unix" else address)
        other.listen()
        error = sup.cli("start", "web", code=1).stderr
        assert "another program" in error and listen.lstrip("./") in error
        assert not refuses(address)
    # Its socket file is still there, but stale.
    sup.cli("start", "web")
    assert pid_at(address) == sup.instance("web")["pid"]


def test_a_file_that_is_not_a_socket_is_kept(lc):
    path = lc.write("web.sock", "precious")
    sup = lc.start(web(path, "autostart = no", "restart = never"))
    assert "not a socket" in sup.cli("start", "web", code=1).stderr
    assert path.read_text() == "precious"


@needs_root
def test_a_unix_socket_belongs_to_the_services_user(lc):
    path = lc.dir / "web.sock"
    lc.start(web(path, "user = nobody")).wait_ready("web")
    file, nobody = path.lstat(), pwd.getpwnam("nobody")
    assert (file.st_uid, file.st_gid) == (nobody.pw_uid, nobody.pw_gid)
    assert stat.S_IMODE(file.st_mode) == 0o660


@needs_root
def test_listen_mode_and_listen_group_let_another_user_in(lc):
    path = lc.dir / "web.sock"
    group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid)
    sup = lc.start(web(path, "listen_mode = 0620", f"listen_group = {group.gr_name}"))
    sup.wait_ready("web")
    sup.cli("upgrade", "web")
    file = path.lstat()
    assert (file.st_uid, file.st_gid, stat.S_IMODE(file.st_mode)) == (0, group.gr_gid, 0o620)


@pytest.mark.parametrize("ready", ["accept", "http /"])
def test_on_a_shared_unix_socket_a_sibling_cannot_answer_for_a_new_instance(lc, ready):
    gate = lc.write("open.1", "")
    lc.write("open.0", "")
    sup = lc.start(web("./web.sock", "instances = 2", f"ready = {ready}", "ready_timeout = 2s",
                       command=lc.script("gated", GATED)))
    sup.wait_ready("web")
    wait_for(lambda: not lc.processes("gated"), "both servers")
    gate.unlink()
    old = sup.instance("web:1")["pid"]
    assert "not ready within" in sup.cli("upgrade", "web:1", code=1).stderr
    assert sup.wait_ready("web:1")["pid"] == old
    gate.touch()
    sup.cli("upgrade", "web:1")


@pytest.mark.parametrize("kind", ["ipv4", "unix"])
def test_steering_is_right_after_the_supervisor_is_killed(lc, kind):
    listen, (address,) = listen_on(lc, kind)
    gate = lc.write("open.0", "")
    sup = lc.start(web(listen, command=lc.script("gated", GATED)))
    old = sup.wait_ready("web")["pid"]
    gate.unlink()
    with RequestLoad(address) as load:
        sup.cli("upgrade", "--no-wait", "web")
        wait_for(lambda: lc.processes("gated"), "the new instance")
        sup.crash()
        load.wait_more()
        sup.start()
        load.wait_more()
        gate.touch()
        new = sup.wait_until("web", lambda entry: entry["pid"] != old)["pid"]
        sup.cli("upgrade", "web")
    assert load.failures == []
    assert pid_at(address) not in (old, new)
