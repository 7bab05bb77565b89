"""systemd's protocols in both directions, with systemd's own tools and no systemd running."""
import os
import signal
import socket

import pytest

from harness import (alive, children, environment_of, http_get, needs_program, needs_root,
                     read_when_written, wait_for)

pytestmark = needs_program("systemd-notify")


class Manager:
    """Listens on $NOTIFY_SOCKET, as systemd would."""

    def __init__(self, lc, abstract=False):
        path = str(lc.dir / "notify")
        self.socket = lc.cleanups.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.socket.bind("\0" + path if abstract else path)
        self.socket.setblocking(False)
        self.env = {"NOTIFY_SOCKET": "@" + path if abstract else path}
        self.lines = []

    def received(self):
        try:
            while True:
                self.lines += self.socket.recv(4096).decode().splitlines()
        except BlockingIOError:
            return self.lines

    def expect(self, start):
        """The next line that starts so. Those before it are dropped."""
        line = wait_for(lambda: [line for line in self.received() if line.startswith(start)],
                        start)[0]
        del self.lines[:self.lines.index(line) + 1]
        return line


def activated(*ports):
    return ["systemd-socket-activate", "--setenv=PATH", "--setenv=ASAN_OPTIONS",
            *(f"--listen=127.0.0.1:{port}" for port in ports)]


def first_answer(port):
    """The connection that makes systemd-socket-activate start its command."""
    def attempt():
        try:
            return http_get(port)
        except ConnectionRefusedError:
            return None

    return wait_for(attempt, "the passed socket")


@pytest.mark.parametrize("abstract", [False, True])
def test_ready_is_sent_once_the_services_are(lc, abstract):
    manager = Manager(lc, abstract)
    sup = lc.start("""
        [service quick]
        command = idle
        [service slow]
        command = idle
        ready = exec test -e up
        [service unused]
        command = idle
        autostart = no
    """, env=manager.env)
    sup.wait_ready("quick")
    assert "READY=1" not in manager.received()
    lc.write("up", "")
    wait_for(lambda: any(line.startswith("STATUS=") for line in manager.received()), "STATUS")
    manager.expect("READY=1")
    assert sup.instance("slow")["state"] == "ready"


def test_a_failed_service_does_not_keep_systemd_waiting(lc):
    manager = Manager(lc)
    lc.start("[service job]\ntype = oneshot\ncommand = false\n[service web]\ncommand = idle\n",
             env=manager.env)
    assert manager.expect("READY=1")


def test_a_crash_loop_is_named_and_only_a_first_start_is_waited_for(lc):
    manager = Manager(lc)
    sup = lc.start("""
        [service broken]
        command = false
        ready = notify
        [service dependent]
        command = idle
        needs = broken
        [service slow]
        command = idle
        ready = exec test -e up
        after = broken
    """, env=manager.env)
    sup.wait_until("broken", lambda entry: manager.received() and entry["restarts"] >= 2)
    assert "READY=1" not in manager.received()
    assert any(line.endswith("; in trouble: broken") for line in manager.lines)
    lc.write("up", "")
    manager.expect("READY=1")
    assert sup.instance("slow")["state"] == "ready"


@pytest.mark.parametrize("config, plain, in_unit", [
    ("[service app]\nessential = yes\ncommand = sh -c 'exit 2'\n", 2, 1),
    ("[service app]\nessential = yes\ncommand = sh -c 'exit 124'\n", 124, 124),
    ("nonsense\n", 2, 2),
])
def test_in_the_unit_only_a_faulty_config_exits_with_2(lc, config, plain, in_unit):
    lc.write("lastcall.ini", config)
    lc.cli("-s", "control", "run", code=plain)
    lc.cli("-s", "control", "run", env={"LASTCALL_UNIT": 1}, code=in_unit)


def test_the_wrapper_passes_on_what_its_command_says(lc):
    manager = Manager(lc)
    lc.script("app", """
        systemd-notify --status="period $WATCHDOG_USEC"
        puppet -o -n warming -g go
        systemd-notify --ready WATCHDOG=1
        systemd-notify RELOADING=1
        systemd-notify --ready
        exec idle
    """)
    lc.wrap("--", "./app", env={**manager.env, "WATCHDOG_USEC": 2000})
    lc.journal.wait("warming start")
    manager.expect("STATUS=period 2000")
    assert not {"READY=1", "WATCHDOG=1"} & set(manager.received())
    lc.write("go", "")
    for line in ("WATCHDOG=1", "READY=1", "RELOADING=1", "READY=1"):
        manager.expect(line)
    assert "WATCHDOG=1" not in manager.received()


def test_the_wrapper_speaks_for_a_command_that_it_checks(lc):
    manager = Manager(lc)
    lc.wrap("--ready", "started", "--health", "exec true", "--", "idle",
            env={**manager.env, "WATCHDOG_USEC": 200000})
    manager.expect("READY=1")
    for _ in range(2):
        manager.expect("WATCHDOG=1")


@pytest.mark.parametrize("everyone", [False, True], ids=["mixed", "control-group"])
def test_the_wrapper_warns_when_sigterm_reaches_every_process(lc, everyone):
    sup = lc.wrap("--on-shutdown", "puppet -o -n hook -g go", "--", "puppet", "-n", "app",
                  "-g", "go", env={"INVOCATION_ID": "1"})
    lc.journal.wait("app start")
    for pid in [sup.pid, *(children(sup.pid) if everyone else [])]:
        os.kill(pid, signal.SIGTERM)
    lc.journal.wait("hook start")
    if everyone:
        sup.wait_output("KillMode=mixed")
    lc.write("go", "")
    assert sup.wait_exit() == 0
    assert everyone or sup.output() == ""


@pytest.mark.parametrize("config", ["[service new]\ncommand = idle\n", "nonsense\n"])
def test_a_reload_is_announced_and_ends_with_ready(lc, config):
    manager = Manager(lc)
    sup = lc.start("[service web]\ncommand = idle\n", env=manager.env)
    manager.expect("READY=1")
    sup.write_config(config)
    sup.signal(signal.SIGHUP)
    manager.expect("RELOADING=1")
    assert manager.expect("READY=1")


def test_a_shutdown_is_announced_and_asks_for_its_time(lc):
    manager = Manager(lc)
    sup = lc.start("[service web]\ncommand = puppet -g go\ngrace = 1h\n", env=manager.env)
    lc.journal.wait("web start")
    manager.expect("READY=1")
    sup.signal(signal.SIGTERM)
    wait_for(lambda: "STOPPING=1" in manager.received(), "STOPPING")
    assert int(manager.expect("EXTEND_TIMEOUT_USEC=").partition("=")[2]) > 0
    lc.write("go", "")
    assert sup.wait_exit() == 0


def test_the_watchdog_is_fed(lc):
    manager = Manager(lc)
    lc.start("[service web]\ncommand = idle\n", env={**manager.env, "WATCHDOG_USEC": 200000})
    for _ in range(3):
        assert manager.expect("WATCHDOG=1")


def test_systemds_variables_do_not_reach_services(lc):
    inherited = {**Manager(lc).env, "WATCHDOG_USEC": "60000000", "WATCHDOG_PID": "1",
                 "LISTEN_FDS": "2", "LISTEN_PID": "1", "LISTEN_FDNAMES": "a:b"}
    sup = lc.start("[service web]\ncommand = idle\n", env=inherited)
    assert not inherited.items() & environment_of(sup.wait_ready("web")["pid"]).items()


@pytest.mark.parametrize("handoff", ["socket", "http"])
def test_a_passed_socket_serves_the_listen_that_matches(lc, handoff):
    one, two = lc.port(), lc.port()
    sup = lc.start(f"""
        [defaults]
        handoff = {handoff}
        [service one]
        command = http-server one
        listen = 127.0.0.1:{one}
        [service two]
        command = http-server two
        listen = 127.0.0.1:{two}
    """, prefix=activated(two, one), wait=False)
    assert first_answer(one)[1].startswith("one ")
    assert http_get(two)[1].startswith("two ")
    sup.wait_ready("one")
    sup.cli("upgrade", "one")
    assert http_get(one)[1] == f"one {sup.instance('one')['pid']}\n"
    # The socket is systemd's, so a stop must leave it fit for use.
    sup.cli("terminate", "one")
    sup.cli("start", "one")
    assert http_get(one)[0] == 200


def test_the_wrapper_hands_passed_sockets_on(lc):
    one, two = lc.port(), lc.port()
    lc.wrap("--", "http-server", "wrapped", prefix=activated(one, two))
    assert first_answer(two)[1].startswith("wrapped ")
    assert http_get(one)[0] == 200


@pytest.mark.parametrize("user", ["", pytest.param("user = nobody", marks=needs_root)])
def test_systemd_notify_reports_ready_and_status_and_passes_its_barrier(lc, user):
    sup = lc.start(f"""
        [service web]
        command = sh -c 'systemd-notify --ready --status="warm \\"100%\\""; echo code $?; exec idle'
        ready = notify
        {user}
    """)
    sup.wait_ready("web")
    sup.wait_output("code 0")
    assert 'warm "100%"' in sup.cli("status").stdout
    assert 'warm "100%"' in sup.instance("web").values()


def test_one_service_cannot_report_for_another(lc):
    sup = lc.start("""
        [service victim]
        command = sh -c 'echo $NOTIFY_SOCKET > address; exec idle'
        ready = notify
        [service other]
        type = oneshot
        command = sh -c 'NOTIFY_SOCKET=$(cat address) systemd-notify --ready; true'
        autostart = no
    """)
    read_when_written(lc.dir / "address")
    sup.cli("start", "other")
    assert sup.instance("victim")["state"] == "starting"


def test_mainpid_moves_the_main_process(lc):
    sup = lc.start("""
        [service web]
        command = sh -c 'puppet & systemd-notify --ready --pid=$!; puppet -o -n launcher'
        ready = notify
    """)
    main = lc.journal.wait("web start").pid
    lc.journal.wait("launcher exit")
    wait_for(lambda: not lc.processes("launcher"))
    entry = sup.wait_ready("web")
    assert (entry["pid"], entry["restarts"]) == (main, 0)
    sup.cli("signal", "USR1", "web")
    assert lc.journal.wait("web USR1").pid == main


def test_a_foreign_mainpid_is_ignored(lc):
    outsider = lc.spawn("puppet", "-n", "outsider")
    sup = lc.start(f"""
        [service web]
        command = sh -c 'systemd-notify --ready --pid={outsider.pid}; exec puppet'
        ready = notify
    """)
    main = lc.journal.wait("web start").pid
    assert sup.instance("web")["pid"] == main
    sup.cli("kill", "web")
    assert alive(outsider.pid)


def test_a_service_that_says_stopping_no_longer_counts_as_ready(lc):
    sup = lc.start("""
        [service web]
        command = sh -c 'systemd-notify --ready; puppet -o -g go; \\
                         systemd-notify STOPPING=1; exec idle'
        ready = notify
        grace = 1h
    """)
    sup.wait_ready("web")
    lc.write("go", "")
    sup.wait_state("web", "draining", "stopping")
    sup.cli("kill", "web")


def test_extend_timeout_extends_a_start(lc):
    sup = lc.start("""
        [service db]
        command = sh -c 'systemd-notify EXTEND_TIMEOUT_USEC=3600000000; exec idle'
        ready = notify
        ready_timeout = 2s
        restart = never
    """)
    entry = sup.wait_until("db", lambda entry: entry["state"] != "starting" and entry["last_exit"]
                           or (entry["uptime"] or 0) > 2.5)
    assert entry["state"] == "starting"


def test_extend_timeout_never_extends_a_stop(lc):
    lc.script("stubborn", """
        trap 'systemd-notify EXTEND_TIMEOUT_USEC=3600000000' TERM
        systemd-notify --ready
        while :; do sleep 0.05; done
    """)
    sup = lc.start("[service db]\ncommand = ./stubborn\nready = notify\ngrace = 1s\n")
    sup.wait_ready("db")
    sup.cli("terminate", "db", code=124)


@needs_program("redis-server")
def test_redis_supervised_by_systemds_protocol(lc):
    port = lc.port()
    sup = lc.start(f"""
        [service cache]
        command = redis-server --bind 127.0.0.1 --port {port} --supervised systemd
        ready = notify
    """)
    sup.wait_ready("cache")
    assert lc.run("redis-cli", "-p", port, "ping").stdout == "PONG\n"
    assert "Ready to accept connections" in sup.cli("status").stdout
    sup.cli("terminate", "cache")
    assert sup.instance("cache")["last_exit"]["code"] == 0
