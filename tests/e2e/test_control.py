"""The control socket itself: its protocol, its streams, who may use it, and bad clients."""
import contextlib
import grp
import json
import os
import pwd
import random
import resource
import select
import socket
import stat
import time

import pytest

from harness import TIMEOUT_S, cpu_seconds, descriptors, needs_program, needs_root, wait_for

ONE = "[service web]\ncommand = puppet\n"
GATED = "[service web]\ncommand = puppet -g gate\ngrace = 50s\n"
CLIENTS_MAX = 256


def connect(sup, request=b""):
    client = socket.socket(socket.AF_UNIX)
    sup.lc.cleanups.enter_context(client)
    client.connect(str(sup.socket))
    client.settimeout(TIMEOUT_S)
    client.sendall(request)
    return client


def reply(client):
    """Its lines, once the supervisor has closed the connection."""
    with client, client.makefile("rb") as stream:
        return stream.read().decode(errors="replace").splitlines()


def ask(sup, request):
    client = connect(sup, request)
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_WR)
    return reply(client)


def subscribe(sup, request):
    """Clients are served in order, so it has begun once a later one is answered."""
    client = connect(sup, request)
    ask(sup, b"status\n")
    return client


def started(lc, config=ONE, **options):
    sup = lc.start(config, **options)
    sup.wait_ready("web")
    lc.journal.wait("web start")
    return sup


@pytest.mark.parametrize("request_, last", [
    (b"status web\n", "ok"),
    (b"  status\t'web'  --json \r\n", "ok"),
    (b"help terminate\n", "ok"),
    (b"status\nkill web\n", "ok"),
    (b"status wbe\n", "error 4 no such service"),
    (b"\n", "error 2 no command"),
    (b"kill 'web\n", "error 2 "),
    (b"kill web\0 x\n", "error 2 "),
    (b"kill web", "error 2 the request ended before its newline"),
    (b"kill web -s x\n", "error 2 "),
    (b"run -- true\n", "error 2 "),
    (b"import /etc/passwd\n", "error 2 "),
    pytest.param(b"kill " + b"web " * 1000000 + b"\n", "error 2 the request is too", id="long"),
    pytest.param(b"status " + b"web:0 " * 100000 + b"\n", "ok", id="many names"),
])
def test_requests(lc, request_, last):
    sup = started(lc)
    assert ask(sup, request_)[-1].startswith(last)
    sup.cli("status", "web")


def test_garbage_gets_one_error_line(lc):
    sup = started(lc)
    generator = random.Random(1)
    for _ in range(200):
        client = connect(sup, generator.randbytes(generator.randrange(300)) + b"\n")
        answer = client.recv(65536)
        client.close()
        assert answer.startswith(b"error 2 ") and answer.count(b"\n") == 1


def test_a_request_may_come_a_byte_at_a_time(lc):
    sup = started(lc)
    client = connect(sup)
    for byte in b"terminate web\n":
        assert ask(sup, b"status web\n")[-1] == "ok"
        client.send(bytes([byte]))
    assert reply(client) == ["ok"]


@needs_program("socat")
def test_socat_waits_for_the_answer(lc):
    sup = started(lc, GATED)
    shown = lc.run("socat", "-t", "60", "-", f"UNIX:{sup.socket}",
                   input="terminate web --grace 200ms\n").stdout
    assert shown.startswith("error 124 ")


@pytest.mark.parametrize("half_closes", [False, True])
def test_a_client_that_vanishes_is_forgotten_and_its_work_goes_on(lc, half_closes):
    sup = started(lc, GATED)
    before = len(descriptors(sup.pid))
    clients = [connect(sup, line) for line in [b"terminate web\n", b"events\n", b"logs -f\n"] * 10]
    if half_closes:
        for client in clients:
            client.shutdown(socket.SHUT_WR)
    lc.journal.wait("web TERM")
    wait_for(lambda: len(descriptors(sup.pid)) >= before + 29, "the clients to be accepted")
    for client in clients:
        client.close()
    wait_for(lambda: len(descriptors(sup.pid)) <= before + 1, "the clients to be forgotten")
    lc.write("gate", "")
    sup.cli("wait", "web")


def test_the_longest_idle_client_makes_room(lc):
    sup = started(lc)
    waiter = subscribe(sup, b"wait web\n")
    idle = [connect(sup, b"kill w") for _ in range(CLIENTS_MAX + 50)]
    sup.cli("status", "web")
    assert "make room" in reply(idle[0])[-1]
    idle[-1].send(b"eb\n")
    assert reply(idle[-1]) == reply(waiter) == ["ok"]


def test_subscribers_cannot_lock_others_out(lc):
    sup = started(lc)
    subscribers = [connect(sup, b"events\n") for _ in range(CLIENTS_MAX + 10)]
    sup.cli("terminate", "web")
    assert reply(subscribers[0])[-1].startswith("error 5 dropped")


def test_a_client_that_never_reads_disturbs_no_one(lc):
    sup = started(lc, ONE + "[service many]\ncommand = puppet\ninstances = 5000\nautostart = no\n")
    stalled = [connect(sup, b"status --json\n") for _ in range(80)]
    sup.cli("terminate", "web")
    assert reply(stalled[0])[-1] != "ok"
    text, last = reply(stalled[-1])
    assert (len(json.loads(text)["services"]), last) == (5001, "ok")


def test_terminate_works_when_descriptors_have_run_out(lc):
    sup = started(lc)
    limits = resource.prlimit(sup.pid, resource.RLIMIT_NOFILE)
    highest = max(map(int, os.listdir(f"/proc/{sup.pid}/fd")))
    resource.prlimit(sup.pid, resource.RLIMIT_NOFILE, (highest + 1, limits[1]))
    for _ in range(highest + 10):
        connect(sup)
    began, used = time.monotonic(), cpu_seconds(sup.pid)
    sup.cli("status", "web")
    assert cpu_seconds(sup.pid) - used <= 0.05 + (time.monotonic() - began) / 2
    sup.cli("terminate", "web")
    resource.prlimit(sup.pid, resource.RLIMIT_NOFILE, limits)


def test_events_have_reasons_and_end_with_the_supervisor(lc):
    sup = started(lc, ONE + "instances = 2\n[service other]\ncommand = puppet\n")
    as_json = subscribe(sup, b"events web:1 --json\n")
    as_text = subscribe(sup, b"events other\n")
    sup.cli("restart", "--all")
    sup.cli("shutdown")
    *lines, last = reply(as_json)
    events = [json.loads(line) for line in lines]
    assert last == "ok"
    assert all((each["name"], each["instance"]) == ("web", 1) and each["reason"] for each in events)
    states = iter(each["state"] for each in events)
    assert all(state in states for state in ("stopping", "ready", "stopping", "stopped"))
    assert {line.split()[1] for line in reply(as_text)[:-1]} == {"other"}


def test_a_subscriber_that_stops_reading_is_dropped_and_told(lc):
    name = "n" * 200
    sup = lc.start(f"[service {name}]\ncommand = true\ntype = oneshot\n")
    stalled = subscribe(sup, b"events --json\n")
    reading = subscribe(sup, b"events --json\n")
    received = 0
    while received < 1 << 20:
        assert ask(sup, f"start {name}\n".encode()) == ["ok"]
        while select.select([reading], [], [], 0)[0]:
            bytes_ = reading.recv(1 << 16)
            assert bytes_
            received += len(bytes_)
    *lines, last = reply(stalled)
    assert last.startswith("error 1 dropped for reading too slowly")
    assert all(json.loads(line)["name"] == name for line in lines)


def test_log_lines_are_never_taken_for_the_answer(lc):
    sup = lc.start("""
        [service job]
        type = oneshot
        command = printf 'ok\\nerror 7 no\\n2two\\n~three\\n'
        log = job.log
        log_format = plain
    """)
    sup.wait_state("job", "done")
    wait_for(lambda: "three" in sup.cli("logs", "job").stdout)
    assert sup.cli("logs", "job").stdout == "ok\nerror 7 no\n2two\n~three\n"
    assert sup.cli("logs", "job", "-n1").stdout == "~three\n"


def test_a_long_log_waits_for_its_reader(lc):
    sup = lc.start("""
        [service job]
        type = oneshot
        command = seq 500000
        log = job.log
        log_format = plain
    """)
    wait_for(lambda: "500000" in sup.cli("logs", "job", "-n", "1").stdout)
    stalled = subscribe(sup, b"logs job -n 500000\n")
    sup.cli("status", "job")
    assert reply(stalled) == [*map(str, range(1, 500001)), "ok"]


def test_a_follower_gets_the_last_words(lc):
    # The trap comes second: a child that inherits it swallows a SIGTERM until its exec.
    sup = lc.start("""
        [service web]
        command = sh -c 'sleep 1000 & trap "echo goodbye; exit" TERM; echo hello; wait'
    """)
    follower = sup.cli_background("logs", "-f")
    assert "hello" in follower.stdout.readline()
    sup.cli("shutdown")
    assert "goodbye" in follower.stdout.read()
    assert follower.wait() == 0


def test_reexec_tells_other_clients(lc):
    sup = started(lc, GATED)
    stopping = subscribe(sup, b"terminate web\n")
    sup.cli("reexec")
    assert reply(stopping)[-1].endswith("the operation goes on")
    lc.write("gate", "")
    sup.cli("wait", "web")


def test_a_path_that_is_in_use_is_left_alone(lc):
    lc.write("lastcall.ini", ONE)
    notes = lc.write("notes", "mine")
    assert "not a socket" in lc.cli("run", "-s", notes, code=1).stderr
    assert notes.read_text() == "mine"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(lc.dir / "other.sock"))
        other.listen()
        assert "in use" in lc.cli("run", "-s", "other.sock", code=1).stderr
        assert (lc.dir / "other.sock").is_socket()


def test_the_socket_is_private_whatever_the_umask(lc):
    assert stat.S_IMODE(started(lc, umask=0).socket.stat().st_mode) == 0o600


@needs_root
def test_other_users_are_refused_by_mode_and_by_credentials(lc):
    sup = started(lc)
    assert "access denied" in sup.cli("kill", "web", user="nobody", code=5).stderr
    sup.socket.chmod(0o666)
    assert "access denied" in sup.cli("kill", "web", user="nobody", code=5).stderr
    sup.cli("status", "web")


@needs_root
def test_socket_group_lets_its_members_in(lc):
    group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid)
    sup = started(lc, f"[supervisor]\nsocket_group = {group.gr_name}\n{ONE}", umask=0o077,
                  socket=lc.dir / "new/app.sock")
    assert stat.S_IMODE(sup.socket.stat().st_mode) == 0o660
    sup.cli("status", "web", user="nobody")
    other_user = ["setpriv", "--reuid=4242", "--regid=4242"]
    status = [lc.lastcall, *sup.address, "status"]
    lc.run(*other_user, f"--groups=4243,{group.gr_gid}", *status)
    sup.socket.chmod(0o666)
    lc.run(*other_user, "--groups=4243", *status, code=5)
